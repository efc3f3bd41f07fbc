/* The minimum, quartiles and maximum of the importance over the rounds. */
WITH top_features AS (
    SELECT feature, gene, decision, rank
    FROM signatures JOIN boruta_decisions USING (signature, feature) WHERE signature = {signature}
    QUALIFY row_number() OVER (PARTITION BY decision ORDER BY rank)
        <= if(decision = 'confirmed', {max_confirmed}, {max_others})
), importances AS (
    SELECT feature, gene, decision, rank, importance
    FROM boruta_importances JOIN top_features USING (feature) WHERE signature = {signature}
    UNION ALL BY NAME
    SELECT unnest(['best shadow', 'mean shadow', 'worst shadow']) AS feature, 'shadow' AS decision,
        unnest([shadow_max, shadow_mean, shadow_min]) AS importance
    FROM boruta_rounds WHERE signature = {signature}
)
SELECT feature, gene, decision, quantile_cont(importance, [0, 0.25, 0.5, 0.75, 1]) AS quartiles
FROM importances GROUP BY feature, gene, decision, rank ORDER BY quartiles[3] DESC, rank
