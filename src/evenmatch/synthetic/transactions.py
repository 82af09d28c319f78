"""Simulating the log of a capture station: attempts, failures, durations and exceptions.

There are two stages, `enrol` and `acquire`. Whether something happens to a person follows a probit model: it does if a
standard normal number falls below the person's *probit*. Durations are log-normal.

A *transaction* is one person's try at a stage, and has up to three *attempts*. An *exception* is an event noted in the
log: opting out, or being assisted. A transaction's *slowness* is the standard normal number behind its duration, and is
partly the person's own. An *effect* is a shift that goes with a person's demographics, and a *cell* is a combination of
groups, such as sex and region.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from evenmatch._arrays import Bools, Floats
from evenmatch.synthetic.comparisons import MATED_SCORE_SLOPES, probit_gap
from evenmatch.synthetic.files import BATCH_ROWS, SimulatedSystem, batches
from evenmatch.synthetic.people import PlantedEffects, SyntheticPeople, random_stream, system_normals
from evenmatch.synthetic.settings import SimulationSettings
from evenmatch.synthetic.truth import TrueValue, solve, true_averages, true_coefficients, true_group_value

MOST_ATTEMPTS = 3
"""The number of attempts in a failed transaction."""
MEAN_SECONDS = {"enrol": 20.0, "acquire": 6.0}
SECONDS_PER_YEAR_OF_AGE = 0.03
_LOG_SD = 0.35
"""The standard deviation of the logarithm of a duration about its mean."""
_SLOWNESS_OF_SECOND_ATTEMPT = 1.2
"""A transaction whose slowness exceeds this, in standard deviations, takes at least two attempts."""
_SLOWNESS_OF_THIRD_ATTEMPT = 2.0
"""A transaction whose slowness exceeds this, in standard deviations, takes three attempts."""
_FIRST_DAY = date(2025, 3, 3)
_DAYS = 5
_DEFAULT_TRANSACTIONS_PER_SUBJECT = 6


@dataclass(frozen=True)
class Risk:
    """The chance of an event."""

    rate: float
    """The chance for a person whose effects add up to 0."""
    effects: PlantedEffects
    """What the person's demographics add to the probit of that chance."""

    def probits(self, people: SyntheticPeople) -> Floats:
        """Return the probit of each person's chance."""
        return float(ndtri(self.rate)) + people.total_effect(self.effects)


@dataclass(frozen=True)
class Station:
    """A capture station. Everyone who does not opt out tries to enrol, and those who enrol come back `visits` times."""

    people: SyntheticPeople
    visits: int
    failures: Mapping[str, Risk]
    """The risk that a transaction fails, at each stage."""
    opt_out: Risk
    assisted: Risk
    """The risk of needing help, for those who do not opt out."""
    duration_effects: PlantedEffects
    """What demographics add to the mean duration, in seconds, at either stage."""
    subject_share: float
    """The person's share of the variance behind failures to acquire, and behind durations."""
    seed: int
    system: int = 0
    """The system's position in the study, which picks its random numbers."""

    def _normals(self, size: int, *purpose: str | int) -> Floats:
        """Return this system's standard normal numbers for one purpose. The same purpose gives the same numbers."""
        return system_normals(self.seed, self.system, size, *purpose)

    def _happens(self, risk: Risk, purpose: str) -> Bools:
        """Draw whether an event happens to each person."""
        return self._normals(len(self.people), purpose) < risk.probits(self.people)

    @cached_property
    def _person_table(self) -> pl.DataFrame:
        """All that is drawn once for each person, before any acquisition."""
        count = len(self.people)
        opted_out = self._happens(self.opt_out, "opt out")
        personal_sd = math.sqrt(self.subject_share)
        acquire_probit = self.failures["acquire"].probits(self.people) + personal_sd * self._normals(count, "acquire")
        random = random_stream(self.seed, "conditions")
        return pl.DataFrame(
            {
                "subject": self.people.ids,
                "opted_out": opted_out,
                "enrolled": ~opted_out & ~self._happens(self.failures["enrol"], "enrol"),
                "assisted": self._happens(self.assisted, "assisted"),
                "acquire_probit": acquire_probit,
                "personal_slowness": personal_sd * self._normals(count, "pace"),
                "extra_seconds": self.people.total_effect(self.duration_effects),
                "device": pl.Series(["D1", "D2"]).gather(random.integers(0, 2, count)),
                "date": np.datetime64(_FIRST_DAY) + random.integers(0, _DAYS, count),
            }
        )

    def log(self) -> Iterator[pl.DataFrame]:
        """Yield the log in batches, person by person, with a row for each attempt and one for each opt-out."""
        visit_numbers = pl.DataFrame({"transaction": np.arange(self.visits) + 1})
        people_per_batch = max(1, BATCH_ROWS // (self.visits + 1))
        for batch, rows in batches(len(self.people), people_per_batch):
            people = self._person_table[rows.start : rows.stop]

            enrolments = people.filter(~pl.col("opted_out")).with_columns(transaction=pl.lit(1, pl.Int64))
            failed_to_enrol = ~enrolments["enrolled"].to_numpy()

            visits = people.filter("enrolled").join(visit_numbers, how="cross", maintain_order="left_right")
            noise = math.sqrt(1 - self.subject_share) * self._normals(len(visits), "acquire", batch)
            failed_to_acquire = noise < visits["acquire_probit"].to_numpy()

            parts = [
                self._attempts(enrolments, "enrol", failed_to_enrol, batch),
                self._attempts(visits, "acquire", failed_to_acquire, batch),
                people.filter("opted_out").select("subject", "device", "date", exception=pl.lit("opt_out")),
            ]
            yield pl.concat(parts, how="diagonal").sort("subject", maintain_order=True)

    def _attempts(self, transactions: pl.DataFrame, stage: str, failed: Bools, batch: int) -> pl.DataFrame:
        """Return a row for each attempt of some transactions, given which of the transactions failed."""
        count = len(transactions)
        noise = math.sqrt(1 - self.subject_share) * self._normals(count, "duration", stage, batch)
        slowness = transactions["personal_slowness"].to_numpy() + noise  # Standard normal.
        mean_seconds = MEAN_SECONDS[stage] + transactions["extra_seconds"].to_numpy()
        # Subtracting half the variance of the logarithm keeps the mean at `mean_seconds`.
        seconds = mean_seconds * np.exp(_LOG_SD * (slowness - _LOG_SD / 2))

        # Slow transactions are the ones that took a second or a third attempt.
        attempt_counts = np.ones(count, np.int64)
        attempt_counts[slowness > _SLOWNESS_OF_SECOND_ATTEMPT] = 2
        attempt_counts[slowness > _SLOWNESS_OF_THIRD_ATTEMPT] = 3
        attempt_counts[failed] = MOST_ATTEMPTS

        # From here on, the arrays have an item for each attempt.
        transaction = np.repeat(np.arange(count), attempt_counts)
        first_rows = np.cumsum(attempt_counts) - attempt_counts
        attempt = np.arange(len(transaction)) - first_rows[transaction] + 1
        succeeded = (attempt == attempt_counts[transaction]) & ~failed[transaction]
        # A transaction's duration is split among its attempts in nearly equal parts.
        weights = random_stream(self.seed, "attempts", stage, batch, self.system).uniform(0.8, 1.2, len(transaction))
        duration = seconds[transaction] * weights / np.bincount(transaction, weights)[transaction]
        is_first_of_enrolment = pl.Series((attempt == 1) & (stage == "enrol"))
        return transactions[transaction].select(
            "subject",
            pl.lit(stage).alias("stage"),
            "transaction",
            pl.Series("attempt", attempt),
            pl.Series("outcome", ["failure", "success"]).gather(succeeded.astype(np.intp)),
            pl.Series("duration", duration).round(3),
            pl.when(pl.col("assisted") & is_first_of_enrolment).then(pl.lit("assisted")).alias("exception"),
            "device",
            "date",
        )

    def truth(self) -> Iterator[TrueValue]:
        """Yield every group's true rates of exceptions and failures, and its durations."""
        people = self.people
        opt_out = ndtr(self.opt_out.probits(people))
        assisted = ndtr(self.assisted.probits(people))
        yield from true_averages(people, "exception:opt_out", "rate", opt_out)
        yield from true_averages(people, "exception:assisted", "rate", (1 - opt_out) * assisted)

        # Each person is weighted by their chance of getting as far as the stage.
        reaches_stage = 1 - opt_out
        for stage, metric in (("enrol", "fter"), ("acquire", "ftar")):
            failure = ndtr(self.failures[stage].probits(people))
            mean_seconds = MEAN_SECONDS[stage] + people.total_effect(self.duration_effects)
            yield from true_averages(people, metric, "rate", failure, weights=reaches_stage)
            yield from true_averages(people, f"{stage}_duration", "mean", mean_seconds, weights=reaches_stage)
            yield from true_coefficients(f"{stage}_duration", self.duration_effects)
            yield from _true_percentiles(people, f"{stage}_duration", mean_seconds, weights=reaches_stage)
            reaches_stage = reaches_stage * (1 - failure)


def _true_percentiles(people: SyntheticPeople, metric: str, means: Floats, weights: Floats) -> Iterator[TrueValue]:
    """Yield each group's median and 95th percentile of duration, given each person's mean and weight."""
    for variable, groups in people.groupings():
        for code in np.unique(groups.codes):
            members = groups.codes == code
            for measure, share in (("median", 0.5), ("p95", 0.95)):
                value = _mixture_quantile(means[members], weights[members], share)
                yield true_group_value(variable, groups.labels[code], metric, measure, value)


def _mixture_quantile(means: Floats, weights: Floats, share: float) -> float:
    """Return a quantile of a mixture of log-normal durations, given each component's mean in seconds and its weight.

    `share` is the quantile's level, such as 0.95.
    """
    distinct_means, component = np.unique(means, return_inverse=True)
    log_medians = np.log(distinct_means) - _LOG_SD**2 / 2
    component_weights = np.bincount(component, weights) / weights.sum()

    def share_below(log_duration: float) -> float:
        return float(ndtr((log_duration - log_medians) / _LOG_SD) @ component_weights)

    return math.exp(solve(share_below, target=share, low=-10, high=10))


def simulate_transactions(
    settings: SimulationSettings, people: SyntheticPeople, system: int, name: str
) -> SimulatedSystem:
    """Simulate the log of one system's station."""
    ratio = settings.ratio_of(system)  # The worst-served cell's rates over those of the best-served cell.

    def rising_risk(rate: float) -> Risk:
        """Return a risk that rises from `rate` in the first cell of people to `ratio` times that in the last."""
        return Risk(rate, people.rising_effects(probit_gap(rate, ratio)))

    # The FNMR of the settings serves as the rate of failure at both stages.
    failure = rising_risk(settings.fnmr_of(system))
    # The last cell takes `ratio - 1` seconds longer than the first.
    duration_effects = people.rising_effects(ratio - 1)
    if settings.continuous:
        # What lowers the mated score raises the risk of failure.
        slopes = {variable: -slope for variable, slope in MATED_SCORE_SLOPES.items()}
        failure = Risk(failure.rate, {**failure.effects, **slopes})
        duration_effects["age"] = SECONDS_PER_YEAR_OF_AGE
    transactions_per_person = round(settings.row_count(_DEFAULT_TRANSACTIONS_PER_SUBJECT) / len(people))
    station = Station(
        people,
        visits=max(1, transactions_per_person - 1),  # One transaction is the enrolment.
        failures={"enrol": failure, "acquire": failure},
        opt_out=rising_risk(0.02),
        assisted=rising_risk(0.04),
        duration_effects=duration_effects,
        subject_share=settings.subject_share,
        seed=settings.seed,
        system=system,
    )
    file = f"log-{name}.{settings.format}"
    return SimulatedSystem(
        files={file: station.log()},
        plan=f'[systems.{name}.transactions]\npath = "{file}"\nroll_up = "any"\n',
        truth=list(station.truth()),
    )
