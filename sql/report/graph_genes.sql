/* The genes of a graph. */
SELECT DISTINCT gene FROM pathway_genes WHERE graph = {graph} ORDER BY gene
