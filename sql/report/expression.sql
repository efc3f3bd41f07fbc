/* Z-scores. With more samples than columns, consecutive samples of a class are averaged. */
WITH genes AS (
    SELECT feature, gene, rank FROM signatures WHERE signature = {signature} AND rank <= {max_rank}
), samples AS (
    SELECT example, label,
        (row_number() OVER (PARTITION BY label ORDER BY example) - 1)
            // ceil(count(*) OVER () / {max_columns})::INTEGER AS column_index
    FROM examples WHERE dataset = {dataset} AND label IS NOT NULL
), scaled AS (
    SELECT rank, feature, gene, label, column_index,
        (value - avg(value) OVER same_feature) / nullif(stddev_pop(value) OVER same_feature, 0) AS z
    FROM expression JOIN genes USING (feature) JOIN samples USING (example)
    WHERE dataset = {dataset} WINDOW same_feature AS (PARTITION BY feature)
)
SELECT rank, feature, gene, label, column_index, avg(z) AS z FROM scaled GROUP BY ALL ORDER BY ALL
