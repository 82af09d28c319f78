"""What a result shows of the attempts that each system refused, and so which rates keep it from gaining by that.

FNMR counts only the comparisons that gave a score, so a system can lower it by refusing hard samples. Its *guard* is
FNMR with the comparisons that gave no score counted as non-matches. Whatever is said in a system's favour on FNMR must
hold on the guard too.

A system can also refuse before the comparison, at a *stage* such as acquisition or the liveness check. Only a log shows
that, so rates that count such refusals are compared only between systems whose inputs cover the same stages.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import get_args

from evenmatch.catalogue.outcomes import CoveredStage
from evenmatch.result.model import Results

RATES_OVER_STAGES = ("frr", "gfrr", "false_reject")
"""The rates that add up the failures of every stage that a system's inputs cover."""
RATES_WITH_REFUSALS = (*RATES_OVER_STAGES, "fnmr_with_failures")
"""The rates that count refusals together with the false non-matches."""
COMPARED_AT_SAME_STAGES = (*RATES_OVER_STAGES, "ftar", "bpcer")
"""The rates that are compared only between systems whose inputs cover the same stages."""

_STAGE_WORDS: dict[CoveredStage, str] = {
    "enrol": "enrolment",
    "acquire": "acquisition",
    "liveness": "the liveness check",
    "compare": "the comparison",
}


def stages_in_words(stages: Iterable[CoveredStage]) -> str:
    """Name some stages in the order in which a person meets them, as in "enrolment or acquisition"."""
    *earlier, last = [_STAGE_WORDS[stage] for stage in sorted(stages, key=get_args(CoveredStage).index)]
    return f"{', '.join(earlier)} or {last}" if earlier else last


class Refusals:
    """Answers questions about the refusals of a result's systems, from its tables `rates` and `stages`."""

    def __init__(self, results: Results) -> None:
        self._metrics = {(row.system, row.metric) for row in results.rates}
        self._overall = {(row.system, row.metric): row for row in results.rates if row.variable is None}
        self._stages: dict[str, set[CoveredStage]] = defaultdict(set)
        for row in results.stages:
            self._stages[row.system].add(row.stage)

    # ---- One system

    def stages(self, system: str) -> frozenset[CoveredStage]:
        """Return the stages that a system's inputs cover. Where none is recorded, that is the comparison alone."""
        return frozenset(self._stages.get(system) or ["compare"])

    def logs_capture(self, system: str) -> bool:
        """Return whether a system's inputs can show attempts that never reached a comparison."""
        return bool(self.stages(system) & {"acquire", "liveness"})

    def guard(self, system: str) -> str | None:
        """Return the metric that holds the guard of a system's FNMR, or None if FNMR leaves no comparison out."""
        guard = "fnmr_with_failures"
        if (system, guard) not in self._metrics:
            # `false_reject` is the same rate, unless all that it adds to FNMR comes from before the comparison.
            guard = "false_reject"
            if self.logs_capture(system) and not self._adds_to_fnmr(system, "comparison_failure"):
                return None
        return guard if self._adds_to_fnmr(system, guard) else None

    def shows_refusals(self, system: str) -> bool:
        """Return whether a system has genuine attempts that its FNMR leaves out, at any stage."""
        return self.guard(system) is not None or self._adds_to_fnmr(system, "false_reject")

    def has_frr_beside_fnmr(self, system: str) -> bool:
        """Return whether a verdict on a system's FNMR must come with its FRR, which counts what only a log shows."""
        frr = self._overall.get((system, "frr"))
        return self.logs_capture(system) and frr is not None and frr.estimate is not None

    def source_of(self, system: str, metric: str) -> str:
        """Return the metric under which a system's figures of `metric` are stored.

        A rate that adds refusals to FNMR is not stored again where it is the same as FNMR, or as `false_reject`.
        """
        if metric == "fnmr_with_failures":
            return self.guard(system) or "fnmr"
        if metric == "false_reject" and (system, metric) not in self._metrics and not self.logs_capture(system):
            return "fnmr"
        return metric

    def _adds_to_fnmr(self, system: str, metric: str) -> bool:
        """Return whether a system has FNMR and this metric, and is not known to count the same trials in both."""
        if (system, metric) not in self._metrics or (system, "fnmr") not in self._metrics:
            return False
        fnmr, other = self._overall.get((system, "fnmr")), self._overall.get((system, metric))
        return fnmr is None or other is None or fnmr.trials is None or fnmr.trials != other.trials

    # ---- Several systems

    def lacking_stages(self, system: str, others: Iterable[str]) -> set[CoveredStage]:
        """Return the stages that some of the other systems' inputs cover, and this system's do not."""
        covered: set[CoveredStage] = set()
        for other in others:
            covered |= self.stages(other)
        return covered - self.stages(system)

    def leads_by_refusing(self, system: str, rival: str) -> bool:
        """Return whether a system's FNMR is below a rival's only for want of the comparisons that it refused to make.

        This serves where the rival's inputs lack the stages at which those refusals were logged. A system that made as
        many comparisons as its rival was spared none, whatever its log shows.
        """
        own, theirs = self._overall.get((system, "fnmr")), self._overall.get((rival, "fnmr"))
        attempts = self._overall.get((system, "false_reject"))
        if not (own and theirs and attempts and self.lacking_stages(rival, [system])):
            return False
        if not (own.trials and theirs.trials and attempts.trials):
            return False
        spared = min(attempts.trials, theirs.trials) - own.trials
        errors, rival_rate = own.errors or 0, (theirs.errors or 0) / theirs.trials
        return spared > 0 and errors / own.trials < rival_rate <= (errors + spared) / (own.trials + spared)

    def leads_any_by_refusing(self, system: str, rivals: Iterable[str]) -> bool:
        """Return whether `leads_by_refusing` holds against any rival. It cannot if the system logged no refusals."""
        if (system, "false_reject") not in self._overall:
            return False
        return any(self.leads_by_refusing(system, rival) for rival in rivals)

    def not_measured_alike(self) -> dict[str, set[CoveredStage]]:
        """Return each 1:1 system that lacks stages which another's FRR counts, with those stages."""
        with_frr = [system for system, metric in self._overall if metric == "frr"]
        verifying = dict.fromkeys(system for system, metric in self._overall if metric in ("fnmr", "frr"))
        lacking = {system: self.lacking_stages(system, with_frr) for system in verifying}
        return {system: stages for system, stages in lacking.items() if stages}

    def ranking_metric(self) -> str:
        """Return the rate by which the systems are ranked in FNMR: it counts every refusal that all of them can show.

        That is `false_reject` if their inputs cover the same stages, and otherwise `fnmr_with_failures`. It is `fnmr`
        itself if there is no such refusal, or no other system to rank against.
        """
        return self._ranking_metric

    @cached_property
    def _ranking_metric(self) -> str:
        systems = [system for system, metric in self._metrics if metric == "fnmr"]
        if len(systems) < 2:
            return "fnmr"
        same_stages = len({self.stages(system) for system in systems}) == 1
        all_give_it = all((system, self.source_of(system, "false_reject")) in self._metrics for system in systems)
        if same_stages and all_give_it and any(self.shows_refusals(system) for system in systems):
            return "false_reject"
        return "fnmr_with_failures" if any(self.guard(system) for system in systems) else "fnmr"
