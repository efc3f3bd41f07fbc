-- The best features of a signature. For sequences, also how common each is in the two classes;
-- but not where the dataset may have changed, nor for oligomers, for which the position matters.
CREATE OR REPLACE MACRO top_features(_signature, top := 20) AS TABLE
WITH best AS (
    FROM signatures WHERE signature = _require_object(_signature, 'signature') AND rank <= top::BIGINT
), classes AS (
    SELECT dataset, example, positive, count(*) OVER (PARTITION BY positive) AS n_in_class
    FROM examples
    WHERE positive IS NOT NULL AND dataset IN (
        SELECT dataset FROM best JOIN objects ON name = signature
        WHERE kmer IS NOT NULL AND method != 'oligo' AND NOT stale
    )
), shares AS (
    SELECT feature, positive, round(count(*) / any_value(n_in_class), 4) AS share
    FROM best JOIN kmer_features USING (dataset, feature) JOIN classes USING (dataset, example)
    GROUP BY feature, positive
)
SELECT rank, feature, score, selected,
    CASE WHEN EXISTS (FROM classes) THEN coalesce(sum(share) FILTER (positive), 0) END AS in_positives,
    CASE WHEN EXISTS (FROM classes) THEN coalesce(sum(share) FILTER (NOT positive), 0) END AS in_negatives,
    gene
FROM best LEFT JOIN shares USING (feature)
GROUP BY rank, feature, gene, score, selected
ORDER BY rank;
