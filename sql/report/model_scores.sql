/* Precision and recall on the held-out sites, by probability threshold. */
SELECT kind, false AS trained_on, threshold, probability, n_true, n_false,
    sum(n_true) OVER at_or_above / sum(n_true + n_false) OVER at_or_above AS precision,
    sum(n_true) OVER at_or_above / sum(n_true) OVER (PARTITION BY kind) AS recall
FROM model_scores WHERE model = {model}
WINDOW at_or_above AS (PARTITION BY kind ORDER BY threshold DESC)
ORDER BY kind DESC, threshold DESC
