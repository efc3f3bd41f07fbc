/* The signatures' metrics by size. If the folds selected different sizes, that point is drawn at their mean. */
SELECT evaluations.signature,
    coalesce(
        if(evaluations.n_features = verdicts.n_features, (summary ->> 'mean_size')::DOUBLE, NULL),
        evaluations.n_features
    ) AS size,
    metric, value, evaluations.low, evaluations.high
FROM evaluations JOIN verdicts USING (evaluation) JOIN objects ON name = evaluation
WHERE evaluation IN {evaluations} AND subject = 'signature' AND metric IN {metrics} AND size > 0
ORDER BY ALL
