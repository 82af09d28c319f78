"""Taking back the leads that one system has over another only because it refuses more attempts.

A paired comparison calls a system `better` where its rate is significantly lower. FNMR and FMR count only the
comparisons that gave a score, so refusing hard samples lowers them. A lead in those rates must therefore hold in the
rates that count the refusals: `fnmr_with_failures` for the comparisons without a score and, where the inputs of both
systems cover the same *stages* (such as acquisition), `false_reject`, `frr` and `gfrr`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import Reason
from evenmatch.result.base import joined
from evenmatch.result.comparison import SystemDifferenceRow
from evenmatch.result.model import Results
from evenmatch.result.refusals import RATES_WITH_REFUSALS, Refusals

_SHARE_DUE_TO_REFUSALS = 0.5
"""A system buys its fewer false matches by refusing if its extra refusals are this share of its extra rejections."""


class _Objection(NamedTuple):
    """Why a lead does not stand: a code, and the metric in which the lead does not hold."""

    reason: Reason
    metric: str


def allowing_for_refusals(results: Results, rows: Sequence[SystemDifferenceRow]) -> Iterator[SystemDifferenceRow]:
    """Yield the same rows, with no system called better by a lead that it may owe to refusing."""
    leads = _Leads(results, rows)
    for row in rows:
        objection = leads.objection_to(row) if row.better else None
        if objection is None:
            yield row
            continue
        name = metric_entry(objection.metric).name
        note = f"{row.better!r} may owe this lead to refusing attempts: see the overall {name}."
        if objection.metric != row.metric:
            note = f"This leaves out refused attempts. The lead of {row.better!r} does not hold in the {name}."
        yield row.model_copy(update={"better": None, "reason": objection.reason, "note": joined(row.note, note)})


class _Leads:
    """Holds a lead in one rate against the comparisons of the same two systems in other rates."""

    def __init__(self, results: Results, rows: Sequence[SystemDifferenceRow]) -> None:
        self._refusals = Refusals(results)
        self._rows: dict[tuple[str | None, ...], SystemDifferenceRow] = {
            (row.system, row.versus, row.metric, row.variable, row.group, row.measure): row for row in rows
        }
        self._trials = {(row.system, row.metric): row.trials or 0 for row in results.rates if row.variable is None}
        self._errors: dict[tuple[str | None, ...], int] = {
            (row.system, row.metric, row.variable, row.group): row.errors or 0 for row in results.rates
        }

    def objection_to(self, lead: SystemDifferenceRow) -> _Objection | None:
        """Return why a comparison's `better` system may not be called so, or None if it may."""
        if lead.metric == "fnmr":
            return self._objection_in_fnmr(lead)
        if lead.metric == "false_reject" and lead.measure != "gini_difference":
            # It leaves out the attempts that people gave up, which FRR counts.
            return _Objection("refused", "frr") if self._is_lost_in_transactions(lead) else None
        if lead.metric in RATES_WITH_REFUSALS and lead.measure == "gini_difference":
            return self._objection_in_evenness(lead)
        if metric_entry(lead.metric).has_two_people and lead.measure != "gini_difference":
            return self._objection_in_false_matches(lead)
        return None

    def _objection_in_fnmr(self, lead: SystemDifferenceRow) -> _Objection | None:
        """Require a lead in FNMR to be shown again with refused attempts counted, and not reversed in transactions."""
        refusals, both = self._refusals, (lead.system, lead.versus)
        if any(refusals.guard(system) for system in both) and not self._is_shown(lead, "fnmr_with_failures"):
            return _Objection("unscored", "fnmr_with_failures")
        if refusals.stages(lead.system) != refusals.stages(lead.versus):
            winner, loser = both if lead.better == lead.system else reversed(both)
            return _Objection("refused", "false_reject") if refusals.leads_by_refusing(winner, loser) else None
        if any(refusals.shows_refusals(system) for system in both) and not self._is_shown(lead, "false_reject"):
            return _Objection("refused", "false_reject")
        if lead.measure == "gini_difference":
            return None
        if self._is_lost_in_transactions(lead):
            return _Objection("refused", "frr")
        generalised = self._same_gap(lead, "gfrr", "difference")
        if generalised is not None and generalised.better not in (None, lead.better):
            return _Objection("refused", "gfrr")
        return None

    def _is_lost_in_transactions(self, lead: SystemDifferenceRow) -> bool:
        """Return whether the winner's log shows failed transactions, and at no lower a rate than the loser's.

        Transactions have fewer errors than attempts, so a lead in them need not be significant too.
        """
        excess = self._excess(lead, "frr")
        if excess is None or not self._refusals.logs_capture(lead.system):
            return False
        return excess >= 0 and self._errors.get((lead.better, "frr", lead.variable, lead.group), 0) > 0

    def _objection_in_evenness(self, lead: SystemDifferenceRow) -> _Objection | None:
        """Object to a lead in evenness if the winner refuses more attempts, and has significantly more errors in all.

        Refusals that fall on all groups alike bring their rates closer in proportion, so they lower the Gini.
        """
        overall = self._same_gap(lead.model_copy(update={"variable": None}), lead.metric, "difference")
        if lead.better is None or overall is None or overall.better is None or overall.better == lead.better:
            return None
        if self._share_refused(lead.better) > self._share_refused(overall.better):
            return _Objection("refused", lead.metric)
        return None

    def _objection_in_false_matches(self, lead: SystemDifferenceRow) -> _Objection | None:
        """Object to a lead in false matches if the winner turns more genuine people away, and mainly by refusing.

        A stricter threshold turns more of them away too, but that shows in FNMR.
        """
        overall = lead.model_copy(update={"variable": None, "group": None})
        rejections = self._same_gap(overall, "false_reject", "difference")
        if lead.better is None or rejections is None or rejections.better in (None, lead.better):
            return None
        extra_refusals = self._share_refused(lead.better) - self._share_refused(rejections.better or "")
        if extra_refusals < _SHARE_DUE_TO_REFUSALS * abs(rejections.estimate or 0):
            return None
        in_transactions = self._excess(overall, "frr")
        if in_transactions is None:
            return _Objection("refused", "false_reject")
        return _Objection("refused", "frr") if in_transactions > 0 else None

    def _same_gap(self, lead: SystemDifferenceRow, metric: str, measure: str) -> SystemDifferenceRow | None:
        """Return the comparison of the same systems and group in another metric, if there is one."""
        return self._rows.get((lead.system, lead.versus, metric, lead.variable, lead.group, measure))

    def _is_shown(self, lead: SystemDifferenceRow, metric: str) -> bool:
        """Return whether the same system is called better in another metric."""
        other = self._same_gap(lead, metric, lead.measure)
        return other is not None and other.better == lead.better

    def _excess(self, lead: SystemDifferenceRow, metric: str) -> float | None:
        """Return the winner's estimate of another metric less the loser's, or None if they were not compared in it."""
        other = self._same_gap(lead, metric, "difference")
        if other is None or other.estimate is None:
            return None
        return other.estimate if lead.better == lead.system else -other.estimate

    def _share_refused(self, system: str) -> float:
        """Return the share of a system's genuine attempts that its FNMR leaves out."""
        attempts = self._trials.get((system, self._refusals.source_of(system, "false_reject")))
        return 1 - self._trials.get((system, "fnmr"), 0) / attempts if attempts else 0.0
