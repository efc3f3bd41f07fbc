/* Counts of likely sites on the contigs that have the most, in at most 100 windows whose width is
   1, 2 or 5 times a power of ten. */
WITH likely AS (
    FROM site_scores WHERE scan = {scan} AND probability >= {min_probability}
), top_contigs AS (
    SELECT contig, count(*) AS total, max(position) - min(position) + 1 AS span
    FROM likely GROUP BY contig ORDER BY total DESC, contig LIMIT {max_contigs}
), windows AS (
    SELECT greatest(10 ** ceil(log10(max(span) / 100)), 1000) AS decade,
        (decade / CASE WHEN max(span) < 20 * decade THEN 5 WHEN max(span) < 50 * decade THEN 2 ELSE 1 END)::BIGINT AS width
    FROM top_contigs
)
SELECT contig, (position - 1) // width * width + 1 AS start_pos, width,
    count(*) FILTER (annotated) AS annotated, count(*) FILTER (NOT annotated) AS unannotated
FROM likely JOIN top_contigs USING (contig), windows GROUP BY ALL ORDER BY ALL
