"""Numbers, names and lists as a reader sees them. Every output uses these, so that a figure reads the same in all.

A missing number is shown as a dash, and a negative one has a true minus sign. The "lay" forms are for the first page,
which is for a lay reader and gives rates per 10,000 where the tables give percentages.

A *metric* is what is measured for each group, such as FNMR. A *measure* is a way to compare the groups' values, such as
the ratio or the Gini.
"""

import math
from collections.abc import Callable, Sequence

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.metric_kinds import is_duration, is_rate

NO_VALUE = "–"
EVERYONE = "Everyone"
"""The label of a row or line that is for all people together."""

NumberFormat = Callable[[float | None], str]
"""A function that shows a number, or its absence, as text."""

_PLAIN_EXPONENTS = range(-6, 13)
"""The powers of ten at which a number is written out. Outside them it is in scientific notation."""
_SMALLEST_P_VALUE = 0.001
_LONGEST_CHART_TITLE = 48
_LONGEST_CODE = 2


def number(value: float | None, digits: int = 3) -> str:
    """Show a number to `digits` significant digits, without rounding away any of its whole part.

    A very small or very large number is shown in scientific notation.
    """
    if value is None:
        return NO_VALUE
    if value == 0:
        return "0"
    scientific = f"{value:.{digits - 1}e}"
    # The exponent is that of the rounded number, so that 0.99996 becomes 1.00 and not 1.000.
    exponent = math.floor(math.log10(abs(float(scientific))))
    if exponent in _PLAIN_EXPONENTS:
        decimals = max(0, digits - 1 - exponent)
        text = f"{value:,.{decimals}f}"
    else:
        text = scientific
    return text.replace("-", "−")


def stated(value: float) -> str:
    """Show a number that somebody chose, such as a limit in the plan, with no digit added or lost."""
    return f"{value:,.10g}".replace("-", "−")


def stated_percent(value: float) -> str:
    """Show a fraction that somebody chose as a percentage, with no digit added or lost."""
    return f"{stated(value * 100)}%"


def count(value: int | None) -> str:
    """Show a whole number with commas between the thousands."""
    return NO_VALUE if value is None else f"{value:,}"


def counted(value: int, noun: str, plural: str = "") -> str:
    """Show a number with its noun, such as "2 systems". Give `plural` where adding an s will not do."""
    if value == 1:
        return f"{value:,} {noun}"
    return f"{value:,} {plural or noun + 's'}"


def people(value: int) -> str:
    """Show a number of people, such as "1 person" or "1,200 people"."""
    return counted(value, "person", "people")


def percent(value: float | None) -> str:
    """Show a fraction as a percentage."""
    return NO_VALUE if value is None else f"{number(value * 100)}%"


def bare_percent(value: float | None) -> str:
    """Show a rate in per cent, or a difference of rates in percentage points, without the unit: 0.01 is "1.00"."""
    return NO_VALUE if value is None else number(value * 100)


def _points_with_unit(value: float | None) -> str:
    return NO_VALUE if value is None else f"{bare_percent(value)} pp"


def per_10000(value: float | None) -> str:
    """Show a rate as errors per 10,000: a whole number from 10 up, and two significant digits below that."""
    if value is None:
        return NO_VALUE
    if abs(value) >= 1e-3:
        return count(round(value * 10_000))
    return number(value * 10_000, digits=2)


def seconds(value: float | None) -> str:
    """Show a duration with its unit."""
    return NO_VALUE if value is None else f"{number(value)} s"


def score(value: float | None) -> str:
    """Show a comparison score, to four significant digits."""
    return number(value, digits=4)


def p_value(value: float | None) -> str:
    """Show a p-value to three decimals, or as "<0.001"."""
    if value is None:
        return NO_VALUE
    return f"<{_SMALLEST_P_VALUE}" if value < _SMALLEST_P_VALUE else f"{value:.3f}"


def short_threshold(value: float) -> str:
    """Show a threshold to at most six digits, after "about" if that is not its exact value."""
    text = f"{value:.6g}"
    return text if float(text) == value else f"about {text}"


def interval(lower: float | None, upper: float | None, show: NumberFormat = number) -> str:
    """Show the limits of an interval, such as "1.20 to 3.40".

    One missing limit is taken as infinite, as in "1.20 or more". If both are missing, the result is a dash.
    """
    if lower is None and upper is None:
        return NO_VALUE
    if lower is None:
        return f"{show(upper)} or less"
    if upper is None:
        return f"{show(lower)} or more"
    if 0 < lower < min(1e-6, upper / 10_000):
        lower = 0  # A lower limit that is tiny in itself and beside the upper one, such as 1e-146, only distracts.
    return f"{show(lower)} to {show(upper)}"


def with_interval(estimate: float | None, lower: float | None, upper: float | None, show: NumberFormat = number) -> str:
    """Show an estimate with its interval in brackets, or whichever of the two there is."""
    if lower is None and upper is None:
        return show(estimate)
    limits = interval(lower, upper, show)
    return limits if estimate is None else f"{show(estimate)} ({limits})"


def value_format(metric: str, measure: str = "rate") -> NumberFormat:
    """Return the function that shows a metric, or a measure of it such as a difference, with its unit.

    The measure "rate" stands for the metric's own value, whatever its kind. A rate is shown in per cent, a difference
    of rates in percentage points, and a duration in seconds. Scores and measures such as a ratio have no unit.
    """
    if not MEASURES[measure].in_metric_units:
        return number
    if is_rate(metric):
        is_the_rate_itself = MEASURES[measure].computed_from == "value"
        return percent if is_the_rate_itself else _points_with_unit
    return seconds if is_duration(metric) else score


def lay_format(metric: str) -> NumberFormat:
    """Return the function that shows a rate per 10,000, or a duration in seconds."""
    return per_10000 if is_rate(metric) else seconds


def lay_unit(metric: str) -> str:
    """Return the unit of a rate, such as "per 10,000 genuine attempts". For any other metric, return ""."""
    return f"per 10,000 {metric_entry(metric).unit}" if is_rate(metric) else ""


def lay_value(metric: str, value: float | None) -> str:
    """Show a rate per 10,000, or a duration, with its unit."""
    show = lay_format(metric)
    return f"{show(value)} {lay_unit(metric)}".strip()


def chart_title(metric: str) -> str:
    """Return a metric's title if that fits over a chart, and otherwise its short form. Both say what a rate is of."""
    entry = metric_entry(metric)
    return entry.title if len(entry.title) <= _LONGEST_CHART_TITLE else capital(entry.label)


def measure_name(measure: str) -> str:
    """Return the name of a measure, followed by "(outside the standard)" if ISO/IEC 19795-10 does not define it."""
    entry = MEASURES[measure]
    return entry.name if entry.in_standard else f"{entry.name} (outside the standard)"


def system_name(name: str) -> str:
    """Name a system in the middle of a sentence, as in: system “a”.

    A name that reads as one without help, such as "Aurora IDV 4.1" or "System A", is returned as it is.
    """
    return name if _reads_as_a_name(name) else f"system “{name}”"


def _reads_as_a_name(name: str) -> bool:
    """Return whether a system's name starts with "system", or with a capital and is more than a code such as "B2"."""
    return name.lower().startswith("system") or (name[:1].isupper() and len(name) > _LONGEST_CODE)


def systems_named(names: Sequence[str]) -> str:
    """Name one or more systems in the middle of a sentence. They are quoted if one of the names has a comma."""
    if all(_reads_as_a_name(name) and "," not in name for name in names):
        return listed(names)
    return system_name(names[0]) if len(names) == 1 else f"systems {quoted(names)}"


def capital(text: str) -> str:
    """Make the first letter a capital, and leave the rest as it is."""
    return text[:1].upper() + text[1:]


def listed(items: Sequence[str], most: int = 12, joiner: str = "and") -> str:
    """Join items as in "a, b and c". More than `most` items are cut to `most` places, as in "a, b and 5 others"."""
    if len(items) > most:
        shown = items[: most - 1]
        items = [*shown, f"{len(items) - len(shown):,} others"]
    if len(items) <= 1:
        return "".join(items)
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}"


def quoted(names: Sequence[str], most: int = 12) -> str:
    """Join names as `listed` does, each in quotation marks."""
    return listed([f"“{name}”" for name in names], most)


def paragraph(*sentences: str) -> str:
    """Join sentences with spaces, and skip those that are empty."""
    return " ".join(sentence for sentence in sentences if sentence)


def first_few(items: Sequence[str], most: int, where: str = "the detailed sections of the full report") -> list[str]:
    """Return the first `most` items and, if there are more, a sentence that says how many and `where` they are."""
    if len(items) <= most:
        return list(items)
    return [*items[:most], f"And {len(items) - most:,} more, in {where}."]
