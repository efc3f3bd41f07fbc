/* The weight functions of the best k-mers of one length, scaled to a maximum absolute value of 1. */
WITH top_kmers AS (
    SELECT feature, rank FROM signatures
    WHERE signature = {signature} AND length(kmer) = {k} ORDER BY rank LIMIT {max_kmers}
)
SELECT feature AS kmer, rank, shift, avg(weight) / max(abs(avg(weight))) OVER () AS weight
FROM oligo_weights JOIN top_kmers USING (feature)
WHERE signature = {signature} GROUP BY feature, rank, shift ORDER BY rank, shift
