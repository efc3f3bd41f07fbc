/* The top of the ranking. */
SELECT rank, feature, gene, kmer, shift, score, selected
FROM signatures WHERE signature = {signature} AND rank <= {max_rank} ORDER BY rank
