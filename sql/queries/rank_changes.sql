-- How each feature moved between two runs of a signature; by default, its last two. The features
-- that either run selected come first, by the size of their move.
CREATE OR REPLACE MACRO rank_changes(_signature, earlier := NULL, later := NULL) AS TABLE
WITH history AS (
    FROM signature_history WHERE signature = _require_object(_signature, 'signature')
), made AS (
    SELECT run, finished, lag(run) OVER (ORDER BY finished) AS before
    FROM runs WHERE run IN (SELECT run FROM history)
), pair AS (
    SELECT arg_max({'older': coalesce(earlier::VARCHAR, before), 'newer': run}, finished) AS runs
    FROM made
    WHERE run = coalesce(later::VARCHAR, run)
        AND coalesce(earlier::VARCHAR, before) IN (SELECT run FROM made)
), checked AS (
    SELECT coalesce(runs, error(
        'two runs are needed; make the signature again, or name two of: '
        || (SELECT string_agg(run, ', ' ORDER BY finished) FROM made)
    )) AS runs
    FROM pair
), older AS (
    FROM history WHERE run = (SELECT runs['older'] FROM checked)
), newer AS (
    FROM history WHERE run = (SELECT runs['newer'] FROM checked)
)
SELECT feature, older.rank AS earlier_rank, newer.rank AS later_rank,
    older.rank - newer.rank AS rise,
    coalesce(older.selected, false) AS was_selected, coalesce(newer.selected, false) AS is_selected
FROM older FULL JOIN newer USING (feature)
ORDER BY was_selected OR is_selected DESC, abs(rise) DESC NULLS FIRST, feature;
