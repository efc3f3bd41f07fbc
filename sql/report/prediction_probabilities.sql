/* The number of examples by predicted class, in probability bins of 0.05 that start at low. */
SELECT least(floor(probability * 20), 19) / 20 AS low, predicted AS series, count(*) AS n
FROM predictions WHERE prediction = {prediction} GROUP BY ALL ORDER BY ALL
