"""Regression of a metric on demographic variables, with one row for each person (6.8).

`models` fits and ranks the candidate models, `design` builds their design matrices, and `effects` gives the points of
the effect plots.
"""
