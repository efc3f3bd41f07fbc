/* Among the items that both signatures ranked: the overlap of their top items, as a fraction, by size. */
WITH best_ranks AS (
    SELECT signature, if({by_gene}, gene, feature) AS item, min(rank) AS rank
    FROM signatures WHERE signature IN {signatures} AND item IS NOT NULL GROUP BY ALL
), pairs AS (
    SELECT b.signature AS other, count(*) OVER (PARTITION BY other) AS ranked, greatest(
        rank() OVER (PARTITION BY other ORDER BY a.rank),
        rank() OVER (PARTITION BY other ORDER BY b.rank)
    ) AS worse_rank
    FROM best_ranks AS a JOIN best_ranks AS b USING (item) WHERE a.signature = {first} AND other != {first}
), sizes AS (
    SELECT DISTINCT round(10 ** (step / 12))::INTEGER AS size FROM range(85) AS steps(step)
)
SELECT other, size, count(*) FILTER (worse_rank <= size) / size AS shared, size / ranked AS by_chance
FROM pairs JOIN sizes ON size <= ranked WHERE ranked >= {min_ranked}
GROUP BY other, size, ranked ORDER BY other, size
