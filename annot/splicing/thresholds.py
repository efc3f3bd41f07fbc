"""The thresholds of the counts in summaries, messages and reports."""

# A site with at least this probability is counted as likely.
MIN_LIKELY_PROBABILITY = 0.5
# An intron with at least this `doubt` is counted as doubtful.
MIN_DOUBTFUL_SCORE = 0.5
