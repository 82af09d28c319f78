"""The verdicts on the plan's acceptance criteria.

A criterion is a limit that a buyer or a regulator sets on one measure of one metric, such as "no group's FNMR above
3%". It has no bearing on conformance with the standard. A figure passes if its whole interval is within the limit, and
fails if its whole interval is beyond it. Otherwise the verdict is inconclusive. So is the verdict on anything that the
criterion covers and the study did not measure, because nothing may pass by being left out.

A criterion can also have rules on how its figures are measured, such as `one_threshold`. Each gets its own verdict.

Terms:

- A *measure* is the form of a metric that is limited. It is `computed_from` one rate ("value"), two groups ("pair"), a
  group and an overall rate ("reference"), or all the groups of a variable ("summary").
- A *gap*, or differential, is the value of any measure that compares groups.
- A group is *withheld* if it is kept out of the differentials, usually for having fewer people than the plan's
  `analysis.min_subjects`.
- A row's `verdict` goes by the confidence interval, and its `point_verdict` by the estimate alone.
- `Evidence` is a result together with its plan.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from evenmatch.catalogue.measures import MEASURES, MeasureEntry
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import REASONS, Reason
from evenmatch.conformance.evidence import Breakdown, Evidence
from evenmatch.conformance.planned import DIFFERENCES, metric_concerns, system_thresholds
from evenmatch.conformance.variables import study_variables
from evenmatch.conformance.wording import metric_name, quoted_series, series
from evenmatch.plan.analysis import Criterion
from evenmatch.result.base import Span, Verdict, joined
from evenmatch.result.model import Results
from evenmatch.result.rates import DifferentialRow
from evenmatch.result.values import Value
from evenmatch.result.verdicts import CriterionRow, CriterionRule
from evenmatch.stats.estimate import Interval

_NO_FIGURES = Span(None, None, None)


def criteria_rows(results: Results) -> Iterator[CriterionRow]:
    """Yield a verdict on everything that each criterion covers, whether or not it was measured."""
    if results.plan is None or not results.plan.criteria:
        return
    evidence = Evidence(results, results.plan)
    # Criteria may overlap, and then give two rows with the same key. The more severe one is kept.
    rows_by_key: dict[tuple[object, ...], CriterionRow] = {}
    for criterion in evidence.plan.criteria:
        for system in _systems_held_to(evidence, criterion.metric):
            applied = _AppliedCriterion(evidence, criterion, system)
            for row in (*applied.limit_rows(), *applied.rule_rows()):
                key = tuple(getattr(row, column) for column in row.key)
                if key not in rows_by_key or _severity(row) > _severity(rows_by_key[key]):
                    rows_by_key[key] = row
    yield from rows_by_key.values()


def _severity(row: CriterionRow) -> tuple[bool, bool]:
    """Return a sort key that is larger for a row that does not pass, and among equals for a "shall" than a "should"."""
    return row.verdict != "pass", row.level == "shall"


def _systems_held_to(evidence: Evidence, metric: str) -> list[str]:
    """Return the names of the systems to which a criterion on this metric applies.

    A limit on FMR applies to the 1:1 systems, for example. If no system is of the metric's kind, all the systems are
    returned, so that the criterion is reported as not measured and is not silently dropped.
    """
    systems = evidence.plan.systems
    concerned = [
        name
        for name, system in systems.items()
        if metric_concerns(system, metric) or (name, metric) in evidence.measured
    ]
    return concerned or list(systems)


class _RuleVerdict(NamedTuple):
    """The verdict on one rule of a criterion, with a note on what was found."""

    verdict: Verdict
    note: str


@dataclass(frozen=True)
class _AppliedCriterion:
    """One criterion, applied to one system."""

    evidence: Evidence
    criterion: Criterion
    system: str

    @property
    def measure(self) -> MeasureEntry:
        """The measure that the criterion limits."""
        return MEASURES[self.criterion.measure]

    def _breakdown(self, variable: str) -> Breakdown:
        """Return the breakdown of this system and the criterion's metric by a variable."""
        return Breakdown(self.system, variable, self.criterion.metric)

    # ---- The limit

    def limit_rows(self) -> Iterator[CriterionRow]:
        """Yield a verdict on each figure that the limit covers: the overall value, and then each variable's figures.

        If the system has no trials for the metric, yield a single inconclusive row.
        """
        criterion = self.criterion
        overall = self.evidence.overall_value(self.system, criterion.metric)
        if overall is None or not overall.trials:
            note = f"This system has no trials that give {criterion.metric}."
            yield self._row(reason="not_measured" if overall is None else "no_trials", note=note)
            return

        # A limit on a rate itself has the `scope` "overall", "groups", or "all" for both.
        covers_overall = self.measure.computed_from == "value" and criterion.scope != "groups"
        if covers_overall:
            yield self._with_advice(self._value_row(variable=None, group=None, value=overall))
        if criterion.scope == "overall":
            return

        variables = [criterion.variable] if criterion.variable else self.evidence.plan.variable_names
        if not variables and not covers_overall:
            note = "The plan has no variables, so there are no groups to hold to this."
            yield self._row(reason="too_few_groups", note=note)
        for variable in variables:
            rows = self._variable_rows(variable) or [self._nothing_compared_row(variable)]
            caveat = self._who_is_not_covered(variable)
            for row in rows:
                yield self._with_advice(_with_note_added(row, caveat))

    def _variable_rows(self, variable: str) -> list[CriterionRow]:
        """Return the verdicts on one variable: a row for each group, each gap or each summary, as the measure requires.

        A group that is withheld, or that is in the plan and not in the data, gets a row that cannot pass. For a summary
        of all groups, such a group keeps the summary's own row from passing.
        """
        breakdown = self._breakdown(variable)
        groups = self.evidence.group_values(breakdown)
        absent_groups = [label for label in self.evidence.planned_groups(variable) if label not in groups]
        absent_rows = [
            self._row(variable, label, reason="no_trials", note="The plan has this group, and the data do not.")
            for label in absent_groups
        ]
        if self.measure.computed_from == "value":
            value_rows = [self._value_row(variable, label, value) for label, value in groups.items()]
            return value_rows + absent_rows

        # A limit on a difference also covers the mean difference, which takes its place for scores.
        measures = DIFFERENCES if self.measure.key in DIFFERENCES else (self.measure.key,)
        gaps = self.evidence.differentials_of(breakdown, *measures)
        withheld = {label: _why_withheld(value) for label, value in groups.items() if value.withheld}
        if self.measure.computed_from == "summary":
            left_out: dict[str, Reason] = withheld | dict.fromkeys(absent_groups, "no_trials")
            return [self._summary_row(gap, left_out) for gap in gaps]

        note = None
        possible_pairs = math.comb(len(groups) - len(withheld), 2)
        if self.measure.computed_from == "pair" and len(gaps) < possible_pairs:
            note = "Groups are compared with the baseline only, not with each other."
        gap_rows = [self._gap_row(gap, note) for gap in gaps]
        withheld_rows = [_as_withheld(self._row(variable, label), reason) for label, reason in withheld.items()]
        return gap_rows + withheld_rows + absent_rows

    def _value_row(self, variable: str | None, group: str | None, value: Value) -> CriterionRow:
        """Return the verdict on everyone's value or on one group's.

        For everyone, `variable` and `group` are None. A group that is withheld or has no trials cannot pass.
        """
        if value.estimate is None:
            note = "The group has no such trials, so it cannot pass."
            return self._row(variable, group, reason="no_trials", note=note)
        figures = Span(value.estimate, value.lower, value.upper)
        row = self._row(variable, group, figures=figures, reason=value.reason, note=self._note_if_unfailable())
        return _as_withheld(row, _why_withheld(value)) if value.withheld else row

    def _gap_row(self, gap: DifferentialRow, note: str | None = None) -> CriterionRow:
        """Return the verdict on one differential."""
        row = self._row(
            gap.variable,
            gap.group,
            versus=gap.versus,
            figures=Span(gap.estimate, gap.lower, gap.upper),
            reason=gap.reason,
            note=joined(self._note_if_unfailable(gap.ceiling), note),
        )
        if gap.estimate is not None:
            return row
        # A ratio of some errors to none has no estimate because it is infinite, which is beyond any limit.
        point_verdict = "fail" if gap.reason == "zero_rate" else "inconclusive"
        return _with_note_added(row, gap.note).model_copy(update={"point_verdict": point_verdict})

    def _summary_row(self, gap: DifferentialRow, left_out: Mapping[str, Reason]) -> CriterionRow:
        """Return the verdict on a summary of all groups, such as the Gini.

        `left_out` maps each group that the summary does not include to the reason. With any such group, it cannot pass.
        """
        row = self._gap_row(gap)
        if not left_out:
            return row
        first_reason = next(iter(left_out.values()))
        return _unable_to_pass(row, first_reason, f"It leaves out {quoted_series(left_out)}, so it cannot pass.")

    def _nothing_compared_row(self, variable: str) -> CriterionRow:
        """Return the inconclusive verdict on a variable that has no figure to hold against the limit."""
        has_too_few_groups = len(self.evidence.compared_values(self._breakdown(variable))) < 2
        note = f"No {self.criterion.measure} of {self.criterion.metric} exists for these groups."
        return self._row(variable, reason="too_few_groups" if has_too_few_groups else "not_measured", note=note)

    def _row(
        self,
        variable: str | None = None,
        group: str | None = None,
        *,
        versus: str | None = None,
        figures: Span = _NO_FIGURES,
        reason: Reason | None = None,
        note: str | None = None,
    ) -> CriterionRow:
        """Return a row with the verdicts on an estimate and its interval, `figures`, against the criterion's limit.

        An unknown end of the interval counts as infinite, so without figures the verdict is inconclusive. `reason` is
        kept only if the verdict is inconclusive.
        """
        criterion = self.criterion
        estimate, lower, upper = figures
        allowed_range = self.measure.allowed_range(criterion.limit)
        interval = Interval(-math.inf if lower is None else lower, math.inf if upper is None else upper)
        verdict = interval.against(*allowed_range)
        point_verdict: Verdict = "inconclusive"
        if estimate is not None:
            point_verdict = Interval(estimate, estimate).against(*allowed_range)
            if upper is None:
                note = joined("These data set no upper limit.", note)
        return CriterionRow(
            system=self.system,
            variable=variable,
            group=group,
            versus=versus,
            metric=criterion.metric,
            measure=criterion.measure,
            limit=criterion.limit,
            level=criterion.level,
            estimate=estimate,
            lower=lower,
            upper=upper,
            verdict=verdict,
            point_verdict=point_verdict,
            reason=reason if verdict == "inconclusive" else None,
            note=note,
        )

    # ---- Notes on a verdict

    def _note_if_unfailable(self, ceiling: float | None = None) -> str | None:
        """Return a note if the limit is so high that no possible value exceeds it, and otherwise None.

        `ceiling` is the largest value that this particular figure can take, where that is below the measure's maximum.
        For example, a group with half of the trials can have at most twice the overall rate.
        """
        if not self.measure.in_metric_units:
            most = ceiling or self.measure.most
        elif metric_entry(self.criterion.metric).kind == "rate":
            most = 1
        else:
            most = math.inf
        if most > self.criterion.limit:
            return None
        return f"This limit cannot be failed here: the value can be {most:.3g} at most."

    def _who_is_not_covered(self, variable: str) -> str | None:
        """Return a note on the people whom the verdicts on a variable do not cover, or None if there is no need.

        They are the groups of the subject table that have no trials, and the people with no value for the variable if
        those are many.
        """
        sentences = []
        untested = self.evidence.untested_groups(variable)
        if untested:
            sentences.append(f"This does not cover {quoted_series(untested)}, of whom nobody has a trial.")
        unknown = self.evidence.unknown_values.get(variable)
        if unknown is not None and unknown.are_too_many:
            sentences.append(f"This does not cover the {unknown.share:.0%} of people without a value.")
        return joined(*sentences)

    def _with_advice(self, row: CriterionRow) -> CriterionRow:
        """Return the row, with a pointer to the plan's `[advice]` in its note if a stricter threshold could help.

        `[advice]` asks for the threshold at which every group meets a limit. The pointer is added to a row on false
        positives that does not pass. It is not added if the interval reaches down to 0, because such a row needs more
        trials and not another threshold.
        """
        is_false_positive_rate = metric_entry(row.metric).error_type == "false_positive"
        if row.verdict == "pass" or not row.lower or not is_false_positive_rate:
            return row
        plan = self.evidence.plan
        system = plan.systems[self.system]
        if system.verifies and not system.has_scores:  # A 1:1 system that gives only decisions.
            pointer = "Give this system's scores, and [advice] in the plan,"
        elif plan.advice is not None and row.metric in plan.advice.limits:
            pointer = "See the result of the plan's [advice]"
        else:
            pointer = "Add [advice] to the plan"
        advice = f"{pointer} for the threshold at which every group meets a limit on {metric_name(row.metric)}."
        return _with_note_added(row, advice)

    # ---- The rules on how the figures are measured

    def rule_rows(self) -> Iterator[CriterionRow]:
        """Yield a verdict on each rule that the criterion has. `gallery_share` applies only to a 1:N system."""
        criterion = self.criterion
        if criterion.one_threshold:
            yield self._rule_row("one_threshold", self._judge_one_threshold())
        if criterion.kinds:
            yield self._rule_row("kinds", self._judge_kinds())
        if criterion.gallery_share and self.system in self.evidence.searching_systems:
            yield self._rule_row("gallery_share", self._judge_gallery_share(criterion.gallery_share))

    def _rule_row(self, rule: CriterionRule, rule_verdict: _RuleVerdict) -> CriterionRow:
        """Return the row that records the verdict on a rule."""
        verdict, note = rule_verdict
        reason = "not_measured" if verdict == "inconclusive" else None
        columns = {"rule": rule, "verdict": verdict, "point_verdict": verdict, "reason": reason}
        return self._row(note=note).model_copy(update=columns)

    def _judge_one_threshold(self) -> _RuleVerdict:
        """Return the verdict on whether the system decided every trial at the same threshold."""
        plan = self.evidence.plan
        if self.system in self.evidence.group_thresholds:
            return _RuleVerdict("fail", "The threshold depends on the group.")
        if self.system in self.evidence.systems_with_hidden_thresholds:
            return _RuleVerdict("fail", "The scores and decisions show more than one threshold.")
        if system_thresholds(plan).get(self.system) is None:
            return _RuleVerdict("inconclusive", "The plan gives no threshold for this system.")
        if not plan.systems[self.system].has_scores:
            return _RuleVerdict("pass", "The plan states one threshold for the system's decisions.")
        return _RuleVerdict("pass", "Every trial was decided at one threshold.")

    def _judge_kinds(self) -> _RuleVerdict:
        """Return the verdict on whether groups were compared by each of the criterion's kinds of variable, such as sex.

        It fails if the study has no variable of some kind, and is inconclusive if it has one but compared no groups.
        """
        present_kinds: set[str] = set()
        compared_kinds: set[str] = set()
        for variable in study_variables(self.evidence):
            kinds = variable.kinds or {"other"}
            present_kinds.update(kinds)
            if len(self.evidence.compared_values(self._breakdown(variable.name))) > 1:
                compared_kinds.update(kinds)

        required_kinds = self.criterion.kinds
        absent = [kind for kind in required_kinds if kind not in present_kinds]
        if absent:
            return _RuleVerdict("fail", f"The study has no variable of the kind {series(absent)}.")
        not_compared = [kind for kind in required_kinds if kind not in compared_kinds]
        if not_compared:
            return _RuleVerdict("inconclusive", f"Fewer than two groups can be compared by {series(not_compared)}.")
        return _RuleVerdict("pass", f"Groups are compared by {series(required_kinds)}.")

    def _judge_gallery_share(self, least_share: float) -> _RuleVerdict:
        """Return the verdict on whether the test's gallery has `least_share` of the people enrolled in real use.

        The number in real use is the plan's `gallery.operational_size` or, without that, the sum of the groups in its
        `deployment.gallery`. With neither, the verdict is inconclusive.
        """
        plan = self.evidence.plan
        in_use = plan.gallery.operational_size
        if not in_use and plan.deployment:
            in_use = sum(plan.deployment.gallery.values())
        if not in_use:
            note = "The plan lacks gallery.operational_size, the people enrolled in real use."
            return _RuleVerdict("inconclusive", note)
        whole_galleries = [row for row in self.evidence.results.gallery if row.variable is None]
        tested = sum(row.subjects for row in whole_galleries if row.system == self.system)
        note = (
            f"The test gallery has {tested:,} people, against {in_use:,} in use. "
            f"It needs {least_share * 100:g}% of that."
        )
        return _RuleVerdict("pass" if tested / in_use >= least_share else "fail", note)


def _with_note_added(row: CriterionRow, note: str | None) -> CriterionRow:
    """Return a row with more at the end of its note."""
    return row.model_copy(update={"note": joined(row.note, note)})


def _why_withheld(value: Value) -> Reason:
    """Return why a group is withheld. Where no reason is recorded, it has too few people."""
    return value.reason or "too_few_subjects"


def _as_withheld(row: CriterionRow, reason: Reason) -> CriterionRow:
    """Return a row as that of a withheld group, which cannot pass."""
    return _unable_to_pass(row, reason, f"The group is withheld, because {REASONS[reason]}, so it cannot pass.")


def _unable_to_pass(row: CriterionRow, reason: Reason, note: str) -> CriterionRow:
    """Return a copy of the row in which "pass" becomes "inconclusive", with this note in front. "fail" is kept."""
    columns: dict[str, Any] = {"note": joined(note, row.note), "reason": None if row.verdict == "fail" else reason}
    if row.verdict == "pass":
        columns["verdict"] = "inconclusive"
    if row.point_verdict == "pass":
        columns["point_verdict"] = "inconclusive"
    return row.model_copy(update=columns)
