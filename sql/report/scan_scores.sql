/* Precision and recall by probability threshold. Below {min_probability}, only annotated sites are
   counted: they enter the recall, but get no point on the curve. A contig of 100 kb or more is
   assumed to be a training contig if it has the same length. */
WITH training AS (
    SELECT contigs.contig, start_pos, end_pos
    FROM model_regions JOIN contigs USING (length)
    WHERE model = {model} AND genome = {genome}
        AND (contigs.contig = model_regions.contig OR length >= 100000)
), bins AS (
    SELECT kind, coalesce(position <= end_pos, false) AS trained_on,
        if(probability < {min_probability}, 0, greatest(least(floor(probability * 200), 199) / 200, {min_probability})) AS threshold,
        avg(probability) AS probability,
        count(*) FILTER (annotated) AS n_true, count(*) FILTER (NOT annotated) AS n_false
    FROM (FROM site_scores WHERE scan = {scan} AND (annotated OR probability >= {min_probability})) AS sites
    ASOF LEFT JOIN training ON sites.contig = training.contig AND position >= start_pos
    GROUP BY ALL
)
SELECT *,
    sum(n_true) OVER at_or_above / sum(n_true + n_false) OVER at_or_above AS precision,
    sum(n_true) OVER at_or_above / nullif(sum(n_true) OVER (PARTITION BY kind, trained_on), 0) AS recall
FROM bins
WINDOW at_or_above AS (PARTITION BY kind, trained_on ORDER BY threshold DESC)
QUALIFY threshold > 0 AND recall IS NOT NULL
ORDER BY kind DESC, trained_on, threshold DESC
