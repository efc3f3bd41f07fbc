/* The signature's top features, even if no fold selected them, and those that the folds selected most often.
   The column selected is null if the signature has been recomputed since the evaluation. */
WITH ranking AS (
    FROM signatures WHERE signature = {signature}
        AND run IN (SELECT signature_run FROM evaluations WHERE evaluation = {evaluation})
), top_features AS (
    SELECT feature, coalesce(folds.gene, ranking.gene) AS gene, rank, selected,
        coalesce(frequency, 0) AS frequency
    FROM (FROM selection_frequencies WHERE evaluation = {evaluation}) AS folds
    FULL JOIN ranking USING (feature)
    WHERE selected OR folds.frequency > 0
    ORDER BY coalesce(selected AND rank <= {top_count}, false) DESC, frequency DESC, rank, feature
    LIMIT {max_rows}
)
SELECT feature, gene, frequency, selected FROM top_features ORDER BY frequency DESC, rank, feature
