"""Numbers and names as a reader sees them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evenmatch.plan.base import DURATION_METRICS, SCORE_METRICS, is_rate

NONE = "–"
PERCENTILES = ("_duration:median", "_duration:p95")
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


@dataclass(frozen=True)
class MetricWords:
    short: str
    name: str
    harm: str = ""
    """What a higher value means for a person."""
    trials: str = "trials"
    """What the metric is counted over."""
    meaning: str = ""

    @property
    def title(self) -> str:
        return capital(self.name) + (f" ({self.short})" if self.short.isupper() or "Ft" in self.short else "")


_METRICS = {
    "fnmr": MetricWords(
        "FNMR", "false non-match rate", "wrongly rejected more often", "genuine attempts",
        "How often a person is not matched with their own reference.",
    ),
    "fmr": MetricWords(
        "FMR", "false match rate", "mistaken for someone else more often", "impostor attempts",
        "How often two different people are matched. A group’s rate counts pairs within that group.",
    ),
    "fnir": MetricWords(
        "FNIR", "false negative identification rate", "missed more often", "searches for enrolled people",
        "How often a search fails to return a person who is in the gallery.",
    ),
    "fpir": MetricWords(
        "FPIR", "false positive identification rate", "falsely flagged more often",
        "searches for people not enrolled",
        "How often a search for a person who is not in the gallery returns somebody.",
    ),
    "misidentification": MetricWords(
        "misidentification", "misidentification rate", "identified as the wrong person more often",
        "searches for enrolled people",
        "How often a search for a person in the gallery alerts on somebody else.",
    ),
    "fter": MetricWords(
        "FtER", "failure-to-enrol rate", "unable to enrol more often", "enrolments",
        "How often the system cannot make a reference for a person.",
    ),
    "ftar": MetricWords(
        "FtAR", "failure-to-acquire rate", "missed by the sensor more often", "acquisitions",
        "How often the system gets no usable sample from a person.",
    ),
    "comparison_failure": MetricWords(
        "comparison failures", "comparison failure rate", "left without a result more often",
        "genuine attempts", "How often a genuine attempt gives no score.",
    ),
    "false_reject": MetricWords(
        "false rejects", "false reject rate", "rejected or left without a result more often",
        "genuine attempts", "How often a genuine attempt gives no score or does not match.",
    ),
    "template_failure": MetricWords(
        "template failures", "template failure rate", "left without a template more often", "samples",
        "How often a sample gives no usable vector.",
    ),
    "enrol_duration": MetricWords(
        "enrolment time", "enrolment time", "slower to enrol", "enrolments",
        "How long an enrolment takes, failures included.",
    ),
    "acquire_duration": MetricWords(
        "acquisition time", "acquisition time", "slower to be captured", "acquisitions",
        "How long an acquisition takes, failures included.",
    ),
    "mated_score": MetricWords(
        "mated scores", "mated scores", meaning="Scores of a person against their own reference."
    ),
    "non_mated_score": MetricWords(
        "non-mated scores", "non-mated scores", meaning="Scores between different people of one group."
    ),
}  # fmt: skip
_STATISTICS = {"median": "median", "p95": "95th percentile of"}


def metric_words(metric: str) -> MetricWords:
    base, _, detail = metric.partition(":")
    if base == "exception":
        meaning = "The share of people who had at least one exception of this kind."
        name = f"“{detail}” exception rate"
        return MetricWords(name, name, f"recorded as “{detail}” more often", "people", meaning)
    words = _METRICS.get(base, MetricWords(metric, metric, "higher"))
    if detail:
        name = f"{_STATISTICS.get(detail, detail)} {words.name}"
        return MetricWords(name, name, words.harm, words.trials, words.meaning)
    return words


def metric_order(metric: str) -> tuple[int, str]:
    base = metric.partition(":")[0]
    return (list(_METRICS).index(base) if base in _METRICS else len(_METRICS), metric)


MEASURES = {
    "rate": "rate",
    "difference": "difference",
    "ratio": "ratio",
    "ratio_to_overall": "ratio to overall",
    "ratio_to_benchmark": "ratio to benchmark",
    "max_over_geomean": "max over geomean",
    "gini": "Gini",
    "mean_difference": "mean difference",
    "emd": "Earth Mover’s Distance",
    "ks": "Kolmogorov-Smirnov distance",
}


def is_score(metric: str) -> bool:
    return metric in SCORE_METRICS


def is_duration(metric: str) -> bool:
    return metric in DURATION_METRICS


def seconds(value: float | None) -> str:
    return NONE if value is None else f"{number(value)} s"


def score(value: float | None) -> str:
    return number(value, 4)


def value_format(metric: str, measure: str = "rate") -> Format:
    """How to show a metric, or a measure of it, with its unit."""
    if measure not in ("rate", "difference", "mean_difference"):
        return number
    if is_rate(metric):
        return percent if measure == "rate" else _percentage_points
    return seconds if is_duration(metric) else score


def quoted(names: Sequence[str], most: int = 12) -> str:
    return listed([f"“{name}”" for name in names], most)


def systems_named(names: Sequence[str]) -> str:
    return system_name(names[0]) if len(names) == 1 else f"systems {quoted(names)}"
