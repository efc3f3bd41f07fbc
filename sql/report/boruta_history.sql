/* The importance in each round of the best features of each decision. */
WITH top_features AS (
    SELECT feature, decision
    FROM signatures JOIN boruta_decisions USING (signature, feature) WHERE signature = {signature}
    QUALIFY row_number() OVER (PARTITION BY decision ORDER BY rank) <= {max_per_decision}
)
SELECT decision, feature, round, importance
FROM boruta_importances JOIN top_features USING (feature)
WHERE signature = {signature} ORDER BY ALL
