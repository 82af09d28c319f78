"""Power and sample size: how many people a question takes, and what a number of people can answer (6.10.3).

`groups` says what to expect of one group of a given size. On it rest three questions: finding a gap (`gaps`), showing
that a limit is met (`limits`), and settling a verdict that a finished study left open (`settle`). docs/sizing.md
describes the method.
"""
