"""The plan's hypotheses against the findings (7.4.2)."""

from collections.abc import Iterator, Sequence

from evenmatch.catalogue.reasons import REASONS
from evenmatch.conformance.evidence import Evidence
from evenmatch.conformance.planned import DIFFERENCES, STANDARD_SUMMARIES, TWO_GROUP_MEASURES
from evenmatch.conformance.wording import counted, listed, metric_name
from evenmatch.errors import suggestion
from evenmatch.plan.statements_study import Hypothesis
from evenmatch.plan.statements_text import is_stated
from evenmatch.result.rates import DifferentialRow
from evenmatch.result.verdicts import HypothesisRow
from evenmatch.result.verdicts import HypothesisOutcome as Outcome

Judgement = tuple[Outcome, str]
_NO_PROOF = "That does not show that there is no gap."


def hypothesis_rows(evidence: Evidence) -> Iterator[HypothesisRow]:
    for hypothesis in evidence.plan.hypotheses:
        if hypothesis.expect is not None or is_stated(hypothesis.statement):
            for system, (outcome, detail) in _by_system(evidence, hypothesis).items():
                yield HypothesisRow(
                    system=system,
                    id=hypothesis.id,
                    statement=hypothesis.statement,
                    outcome=outcome,
                    detail=detail,
                )


def _by_system(evidence: Evidence, hypothesis: Hypothesis) -> dict[str | None, Judgement]:
    variable, metric = hypothesis.variable, hypothesis.metric
    if variable is None or metric is None:
        if hypothesis.outcome is None:
            return {None: ("inconclusive", "The plan gives neither a way to test it nor the tester's verdict.")}
        return {None: (hypothesis.outcome, "This is the tester's verdict, not a computed one.")}
    systems = [
        system
        for system in evidence.plan.systems
        if hypothesis.system in (None, system) and evidence.groups(system, variable, metric)
    ]
    if not systems:
        return {hypothesis.system: ("inconclusive", f"{metric_name(metric)} was not measured by {variable!r}.")}
    return {system: _judge(evidence, hypothesis, (system, variable, metric)) for system in systems}


def _judge(evidence: Evidence, hypothesis: Hypothesis, family: tuple[str, str, str]) -> Judgement:
    groups = evidence.groups(*family)
    named = [label for label in (hypothesis.group, hypothesis.versus) if label is not None]
    for label in named:
        if label not in groups:
            return "inconclusive", f"The data have no group {label!r}. {suggestion(label, groups)}"
        if groups[label].withheld:
            why = REASONS[groups[label].reason or "too_few_subjects"]
            return "inconclusive", f"{label!r} is withheld, because {why}, so it was compared with nobody."

    def about(*measures: str) -> list[DifferentialRow]:
        gaps = evidence.gaps(*family, *measures)
        return [gap for gap in gaps if all(label in (gap.group, gap.versus) for label in named)]

    pairs = about(*DIFFERENCES)
    if not pairs:
        return "inconclusive", "These groups were not compared with each other."
    compared = {label for gap in pairs for label in (gap.group, gap.versus)}
    left_out = [] if hypothesis.versus else [label for label in groups if label not in compared]
    if hypothesis.expect == "different":
        return _different(about(*STANDARD_SUMMARIES) or pairs)
    if hypothesis.expect == "equivalent":
        outcome, detail = _equivalent(about(*TWO_GROUP_MEASURES))
    else:
        outcome, detail = _ordered(hypothesis, pairs)
    if outcome == "supported" and left_out:
        return "inconclusive", f"{detail} But that leaves out {listed(left_out)}."
    return outcome, detail


def _different(gaps: Sequence[DifferentialRow]) -> Judgement:
    p_value = min(1.0 if gap.p_adjusted is None else gap.p_adjusted for gap in gaps)
    if any(gap.significant for gap in gaps):
        return "supported", f"The groups differ ({_p(p_value)})."
    return "inconclusive", f"No gap is significant ({_p(p_value)}). {_NO_PROOF}"


def _ordered(hypothesis: Hypothesis, pairs: Sequence[DifferentialRow]) -> Judgement:
    sides: dict[str, list[str]] = {"higher": [], "lower": [], "open": []}
    for gap in pairs:
        side = "higher" if gap.higher == hypothesis.group else "lower"
        other = gap.versus if gap.group == hypothesis.group else gap.group
        sides[side if gap.significant else "open"].append(other or "")
    subject = f"The {metric_name(hypothesis.metric or '')} of {hypothesis.group!r} is"
    test = f" ({_p(pairs[0].p_adjusted)})" if len(pairs) == 1 and pairs[0].p_adjusted is not None else ""
    contrary = "lower" if hypothesis.expect == "higher" else "higher"
    if sides[contrary]:
        return "refuted", f"{subject} significantly {contrary} than that of {listed(sides[contrary])}{test}."
    if sides["open"]:
        return (
            "inconclusive",
            f"{subject} not significantly different from that of {listed(sides['open'])}{test}. {_NO_PROOF}",
        )
    others = listed(sides["higher"] + sides["lower"])
    return "supported", f"{subject} significantly {hypothesis.expect} than that of {others}{test}."


def _equivalent(gaps: Sequence[DifferentialRow]) -> Judgement:
    judged = [gap for gap in gaps if gap.operational is not None]
    if not judged:
        return "inconclusive", "The plan gives no effect magnitude for this metric to hold the gaps against."

    def pairs(rows: Sequence[DifferentialRow]) -> str:
        return counted(len({(gap.group, gap.versus) for gap in rows}), "comparison")

    if beyond := [gap for gap in judged if gap.operational == "exceeds" and gap.significant]:
        return "refuted", f"In {pairs(beyond)} the whole interval lies beyond the effect magnitude."
    if unsettled := [gap for gap in judged if gap.operational != "within"]:
        return (
            "inconclusive",
            f"In {pairs(unsettled)} a gap as large as the effect magnitude cannot be ruled out.",
        )
    return "supported", f"Every interval lies within the effect magnitude ({pairs(judged)})."


def _p(value: float) -> str:
    return "adjusted p < 0.001" if value < 0.001 else f"adjusted p = {value:.2g}"
