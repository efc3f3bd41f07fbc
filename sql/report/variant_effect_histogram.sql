/* A histogram of the largest effect of each allele, in bins of 0.05. */
SELECT least(floor(effect * 20), 19) / 20 AS low,
    if(greatest(donor_gain, acceptor_gain) > greatest(donor_loss, acceptor_loss), 'gain', 'loss') AS series,
    count(*) AS n
FROM variant_effects WHERE variants = {variants} AND effect >= 0.05 GROUP BY ALL ORDER BY ALL
