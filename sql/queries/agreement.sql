-- How far two signatures agree on the features that both rank: in their subsets, against chance,
-- and in their order.
CREATE OR REPLACE MACRO agreement(_first, _second) AS TABLE
WITH pairs AS (
    SELECT one.selected AS in_first, two.selected AS in_second,
        row_number() OVER (ORDER BY one.rank) AS first_rank,
        row_number() OVER (ORDER BY two.rank) AS second_rank
    FROM signatures AS one JOIN signatures AS two USING (feature)
    WHERE one.signature = _require_object(_first, 'signature') AND two.signature = _require_object(_second, 'signature')
)
SELECT count(*) AS n_features,
    count(*) FILTER (in_first) AS selected_first,
    count(*) FILTER (in_second) AS selected_second,
    count(*) FILTER (in_first AND in_second) AS selected_both,
    selected_first * selected_second / nullif(n_features, 0) AS expected_by_chance,
    selected_both / nullif(selected_first + selected_second - selected_both, 0) AS jaccard,
    corr(first_rank, second_rank) AS spearman
FROM pairs
HAVING CASE WHEN count(*) > 0 THEN true ELSE error('the signatures have no feature in common') END;
