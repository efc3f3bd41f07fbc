/* The method of a signature, and which figures its tables allow. */
SELECT any_value(method) AS method, count(shift) > 0 AS has_shifts,
    arg_min(shift, rank) AS best_shift,
    EXISTS (FROM oligo_weights WHERE signature = {signature}) AS has_weights,
    EXISTS (FROM boruta_rounds WHERE signature = {signature}) AS has_rounds
FROM signatures WHERE signature = {signature}
