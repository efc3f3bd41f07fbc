/* The best motifs, and the fraction of sequences that have each. */
SELECT motif, label, share_in_class, share_in_others
FROM motifs WHERE signature = {signature} AND rank <= {max_rank} ORDER BY rank
