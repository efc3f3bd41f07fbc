/* The number of features and the range of the shadow importances in each round. */
SELECT round, n_features, shadow_min, shadow_max
FROM boruta_rounds WHERE signature = {signature} ORDER BY round
