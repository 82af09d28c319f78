"""The outcome of each of the plan's hypotheses (7.4.2).

A hypothesis that names a variable and a metric is judged from the differentials, by what it expects:

- `different`: some groups differ significantly.
- `higher` or `lower`: one group's value is significantly so, against another group or against all the others.
- `equivalent`: every gap lies within the effect magnitude, which is the smallest gap that the plan says would matter.

Any other hypothesis has the outcome that the tester gives it.

A *differential*, or *gap*, is one comparison of groups in the result, such as the ratio of two groups' FNMRs. It is
*significant* if its Holm-adjusted p-value is below alpha. Its `operational` says whether its interval is "within" the
effect magnitude, "exceeds" it, or is "inconclusive". A *withheld* group is in no differential, usually for having too
few people. A `Breakdown` is one metric of one system by one variable.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evenmatch.catalogue.reasons import REASONS
from evenmatch.conformance.evidence import Breakdown, Evidence
from evenmatch.conformance.planned import DIFFERENCES, STANDARD_SUMMARIES, TWO_GROUP_MEASURES
from evenmatch.conformance.wording import count_of, metric_name, quoted_series
from evenmatch.errors import suggestion
from evenmatch.plan.statements import Hypothesis, is_stated
from evenmatch.result.rates import DifferentialRow
from evenmatch.result.verdicts import HypothesisOutcome, HypothesisRow

_NO_PROOF = "That does not show that there is no gap."
_NOT_WITH_UNSCORED = "But that does not hold if the comparisons that gave no score are counted as non-matches."
_SMALLEST_P_SHOWN = 0.001


class _Ruling(NamedTuple):
    """The outcome of a hypothesis, with the sentences that it rests on."""

    outcome: HypothesisOutcome
    detail: str


def hypothesis_rows(evidence: Evidence) -> Iterator[HypothesisRow]:
    """Yield the outcome of each hypothesis for each system that it is about.

    A hypothesis is skipped if it has no `expect` and its statement is only a placeholder, such as "TODO".
    """
    for hypothesis in evidence.plan.hypotheses:
        if hypothesis.expect is None and not is_stated(hypothesis.statement):
            continue
        for system, ruling in _rulings_by_system(evidence, hypothesis).items():
            yield HypothesisRow(
                system=system,
                id=hypothesis.id,
                statement=hypothesis.statement,
                outcome=ruling.outcome,
                detail=ruling.detail,
            )


def _rulings_by_system(evidence: Evidence, hypothesis: Hypothesis) -> dict[str | None, _Ruling]:
    """Return the ruling on a hypothesis, by the system's name. A ruling about no particular system has the key None.

    A hypothesis that names no system gets a ruling for each system that has the metric by that variable. One that lacks
    a variable or a metric cannot be tested, and gets the tester's own verdict.
    """
    variable = hypothesis.variable
    metric = hypothesis.metric
    if variable is None or metric is None:
        if hypothesis.outcome is None:
            return {None: _Ruling("inconclusive", "The plan gives neither a way to test it nor the tester's verdict.")}
        return {None: _Ruling(hypothesis.outcome, "This is the tester's verdict, not a computed one.")}

    rulings: dict[str | None, _Ruling] = {}
    for system in evidence.plan.systems:
        breakdown = Breakdown(system, variable, metric)
        if hypothesis.system in (None, system) and evidence.group_values(breakdown):
            rulings[system] = _held_to_guard(evidence, hypothesis, breakdown)
    if not rulings:
        return {hypothesis.system: _Ruling("inconclusive", f"{metric_name(metric)} was not measured by {variable!r}.")}
    return rulings


def _held_to_guard(evidence: Evidence, hypothesis: Hypothesis, breakdown: Breakdown) -> _Ruling:
    """Return the ruling on a hypothesis for one system, unless the system could owe it to refusing hard samples.

    That one group's FNMR is higher or lower must also hold with the comparisons that gave no score counted as
    non-matches. For `equivalent`, the differentials' `operational` already allows for them.
    """
    ruling = _rule_on(evidence, hypothesis, breakdown)
    guard = evidence.refusals.guard(breakdown.system) if breakdown.metric == "fnmr" else None
    if guard is None or hypothesis.expect not in ("higher", "lower") or ruling.outcome == "inconclusive":
        return ruling
    if _rule_on(evidence, hypothesis, breakdown._replace(metric=guard)).outcome == ruling.outcome:
        return ruling
    return _Ruling("inconclusive", f"{ruling.detail} {_NOT_WITH_UNSCORED}")


def _rule_on(evidence: Evidence, hypothesis: Hypothesis, breakdown: Breakdown) -> _Ruling:
    """Return the ruling on a hypothesis for one system.

    It is inconclusive if a group that the hypothesis names is absent or withheld. `different` is tested by the
    summaries of all groups (max over geomean and Gini) where no group is named and the result has them, and otherwise
    pair by pair. The other hypotheses cannot be supported while a group that they cover is in no comparison.
    """
    groups = evidence.group_values(breakdown)
    named_groups = [label for label in (hypothesis.group, hypothesis.versus) if label is not None]
    for label in named_groups:
        if label not in groups:
            return _Ruling("inconclusive", f"The data have no group {label!r}. {suggestion(label, groups)}")
        if groups[label].withheld:
            why = REASONS[groups[label].reason or "too_few_subjects"]
            return _Ruling("inconclusive", f"{label!r} is withheld, because {why}, so it was compared with nobody.")

    def gaps_of_named_groups(measures: Sequence[str]) -> list[DifferentialRow]:
        """Return the differentials by these measures in which every group that the hypothesis names takes part."""
        gaps = evidence.differentials_of(breakdown, *measures)
        return [gap for gap in gaps if set(named_groups) <= {gap.group, gap.versus}]

    differences = gaps_of_named_groups(DIFFERENCES)
    if not differences:
        return _Ruling("inconclusive", "These groups were not compared with each other.")
    if hypothesis.expect == "different":
        return _rule_on_difference(gaps_of_named_groups(STANDARD_SUMMARIES) or differences)
    if hypothesis.expect == "equivalent":
        ruling = _rule_on_equivalence(gaps_of_named_groups(TWO_GROUP_MEASURES))
    else:
        ruling = _rule_on_order(hypothesis, breakdown.metric, differences)

    # Without `versus`, the hypothesis is about all the groups, so it is not supported unless all were compared.
    compared_groups = {gap.group for gap in differences} | {gap.versus for gap in differences}
    left_out = [label for label in groups if label not in compared_groups]
    if ruling.outcome == "supported" and not hypothesis.versus and left_out:
        return _Ruling("inconclusive", f"{ruling.detail} But that leaves out {quoted_series(left_out)}.")
    return ruling


def _rule_on_difference(gaps: Sequence[DifferentialRow]) -> _Ruling:
    """Rule on "the groups differ": supported if any gap is significant, and otherwise inconclusive, never refuted."""
    smallest_p = min(1.0 if gap.p_adjusted is None else gap.p_adjusted for gap in gaps)
    if any(gap.significant for gap in gaps):
        return _Ruling("supported", f"The groups differ ({_p_phrase(smallest_p)}).")
    return _Ruling("inconclusive", f"No gap is significant ({_p_phrase(smallest_p)}). {_NO_PROOF}")


def _rule_on_order(hypothesis: Hypothesis, metric: str, differences: Sequence[DifferentialRow]) -> _Ruling:
    """Rule on "this group's value is higher", or "lower", given its differences from the other groups.

    It is refuted if any difference is significant in the opposite direction, supported if all are significant in the
    expected direction, and otherwise inconclusive.
    """
    as_expected = []
    contrary = []
    unsettled = []
    for gap in differences:
        other_group = gap.versus if gap.group == hypothesis.group else gap.group
        direction = "higher" if gap.higher == hypothesis.group else "lower"
        if not gap.significant:
            unsettled.append(other_group or "")
        elif direction == hypothesis.expect:
            as_expected.append(other_group or "")
        else:
            contrary.append(other_group or "")

    opening = f"The {metric_name(metric)} of {hypothesis.group!r} is"
    p_text = ""
    if len(differences) == 1 and differences[0].p_adjusted is not None:
        p_text = f" ({_p_phrase(differences[0].p_adjusted)})"
    if contrary:
        opposite = "lower" if hypothesis.expect == "higher" else "higher"
        others = quoted_series(contrary)
        return _Ruling("refuted", f"{opening} significantly {opposite} than that of {others}{p_text}.")
    if unsettled:
        others = quoted_series(unsettled)
        return _Ruling(
            "inconclusive", f"{opening} not significantly different from that of {others}{p_text}. {_NO_PROOF}"
        )
    others = quoted_series(as_expected)
    return _Ruling("supported", f"{opening} significantly {hypothesis.expect} than that of {others}{p_text}.")


def _rule_on_equivalence(gaps: Sequence[DifferentialRow]) -> _Ruling:
    """Rule on "the groups are equivalent".

    It is refuted if any significant gap has its whole interval beyond the plan's effect magnitude, supported if every
    interval lies within that magnitude, and otherwise inconclusive.
    """
    judged = [gap for gap in gaps if gap.operational is not None]
    if not judged:
        return _Ruling("inconclusive", "The plan gives no effect magnitude for this metric to hold the gaps against.")
    beyond = [gap for gap in judged if gap.operational == "exceeds" and gap.significant]
    if beyond:
        return _Ruling("refuted", f"In {_comparisons(beyond)} the whole interval lies beyond the effect magnitude.")
    unsettled = [gap for gap in judged if gap.operational != "within"]
    if unsettled:
        detail = f"In {_comparisons(unsettled)} a gap as large as the effect magnitude cannot be ruled out."
        if any(gap.reason == "unscored" for gap in unsettled):
            detail += " That counts the comparisons that gave no score as non-matches."
        return _Ruling("inconclusive", detail)
    return _Ruling("supported", f"Every interval lies within the effect magnitude ({_comparisons(judged)}).")


def _comparisons(gaps: Sequence[DifferentialRow]) -> str:
    """Return how many pairs of groups these gaps are about, as in "3 comparisons"."""
    return count_of(len({(gap.group, gap.versus) for gap in gaps}), "comparison")


def _p_phrase(p_adjusted: float) -> str:
    """Return an adjusted p-value in words, as in "adjusted p = 0.03"."""
    if p_adjusted < _SMALLEST_P_SHOWN:
        return f"adjusted p < {_SMALLEST_P_SHOWN}"
    return f"adjusted p = {p_adjusted:.2g}"
