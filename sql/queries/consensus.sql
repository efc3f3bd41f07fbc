-- The features of a dataset by their mean relative rank over its signatures, from 0, the best, to 1.
-- A signature that does not rank a feature gives it 0.5. Stale signatures are excluded.
CREATE OR REPLACE MACRO consensus(_dataset) AS TABLE
WITH ranks AS (
    SELECT *, percent_rank() OVER (PARTITION BY signature ORDER BY rank) AS relative_rank
    FROM signatures
    WHERE dataset = _require_object(_dataset, 'dataset') AND method != 'list'
        AND signature IN (SELECT name FROM objects WHERE NOT stale)
)
SELECT feature, any_value(gene) AS gene,
    0.5 + sum(relative_rank - 0.5 ORDER BY signature) / (SELECT count(DISTINCT signature) FROM ranks)
        AS mean_place,
    count(*) FILTER (selected) AS selected_by, count(*) AS ranked_by,
    string_agg(DISTINCT method, ', ' ORDER BY method) FILTER (selected) AS methods
FROM ranks
GROUP BY feature
ORDER BY mean_place, feature;
