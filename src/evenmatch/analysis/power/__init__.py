"""What a finished study could have detected, and how many more people would settle its inconclusive verdicts.

`detectable` answers the first question and `settle` the second. They read only the rows of a result, and no trials.
`groups` turns those rows into the inputs of the formulas in `stats.power`.
"""
