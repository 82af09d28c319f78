"""Power and sample size: how many people a question takes, and what a number of people can answer.

`groups` says what to expect of one group of a given size. The other modules use it to answer three questions: how many
people it takes to find a gap (`gaps`), to show that a limit is met (`limits`), and to settle a verdict that a finished
study left inconclusive (`settle`). docs/sizing.md describes the method, which serves ISO/IEC 19795-10, 6.10.3.
"""
