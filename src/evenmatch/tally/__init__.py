"""Internal: counting trials without holding them all.

A *tally* is an object with two methods: `add`, which counts a batch of trials, and `merge`, which adds in the counts of
another tally of the same kind. A *pass* is one reading of the whole input. In a pass, each thread or cluster worker
fills a tally of its own, and the tallies are merged at the end. What a tally holds must not depend on the order or the
size of the batches.

Throughout, a subject is a person's number in the population, and a higher score means more alike.
"""
