"""Numbers and names as a reader sees them."""

import math
from collections.abc import Callable, Sequence

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import METRICS, metric_entry

NONE = "–"
Format = Callable[[float | None], str]


def number(value: float | None, digits: int = 3) -> str:
    """A number to so many significant digits, with a whole part that is never rounded away."""
    if value is None:
        return NONE
    if value == 0:
        return "0"
    size = math.floor(math.log10(abs(float(f"{value:.{digits - 1}e}"))))
    text = f"{value:,.{max(0, digits - 1 - size)}f}" if -7 < size < 13 else f"{value:.{digits - 1}e}"
    return text.replace("-", "−")


def stated(value: float) -> str:
    """A number that somebody chose, with no digit added or lost."""
    return f"{value:,.10g}".replace("-", "−")


def count(value: int | None) -> str:
    return NONE if value is None else f"{value:,}"


def counted(value: int, noun: str, plural: str = "") -> str:
    return f"{value:,} {noun if value == 1 else plural or noun + 's'}"


def people(value: int) -> str:
    return counted(value, "person", "people")


def percent(value: float | None) -> str:
    return NONE if value is None else f"{number(value * 100)}%"


def stated_percent(value: float) -> str:
    return f"{stated(value * 100)}%"


def points(value: float | None) -> str:
    """A difference of rates, in percentage points."""
    return number(None if value is None else value * 100)


def _percentage_points(value: float | None) -> str:
    return NONE if value is None else f"{points(value)} pp"


def per_10000(value: float | None) -> str:
    if value is None:
        return NONE
    return count(round(value * 10_000)) if abs(value) >= 1e-3 else number(value * 10_000, 2)


def p_value(value: float | None) -> str:
    if value is None:
        return NONE
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def interval(lower: float | None, upper: float | None, show: Format = number) -> str:
    """Two limits. A missing one is infinite."""
    if lower is None:
        return NONE if upper is None else f"{show(upper)} or less"
    if upper is not None and 0 < lower < min(1e-6, upper / 10_000):
        lower = 0  # A limit such as 1e-146 only distracts.
    return f"{show(lower)} or more" if upper is None else f"{show(lower)} to {show(upper)}"


def with_interval(estimate: float | None, lower: float | None, upper: float | None, show: Format = number) -> str:
    if lower is None and upper is None:
        return show(estimate)
    limits = interval(lower, upper, show)
    return limits if estimate is None else f"{show(estimate)} ({limits})"


def listed(items: Sequence[str], most: int = 12, joiner: str = "and") -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} others"]
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}" if len(items) > 1 else "".join(items)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def system_name(name: str) -> str:
    """For the middle of a sentence. A blinded system's name holds the word already."""
    return name if name.lower().startswith("system") else f"system “{name}”"


def is_rate(metric: str) -> bool:
    return metric_entry(metric).kind == "rate"


def is_score(metric: str) -> bool:
    return metric_entry(metric).kind == "score"


def is_duration(metric: str) -> bool:
    return metric_entry(metric).kind == "duration"


def is_percentile(metric: str) -> bool:
    return is_duration(metric) and metric not in METRICS


def is_exception(metric: str) -> bool:
    entry = metric_entry(metric)
    return entry.trials == "log" and entry.occasional


def measure_name(measure: str) -> str:
    entry = MEASURES[measure]
    return entry.name if entry.clause else f"{entry.name} (outside the standard)"


def seconds(value: float | None) -> str:
    return NONE if value is None else f"{number(value)} s"


def score(value: float | None) -> str:
    return number(value, 4)


def value_format(metric: str, measure: str = "rate") -> Format:
    """How to show a metric, or a measure of it, with its unit."""
    if not MEASURES[measure].in_metric_units:
        return number
    if is_rate(metric):
        return percent if MEASURES[measure].arity == "value" else _percentage_points
    return seconds if is_duration(metric) else score


def lay_format(metric: str) -> Format:
    """The same for a lay reader, who gets rates per 10,000."""
    return per_10000 if is_rate(metric) else seconds


def lay_unit(metric: str) -> str:
    return f"per 10,000 {metric_entry(metric).unit}" if is_rate(metric) else ""


def lay_value(metric: str, value: float | None) -> str:
    return f"{lay_format(metric)(value)} {lay_unit(metric)}".strip()


def short_threshold(value: float) -> str:
    """At most six digits, and marked where that is not the exact value."""
    text = f"{value:.6g}"
    return text if float(text) == value else f"about {text}"


def paragraph(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def first_few(items: Sequence[str], most: int, where: str = "the full report") -> list[str]:
    """A list that says how much of it was cut."""
    return [*items[:most], f"And {len(items) - most:,} more, in {where}."] if len(items) > most else list(items)


def quoted(names: Sequence[str], most: int = 12) -> str:
    return listed([f"“{name}”" for name in names], most)


def systems_named(names: Sequence[str]) -> str:
    return system_name(names[0]) if len(names) == 1 else f"systems {quoted(names)}"
