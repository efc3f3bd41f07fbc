-- The leading features of two signatures of sequences, by how differently they mark the sites. An
-- enrichment is log2 of a feature's frequency in positives over that in negatives, with half an
-- example added to each count.
CREATE OR REPLACE MACRO species_against_species(_first, _second, top := 100) AS TABLE
WITH both_rankings AS (
    FROM signatures WHERE signature IN (_require_current_signature(_first), _require_current_signature(_second)) AND CASE
        WHEN signature IN (_first, _second) AND (kmer IS NULL OR method = 'oligo')
        THEN error('this query is for the presences of k-mers; for others, use agreement')
        WHEN nullif(_get_site_kind(_first), '') != nullif(_get_site_kind(_second), '')
        THEN error('the signatures are for different kinds of site')
        ELSE true
    END
), leaders AS (
    FROM both_rankings WHERE feature IN (SELECT feature FROM both_rankings WHERE rank <= top::BIGINT)
), classes AS (
    SELECT dataset, count_if(positive) AS n_true, count_if(NOT positive) AS n_false
    FROM examples WHERE dataset IN (SELECT dataset FROM leaders) GROUP BY dataset
), counts AS (
    SELECT signature, feature, count_if(positive) AS in_true, count_if(NOT positive) AS in_false
    FROM leaders JOIN kmer_features USING (dataset, feature) JOIN examples USING (dataset, example)
    GROUP BY signature, feature
), enriched AS (
    SELECT signature, feature, rank,
        log2((coalesce(in_true, 0) + 0.5) / (n_true + 1))
            - log2((coalesce(in_false, 0) + 0.5) / (n_false + 1)) AS enrichment
    FROM leaders JOIN classes USING (dataset) LEFT JOIN counts USING (signature, feature)
)
SELECT feature, one.rank AS first_rank, two.rank AS second_rank,
    one.enrichment AS first_enrichment, two.enrichment AS second_enrichment,
    one.enrichment - two.enrichment AS difference
FROM enriched AS one JOIN enriched AS two USING (feature)
WHERE one.signature = _first AND two.signature = _second
ORDER BY abs(difference) DESC, feature;
