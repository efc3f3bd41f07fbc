/* The predictions with the lowest probabilities. */
SELECT example, predicted, probability, training_example
FROM predictions WHERE prediction = {prediction} ORDER BY probability, example LIMIT {max_rows}
