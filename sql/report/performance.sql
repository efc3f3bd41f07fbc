/* The metrics by size. If the folds selected different sizes, that point is drawn at their mean. */
SELECT metric, subject,
    if(
        evaluations.n_features = verdicts.n_features AND subject IN ('signature', 'ttest', 'random'),
        coalesce((summary ->> 'mean_size')::DOUBLE, verdicts.n_features),
        evaluations.n_features
    ) AS size,
    value, low, high, evaluations.n_features = verdicts.n_features AS as_selected
FROM evaluations JOIN verdicts USING (evaluation) JOIN objects ON name = evaluation
WHERE evaluation = {evaluation} AND metric IN {metrics} AND size > 0
ORDER BY ALL
