/* The best k-mers of each length. */
SELECT length(kmer) AS k, kmer, rank, score / max(score) OVER (PARTITION BY k) AS relative_norm
FROM signatures WHERE signature = {signature}
QUALIFY row_number() OVER (PARTITION BY k ORDER BY rank) <= {max_per_length}
ORDER BY k, rank
