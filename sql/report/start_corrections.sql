/* The moved starts with the highest probabilities. */
SELECT gene, contig, strand, old_position, position, move, codon, old_probability, probability
FROM gene_starts WHERE result = {result} AND changed
ORDER BY probability DESC, contig, position LIMIT {max_rows}
