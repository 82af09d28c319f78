"""Turns counts of trials into the rows of a result, with the help of `stats`. Start reading at `pipeline`."""
