/* The estimates of each subject at the size that the verdict refers to, or at its only size. */
SELECT subject, evaluations.n_features, metric, value, low, high
FROM evaluations JOIN verdicts USING (evaluation)
WHERE evaluation = {evaluation}
QUALIFY evaluations.n_features = verdicts.n_features
    OR count(*) OVER (PARTITION BY subject, metric) = 1
ORDER BY subject != 'signature', subject, metric
