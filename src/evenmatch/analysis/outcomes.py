"""The rates of a 1:1 system, from its tallies of trials and of errors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.analysis.false_matches import ErrorPairs, FalseMatches, Side
from evenmatch.analysis.metric import Curve, Metric, Split, by_level, curves_of, per_subject
from evenmatch.analysis.needs import AtThresholds
from evenmatch.read.people.population import Population
from evenmatch.tally.counters import values_at
from evenmatch.tally.grid import GridErrors
from evenmatch.tally.people import MATED_SCORED, Attempts
from evenmatch.tally.tail import Tail


def single_rates(
    attempts: Ints, misses: Ints, attacks_matched: Ints, count_failures: bool
) -> dict[str, tuple[Ints, Ints]]:
    """The trials and the errors of each rate whose trials have one person, from the columns of `Attempts`."""
    scored, failed, attacks, failed_attacks = attempts.T
    counted = count_failures * failed
    return {
        "fnmr": (scored + counted, misses + counted),
        "comparison_failure": (scored + failed, failed),
        "false_reject": (scored + failed, misses + failed),
        "iapar": (attacks + count_failures * failed_attacks, attacks_matched),
    }


@dataclass(frozen=True)
class Outcomes:
    """Trials and the errors among them, with the same numbers for their levels."""

    system: str
    population: Population
    count_failures: bool
    attempts: Attempts
    errors: Attempts
    trials: Side

    @cached_property
    def false_matches(self) -> FalseMatches:
        return FalseMatches(self.population, self.trials, Side(self.errors.pairs))

    @cached_property
    def columns(self) -> Ints:
        """The columns of `Attempts` for each subject."""
        return self.attempts.by_person(np.arange(len(self.population)))

    def metrics(self) -> dict[str, Metric]:
        pairs, singles = self.false_matches, self._singles(np.arange(len(self.population)))
        fmr = Metric(self.system, "fmr", pairs.overall, pairs.split, without=pairs.without)
        return {"fmr": fmr} | {
            name: per_subject(self.system, name, self.population, *own) for name, own in singles.items()
        }

    def scored(self) -> tuple[Metric, Metric]:
        """The mated and the non-mated trials that have a score."""
        attempts, pairs, mated = self.attempts, self.false_matches, self.columns[:, MATED_SCORED]
        if attempts.failed_pairs is not None and attempts.failed_non_mated:
            pairs = replace(pairs, trials=Side(attempts.pairs, less=attempts.failed_pairs))
        return (
            per_subject(self.system, "mated_score", self.population, mated, mated),
            Metric(self.system, "non_mated_score", pairs.overall, pairs.split),
        )

    def singles_by_level(self) -> dict[str, dict[int, Split]]:
        rows = np.unique(self.attempts.singles.items()[0] // 4)
        return {name: by_level(rows, *own, self.population) for name, own in self._singles(rows).items()}

    def add_curves(
        self, metrics: Mapping[str, Metric], need: AtThresholds, steps: GridErrors, tail: Tail, operating: float | None
    ) -> None:
        """Each threshold is one of the tally's, or else the operating one."""
        thresholds, everyone = np.array(need.thresholds), np.arange(len(self.population))
        places = np.searchsorted(steps.thresholds, thresholds).clip(max=len(steps.thresholds) - 1)
        at_operating = thresholds == operating

        def table(counted: Ints, at_rule: Ints) -> Ints:
            chosen = counted[:, places]
            chosen[:, at_operating] = at_rule[:, None]
            return chosen

        error_pairs = cache(partial(ErrorPairs, tail, thresholds, len(everyone)))

        def of_pairs(variable: str | None) -> dict[str, Curve]:
            errors = table(
                steps.false_matches(variable), values_at(*self.false_matches.errors.within(variable), everyone)
            )
            groups = np.zeros_like(everyone) if variable is None else self.population.groupings[variable].codes
            return error_pairs().curves(self.false_matches.split(variable), groups.astype(np.intp), errors)

        @cache
        def of_singles() -> dict[str, tuple[Ints, Ints]]:
            misses, _, matched, _ = self.errors.by_person(everyone).T
            attacks = table(steps.attacks_matched(), matched).T if "iapar" in metrics else matched
            return single_rates(self.columns, table(steps.false_non_matches(), misses).T, attacks, self.count_failures)

        def of_one(name: str, variable: str | None) -> dict[str, Curve]:
            return curves_of(metrics[name], of_singles()[name][1].T, variable)

        metrics["fmr"].curves[need] = of_pairs
        for name in metrics.keys() & {"fnmr", "iapar"}:
            metrics[name].curves[need] = partial(of_one, name)

    def _singles(self, rows: Ints) -> dict[str, tuple[Ints, Ints]]:
        misses, _, matched, _ = self.errors.by_person(rows).T
        return single_rates(self.attempts.by_person(rows), misses, matched, self.count_failures)
