"""The tables of what a result shows: each vendor's verdict, and each gap that stood out, with how firm it is.

A *variable* is a demographic attribute, such as sex, and a *condition* is a circumstance of the trials, such as the
site or the date. The rule that gives each finding its standing is in `findings/standing.py`.
"""

from typing import Literal

from evenmatch.result.base import Row, Tables, Verdict

Standing = Literal["established", "confounded", "lead"]
Basis = Literal["groups", "like_conditions", "thin_group", "subgroup"]


class FindingRow(Row):
    """What stood out in one metric of one system by one variable. Where nothing did, there is no row."""

    key = ("system", "variable", "metric")
    system: str
    variable: str
    metric: str
    group: str | None = None
    """The group that fared worse. Null if the groups differ and none is shown to be served worst."""
    versus: str | None = None
    """The group that it is set against. Null if that is everyone else."""
    standing: Standing
    """`established`: the groups were not served equally. `confounded`: the group fared worse, but a condition, the
    date or suspect identities may account for that. `lead`: it needs a study of its own."""
    rank: int
    """From 1, the order in which reports give the findings."""
    basis: Basis = "groups"
    """What stood out: the `groups` as they came, the groups in `like_conditions`, a `thin_group` that enters no
    comparison, or a `subgroup` that a search picked."""
    by: str | None = None
    """For a gap in like conditions, what was held equal, joined by `+`."""
    unchecked: bool = False
    """Whether the groups also differ in something for which the gap was not adjusted."""
    rests_on_suspects: bool = False
    """Whether the gap does not hold without the trials of suspect identities, such as one person with two ids."""
    note: str | None = None
    """What else differed between the groups, and which checks were lost or not run."""


class VerdictRow(Row):
    """One vendor's verdict over all its systems and the binding criteria. Where none applies, there is no row."""

    key = ("vendor",)
    vendor: str
    """The plan's `vendor`, or the name of a system that has none."""
    verdict: Verdict
    """`fail` if any criterion fails, `pass` if all pass, and otherwise `inconclusive`."""
    passed: int
    """The criteria that pass. Each counts once for each system that it binds, and a `should` does not count."""
    failed: int
    """Those that fail."""
    inconclusive: int
    """Those that are not settled."""
    amended: bool = False
    """Whether the table `amendments` has a change that could have moved this vendor's verdict."""


class FindingTables(Tables):
    """The tables of what a result shows."""

    verdicts: list[VerdictRow] = []
    """One verdict to a vendor, with which a report opens."""
    findings: list[FindingRow] = []
    """Each gap that stood out, with its standing. The first page of every report is laid out from it."""
