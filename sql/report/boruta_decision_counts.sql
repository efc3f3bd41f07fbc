/* The number of features with each decision. */
SELECT count(*) FILTER (decision = 'confirmed') AS confirmed,
    count(*) FILTER (decision = 'tentative') AS tentative,
    count(*) FILTER (decision = 'rejected') AS rejected
FROM boruta_decisions WHERE signature = {signature}
