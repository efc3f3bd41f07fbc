/* A letter's height is its frequency times the position's information, with a small-sample correction. */
WITH counts AS (
    SELECT label, position, sequence[position] AS base, count(*) AS n
    FROM (FROM examples SELECT label, sequence WHERE dataset = {dataset} AND label IN {labels}),
        generate_series({first}, {last}) AS positions(position)
    WHERE base IN ('A', 'C', 'G', 'T') GROUP BY ALL
), frequencies AS (
    SELECT *, sum(n) OVER (PARTITION BY label, position) AS total, n / total AS frequency FROM counts
)
SELECT label, position, base, frequency, frequency * greatest(
        2 + sum(frequency * log2(frequency)) OVER (PARTITION BY label, position) - 3 / (2 * ln(2) * total), 0
    ) AS bits
FROM frequencies ORDER BY label, position, frequency, base
