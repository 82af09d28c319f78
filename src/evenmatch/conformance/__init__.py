"""Internal: judging a result against the standard, ISO/IEC 19795-10, and against its own plan.

Start at `table`, which lists every requirement of the standard with its check. A check (in `checks`) looks at the
`Evidence`, which is a result with its plan, and returns an `Assessment`. `judge` runs them all to fill the conformance
table. `criteria`, `hypotheses`, `departures`, `amendments` and `forecast` each fill one more table of the result.

Nothing here reads a trial. Numbers such as 6.10.3 are clauses of the standard.

In this package a *gap* is a difference in performance between groups, and a *shortfall* is a failure to meet a
requirement of the standard. The manual and the command line call a shortfall a gap too.
"""
