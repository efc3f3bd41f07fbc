/* The alleles with the largest effects. */
SELECT contig, position, id, ref, alt, donor_gain, donor_loss, acceptor_gain, acceptor_loss
FROM variant_effects WHERE variants = {variants} AND effect IS NOT NULL
ORDER BY effect DESC, line, alt LIMIT {max_rows}
