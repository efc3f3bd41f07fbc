/* A histogram of the moves, in bins of 9 nt. The outermost bins hold all moves beyond 180 nt. */
SELECT greatest(least(floor((move - (move > 0)::INTEGER) / 9), 20), -21) * 9 AS low,
    if(move < 0, 'lengthened', 'shortened') AS series, count(*) AS n
FROM gene_starts WHERE result = {result} AND changed GROUP BY ALL ORDER BY ALL
