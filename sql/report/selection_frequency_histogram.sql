/* The signature's features, counted by the fraction of folds that selected them, to the nearest 5%. */
SELECT round(coalesce(frequency, 0) * 20) / 20 AS fold_fraction, count(*) AS n
FROM signatures
LEFT JOIN (FROM selection_frequencies WHERE evaluation = {evaluation}) USING (feature)
WHERE signatures.signature = {signature} AND selected GROUP BY ALL ORDER BY ALL
