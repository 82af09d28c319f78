"""Simulating six months of a gate's log: people's own attempts, each with a site, a time and a score.

No variable has an effect by itself. Up to three effects are planted, each of which multiplies the FNMR:

- `confounder`: the second site is worse for everyone, and one group goes there far more often than the others.
- `subgroup`: women in the darkest fifth of skin lightness are served worse.
- `change`: from the fifth month, the oldest group is served worse.

The score of an attempt is normal. Its mean depends on the person's FNMR at that site in that month, and on their
*random effect*, a normal number that makes them easier or harder to recognise throughout. `system` is a system's
position in the study, from 0. `settings.fnmr_of(system)` is its FNMR where no effect applies, and
`settings.ratio_of(system)` is the factor by which each effect multiplies that.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import ndtri

from evenmatch._arrays import Bools, Floats
from evenmatch.synthetic.files import SimulatedSystem, batches
from evenmatch.synthetic.people import SyntheticPeople, random_stream, system_normals
from evenmatch.synthetic.settings import Plant, SimulationSettings
from evenmatch.synthetic.truth import TrueValue, true_averages, true_threshold

GATE_PLAN_SECTIONS = '[subgroups]\n\n[monitor]\ndate = "timestamp"\nperiod = "month"\nbaseline = 3\n'
"""The sections of the test plan that ask for a search for badly served subgroups, and for monitoring by month."""
SITES = ("T1", "T2")
MONTHS = np.arange("2025-01", "2025-07", dtype="datetime64[M]")
FIRST_CHANGED_MONTH = 4
"""The position in `MONTHS` of the first month after the change."""
THRESHOLD = 0.6
_SCORE_SD = 0.06
_SECOND_SITE_SHARES = {"confounded": 0.8, "others": 0.15, "balanced": 0.3}
"""The share of a person's attempts that are made at the second site.

With the confounder planted, one group has the share "confounded" and the rest "others". Without it, all are "balanced".
"""
_HIGHEST_RATE = 0.9
"""The cap on a person's FNMR, which several effects together could otherwise take past 1."""
_DEFAULT_ATTEMPTS_PER_SUBJECT = 30


def simulate_gate(settings: SimulationSettings, people: SyntheticPeople, system: int, name: str) -> SimulatedSystem:
    """Simulate one system's log, with a file for each month."""
    gate = _Gate(settings, people, system)
    plan = (
        f'[systems.{name}.comparisons]\npath = "gate-{name}-*.{settings.format}"\nsubject = "subject"\n\n'
        f"[systems.{name}.threshold]\nvalue = {THRESHOLD}\n"
    )
    files = {f"gate-{name}-{month}.{settings.format}": gate.log(index) for index, month in enumerate(MONTHS)}
    return SimulatedSystem(files=files, plan=plan, truth=list(gate.truth()))


@dataclass(frozen=True)
class _Gate:
    """The model of one system, which makes its log and knows its true rates. Months are positions in `MONTHS`."""

    settings: SimulationSettings
    people: SyntheticPeople
    system: int

    def _factor(self, plant: Plant) -> float:
        """Return what an effect multiplies the FNMR by, which is 1 if it is not planted."""
        return self.settings.ratio_of(self.system) if self.settings.plants(plant) else 1.0

    def _in_last_group(self, variable: str) -> Bools:
        """Return whether each person is in the variable's last group: the men, the oldest, or the last region."""
        groups = self.people.groups[variable]
        return np.asarray(groups.codes == len(groups.labels) - 1)

    @cached_property
    def _top_of_darkest_fifth(self) -> float:
        """The highest skin lightness, as L*, among the darkest fifth of the people."""
        return float(np.quantile(self.people.values["skin_lightness"], 0.2, method="inverted_cdf"))

    @cached_property
    def _in_subgroup(self) -> Bools:
        """Whether each person is a woman in the darkest fifth."""
        is_woman = ~self._in_last_group("sex")
        return is_woman & (self.people.values["skin_lightness"] <= self._top_of_darkest_fifth)

    @cached_property
    def _second_site_shares(self) -> Floats:
        """The share of each person's attempts that are made at the second site."""
        if not self.settings.plants("confounder"):
            return np.full(len(self.people), _SECOND_SITE_SHARES["balanced"])
        # The confounded group is the last region or, in a study without regions, the men.
        confounded = self._in_last_group(self.people.crossed[-1])
        return np.where(confounded, _SECOND_SITE_SHARES["confounded"], _SECOND_SITE_SHARES["others"])

    def _rates(self, month: int) -> Floats:
        """Return a month's FNMR by site (rows) and person (columns), averaged over the person's random effect."""
        rates = self.settings.fnmr_of(self.system) * np.where(self._in_subgroup, self._factor("subgroup"), 1.0)
        if month >= FIRST_CHANGED_MONTH:
            rates = rates * np.where(self._in_last_group("age"), self._factor("change"), 1.0)
        site_factors = [1, self._factor("confounder")]
        return np.asarray(np.minimum(_HIGHEST_RATE, np.outer(site_factors, rates)))

    def log(self, month: int) -> Iterator[pl.DataFrame]:
        """Yield a month's attempts in batches, in the order of time."""
        seed = self.settings.seed
        share = self.settings.subject_share  # The share of a score's variance that is due to the person.
        count = self.settings.row_count(_DEFAULT_ATTEMPTS_PER_SUBJECT) // len(MONTHS)
        random_effects = math.sqrt(share) * system_normals(seed, self.system, len(self.people), "mated")
        # By site and person, how many standard deviations the mean score lies above the threshold.
        margins = random_effects - ndtri(self._rates(month))
        first_and_next_month = np.array([MONTHS[month], MONTHS[month] + np.timedelta64(1, "M")], "datetime64[s]")
        start, end = first_and_next_month.astype(np.int64)

        for batch, rows in batches(count):
            random = random_stream(seed, "attempts", month, batch)
            person = random.integers(0, len(self.people), len(rows))
            site = (random.random(len(rows)) < self._second_site_shares[person]).astype(np.intp)
            # Each batch covers its own stretch of the month, so that the whole log is in the order of time.
            share_of_month = np.sort(random.uniform(rows.start, rows.stop, len(rows))) / count
            seconds = pl.Series((start + share_of_month * (end - start)).astype(np.int64))
            noise = math.sqrt(1 - share) * system_normals(seed, self.system, len(rows), "noise", month, batch)
            score = THRESHOLD + _SCORE_SD * (margins[site, person] + noise)
            yield pl.DataFrame(
                {
                    "timestamp": pl.from_epoch(seconds).dt.strftime("%F %T"),
                    "subject": self.people.ids.gather(person),
                    "site": pl.Series(SITES).gather(site),
                    # Rounding down, to four decimals, moves no score across the threshold.
                    "score": np.floor(1e4 * score) / 1e4,
                }
            )

    def truth(self) -> Iterator[TrueValue]:
        """Yield the true FNMR by group, by site and by month, and then each planted effect."""
        share_by_site_and_person = np.array([1 - self._second_site_shares, self._second_site_shares])
        # The expected errors of one attempt, by month, site and person.
        errors = np.array([share_by_site_and_person * self._rates(month) for month in range(len(MONTHS))])
        by_month_and_person = errors.sum(axis=1)
        rate_by_site = errors.mean(axis=0).sum(axis=1) / share_by_site_and_person.sum(axis=1)

        yield true_threshold("fnmr", THRESHOLD)
        yield from true_averages(self.people, "fnmr", "rate", by_month_and_person.mean(axis=0))
        for site, rate in zip(SITES, rate_by_site, strict=True):
            yield TrueValue("site", site, "fnmr", "rate", float(rate))
        for month, rate in zip(MONTHS, by_month_and_person.mean(axis=1), strict=True):
            yield TrueValue("period", str(month), "fnmr", "rate", float(rate))

        where_planted: dict[Plant, str] = {
            "confounder": f"site = {SITES[1]}",
            "subgroup": f"sex = F and skin_lightness <= {self._top_of_darkest_fifth:g}",
            "change": f"age = {self.people.groups['age'].labels[-1]} and period >= {MONTHS[FIRST_CHANGED_MONTH]}",
        }
        for plant, where in where_planted.items():
            if self.settings.plants(plant):
                # Such a row has the effect's name in place of a variable, and where it applies in place of a group.
                yield TrueValue(
                    variable=plant, group=where, metric="fnmr", measure="planted_ratio", value=self._factor(plant)
                )
