-- An object is stale if its refresh failed, a source was replaced, or a source is stale.
UPDATE objects SET stale = NOT stale WHERE stale != name IN (
    WITH RECURSIVE outdated(name) AS (
        (
            SELECT name FROM objects WHERE failure IS NOT NULL
            UNION
            SELECT name FROM dependencies WHERE source_run NOT IN (SELECT run FROM objects)
        )
        UNION
        SELECT dependencies.name FROM dependencies JOIN outdated ON source = outdated.name
    )
    SELECT name FROM outdated
);
