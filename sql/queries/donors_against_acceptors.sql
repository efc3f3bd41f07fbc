-- Compares two splice signatures: their features by distance from the site, within the exon and
-- within the intron. The intron lies downstream of a donor, and upstream of an acceptor.
CREATE OR REPLACE MACRO donors_against_acceptors(_donors, _acceptors, width := 5) AS TABLE
WITH placed AS (
    SELECT signature = _donors AS is_donor, selected, score,
        CASE WHEN is_donor = (shift > 0) THEN 'intron' ELSE 'exon' END AS part,
        (CASE WHEN shift > 0 THEN shift - 1 ELSE -shift - length(kmer) END) // width::INTEGER AS band
    FROM signatures
    WHERE signature IN (_require_site_signature(_donors, 'donor'), _require_site_signature(_acceptors, 'acceptor'))
        AND shift IS NOT NULL
)
SELECT part, band * width::INTEGER + 1 AS nearest, (band + 1) * width::INTEGER AS farthest,
    avg(selected::INTEGER) FILTER (is_donor) AS selected_at_donors,
    avg(selected::INTEGER) FILTER (NOT is_donor) AS selected_at_acceptors,
    avg(score) FILTER (is_donor) AS score_at_donors,
    avg(score) FILTER (NOT is_donor) AS score_at_acceptors
FROM placed
GROUP BY part, band
ORDER BY part, band;
