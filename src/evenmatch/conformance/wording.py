"""Short phrases for the details of verdicts."""

from collections.abc import Iterable

from evenmatch.catalogue.metrics import metric_entry

_SHOWN = 4


def series(items: Iterable[str]) -> str:
    """Words joined by commas and "and", without repeats, and cut short where there are many."""
    words = list(dict.fromkeys(items))
    if len(words) > _SHOWN + 1:
        words[_SHOWN:] = [f"{len(words) - _SHOWN:,} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def listed(names: Iterable[str]) -> str:
    """A series of the user's own names, each in quotes."""
    return series(map(repr, names))


def metric_name(metric: str) -> str:
    """A metric as it is written in a sentence."""
    return metric_entry(metric).short


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
