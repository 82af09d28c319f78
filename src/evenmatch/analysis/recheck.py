"""FMR and FNMR from a tally, and the same again at other thresholds or without a few people."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.analysis.false_matches import FalseMatches, Side, people_by_group, remaining
from evenmatch.analysis.metric import Metric, Neighbour, Split, neighbouring, per_subject
from evenmatch.read.people.population import Population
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


def failure_metrics(system: str, population: Population, attempts: Attempts, errors: Errors) -> list[Metric]:
    """Where comparisons failed, the two rates that keep refusing hard samples from looking good."""
    if not (attempts.failed.any() or attempts.failed_non_mated):
        return []
    rejected = attempts.failed + errors.false_non_matches
    return [
        per_subject(system, "comparison_failure", population, attempts.mated, attempts.failed),
        per_subject(system, "false_reject", population, attempts.mated, rejected),
    ]


class Rechecks:
    """Takes the further pass when it is first asked for. Asking for `without` first saves a second one."""

    def __init__(self, system: str, passes: Passes, false_matches: FalseMatches, sign: float, has_scores: bool) -> None:
        self._system, self._passes, self._false_matches = system, passes, false_matches
        self._sign, self._has_scores = sign, has_scores
        self._errors: list[Errors] | None = None

    def metrics(self) -> list[Metric]:
        """FMR, FNMR and any rates of failure, each able to be worked out again."""
        return [
            replace(
                metric,
                neighbours=None if metric.name == "comparison_failure" else partial(self._neighbours, index),
                without=self._without if metric.name == "fmr" else None,
            )
            for index, metric in enumerate(self._metrics(self._false_matches, self._passes.tally.errors))
        ]

    def _metrics(self, false_matches: FalseMatches, errors: Errors) -> list[Metric]:
        attempts = self._passes.tally.attempts
        return [
            *error_metrics(self._system, false_matches, attempts, errors),
            *failure_metrics(self._system, false_matches.population, attempts, errors),
        ]

    @cached_property
    def _others(self) -> Mapping[Neighbour, Fixed]:
        if not self._has_scores:
            return {}
        rule, grid = self._passes.rule, self._passes.grid
        if isinstance(rule, GroupRule):
            moved = neighbouring(rule.thresholds, grid)
            return {name: replace(rule, thresholds=np.asarray(thresholds)) for name, thresholds in moved.items()}
        return {name: float(threshold) for name, threshold in neighbouring(rule, grid).items()}

    def _run(self, removals: list[Removal]) -> Recheck:
        job, others = self._passes.job, list(self._others.values())
        start = partial(Recheck, job.packs, self._passes.rule, others, removals, job.pool.count_failures)
        recheck = job.runner.fold(job.bare, start, "Testing the findings")
        self._errors = recheck.errors
        return recheck

    def _neighbours(self, index: int) -> dict[Neighbour, tuple[float, Metric]]:
        if not self._others:
            return {}
        found = {}
        for (name, rule), errors in zip(self._others.items(), self._errors or self._run([]).errors, strict=True):
            false_matches = replace(self._false_matches, errors=Side.of(errors.false_matches))
            metric = self._metrics(false_matches, errors)[index]
            found[name] = (math.nan if isinstance(rule, GroupRule) else self._sign * rule + 0.0), metric
        return found

    def _without(self, people: Mapping[str | None, Ints]) -> dict[str | None, Split]:
        population = self._false_matches.population
        one_group = np.zeros(len(population), np.int8)
        recheck = self._run(
            [Removal(gone, population.groupings[name].codes if name else one_group) for name, gone in people.items()]
        )
        splits = {}
        for index, (variable, gone) in enumerate(people.items()):
            lost = {
                label: recheck.lost(index, subjects)
                for label, subjects in people_by_group(population, variable).items()
            }
            splits[variable] = remaining(self._false_matches, variable, gone, lost)
        return splits
