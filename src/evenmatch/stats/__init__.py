"""The statistical methods: intervals, tests and sample sizes, as pure functions of numbers.

Nothing here reads or writes a file, and nothing here is public. docs/methods.md describes the methods, and numbers
such as 6.4.2 are clauses of ISO/IEC 19795-10.

Two arguments recur. `alpha` is 1 minus the confidence level of a two-sided interval, so 0.05 gives a 95% interval.
`tail` is the probability beyond one limit, which for a two-sided interval is `alpha / 2`.
"""
