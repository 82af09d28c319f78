"""What a finished study could have detected, and how many more people would settle its open verdicts.

Only the rows of a result are read. `groups` turns them into the terms of `stats.power`, for `detectable` and `settle`.
"""
