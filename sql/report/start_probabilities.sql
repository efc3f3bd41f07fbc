/* A histogram of the probabilities of the chosen starts, in bins of 0.05. */
SELECT least(floor(probability * 20), 19) / 20 AS low, if(changed, 'moved', 'kept') AS series, count(*) AS n
FROM gene_starts WHERE result = {result} AND status = 'scored' GROUP BY ALL ORDER BY ALL
