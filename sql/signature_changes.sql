-- Each ranking beside the one it replaced. A filter on `signature` passes through the grouping.
CREATE OR REPLACE VIEW signature_changes AS
WITH compared AS (
    SELECT signature, run, feature, max(gene) AS gene,
        max(rank) FILTER (NOT is_new) AS old_rank,
        max(rank) FILTER (is_new) AS new_rank,
        bool_or(selected AND NOT is_new) AS was_selected,
        bool_or(selected AND is_new) AS is_selected
    FROM (
        SELECT signature, run, feature, gene, rank, selected, true AS is_new
        FROM signature_history
        UNION ALL
        SELECT signature, runs.run, feature, gene, rank, selected, false
        FROM signature_history JOIN runs ON replaced_run = signature_history.run
    )
    GROUP BY signature, run, feature
)
SELECT signature, run, finished, feature, gene,
    CASE
        WHEN NOT was_selected THEN 'entered'
        WHEN NOT is_selected THEN 'left'
        WHEN new_rank < old_rank THEN 'rose'
        ELSE 'fell'
    END AS change,
    old_rank, new_rank
FROM compared JOIN runs USING (run)
WHERE was_selected != is_selected OR is_selected AND old_rank != new_rank
ORDER BY signature, finished, new_rank, old_rank;
