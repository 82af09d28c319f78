"""Scripts that a good engineer would write in evenmatch's place.

Each takes the scores and the subject table, and prints as JSON the threshold for an FMR of 0.001 and, for each
group, its mated trials, false non-matches, non-mated trials and false matches.
"""
