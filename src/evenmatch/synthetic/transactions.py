"""The log of a capture station: attempts, failures, durations and exceptions."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.synthetic.comparisons import SLOPES, probit_gap
from evenmatch.synthetic.files import BATCH_ROWS, SimulatedSystem, batches
from evenmatch.synthetic.people import Effects, People, normals, stream
from evenmatch.synthetic.settings import Settings
from evenmatch.synthetic.truth import Fact, averages, coefficients, solve

ATTEMPTS = 3
"""A transaction fails when this many attempts have."""
SECONDS = {"enrol": 20.0, "acquire": 6.0}
SECONDS_PER_YEAR = 0.03
_LOG_SD = 0.35
"""The standard deviation of the logarithm of a person's duration about its mean."""
_FIRST_DAY, _DAYS = date(2025, 3, 3), 5
_TRANSACTIONS_PER_SUBJECT = 6


@dataclass(frozen=True)
class Risk:
    """The chance of an event, with effects on the probit scale."""

    rate: float
    effects: Effects

    def probits(self, people: People) -> Floats:
        return float(ndtri(self.rate)) + people.shift(self.effects)


@dataclass(frozen=True)
class Station:
    """Whoever does not opt out tries to enrol once, and whoever enrols makes `visits` acquisitions."""

    people: People
    visits: int
    failures: Mapping[str, Risk]
    """By stage."""
    opt_out: Risk
    assisted: Risk
    """Of those who do not opt out."""
    duration_effects: Effects
    """In seconds, at either stage."""
    subject_share: float
    seed: int
    system: int = 0

    def _normals(self, size: int, *purpose: str | int) -> Floats:
        return normals(self.seed, self.system, size, *purpose)

    def _happens(self, risk: Risk, purpose: str) -> Bools:
        return self._normals(len(self.people), purpose) < risk.probits(self.people)

    @cached_property
    def _people(self) -> pl.DataFrame:
        """What is settled for each person before any acquisition."""
        count = len(self.people)
        opted_out = self._happens(self.opt_out, "opt out")
        random = stream(self.seed, "conditions")
        return pl.DataFrame(
            {
                "subject": self.people.ids,
                "opted_out": opted_out,
                "enrolled": ~opted_out & ~self._happens(self.failures["enrol"], "enrol"),
                "assisted": self._happens(self.assisted, "assisted"),
                "acquire": self.failures["acquire"].probits(self.people)
                + math.sqrt(self.subject_share) * self._normals(count, "acquire"),
                "pace": math.sqrt(self.subject_share) * self._normals(count, "pace"),
                "delay": self.people.shift(self.duration_effects),
                "device": pl.Series(["D1", "D2"]).gather(random.integers(0, 2, count)),
                "date": np.datetime64(_FIRST_DAY) + random.integers(0, _DAYS, count),
            }
        )

    def log(self) -> Iterator[pl.DataFrame]:
        noise = math.sqrt(1 - self.subject_share)
        for batch, rows in batches(len(self.people), max(1, BATCH_ROWS // (self.visits + 1))):
            people = self._people[rows.start : rows.stop]
            enrolments = people.filter(~pl.col("opted_out"))
            visits = people.filter("enrolled").join(
                pl.DataFrame({"transaction": np.arange(self.visits) + 1}),
                how="cross",
                maintain_order="left_right",
            )
            failed = noise * self._normals(len(visits), "acquire", batch) < visits["acquire"].to_numpy()
            yield pl.concat(
                [
                    self._attempts(
                        enrolments.with_columns(transaction=pl.lit(1, pl.Int64)),
                        "enrol",
                        ~enrolments["enrolled"].to_numpy(),
                        batch,
                    ),
                    self._attempts(visits, "acquire", failed, batch),
                    people.filter("opted_out").select("subject", "device", "date", exception=pl.lit("opt_out")),
                ],
                how="diagonal",
            ).sort("subject", maintain_order=True)

    def _attempts(self, transactions: pl.DataFrame, stage: str, failed: Bools, batch: int) -> pl.DataFrame:
        """A row for each attempt. A transaction's duration is split among its attempts."""
        random, count = stream(self.seed, "attempts", stage, batch, self.system), len(transactions)
        spread = transactions["pace"].to_numpy() + math.sqrt(1 - self.subject_share) * self._normals(
            count, "duration", stage, batch
        )
        seconds = (SECONDS[stage] + transactions["delay"].to_numpy()) * np.exp(_LOG_SD * (spread - _LOG_SD / 2))
        # Slow transactions are the ones that took a second or third attempt.
        attempts: Ints = np.where(failed, ATTEMPTS, 1 + (spread > 1.2) + (spread > 2.0))
        row = np.repeat(np.arange(count), attempts)
        attempt = np.arange(len(row)) - (np.cumsum(attempts) - attempts)[row] + 1
        weights = random.uniform(0.8, 1.2, len(row))
        return transactions[row].select(
            "subject",
            pl.lit(stage).alias("stage"),
            "transaction",
            pl.Series("attempt", attempt),
            pl.Series("outcome", ["failure", "success"]).gather(
                ((attempt == attempts[row]) & ~failed[row]).astype(np.intp)
            ),
            pl.Series("duration", seconds[row] * weights / np.bincount(row, weights)[row]).round(3),
            pl.when(pl.col("assisted") & pl.Series((attempt == 1) & (stage == "enrol")))
            .then(pl.lit("assisted"))
            .alias("exception"),
            "device",
            "date",
        )

    def truth(self) -> Iterator[Fact]:
        people = self.people
        opt_out, assisted = (ndtr(risk.probits(people)) for risk in (self.opt_out, self.assisted))
        yield from averages(people, "exception:opt_out", "rate", opt_out)
        yield from averages(people, "exception:assisted", "rate", (1 - opt_out) * assisted)
        present = 1 - opt_out
        for stage, metric in (("enrol", "fter"), ("acquire", "ftar")):
            failure = ndtr(self.failures[stage].probits(people))
            seconds = SECONDS[stage] + people.shift(self.duration_effects)
            yield from averages(people, metric, "rate", failure, present)
            yield from averages(people, f"{stage}_duration", "mean", seconds, present)
            yield from coefficients(f"{stage}_duration", self.duration_effects)
            for variable, groups in people.groupings():
                for code in np.unique(groups.codes):
                    members = groups.codes == code
                    for measure, share in (("median", 0.5), ("p95", 0.95)):
                        value = _quantile(seconds[members], present[members], share)
                        yield Fact(variable, groups.labels[code] or None, f"{stage}_duration", measure, value)
            present = present * (1 - failure)


def _quantile(means: Floats, weights: Floats, share: float) -> float:
    """Of a mixture of log-normal durations."""
    distinct, which = np.unique(means, return_inverse=True)
    centres, mixture = np.log(distinct) - _LOG_SD**2 / 2, np.bincount(which, weights) / weights.sum()
    return math.exp(solve(lambda x: float(ndtr((x - centres) / _LOG_SD) @ mixture), share, -10, 10))


def transactions(settings: Settings, people: People, system: int, name: str) -> SimulatedSystem:
    ratio = settings.ratio_of(system)

    def risk(rate: float) -> Risk:
        return Risk(rate, people.gradient(probit_gap(rate, ratio)))

    failure = risk(settings.fnmr * settings.rate_factor(system))
    if settings.continuous:
        failure = Risk(failure.rate, {**failure.effects, **{name: -slope for name, slope in SLOPES.items()}})
    station = Station(
        people,
        visits=max(1, round(settings.rows_or(_TRANSACTIONS_PER_SUBJECT) / len(people)) - 1),
        failures={"enrol": failure, "acquire": failure},
        opt_out=risk(0.02),
        assisted=risk(0.04),
        duration_effects=people.gradient(ratio - 1) | ({"age": SECONDS_PER_YEAR} if settings.continuous else {}),
        subject_share=settings.subject_share,
        seed=settings.seed,
        system=system,
    )
    file = f"log-{name}.{settings.format}"
    return SimulatedSystem(
        {file: station.log()},
        f'[systems.{name}.transactions]\npath = "{file}"\nroll_up = "any"\n',
        list(station.truth()),
    )
