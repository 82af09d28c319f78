"""Running a scenario many times, and holding what it shows against the targets."""

import math
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

Kind = Literal[
    "coverage", "false alarms", "power", "wrong advice", "extra people", "established", "described",
    "listed", "innocents", "misled", "lost",
]  # fmt: skip
"""What is measured. The kind "established" is the power of a whole study, and "described" has no target. The last four
are of suspect identities: the planted ones that are listed, the number of innocent ones that are, the fair studies in
which they get a finding established, and the real gaps that are lost to the check without them."""
SLACK = 1.3
"""An interval may miss, and a test may raise a false alarm, this many times alpha: 6.5% for 5%."""
LEAST_POWER = 0.75
LEAST_ESTABLISHED = 0.8
MOST_EXTRA_PEOPLE = 0.15
LEAST_LISTED, MOST_INNOCENTS, MOST_MISLED, MOST_LOST = 0.9, 1.0, 0.1, 0.05
ONE_TRIAL = "1 trial a pair (no target)"
MOST_ROUNDS = 8
OURS, TRIAL_LEVEL, PUBLISHED = "evenmatch", "trial level", "Korn-Graubard"


class Unavailable(Exception):  # noqa: N818
    """A section's data are not on this machine."""


class Outcome(NamedTuple):
    """One interval or test of one simulated study."""

    kind: Kind
    quantity: str
    hit: float
    """Whether the interval covered the truth, or the test found a gap. For "extra people", a share such as 0.08."""
    method: str = OURS
    deviation: float = math.nan
    """The estimate less the truth."""
    width: float = math.nan


def covers(
    quantity: str, truth: float, estimate: float | None, limits: Sequence[float | None], method: str = OURS,
    *, log: bool = False,
) -> Outcome:  # fmt: skip
    """A missing limit is infinite. With `log`, the width is taken on the log scale, as suits a ratio."""
    lower = -math.inf if limits[0] is None else limits[0]
    upper = math.inf if limits[1] is None else limits[1]
    hit, value = lower - 1e-12 <= truth <= upper + 1e-12, math.nan if estimate is None else estimate
    if log:
        lower, upper, value, truth = (math.log(x) if x > 0 else -math.inf for x in (lower, upper, value, truth))
    return Outcome("coverage", quantity, hit, method, value - truth, upper - lower)


def alarms(quantity: str, found: bool, method: str = OURS) -> Outcome:
    return Outcome("false alarms", quantity, bool(found), method)


@dataclass(frozen=True)
class Scenario:
    labels: Mapping[str, str]
    study: Callable[[np.random.Generator], Iterable[Outcome]]
    runs: int
    """Studies in a round. More rounds follow while a result is too near its target to call."""
    alpha: float = 0.05
    rounds: int = MOST_ROUNDS
    batched: bool = False
    """Whether a call of `study` simulates many studies, and yields one outcome of a quantity for each. `runs` then
    counts the calls."""
    stated_shortfall: float = 0.0
    """How far it is known to miss its target, for a reason that the page gives. Only a worse miss fails the command.
    It never applies to coverage or to false alarms."""

    @property
    def name(self) -> str:
        return ", ".join([*self.labels.values(), f"{1 - self.alpha:.0%}"])

    @property
    def in_scope(self) -> bool:
        """The targets hold up to strong clustering, and those of suspects need several trials a pair."""
        return self.labels.get("clustering") != "extreme clustering" and self.labels.get("pairs") != ONE_TRIAL


@dataclass
class Finding:
    """How one method did on one quantity in one scenario."""

    scenario: Scenario
    kind: Kind
    quantity: str
    method: str
    studies: list[tuple[float, int]] = field(default_factory=list)
    """Each study's hits and outcomes. One study may have several outcomes, which need not be independent."""
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def share(self) -> float:
        return sum(hits for hits, _ in self.studies) / len(self.outcomes)

    @property
    def error(self) -> float:
        """The Monte Carlo standard error, with the study as the unit."""
        hits, counts = np.array(self.studies).T
        return float(np.linalg.norm(hits - self.share * counts)) / len(self.outcomes)

    @property
    def target(self) -> float:
        allowed = SLACK * self.scenario.alpha
        targets = {
            "coverage": 1 - allowed,
            "false alarms": allowed,
            "power": LEAST_POWER,
            "wrong advice": self.scenario.alpha,
            "extra people": MOST_EXTRA_PEOPLE,
            "established": LEAST_ESTABLISHED,
            "described": 0.0,
            "listed": LEAST_LISTED,
            "innocents": MOST_INNOCENTS,
            "misled": MOST_MISLED,
            "lost": MOST_LOST,
        }
        return targets[self.kind]

    @property
    def margin(self) -> float:
        """How far it is on the good side of its target."""
        if self.kind in ("false alarms", "wrong advice", "extra people", "innocents", "misled", "lost"):
            return self.target - self.share
        return self.share - self.target

    @property
    def judged(self) -> bool:
        return self.method == OURS and self.scenario.in_scope and self.kind != "described"

    @property
    def missed(self) -> bool:
        return self.judged and self.margin < -1e-12

    @property
    def failed(self) -> bool:
        """It misses by more than chance explains. No warning of the product excuses that."""
        allowed = 0.0 if self.kind in ("coverage", "false alarms") else self.scenario.stated_shortfall
        return self.judged and self.margin + allowed < -2 * self.error

    @property
    def relative_width(self) -> float:
        """The median width, over that of the range which holds the same share of the estimates."""
        estimates = np.array([outcome.deviation for outcome in self.outcomes])
        widths = np.array([outcome.width for outcome in self.outcomes])
        if np.isfinite(estimates).mean() < 0.98:
            return math.nan
        tail = self.scenario.alpha / 2
        spread = float(np.ptp(np.quantile(estimates[np.isfinite(estimates)], [tail, 1 - tail])))
        return float(np.median(widths[~np.isnan(widths)])) / spread if spread > 0 else math.nan


def measure(scenario: Scenario, seed: int = 0, effort: float = 1.0) -> list[Finding]:
    """`effort` scales the number of studies. Each scenario has a stream of its own, so any can be run alone."""
    generator = np.random.default_rng([seed, zlib.crc32(scenario.name.encode())])
    findings: dict[tuple[Kind, str, str], Finding] = {}
    for _ in range(scenario.rounds if effort >= 1 else 1):
        for _ in range(max(1, round(scenario.runs * effort))):
            study: dict[tuple[Kind, str, str], list[Outcome]] = {}
            for outcome in scenario.study(generator):
                study.setdefault((outcome.kind, outcome.quantity, outcome.method), []).append(outcome)
            for key, outcomes in study.items():
                finding = findings.get(key) or findings.setdefault(key, Finding(scenario, *key))
                if scenario.batched:
                    finding.studies += [(outcome.hit, 1) for outcome in outcomes]
                else:
                    finding.studies.append((sum(outcome.hit for outcome in outcomes), len(outcomes)))
                finding.outcomes += outcomes
        if not any(found.judged and abs(found.margin) < 2 * found.error for found in findings.values()):
            break
    return list(findings.values())
