/* The genes of the best selected features. */
SELECT rank, entrez, symbol
FROM signatures JOIN feature_genes USING (dataset, feature)
WHERE signature = {signature} AND selected AND rank <= {max_rank} ORDER BY ALL
