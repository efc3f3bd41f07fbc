/* A histogram of the doubt of the introns, in bins of 0.05. */
SELECT least(floor(doubt * 20), 19) / 20 AS low, count(*) AS n
FROM intron_doubts WHERE audit = {audit} AND doubt IS NOT NULL GROUP BY ALL ORDER BY ALL
