"""The needs of analyses as requests for counts of 1:1 trials, and those counts as answers."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evenmatch.analysis.false_matches import Side
from evenmatch.analysis.metric import Metric, Neighbour, in_order, neighbouring
from evenmatch.analysis.needs import AtThresholds, ByLevel, FinerBins, Nearby, Need
from evenmatch.analysis.outcomes import Outcomes
from evenmatch.analysis.study import Measured, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.tally.grid import GridErrors
from evenmatch.tally.passes import Asked, Counted, Passes
from evenmatch.tally.people import Attempts, Errors, Strata
from evenmatch.tally.profiles import pack
from evenmatch.tally.rules import GroupRule, Rule


def shared_strata(needs: Sequence[Need], known: Collection[str], subjects: int) -> list[tuple[Strata, list[ByLevel]]]:
    """The needs by level that the trials can meet. Those with the same conditions share one tally."""
    shared = defaultdict(list)
    for need in dict.fromkeys(needs):
        if isinstance(need, ByLevel) and all(name in known for name in need.conditions):
            shared[need.conditions].append(need)
    return [
        ((names, pack([need.grouping for need in own if need.grouping], subjects)), own)
        for names, own in shared.items()
    ]


@dataclass(frozen=True)
class Answers:
    """For one system, after its first pass."""

    study: Study
    measured: Measured
    passes: Passes
    counted: Counted
    outcomes: Outcomes
    metrics: Mapping[str, Metric]

    def meet(self, needs: Sequence[Need], conditions: Collection[str]) -> None:
        passes, fmr = self.passes, self.metrics["fmr"]
        fresh = [need for need in needs if need not in fmr.levels and need not in fmr.curves]
        answers = [answer for need in fresh for answer in self._ask(need)]
        for strata, own in shared_strata(fresh, conditions, len(self.study.population)):
            answers.append(
                partial(self.by_level, own, passes.attempts(strata), passes.errors(self.counted.rule, strata))
            )
        passes.run()
        for answer in answers:
            answer()

    def by_level(self, needs: Sequence[ByLevel], asked: Asked[Attempts], wrong: Asked[Errors]) -> None:
        attempts, measured = asked.part, self.measured
        if attempts.overflowed:
            measured.note_too_many_levels(attempts.levels.conditions, self.study.limits.levels)
            return
        errors = wrong.part.counts.numbered_like(attempts)
        outcomes = replace(self.outcomes, attempts=attempts, errors=errors, trials=Side(attempts.pairs))
        levels, orders = list(attempts.levels.numbers), list(map(measured.conditions.get, attempts.levels.conditions))
        for need in needs:
            pairs = enumerate(outcomes.false_matches.splits(need.grouping, len(levels)))
            found = {"fmr": {number: split for number, split in pairs if len(split.pool.subjects)}}
            found |= outcomes.singles_by_level() if need.grouping is None else {}
            for name in found.keys() & self.metrics.keys():
                self.metrics[name].levels[need] = in_order(found[name], levels, orders)

    def at_thresholds(self, need: AtThresholds, steps: GridErrors) -> None:
        rule, tail = self.counted.rule, self.passes.tail
        assert tail is not None
        self.outcomes.add_curves(self.metrics, need, steps, tail, None if isinstance(rule, GroupRule) else rule)

    def _ask(self, need: Need) -> Iterator[Callable[[], None]]:
        """What puts the counts where the need says, once they are counted."""
        passes, rule, measured = self.passes, self.counted.rule, self.measured
        if not self.study.plan.systems[measured.system].has_scores:
            return
        if isinstance(need, AtThresholds) and need.thresholds:
            steps = passes.steps(np.array(need.thresholds))
            yield lambda: self.at_thresholds(need, steps.part)
        elif isinstance(need, FinerBins) and measured.histograms is not None:
            finer = passes.histograms(measured.histograms.scales.refined(need.mated, need.non_mated))
            measured.histograms = None  # With very many groups there is no room for two.
            yield lambda: setattr(measured, "histograms", finer.part)
        elif isinstance(need, Nearby):
            thresholds = rule.thresholds if isinstance(rule, GroupRule) else rule
            for name, moved in neighbouring(thresholds, self.counted.grid).items():
                other = replace(rule, thresholds=np.asarray(moved)) if isinstance(rule, GroupRule) else float(moved)
                yield partial(self._nearby, name, other, passes.errors(other))

    def _nearby(self, name: Neighbour, rule: Rule, errors: Asked[Errors]) -> None:
        there = replace(self.outcomes, errors=errors.part.counts).metrics()
        threshold = math.nan if isinstance(rule, GroupRule) else self.measured.sign * rule + 0.0
        for metric in self.metrics.values():
            if metric_entry(metric.name).by_threshold:
                metric.neighbours[name] = threshold, there[metric.name]
