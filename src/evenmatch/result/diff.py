"""The tables of what changed between two evaluations: the *old* result and the *new* one.

A result of the kind "diff" has only these tables. A *revised* report, whose plan names the result that it supersedes,
has them beside its own. The package `diffing` fills them. A system that both results have goes by its new name.
"""

from typing import Literal

from evenmatch.result.base import GroupValue, Row, Tables, Verdict
from evenmatch.result.findings import Standing
from evenmatch.result.verdicts import CriterionRow, CriterionRule, DepartureRow

Side = Literal["old", "new"]
Change = Literal["worse", "better"]
Level = Literal["shall", "should"]
ChangeReason = Literal["no_trials", "withheld", "other_meaning", "other_stages", "refused"]

CHANGE_REASONS: dict[ChangeReason, str] = {
    "no_trials": "one of the results has no such trials",
    "withheld": "too few people took part, or they have no value of the variable",
    "other_meaning": "the group has the same name in both results, and another definition",
    "other_stages": "the two results count failures at different stages",
    "refused": "the fall may be owed to refusing or leaving out more people or attempts",
}
"""Why a rate was not tested or is not called better, as a clause that can follow "because"."""

INDEPENDENT_RUNS = (
    "Stored results hold no ids, so the two runs are taken as independent. If the same people took part in both, a "
    "real change is harder to show than in one evaluation of both versions."
)


class ComparedResultRow(Row):
    """One of the two results that were compared."""

    key = ("side",)
    side: Side
    """Which of the two it is."""
    title: str | None = None
    """The title of its plan."""
    number: str | None = None
    """The laboratory's number for its report."""
    revision: int | None = None
    """The number of that issue of the report."""
    created: str
    """When it was made, in UTC."""
    version: str
    """The version of evenmatch that made it."""
    sha256: str | None = None
    """The hash of its results.json. A revised report cannot hold its own."""


class RateChangeRow(GroupValue):
    """One error rate in both results, for everyone or for a group, with the test of whether it changed."""

    group: str | None
    """Null for everyone."""
    old: float | None
    """The rate in the old result, as a fraction."""
    new: float | None
    """The rate in the new result."""
    estimate: float | None = None
    """New over old. Null if the old rate is 0."""
    lower: float | None = None
    """The interval of that ratio, with the runs taken as independent. It is not adjusted for multiple comparisons."""
    upper: float | None = None
    """The upper limit. Null where there is none."""
    p_value: float | None = None
    """Of the test that the two rates are equal."""
    p_adjusted: float | None = None
    """By Holm's method, among all the rates for everyone or among all those of groups, with half of alpha to each."""
    change: Change | None = None
    """Null where no change is shown, which does not mean that there is none."""
    reason: ChangeReason | None = None
    """A code for why the rate was not tested, or is not called better."""
    note: str | None = None


class VerdictChangeRow(Row):
    """A row of the table `criteria` whose verdict, limit or level changed, or that only one of the results has."""

    key = tuple(column for column in CriterionRow.key if column != "limit")
    system: str
    variable: str | None
    group: str | None
    versus: str | None
    metric: str
    measure: str
    rule: CriterionRule | None = None
    """The key of the criterion that says how the figure must be measured, where the row judges that."""
    by: str | None = None
    """The condition, where the row holds the limit at one of its levels."""
    by_level: str | None = None
    """That level."""
    versus_system: str | None = None
    """For `ratio_to_system`, the system whose rate is the divisor."""
    old: Verdict | None
    """The old verdict. Null if only the new result has this row."""
    new: Verdict | None
    """The new verdict. Null if only the old result has this row."""
    old_limit: float | None
    """The old limit."""
    new_limit: float | None
    """The new limit."""
    old_level: Level | None
    """Whether the criterion was binding (`shall`) or recommended (`should`)."""
    new_level: Level | None
    """The same now."""
    old_estimate: float | None = None
    """The old measured value."""
    new_estimate: float | None = None
    """The new measured value."""
    at_old_limit: Verdict | None = None
    """Where the limit changed, the verdict that the new figures would get under the old limit."""
    change: Change | None = None
    """`worse` or `better`, in the order pass, inconclusive, fail. A verdict that owes its rise to a looser limit is not
    `better`. A new row is `worse` if the system had no verdict as bad on that metric and measure."""
    note: str | None = None
    vendor: str | None = None
    """The system's vendor, as in `vendor_changes`."""
    refused: bool = False
    """Whether the verdict rose, and may owe that to refusing or leaving out more. It is then not `better`."""

    @property
    def is_loosened(self) -> bool:
        """Whether a demand was eased: the limit was raised, or a binding criterion is now only recommended."""
        if self.old_limit is None or self.new_limit is None:
            return False
        return self.new_limit > self.old_limit or (self.old_level, self.new_level) == ("shall", "should")


class VendorChangeRow(Row):
    """One vendor's verdict in both results. Every vendor that has a verdict in either has a row.

    A public edition has a row only for a vendor that is `loosened`, `withdrawn` or `refused`, and no earlier verdict.
    """

    key = ("vendor",)
    vendor: str
    """The plan's `vendor`, or the name of a system that has none."""
    old: Verdict | None
    """The old verdict. Null if no binding criterion applied, and in a public edition."""
    new: Verdict | None
    """The new verdict."""
    change: Change | None = None
    """`worse` or `better`, in the order pass, inconclusive, fail. A verdict is not `better` if it is `eased` or
    `refused`, or if it rose by withdrawing a system."""
    eased: bool | None = False
    """Whether a binding demand that the vendor would not meet was loosened, or is no longer made. Null in a public
    edition, where it would tell a verdict under the old limit."""
    amended: bool = False
    """Whether the new plan was changed after it was registered, in a way that concerns this vendor."""
    loosened: bool = False
    """Whether any binding demand on the vendor was loosened or is no longer made, even one that it would meet."""
    withdrawn: bool = False
    """Whether a system of the vendor that had a binding verdict is not in the new result."""
    refused: bool = False
    """Whether a binding verdict rose, and may owe that to refusing or leaving out more people or attempts."""


class FindingChangeRow(Row):
    """A gap between groups that is established or confounded in one result, and stands otherwise in the other.

    A gap that has turned round, so that the other group now fares worse, has a row too.
    """

    key = ("system", "variable", "metric")
    system: str
    variable: str
    metric: str
    group: str | None
    """The group that fared worse, in the result where the gap is firmer."""
    versus: str | None
    """The group that it is set against. Null if that is everyone else."""
    old: Standing | None
    """The old standing. Null if nothing stood out."""
    new: Standing | None
    """The new standing. This is no test of whether the gap changed."""
    old_ratio: float | None = None
    """The old rate of `group` over that of `versus`."""
    new_ratio: float | None = None
    """The same in the new result."""


class PlanChangeRow(DepartureRow):
    """A key whose value differs between the two plans."""

    source: Literal["plan", "data"] = "plan"
    """Always `plan`."""
    planned: str | None
    """The old value. Null for a key that was added."""
    found: str | None
    """The new value. Null for a key that was removed."""


class InputChangeRow(Row):
    """An input of either result, set against the one that had its place in the other."""

    key = ("old", "new")
    old: str | None
    """The old input's path, without any local folder. Null for one that was added."""
    new: str | None
    """The new input's path. Null for one that was removed."""
    change: Literal["same", "changed", "added", "removed", "unknown"]
    """By the files' hashes. It is `unknown` for a data frame, which has none."""
    old_sha256: str | None = None
    """The old input's hash."""
    new_sha256: str | None = None
    """The new input's hash."""


class UnmatchedRow(Row):
    """A system, metric, variable or group that only one of the results has, and whose rates are not compared."""

    key = ("system", "metric", "variable", "group", "only_in")
    system: str | None = None
    """Null for a variable or a group."""
    metric: str | None = None
    """Null unless it is one metric of that system."""
    variable: str | None = None
    group: str | None = None
    """Null where it is the whole variable."""
    only_in: Side
    """The result that has it."""


class ChangeNoteRow(Row):
    """Something else that differs between the two results, and bears on how their changes are read."""

    key = ("system", "code")
    system: str | None
    """Null for a note on the whole study."""
    code: Literal[
        "order",
        "renamed",
        "confidence",
        "version",
        "nameless",
        "threshold",
        "stages",
        "searches",
        "trials",
        "people",
        "lost",
    ]
    """What the note is about."""
    text: str
    """The note."""


class DiffTables(Tables):
    """The tables of what changed between two evaluations."""

    compared_results: list[ComparedResultRow] = []
    """The two results of a diff, or a revised report and the one that it supersedes."""
    vendor_changes: list[VendorChangeRow] = []
    """Each vendor's verdict in the two results."""
    verdict_changes: list[VerdictChangeRow] = []
    """The criteria whose verdict or limit changed, or that only one of the results has."""
    rate_changes: list[RateChangeRow] = []
    """Each error rate in the two results, which are taken as independent."""
    finding_changes: list[FindingChangeRow] = []
    """The gaps between groups that only one of the two results shows."""
    plan_changes: list[PlanChangeRow] = []
    """The keys in which the two plans differ."""
    input_changes: list[InputChangeRow] = []
    """The inputs of the two results, by their hashes."""
    unmatched: list[UnmatchedRow] = []
    """What only one of the two results has."""
    change_notes: list[ChangeNoteRow] = []
    """What else differs between the two results."""
