"""Internal: building the population, from the subject table or from the rows of the other inputs.

This package sits above the readers of trials, searches, vectors and logs, since it asks each of them whom it names.
"""
