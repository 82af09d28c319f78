"""The table that counts suspect identities. It names nobody: only `inspect` gives ids.

A *suspect* is a likely error of ground truth (5.2.1): two ids that score like one person, or a sample that scores like
a mate of someone else. Suspects stay in every figure, since twins and relatives are real false matches.
"""

from evenmatch.result.base import GroupValue, Tables


class SuspectRow(GroupValue):
    """How many suspects lie behind one error rate, for everyone or for one group, and how many of its errors they made.

    A system that has scores has a row for everyone for each such rate, even if nothing was found. A rate that has
    suspects also has a row for each group. A group's FMR counts only the suspects whose two people are both in it.
    """

    pairs: int
    """Pairs of ids that score like one person."""
    samples: int
    """Samples that do not match their own person, and score like a mate of someone else."""
    errors: int
    """The rate's errors in the trials of those pairs and samples."""
    share: float | None
    """Those errors over all the rate's errors. Null if it has none."""
    searched: bool = True
    """False if suspects could not be looked for, so that the counts of 0 mean nothing. The note says why."""
    note: str | None = None


class SuspectTables(Tables):
    """The table of suspects."""

    suspects: list[SuspectRow] = []
    """Likely errors of ground truth, counted. They are not taken out of any figure."""
