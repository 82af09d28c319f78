"""Verdicts as marks, and their counts."""

from collections import Counter
from collections.abc import Iterable

from evenmatch.plan.base import is_rate
from evenmatch.report.document import Cell, Mark, Tone
from evenmatch.report.view import View, grouped
from evenmatch.report.wording import is_duration, metric_words, stated, stated_percent
from evenmatch.result.verdicts import CriterionRow

_TONES: dict[str, Tone] = {
    **dict.fromkeys(("pass", "met", "within"), "good"),
    **dict.fromkeys(("fail", "unmet", "exceeds"), "bad"),
    **dict.fromkeys(("inconclusive", "deviation"), "unsure"),
}


_RULES = {
    "rate": "{metric} at most {limit}",
    "difference": "no two groups’ {metric} more than {limit} apart",
    "ratio": "no group’s {metric} over {limit} times another’s",
    "ratio_to_overall": "no group’s {metric} over {limit} times overall",
    "max_over_geomean": "max over geomean of {metric} at most {limit}",
    "gini": "Gini of {metric} at most {limit}",
}


def mark(verdict: str | None) -> Cell:
    return "" if verdict is None else Mark(verdict.replace("_", " "), _TONES.get(verdict, "quiet"))


def significance(significant: bool | None) -> Cell:
    return "–" if significant is None else Mark("yes", "bad") if significant else "no"


def worst_verdict(verdicts: Iterable[str]) -> str:
    found = set(verdicts)
    return next((verdict for verdict in ("fail", "inconclusive") if verdict in found), "pass")


def criteria_by_rule(view: View) -> dict[tuple[str, str], list[CriterionRow]]:
    """The rows of each system and criterion, the latter in words."""
    return grouped(view.results.criteria, lambda row: (row.system, rule_words(row.metric, row.measure, row.limit)))


def rule_words(metric: str, measure: str, limit: float) -> str:
    shown = stated(limit)
    if measure in ("rate", "difference"):
        if is_rate(metric):
            shown = stated_percent(limit) if measure == "rate" else f"{stated(limit * 10_000)} per 10,000"
        shown += " s" * is_duration(metric)
    return _RULES[measure].format(metric=metric_words(metric).short, limit=shown)


def shall_counts(view: View) -> Counter[str]:
    """The statuses of the mandatory requirements that apply."""
    rows = view.results.conformance
    return Counter(row.status for row in rows if row.level == "shall" and row.status != "not_applicable")


def conformance_sentence(view: View) -> str:
    counts = shall_counts(view)
    return (
        f"Of {counts.total()} “shall” requirements that apply: {counts['met']} met, {counts['declared']} "
        f"declared by the tester, {counts['deviation']} disclosed as deviations, {counts['unmet']} unmet."
    )
