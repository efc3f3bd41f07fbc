/* Counts of the likely and of the annotated sites. */
SELECT count(*) FILTER (probability >= {min_probability}) AS likely,
    count(*) FILTER (probability >= {min_probability} AND NOT annotated) AS likely_unannotated,
    count(*) FILTER (annotated) AS annotated
FROM site_scores WHERE scan = {scan}
