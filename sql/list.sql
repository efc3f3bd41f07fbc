-- The result of `annot list`.
SELECT
    objects.name,
    kind,
    stale,
    (
        SELECT string_agg(source, ', ' ORDER BY source)
        FROM dependencies WHERE dependencies.name = objects.name
    ) AS made_from,
    command,
    date_trunc('second', finished) AS finished
FROM objects JOIN runs USING (run)
ORDER BY runs.finished;
