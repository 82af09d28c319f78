"""What the columns about one side of a trial may be called."""

from typing import Literal

from evenmatch.read.trials.views import AnyTable

Side = Literal["probe", "reference"]
SIDES: tuple[Side, Side] = ("probe", "reference")
_PREFIXES = {"probe": ("probe",), "reference": ("reference", "bio_ref", "ref")}


def side_names(side: Side, name: str) -> list[str]:
    """Such as `probe_sex` or `sex_probe`."""
    return [spelling for word in _PREFIXES[side] for spelling in (f"{word}_{name}", f"{name}_{word}")]


def side_column(table: AnyTable, side: Side, name: str) -> str | None:
    return next(filter(None, map(table.find, side_names(side, name))), None)
