/* Each gene adjacent to two selected genes, and each selected gene adjacent to another. */
WITH adjacency AS (
    SELECT source AS gene, target AS selected FROM pathway_edges
    WHERE graph = {graph} AND target IN (SELECT unnest({genes}))
    UNION
    SELECT target, source FROM pathway_edges
    WHERE graph = {graph} AND source IN (SELECT unnest({genes}))
)
SELECT gene, list(selected ORDER BY selected) AS selected_neighbors FROM adjacency GROUP BY gene
HAVING count(*) > 1 OR gene IN {genes} ORDER BY count(*) DESC, gene
