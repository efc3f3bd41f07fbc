/* For each pair of signatures: the items that both ranked, that both selected, and the rank correlation. */
WITH best_ranks AS (
    SELECT signature, if({by_gene}, gene, feature) AS item, min(rank) AS rank, bool_or(selected) AS selected
    FROM signatures WHERE signature IN {signatures} AND item IS NOT NULL GROUP BY ALL
), pairs AS (
    SELECT a.signature AS first, b.signature AS second, a.selected AND b.selected AS in_both,
        rank() OVER (PARTITION BY a.signature, b.signature ORDER BY a.rank) AS first_rank,
        rank() OVER (PARTITION BY a.signature, b.signature ORDER BY b.rank) AS second_rank
    FROM best_ranks AS a JOIN best_ranks AS b ON a.item = b.item AND a.signature <= b.signature
)
SELECT first, second, count(*) AS ranked, count(*) FILTER (in_both) AS selected,
    if(ranked >= {min_ranked}, corr(first_rank, second_rank), NULL) AS spearman
FROM pairs GROUP BY ALL ORDER BY ALL
