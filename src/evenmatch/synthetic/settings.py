"""What a simulation is asked for."""

from dataclasses import dataclass
from typing import Literal, get_args

from evenmatch.errors import InputError, suggestion

Kind = Literal["comparisons", "group_thresholds", "searches", "transactions", "embeddings", "gate"]
Plant = Literal["confounder", "subgroup", "change"]
FileFormat = Literal["csv", "parquet"]

MAX_SUBJECTS = 10_000_000
MAX_GROUPS = 1_000
MAX_SYSTEMS = 26


@dataclass(frozen=True)
class Settings:
    """The arguments of `evenmatch.simulate`, which describes them."""

    kind: Kind
    subjects: int
    rows: int | None
    groups: int
    systems: int
    fmr: float
    fnmr: float
    ratio: float
    mated_share: float
    subject_share: float
    pair_share: float
    continuous: bool
    format: FileFormat
    seed: int
    plant: tuple[Plant, ...] = ()

    def __post_init__(self) -> None:
        for name, choices in (("kind", get_args(Kind)), ("format", get_args(FileFormat))):
            if (word := getattr(self, name)) not in choices:
                raise InputError(f"{word!r} is not a {name} of simulation. {suggestion(str(word), choices)}")
        for word in self.plant:
            if word not in get_args(Plant):
                raise InputError(f"{word!r} cannot be planted. {suggestion(str(word), get_args(Plant))}")
            if self.kind != "gate":
                raise InputError(f"A {word} can be planted only in a simulation of the kind gate, not {self.kind}.")
        for name in ("subjects", "rows", "groups", "systems", "seed"):
            if not isinstance(count := getattr(self, name), int) and (name, count) != ("rows", None):
                raise InputError(f"{name} must be a whole number, not {count!r}.")
        most_pair_share = 1 - 2 * self.non_mated_share
        for name, holds, allowed in (
            (
                "groups",
                self.groups in range(2, MAX_GROUPS + 1, 2),
                f"an even number from 2 to {MAX_GROUPS:,}",
            ),
            (
                "subjects",
                4 * self.groups <= self.subjects <= MAX_SUBJECTS,
                f"from four to a group ({4 * self.groups:,}) to {MAX_SUBJECTS:,}",
            ),
            ("rows", self.rows is None or self.rows >= 100, "at least 100"),
            ("systems", 1 <= self.systems <= MAX_SYSTEMS, f"from 1 to {MAX_SYSTEMS}"),
            ("fmr", 1e-9 <= self.fmr <= 0.2, "a fraction from 1e-9 to 0.2"),
            ("fnmr", 1e-9 <= self.fnmr <= 0.2, "a fraction from 1e-9 to 0.2"),
            (
                "ratio",
                self.ratio >= 1 and self.ratio * max(self.fmr, self.fnmr) <= 0.5 and self.ratio <= 10,
                "from 1 to 10, and small enough that no rate passes 0.5",
            ),
            ("mated_share", 0 < self.mated_share < 1, "between 0 and 1"),
            ("subject_share", 0 <= self.subject_share < 1, "from 0 to below 1"),
            ("pair_share", 0 <= self.pair_share < most_pair_share, f"from 0 to below {most_pair_share:.3g}"),
            ("seed", self.seed >= 0, "0 or more"),
        ):
            if not holds:
                raise InputError(f"{name} must be {allowed}, not {getattr(self, name)}.")

    @property
    def non_mated_share(self) -> float:
        """Each of two people's share of a non-mated score's variance."""
        return self.subject_share / 3

    def plants(self, effect: Plant) -> bool:
        return not self.plant or effect in self.plant

    def rows_or(self, per_subject: int) -> int:
        return self.rows or per_subject * self.subjects

    def rate_factor(self, system: int) -> float:
        """Later systems make more errors, up to 1.75 times as many ..."""
        return 1 + 0.75 * system / (system + 1)

    def ratio_of(self, system: int) -> float:
        """... and spread them more evenly, so that there is a choice to make."""
        return float(self.ratio ** (1 / (system + 1)))
