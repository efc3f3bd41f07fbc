-- The rows of some Parquet parts that have the same columns. annot sets annot_root, so that it can
-- read a store that has moved; other tools use the directory in which annot last opened the store.
-- The paths are one string, because a list of a thousand expressions is slow to load and to bind.
-- annot_placeholders is set only while annot rewrites all views.
SELECT {columns} FROM read_parquet(
    string_split(
        coalesce(
            getvariable('annot_placeholders') || '/{view}.parquet',
            replace({paths}, '@', coalesce(getvariable('annot_root'), {root}))
        ),
        '?//'
    ),
    hive_partitioning = false,
    filename = true
)
