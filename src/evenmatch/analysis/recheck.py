"""FMR and FNMR from a tally, and the same again at other thresholds or without a few people."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.analysis.false_matches import FalseMatches, Side, people_by_group, remaining
from evenmatch.analysis.metric import Metric, Neighbour, Split, per_subject
from evenmatch.tally.outcomes import Attempts, Errors
from evenmatch.tally.passes import Passes
from evenmatch.tally.recheck import Fixed, Recheck, Removal
from evenmatch.tally.treatment import GroupRule


def error_metrics(
    system: str, false_matches: FalseMatches, attempts: Attempts, errors: Errors
) -> tuple[Metric, Metric]:
    """FMR and FNMR."""
    trials, misses = attempts.mated - attempts.failed, errors.false_non_matches
    if attempts.count_failures:
        trials, misses = attempts.mated, misses + attempts.failed
    return (
        Metric(system, "fmr", false_matches.overall, false_matches.split),
        per_subject(system, "fnmr", false_matches.population, trials, misses),
    )


class Rechecks:
    """Takes the further pass when it is first asked for. Asking for `without` first saves a second one."""

    def __init__(self, passes: Passes, false_matches: FalseMatches, sign: float) -> None:
        self._passes, self._false_matches, self._sign = passes, false_matches, sign
        self._errors: list[Errors] | None = None
        self._has_scores = False

    def attach(self, fmr: Metric, fnmr: Metric, has_scores: bool) -> list[Metric]:
        self._system, self._has_scores = fmr.system, has_scores
        return [
            replace(fmr, neighbours=partial(self._neighbours, 0), without=self._without),
            replace(fnmr, neighbours=partial(self._neighbours, 1)),
        ]

    @cached_property
    def _others(self) -> Mapping[Neighbour, Fixed]:
        """The sweep's nearest thresholds that are at least half a step away."""
        if not self._has_scores or len(grid := self._passes.grid) < 2:
            return {}
        rule, step = self._passes.rule, float(np.diff(grid).min())
        if isinstance(rule, GroupRule):
            return {"looser_threshold": rule.shifted(-step), "stricter_threshold": rule.shifted(step)}
        below, above = grid[grid < rule - step / 2], grid[grid > rule + step / 2]
        return {
            "looser_threshold": float(below[-1]) if len(below) else rule - step,
            "stricter_threshold": float(above[0]) if len(above) else rule + step,
        }

    def _run(self, removals: list[Removal]) -> Recheck:
        passes = self._passes
        others = list(self._others.values())
        start = partial(Recheck, passes.packs, passes.rule, others, removals, passes.pool.count_failures)
        recheck = passes.runner.fold(passes.bare, start, "Testing the findings")
        self._errors = recheck.errors
        return recheck

    def _neighbours(self, index: int) -> dict[Neighbour, tuple[float, Metric]]:
        if not self._others:
            return {}
        found = {}
        for (name, rule), errors in zip(self._others.items(), self._errors or self._run([]).errors, strict=True):
            false_matches = replace(self._false_matches, errors=Side.of(errors.false_matches))
            metric = error_metrics(self._system, false_matches, self._passes.tally.attempts, errors)[index]
            found[name] = (math.nan if isinstance(rule, GroupRule) else self._sign * rule + 0.0), metric
        return found

    def _without(self, people: Mapping[str | None, Ints]) -> dict[str | None, Split]:
        population = self._false_matches.population
        recheck = self._run(
            [
                Removal(
                    gone,
                    population.groupings[variable].codes if variable else np.zeros(len(population), np.int8),
                )
                for variable, gone in people.items()
            ]
        )
        splits = {}
        for index, (variable, gone) in enumerate(people.items()):
            lost = {
                label: recheck.lost(index, subjects)
                for label, subjects in people_by_group(population, variable).items()
            }
            splits[variable] = remaining(self._false_matches, variable, gone, lost)
        return splits
