/* Each feature's rank, and the fractions of the positive and the negative sequences that have it. */
WITH classes AS (
    SELECT example, positive FROM examples WHERE dataset = {dataset} AND positive IS NOT NULL
), feature_counts AS (
    SELECT feature, count_if(positive) AS n_positive, count_if(NOT positive) AS n_negative
    FROM kmer_features JOIN classes USING (example)
    WHERE dataset = {dataset}
        AND feature IN (FROM signatures SELECT feature WHERE signature = {signature} AND rank <= {max_rank})
    GROUP BY feature
)
SELECT rank, feature, kmer, shift, score, selected,
    coalesce(n_positive, 0) / (SELECT count_if(positive) FROM classes) AS positive_fraction,
    coalesce(n_negative, 0) / (SELECT count_if(NOT positive) FROM classes) AS negative_fraction
FROM signatures LEFT JOIN feature_counts USING (feature)
WHERE signature = {signature} AND rank <= {max_rank} ORDER BY rank
