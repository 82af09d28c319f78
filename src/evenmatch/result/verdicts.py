"""The tables that judge a study against its plan and the standard.

A criterion is a limit that the plan sets on how well a system does. A requirement is something that the standard asks
of the way in which a study is done and reported. The package `conformance` fills all these tables but `suppressed`.

- A *plan key*, or plan field, is a dotted name in the plan's TOML, such as `data.origin`. In the conformance table,
  "closing a gap" means meeting a requirement by adding or changing that key. Elsewhere a gap is between groups.
- To *register* a plan is to store a dated copy of it before the test.
- The *effect magnitude* is the smallest gap between groups that the plan says would matter, and the *budget* is the
  most people that the study can afford.
- A *subject-aware* interval allows for the correlation among one person's trials.
- A *public edition* is a copy of a result that is fit to publish, without the figures of small groups.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

from evenmatch.catalogue.reasons import Reason
from evenmatch.result.base import Row, Tables, Verdict

ConformanceStatus = Literal["met", "declared", "deviation", "unmet", "not_applicable"]
RequirementLevel = Literal["shall", "should", "may"]
HypothesisOutcome = Literal["supported", "refuted", "inconclusive"]
CriterionRule = Literal["one_threshold", "kinds", "gallery_share"]

PLAN_KEY_SEPARATOR = ", "
"""What stands between several plan keys in the column `field` of the conformance table."""


def split_plan_keys(*texts: str) -> tuple[str, ...]:
    """Return the separate plan keys in some texts: "data.origin, objectives" gives ("data.origin", "objectives")."""
    return tuple(PLAN_KEY_SEPARATOR.join(texts).split(PLAN_KEY_SEPARATOR))


class CriterionRow(Row):
    """The verdict on one figure that an acceptance criterion covers, or on one of the criterion's rules."""

    key = (
        "system",
        "variable",
        "group",
        "versus",
        "metric",
        "measure",
        "limit",
        "rule",
        "by",
        "by_level",
        "versus_system",
    )
    system: str
    """The system."""
    variable: str | None
    """Null for an overall rate, and where no variable gave the measure."""
    group: str | None
    """Null for an overall rate and for a summary of all groups."""
    versus: str | None
    """The other group of a difference or ratio."""
    metric: str
    """The metric that is limited."""
    measure: str
    """The form of it that is limited."""
    limit: float
    """The most that is allowed. Between two groups it holds in both directions."""
    rule: CriterionRule | None = None
    """Null where the row holds a figure against the limit. Otherwise the key of the criterion that says how the
    figure must be measured: the row then has no figures, and `note` says what was found."""
    by: str | None = None
    """The condition, where the row holds the limit at one of its levels."""
    by_level: str | None = None
    """That level, such as one phone or one species of attack."""
    versus_system: str | None = None
    """For `ratio_to_system`, the system whose rate is the divisor."""
    level: Literal["shall", "should"] = "shall"
    """A `should` that does not pass leaves `--strict` and `--fail-on` content."""
    estimate: float | None
    """The measured value."""
    lower: float | None
    """The lower end of its subject-aware interval."""
    upper: float | None
    """The upper end."""
    verdict: Verdict
    """From the whole interval."""
    point_verdict: Verdict
    """From the estimate alone."""
    more_subjects: int | None = None
    """Where the verdict is inconclusive, about how many more people in each group would settle it. For an overall
    rate, how many more in all."""
    reason: Reason | None = None
    """Why the verdict is inconclusive, unless it is only that the interval includes the limit."""
    note: str | None = None
    """Why there is no verdict, or why it says little."""


class DetailSentence(NamedTuple):
    """One sentence of a conformance row's `detail`."""

    text: str
    named_keys: tuple[str, ...] = ()
    """The plan keys that the text spells out, which an output need not give again beside it."""


class ConformanceRow(Row):
    """How a study stands against one requirement of the standard."""

    key = ("id",)
    id: str
    """The requirement: its clause and a letter."""
    clause: str
    """The clause of ISO/IEC 19795-10:2024."""
    level: RequirementLevel
    """How binding the requirement is."""
    requirement: str
    """The requirement, paraphrased."""
    status: ConformanceStatus
    """`met` is checked, `declared` is the tester's word, and a `deviation` is a disclosed shortfall."""
    detail: str
    """What the status rests on."""
    field: str | None = None
    """The plan field that closes a gap."""

    # The file holds only `detail`. When it is opened, `migration` restores the sentences.
    _sentences: tuple[DetailSentence, ...] = ()

    @property
    def falls_short(self) -> bool:
        """Whether the study does not meet this requirement, whether or not the tester has disclosed that."""
        return self.status in ("unmet", "deviation")

    @property
    def plan_keys(self) -> tuple[str, ...]:
        """The keys of the plan that the tester must add or change to meet the requirement."""
        return split_plan_keys(self.field) if self.field else ()

    @property
    def sentences(self) -> tuple[DetailSentence, ...]:
        """The sentences that make up `detail`. Unless `with_sentences` gave them, the whole detail counts as one."""
        return self._sentences or (DetailSentence(self.detail),)

    def with_sentences(self, sentences: Iterable[DetailSentence]) -> Self:
        """Return a copy of the row that knows the sentences of its detail."""
        row = self.model_copy()
        row._sentences = tuple(sentences)
        return row


class HypothesisRow(Row):
    """The outcome of one of the plan's hypotheses, for one system."""

    key = ("system", "id")
    system: str | None
    """Null where the outcome is the tester's own, or no system has the metric."""
    id: str
    """The hypothesis's id in the plan."""
    statement: str
    """The hypothesis in words."""
    outcome: HypothesisOutcome
    """What the findings say of it."""
    detail: str
    """What the outcome rests on."""


class DepartureRow(Row):
    """A key of the plan that has changed since it was registered, or that the data do not bear out."""

    key = ("source", "field")
    source: Literal["plan", "data"]
    """`plan`: changed since it was registered. `data`: not as the plan says."""
    field: str
    """The plan's key."""
    planned: str | None
    """Null for a key that was added."""
    found: str | None
    """Null for a key that was removed."""
    reason: str | None = None
    """The tester's explanation, from `deviations`."""
    parts: tuple[str, ...] = ()
    """The parts of the key, since a name in it may have a dot of its own."""
    metric: str | None = None
    """For a criterion, its metric."""
    measure: str | None = None
    """For a criterion, its measure. For a threshold that was added or removed, the key that sets it."""
    names: tuple[str, ...] = ()
    """The groups that are too small or empty, the metrics that have no trials, the systems that miss a target, or the
    systems that a criterion names."""
    unplanned: tuple[str, ...] = ()
    """The groups that the data have and the plan does not."""
    planned_numbers: tuple[float, ...] = ()
    """The target of each of `names`, or the limit or value of a removed criterion, benchmark or threshold."""
    found_numbers: tuple[float, ...] = ()
    """What each of `names` came to, or the limit or value of an added criterion, benchmark or threshold."""


class AmendmentRow(Row):
    """A change since the plan was registered that could have moved a verdict."""

    key = ("system", "field")
    system: str | None
    """Null for a change that may concern every system."""
    field: str
    """The criterion, such as `criteria.2`, or `threshold`, or the table of the plan that changed."""
    change: Literal["limit", "level", "criterion", "added", "removed", "threshold", "other"]
    """A criterion has another `limit`, or another `level` and perhaps another limit too, or other terms (`criterion`),
    or was `added` or `removed`. Or the system has another `threshold`. Or an `other` setting changed: the data, the
    groups or the statistics."""
    metric: str | None = None
    """The criterion's metric."""
    measure: str | None = None
    """The criterion's measure. For a threshold, the key whose number changed, such as `value`."""
    old: float | None = None
    """The limit, or that number, as it was registered. A public edition has no numbers for a threshold."""
    new: float | None = None
    """The same now."""
    old_level: Literal["shall", "should"] | None = None
    """The criterion's level as it was registered."""
    new_level: Literal["shall", "should"] | None = None
    """The same now."""

    @property
    def is_of_recommendation(self) -> bool:
        """Whether it changed a criterion that was not binding before and is not now, and so no vendor's verdict."""
        levels = (self.old_level, self.new_level)
        return "should" in levels and "shall" not in levels

    @property
    def lifts_requirement(self) -> bool:
        """Whether a binding criterion was removed, or made a recommendation."""
        return not self.is_of_recommendation and (self.change == "removed" or self.new_level == "should")


class ForecastRow(Row):
    """What the planned group sizes should be able to show of one metric by one variable."""

    key = ("variable", "metric")
    variable: str
    """The variable or intersection."""
    metric: str
    """The metric."""
    groups: int
    """The planned number of groups."""
    baseline: float | None
    """The plan's expected value."""
    subjects: int | None
    """The target size of the smallest group."""
    required_subjects: int | None = None
    """People per group that the plan's effect magnitude needs."""
    detectable_difference: float | None = None
    """The smallest gap above the baseline that the target size detects with the planned power."""
    detectable_ratio: float | None = None
    """The same as a ratio."""
    half_width: float | None = None
    """Half the expected width of the interval of a difference between two such groups."""
    budget_effect: float | None = None
    """The ratio (for a score, the difference) that the budget detects, split evenly over the groups."""
    note: str | None = None
    """Why a figure is missing."""


class SuppressedRow(Row):
    """A group, or a whole variable, that a public edition must leave out."""

    key = ("variable", "metric", "group")
    variable: str
    """The variable or intersection."""
    metric: str | None
    """Null where the variable is left out whole."""
    group: str | None
    """Null where the variable is left out whole."""
    overlaps: str | None = None
    """The published variable that nearly coincides with it, or those that do together, where that is the cause."""


class VerdictTables(Tables):
    """The tables that judge a study against its plan and the standard."""

    criteria: list[CriterionRow] = []
    """The plan's acceptance criteria."""
    conformance: list[ConformanceRow] = []
    """Each requirement of clauses 5 to 7."""
    hypotheses: list[HypothesisRow] = []
    """The plan's hypotheses against the findings."""
    departures: list[DepartureRow] = []
    """Detected departures from the plan (7.1)."""
    amendments: list[AmendmentRow] = []
    """The changes since registration that are flagged beside the verdicts."""
    forecast: list[ForecastRow] = []
    """What the planned sizes should be able to show, from the plan alone (5.1, 6.10.3)."""
    suppressed: list[SuppressedRow] = []
    """What a public edition of this result will leave out, so that no subtraction isolates a few people."""
