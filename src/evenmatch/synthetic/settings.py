"""The settings of a simulation, and their limits.

`groups` is the number of combinations of sex and region, and `ratio` is the worst group's error rate over the best's.
`subject_share` and `pair_share` are the shares of a score's variance that are due to the person and to the pair of
people. `mated_share` is the share of trials that are mated. A *gate* is a simulated access log, in which `plant`
chooses the causes of errors that are built in.
"""

from dataclasses import dataclass
from typing import Literal, get_args

from evenmatch.errors import InputError, suggestion

SimulationKind = Literal[
    "comparisons", "group_thresholds", "searches", "transactions", "embeddings", "gate", "attempts"
]
Plant = Literal["confounder", "subgroup", "change"]
FileFormat = Literal["csv", "parquet"]

MAX_SUBJECTS = 10_000_000
MAX_GROUPS = 1_000
MAX_SYSTEMS = 26


@dataclass(frozen=True)
class SimulationSettings:
    """The arguments of `evenmatch.simulate`, which describes them. A system is known by its position, from 0."""

    kind: SimulationKind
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
        self._check_choices()
        self._check_whole_numbers()
        self._check_ranges()

    @property
    def non_mated_share(self) -> float:
        """The share of a non-mated score's variance that is due to each of its two people.

        The model takes it to be a third of the person's share in a mated score.
        """
        return self.subject_share / 3

    def plants(self, effect: Plant) -> bool:
        """Return whether an effect is built into a gate. An empty `plant` stands for all the effects."""
        return not self.plant or effect in self.plant

    def row_count(self, default_per_subject: int) -> int:
        """Return the rows that were asked for, or else the default for this many subjects."""
        return self.rows or default_per_subject * self.subjects

    def fnmr_of(self, system: int) -> float:
        """Return the FNMR of a system's best-served group. Later systems make more errors, up to 1.75 times as many."""
        return self.fnmr * (1 + 0.75 * system / (system + 1))

    def ratio_of(self, system: int) -> float:
        """Return the error rate of a system's worst-served group over that of its best-served group.

        Later systems are more even, though less accurate, so that there is a choice to make between them.
        """
        return float(self.ratio ** (1 / (system + 1)))

    def _check_choices(self) -> None:
        """Refuse a kind, a format or a planted effect that does not exist."""
        for name, choices in (("kind", get_args(SimulationKind)), ("format", get_args(FileFormat))):
            word = getattr(self, name)
            if word not in choices:
                raise InputError(f"{word!r} is not a {name} of simulation. {suggestion(str(word), choices)}")
        for word in self.plant:
            if word not in get_args(Plant):
                raise InputError(f"{word!r} cannot be planted. {suggestion(str(word), get_args(Plant))}")
            if self.kind != "gate":
                raise InputError(f"A {word} can be planted only in a simulation of the kind gate, not {self.kind}.")

    def _check_whole_numbers(self) -> None:
        """Refuse a count or a seed that is not an integer. Only `rows` may be None."""
        for name in ("subjects", "rows", "groups", "systems", "seed"):
            count = getattr(self, name)
            if name == "rows" and count is None:
                continue
            if not isinstance(count, int):
                raise InputError(f"{name} must be a whole number, not {count!r}.")

    def _check_ranges(self) -> None:
        """Refuse the first number that lies outside its range."""

        def require(name: str, holds: bool, allowed: str) -> None:
            if not holds:
                raise InputError(f"{name} must be {allowed}, not {getattr(self, name)}.")

        fewest_subjects = 4 * self.groups
        require("groups", self.groups in range(2, MAX_GROUPS + 1, 2), f"an even number from 2 to {MAX_GROUPS:,}")
        require(
            "subjects",
            fewest_subjects <= self.subjects <= MAX_SUBJECTS,
            f"from four to a group ({fewest_subjects:,}) to {MAX_SUBJECTS:,}",
        )
        require("rows", self.rows is None or self.rows >= 100, "at least 100")
        require("systems", 1 <= self.systems <= MAX_SYSTEMS, f"from 1 to {MAX_SYSTEMS}")
        require("fmr", 1e-9 <= self.fmr <= 0.2, "a fraction from 1e-9 to 0.2")
        require("fnmr", 1e-9 <= self.fnmr <= 0.2, "a fraction from 1e-9 to 0.2")
        require(
            "ratio",
            1 <= self.ratio <= 10 and self.ratio * max(self.fmr, self.fnmr) <= 0.5,
            "from 1 to 10, and small enough that no rate passes 0.5",
        )
        require("mated_share", 0 < self.mated_share < 1, "between 0 and 1")
        require("subject_share", 0 <= self.subject_share < 1, "from 0 to below 1")
        most_pair_share = 1 - 2 * self.non_mated_share
        require("pair_share", 0 <= self.pair_share < most_pair_share, f"from 0 to below {most_pair_share:.3g}")
        require("seed", self.seed >= 0, "0 or more")
