"""What a reader must know of the study itself: signs that its input was misread, and what it says nothing of.

A grave warning, such as that nearly every trial is an error, suggests that the study is not the one that its user
meant, and comes before any finding. The signs are read from the tables, so that stored results have them too.

A *note* is a message that the analysis wrote. Its `level` is "note" for a plain remark, and its `code` may name the
kind of *sign* that it explains. The *ledger* counts the input rows that were used or set aside, by table and reason. A
*withheld* group enters no comparison. A *public edition* is a copy of a result for publication, which may lack groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import Reason
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import ResultIndex, SystemMetric
from evenmatch.findings.metric_kinds import is_rate
from evenmatch.findings.metrics import MetricFindings
from evenmatch.plan.labels import MISSING
from evenmatch.result.base import grouped
from evenmatch.result.comparison import Degeneracy
from evenmatch.result.study import REASONS_THAT_LOSE_NO_DATA, NoteRow
from evenmatch.result.values import Value

_HANDFUL_OF_PEOPLE = 10
"""A whole study with fewer people than this was probably misread, whatever its plan allows for a group."""
_ENOUGH_PEOPLE = 20
"""A whole study of this many people is believable, and gives a usable interval if each has about as many trials."""
NEARLY_ALL = 0.9
"""At this error rate or more, the threshold or the direction of the scores is probably wrong."""
_WIDE_INTERVAL = 0.6
"""An interval of a rate that is wider than this rules next to nothing out."""
_NOTABLE_UNKNOWN_SHARE = 0.1
"""The share of a gallery with no value for a variable, above which the reader is told."""

GraveSignKind = Literal[
    "no_mated_trials", "no_non_mated_trials", "few_subjects", "mostly_ungrouped", "mostly_set_aside", "nearly_all_wrong"
]
MildSignKind = Literal["some_unknown", "own_attempts"]
"""Signs that only limit what the study can say. "some_unknown" is that over 1% of an input's rows name unknown people.
"own_attempts" is that the input is a log of people's attempts as themselves, which has no non-mated trials."""

_GRAVE_NOTE_CODES = {*get_args(GraveSignKind), "hidden_thresholds", "repeated_trials"}


@dataclass(frozen=True)
class WarningSign:
    """Something in the tables that suggests a misread input, or that limits what the study can say."""

    kind: GraveSignKind | MildSignKind
    system: str | None = None
    """None for a sign in the whole study."""
    about: str = ""
    """The metric, variable or input table that shows the sign."""
    count: int = 0
    """The errors, people or rows concerned."""
    total: int = 0
    """The number that `count` is out of."""
    cause: str = ""
    """For rows that were set aside, the ledger's commonest reason."""

    @property
    def is_grave(self) -> bool:
        return self.kind in get_args(GraveSignKind)


class UnknownGalleryShare(NamedTuple):
    """The share of a system's gallery that has no value for a variable."""

    system: str | None
    variable: str
    share: float


WithheldGroups = dict[tuple[str, str], list[SystemMetric]]
"""For each variable and group, the metrics in which that group enters no comparison."""


@dataclass(frozen=True)
class Caveats:
    """The warnings about a study, and the limits of what it shows."""

    grave_notes: Sequence[NoteRow]
    """The warnings of the analysis that come before any finding."""
    other_warnings: Sequence[NoteRow]
    grave_signs: Sequence[WarningSign]
    unexplained_signs: Sequence[WarningSign]
    """The grave signs that no note covers. Where there is a note it is shown in place of the sign, since it gives the
    cause."""
    mild_signs: Sequence[WarningSign]
    withheld: dict[Reason, WithheldGroups]
    """The groups that enter no comparison, by the reason."""
    wide_intervals: dict[Reason, list[SystemMetric]]
    """The overall rates whose interval spans nearly everything, by the reason."""
    unknown_gallery: Sequence[UnknownGalleryShare]
    unrepresentative: bool
    """Whether the people tested are a different mix from those of the deployment."""


def find_caveats(index: ResultIndex, metrics: Sequence[MetricFindings]) -> Caveats:
    """Return the caveats of a study, given its reported metrics."""
    results = index.results
    warnings = [note for note in results.notes if note.level == "warning"]
    signs = _warning_signs(index)
    grave_signs = [sign for sign in signs if sign.is_grave]
    noted = {(note.code, note.system) for note in results.notes if note.level != "note"}

    def is_noted(sign: WarningSign) -> bool:
        """Return whether a note of this kind is about the sign's system or, with None, about the whole study."""
        return (sign.kind, sign.system) in noted or (sign.kind, None) in noted

    findings = [finding for metric_findings in metrics for finding in metric_findings.by_variable]
    return Caveats(
        grave_notes=[note for note in warnings if note.code in _GRAVE_NOTE_CODES],
        other_warnings=[note for note in warnings if note.code not in _GRAVE_NOTE_CODES],
        grave_signs=grave_signs,
        unexplained_signs=[sign for sign in grave_signs if not is_noted(sign)],
        mild_signs=[sign for sign in signs if not sign.is_grave],
        withheld=_withheld_groups(findings),
        wide_intervals=_wide_intervals(metrics),
        unknown_gallery=_unknown_gallery_shares(index),
        unrepresentative=any(row.departs for row in results.representation),
    )


def head_count(index: ResultIndex) -> int:
    """Return the number of people tested or, without a table of the population, the most in any one metric."""
    across_systems = index.rows(index.results.population, system=None)
    counts = [row.subjects for row in across_systems if row.variable is None]
    if not counts:
        overall_values = [index.overall(system_metric) for system_metric in index.system_metrics]
        counts = [value.subjects or 0 for value in overall_values if value]
    return max(counts, default=0)


def _warning_signs(index: ResultIndex) -> list[WarningSign]:
    """Return every sign, grave or mild."""
    signs = _signs_in_ledger(index)
    for system_metric in index.system_metrics:
        sign = _sign_in_error_rate(index, system_metric)
        if sign is not None:
            signs.append(sign)
    # Without subject ids, or in a public edition, the head count need not be the real number of people.
    if not index.anonymous and not index.public:
        people = head_count(index)
        # The plan's least size of a group, kept within these two bounds.
        fewest_believable = max(_HANDFUL_OF_PEOPLE, min(_ENOUGH_PEOPLE, index.analysis.min_subjects))
        if 0 < people < fewest_believable:
            signs.append(WarningSign("few_subjects", count=people))
    return signs + _signs_of_missing_values(index)


def _signs_in_ledger(index: ResultIndex) -> list[WarningSign]:
    """Return a sign for each input of which over half was set aside, or of which over 1% names unknown people.

    Rows whose reason is in `REASONS_THAT_LOSE_NO_DATA`, such as those that were used, do not count as set aside.
    """
    signs = []
    for (system, table), entries in grouped(index.results.ledger, lambda row: (row.system, row.table)).items():
        lost = [entry for entry in entries if entry.reason not in REASONS_THAT_LOSE_NO_DATA]
        total_rows = sum(entry.rows for entry in entries)
        lost_rows = sum(entry.rows for entry in lost)
        unknown_rows = sum(entry.rows for entry in lost if entry.reason == "unknown_subject")
        if 2 * lost_rows > total_rows:
            commonest = max(lost, key=lambda entry: entry.rows)
            signs.append(
                WarningSign(
                    "mostly_set_aside", system, about=table, count=lost_rows, total=total_rows, cause=commonest.reason
                )
            )
        elif 100 * unknown_rows > total_rows:
            signs.append(WarningSign("some_unknown", system, about=table, count=unknown_rows, total=total_rows))
    return signs


def _sign_in_error_rate(index: ResultIndex, system_metric: SystemMetric) -> WarningSign | None:
    """Return a sign if the metric is FMR, FNMR, FPIR or FNIR, and has no trials or nearly nothing but errors."""
    system, metric = system_metric
    error_type = metric_entry(metric).error_type
    overall = index.overall(system_metric)
    if error_type is None or overall is None:
        return None
    if overall.trials == 0:
        if error_type == "false_negative":
            return WarningSign("no_mated_trials", system, about=metric)
        if _is_log_of_own_attempts(index, system):
            return WarningSign("own_attempts", system, about=metric)
        return WarningSign("no_non_mated_trials", system, about=metric)
    if (overall.estimate or 0) >= NEARLY_ALL:
        return WarningSign(
            "nearly_all_wrong", system, about=metric, count=overall.errors or 0, total=overall.trials or 0
        )
    return None


def _is_log_of_own_attempts(index: ResultIndex, system: str) -> bool:
    """Return whether a system's input is a log with one id column, which can hold no non-mated trial."""
    if index.plan is None or system not in index.plan.systems:
        return False
    return index.plan.systems[system].has_only_own_attempts


def _signs_of_missing_values(index: ResultIndex) -> list[WarningSign]:
    """Return a sign for each variable for which most people have no value.

    An intersection is passed over if one of its parts already has the sign.
    """
    # A public edition may lack some groups, but has everyone in its overall rows.
    least_total = head_count(index) if index.public else 0
    signs = {}
    for variable, sizes in _group_sizes(index).items():
        total = max(sum(sizes.values()), least_total)
        if 2 * sizes.get(MISSING, 0) > total:
            signs[variable] = WarningSign("mostly_ungrouped", about=variable, count=sizes[MISSING], total=total)
    intersections = index.plan.intersections if index.plan else []
    repeats = {intersection.name for intersection in intersections if any(part in signs for part in intersection.of)}
    return [sign for variable, sign in signs.items() if variable not in repeats]


def _group_sizes(index: ResultIndex) -> dict[str, dict[str, int]]:
    """Return the number of people by variable and group.

    Without a table of the population, each variable's sizes come from the metric that has most people.
    """
    sizes: dict[str, dict[str, int]] = {}
    across_systems = index.rows(index.results.population, system=None)
    for row in across_systems:
        if row.variable and row.group:
            sizes.setdefault(row.variable, {})[row.group] = row.subjects
    if sizes:
        return sizes
    for system_metric in index.system_metrics:
        for variable in index.variables(system_metric):
            in_metric = {group: value.subjects or 0 for group, value in index.groups(system_metric, variable).items()}
            largest_so_far = sizes.setdefault(variable, {})
            if sum(in_metric.values()) > sum(largest_so_far.values()):
                sizes[variable] = in_metric
    return sizes


def _withheld_groups(findings: Sequence[Finding]) -> dict[Reason, WithheldGroups]:
    """Return the groups that enter no comparison, by the reason.

    A group without trials in a metric is listed only if it has trials in some other metric, and is not the people
    without a value.
    """
    with_trials: set[tuple[str, str]] = set()
    for finding in findings:
        with_trials.update((finding.variable, group) for group, value in finding.groups.items() if value.trials)

    withheld: dict[Reason, WithheldGroups] = {}
    for finding in findings:
        for group, value in finding.groups.items():
            took_part = value.trials or (group != MISSING and (finding.variable, group) in with_trials)
            if value.withheld and value.reason and took_part:
                groups = withheld.setdefault(value.reason, {})
                groups.setdefault((finding.variable, group), []).append(finding.system_metric)
    return withheld


def _wide_intervals(metrics: Sequence[MetricFindings]) -> dict[Reason, list[SystemMetric]]:
    """Return the overall rates whose interval spans nearly everything, by the reason."""
    wide: dict[Reason, list[SystemMetric]] = {}
    for metric_findings in metrics:
        if metric_findings.overall is None or not is_rate(metric_findings.system_metric.metric):
            continue
        reason = _why_wide(metric_findings.overall)
        if reason is not None:
            wide.setdefault(reason, []).append(metric_findings.system_metric)
    return wide


def _why_wide(rate: Value) -> Reason | None:
    """Return why the interval of a rate spans nearly everything, or None if it does not."""
    if rate.lower is None or rate.upper is None or rate.upper - rate.lower < _WIDE_INTERVAL:
        return None
    if rate.reason in ("too_few_subjects", "dominant_subject"):
        return rate.reason
    # With enough people, the interval can be this wide only if a few of them have most of the trials.
    return "too_few_subjects" if (rate.subjects or 0) < _ENOUGH_PEOPLE else "dominant_subject"


def _unknown_gallery_shares(index: ResultIndex) -> list[UnknownGalleryShare]:
    """Return the variables, without intersections, that are not known for a notable share of a gallery."""
    shares = []
    for (system, variable), rows in grouped(index.results.gallery, lambda row: (row.system, row.variable)).items():
        unknown = sum(row.references for row in rows if row.group == MISSING)
        share = unknown / max(1, sum(row.references for row in rows))
        if share > _NOTABLE_UNKNOWN_SHARE and variable and not index.results.is_intersection(variable):
            shares.append(UnknownGalleryShare(system, variable, share))
    return shares


def degenerate_systems(index: ResultIndex) -> dict[str, Degeneracy]:
    """Return the systems that a comparison found degenerate, and those with a main error rate of nearly 100%.

    The rates serve for a lone system and for a public edition, which have no comparison.
    """
    degenerate: dict[str, Degeneracy] = {}
    for system_metric in index.system_metrics:
        error_type = metric_entry(system_metric.metric).error_type
        overall = index.overall(system_metric)
        if error_type and overall and (overall.estimate or 0) >= NEARLY_ALL:
            accepts = error_type == "false_positive"
            degenerate[system_metric.system] = "accepts_everyone" if accepts else "rejects_everyone"
    return degenerate | {row.system: row.degenerate for row in index.results.systems if row.degenerate}
