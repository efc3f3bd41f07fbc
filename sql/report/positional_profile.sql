/* The frequency of a k-mer at each position, by class. */
SELECT {kmer} AS kmer, label, shift, frequency
FROM positional_profile({dataset}, {kmer}) WHERE label IS NOT NULL ORDER BY label, shift
