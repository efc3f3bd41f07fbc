/* The highest-ranked introns, with the genes that contain them. */
WITH gene_introns AS (
    SELECT contig, strand, unnest(intron_starts) AS start_pos, unnest(intron_ends) AS end_pos, gene
    FROM transcripts WHERE genome = {genome}
)
SELECT rank, string_agg(DISTINCT gene, ', ' ORDER BY gene) AS gene,
    contig, start_pos, end_pos, strand, doubt, doubtful_end,
    if(doubtful_end = 'donor', donor_probability, acceptor_probability) AS probability,
    better_position, better_probability, shift, keeps_frame
FROM intron_doubts LEFT JOIN gene_introns USING (contig, strand, start_pos, end_pos)
WHERE audit = {audit} AND rank <= {max_rows} AND doubt IS NOT NULL GROUP BY ALL ORDER BY rank
