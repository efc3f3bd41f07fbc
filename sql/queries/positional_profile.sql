-- How often a k-mer occurs at each shift, in each class. Shifts count as those of features do; no
-- k-mer is counted across the GT or AG of a splice site.
CREATE OR REPLACE MACRO positional_profile(_dataset, _kmer) AS TABLE
WITH anchor AS (
    SELECT TRY_CAST(regexp_extract(summary, '"site": (\d+)', 1) AS INTEGER) AS site,
        regexp_matches(summary, '"site_kind": "(donor|acceptor)"') AS is_splice_site
    FROM objects WHERE name = _require_object(_dataset, 'dataset') AND CASE
        WHEN name = _dataset AND contains(summary, '"data": "expression"')
        THEN error('a profile needs sequences, and this dataset holds expression')
        WHEN NOT regexp_full_match(_kmer, '[ACGTURYSWKMBDHVN]+', 'i')
        THEN error('a k-mer is made of bases or IUPAC codes, such as YAG')
        ELSE true
    END
), places AS (
    SELECT label, positive, sequence,
        unnest(range(1, length(sequence) - length(_kmer) + 2)) AS place
    FROM examples WHERE dataset = _dataset AND label IS NOT NULL
), counts AS (
    SELECT place, label, positive, count(*) AS n_examples,
        avg((substr(sequence, place, length(_kmer)) GLOB _as_glob(_kmer))::INTEGER)
            AS frequency
    FROM places GROUP BY place, label, positive
)
SELECT (place - coalesce(site, 0) - (is_splice_site AND place > site)::INTEGER)::INTEGER AS shift,
    label, positive, n_examples, frequency
FROM counts, anchor
WHERE NOT (is_splice_site AND place + length(_kmer) > site AND place < site + 2)
ORDER BY shift, label;
