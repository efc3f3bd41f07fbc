/* Every stored object, the run that created it, and the runs of its sources at that time. */
SELECT objects.name, kind AS kind_name, stale, failure, summary AS summary_json,
    run, command, parameters, seed, inputs, version, finished,
    (SELECT coalesce(list([source, source_run] ORDER BY source), []) FROM dependencies
     WHERE dependencies.name = objects.name) AS source_runs,
    (SELECT coalesce(list(DISTINCT table_name ORDER BY table_name), []) FROM parts
     WHERE parts.name = objects.name) AS table_names
FROM objects JOIN runs USING (run)
ORDER BY finished, run
