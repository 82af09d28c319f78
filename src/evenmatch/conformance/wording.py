"""Short phrases for the sentences of the conformance table and of the verdicts."""

from collections.abc import Iterable

from evenmatch.catalogue.metrics import metric_entry

_ITEMS_IN_A_CUT_SERIES = 4


def spelled_out(items: Iterable[str]) -> list[str]:
    """Return the items that `series` writes out: all the distinct ones, or the first few if there are many."""
    distinct = list(dict.fromkeys(items))
    # To write "and 1 more" would take as much room as the last item does.
    if len(distinct) > _ITEMS_IN_A_CUT_SERIES + 1:
        return distinct[:_ITEMS_IN_A_CUT_SERIES]
    return distinct


def series(items: Iterable[str]) -> str:
    """Return the distinct items as "a, b and c". A long series is cut short, as in "a, b, c, d and 2 more"."""
    distinct = list(dict.fromkeys(items))
    words = spelled_out(distinct)
    if len(words) < len(distinct):
        words.append(f"{len(distinct) - len(words):,} more")
    if not words:
        return ""
    all_but_last = ", ".join(words[:-1])
    return " and ".join(part for part in (all_but_last, words[-1]) if part)


def quoted_series(names: Iterable[str]) -> str:
    """Return a series of names that the user chose, each in quotes."""
    return series(repr(name) for name in names)


def metric_name(metric: str) -> str:
    """Return a metric as it is written in a sentence, such as "FNMR" for `fnmr`."""
    return metric_entry(metric).short


def count_of(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 row" and "2,000 rows"."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"
