"""Every metric, in the order of the report."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

Input = Literal["comparisons", "embeddings", "identification", "embedding_searches", "transactions"]
"""A source of data. `embeddings` make 1:1 trials, and `embedding_searches` 1:N ones."""
Trials = Literal[
    "mated", "non_mated", "attack", "mated_search", "non_mated_search", "sample", "enrol", "acquire", "liveness", "log"
]

_ONE_TO_ONE: tuple[Input, ...] = ("comparisons", "embeddings")
_ONE_TO_MANY: tuple[Input, ...] = ("identification", "embedding_searches")
_LOG: tuple[Input, ...] = ("transactions",)
_STATISTICS = {"median": "median", "p95": "95th percentile of"}


@dataclass(frozen=True)
class MetricEntry:
    key: str
    """Its name in plans and results."""
    kind: Literal["rate", "duration", "score", "curve"]
    """A `curve` sums up FMR and FNMR over all thresholds, and is never a differential (6.3, 7.4.4)."""
    inputs: tuple[Input, ...]
    """The sources that give it."""
    trials: Trials
    """What it is counted over. Metrics with the same value share their trials."""
    short: str
    name: str
    harm: str = ""
    """What a worse value means for a person."""
    unit: str = "trials"
    """The trials, in a reader's words."""
    meaning: str = ""
    error: Literal["false_positive", "false_negative"] | None = None
    """Which of the standard's two kinds of error it is (6.3, 6.6), if it is one of its four main rates."""
    by_threshold: bool = False
    """Whether the threshold moves it."""
    occasional: bool = False
    """It exists only where the data hold such trials or failures."""
    higher_is_worse: bool = True
    also_called: tuple[str, ...] = ()

    @property
    def paired(self) -> bool:
        """Whether each trial has two people."""
        return self.trials == "non_mated"

    @property
    def title(self) -> str:
        abbreviated = self.short.isupper() or "Ft" in self.short
        return self.name[:1].upper() + self.name[1:] + (f" ({self.short})" if abbreviated else "")


_ENTRIES = (
    MetricEntry(
        "fnmr", "rate", _ONE_TO_ONE, "mated", "FNMR", "false non-match rate", "wrongly rejected more often",
        "genuine attempts", "How often a person is not matched with their own reference.",
        error="false_negative", by_threshold=True, also_called=("frr",),
    ),
    MetricEntry(
        "fmr", "rate", _ONE_TO_ONE, "non_mated", "FMR", "false match rate", "mistaken for someone else more often",
        "impostor attempts",
        "How often two different people are matched. A group’s rate counts pairs within that group.",
        error="false_positive", by_threshold=True, also_called=("far",),
    ),
    MetricEntry(
        "fnir", "rate", _ONE_TO_MANY, "mated_search", "FNIR", "false negative identification rate",
        "missed more often", "searches for enrolled people",
        "How often a search fails to return a person who is in the gallery.",
        error="false_negative", by_threshold=True,
    ),
    MetricEntry(
        "fpir", "rate", _ONE_TO_MANY, "non_mated_search", "FPIR", "false positive identification rate",
        "falsely flagged more often", "searches for people not enrolled",
        "How often a search for a person who is not in the gallery returns somebody.",
        error="false_positive", by_threshold=True,
    ),
    MetricEntry(
        "misidentification", "rate", _ONE_TO_MANY, "mated_search", "misidentification", "misidentification rate",
        "identified as the wrong person more often", "searches for enrolled people",
        "How often a search for a person in the gallery alerts on somebody else.", by_threshold=True,
    ),
    MetricEntry(
        "fter", "rate", _LOG, "enrol", "FtER", "failure-to-enrol rate", "unable to enrol more often", "enrolments",
        "How often the system cannot make a reference for a person.", also_called=("fte",),
    ),
    MetricEntry(
        "ftar", "rate", _LOG, "acquire", "FtAR", "failure-to-acquire rate", "missed by the sensor more often",
        "acquisitions", "How often the system gets no usable sample from a person.", also_called=("fta",),
    ),
    MetricEntry(
        "comparison_failure", "rate", _ONE_TO_ONE, "mated", "comparison failures", "comparison failure rate",
        "left without a result more often", "genuine attempts", "How often a genuine attempt gives no score.",
        occasional=True,
    ),
    MetricEntry(
        "false_reject", "rate", _ONE_TO_ONE, "mated", "false rejects", "false reject rate",
        "rejected or left without a result more often", "genuine attempts",
        "How often a genuine attempt gives no score or does not match.", by_threshold=True, occasional=True,
    ),
    MetricEntry(
        "template_failure", "rate", ("embeddings", "embedding_searches"), "sample", "template failures",
        "template failure rate", "left without a template more often", "samples",
        "How often a sample gives no usable vector.", occasional=True,
    ),
    MetricEntry(
        "iapar", "rate", ("comparisons",), "attack", "IAPAR", "impostor attack presentation accept rate",
        "impersonated successfully more often", "presentation attacks",
        "How often an attack, such as a photo or a recording, is matched with the person attacked.",
        by_threshold=True, occasional=True, also_called=("iapmr",),
    ),
    MetricEntry(
        "bpcer", "rate", _LOG, "liveness", "BPCER", "bona fide presentation classification error rate",
        "taken for an attack more often", "liveness checks",
        "How often a liveness check refuses a genuine person.", occasional=True,
    ),
    MetricEntry(
        "enrol_duration", "duration", _LOG, "enrol", "enrolment time", "enrolment time", "slower to enrol",
        "enrolments", "How long an enrolment takes, failures included.",
    ),
    MetricEntry(
        "acquire_duration", "duration", _LOG, "acquire", "acquisition time", "acquisition time",
        "slower to be captured", "acquisitions", "How long an acquisition takes, failures included.",
    ),
    MetricEntry(
        "mated_score", "score", _ONE_TO_ONE, "mated", "mated scores", "mated scores",
        meaning="Scores of a person against their own reference.",
    ),
    MetricEntry(
        "non_mated_score", "score", _ONE_TO_ONE, "non_mated", "non-mated scores", "non-mated scores",
        meaning="Scores between different people of one group.",
    ),
    MetricEntry(
        "eer", "curve", _ONE_TO_ONE, "mated", "EER", "equal error rate",
        meaning="The rate at the threshold where the group’s FMR and FNMR are equal.",
    ),
    MetricEntry(
        "auc", "curve", _ONE_TO_ONE, "mated", "AUC", "area under the ROC curve",
        meaning="How often a mated trial scores as more alike than a non-mated one.", higher_is_worse=False,
    ),
    MetricEntry(
        "min_dcf", "curve", _ONE_TO_ONE, "mated", "minDCF", "least detection cost",
        meaning="The cost of both errors at the group’s best threshold, where 1 is the cost of using no system.",
    ),
    MetricEntry(
        "cllr", "curve", _ONE_TO_ONE, "mated", "Cllr", "log-likelihood-ratio cost",
        meaning="The cost of the scores as evidence, in bits, where 1 is no evidence.",
    ),
    MetricEntry(
        "fnmr_at_fmr", "curve", _ONE_TO_ONE, "mated", "FNMR at FMR", "FNMR at the group’s own FMR of",
        meaning="FNMR at the threshold that gives the group this FMR.",
    ),
)  # fmt: skip
METRICS = {entry.key: entry for entry in _ENTRIES}


@cache
def metric_entry(key: str) -> MetricEntry:
    """The entry of any metric, such as `fmr`, `enrol_duration:median` or `exception:KIND`.

    A name that is not ours, as in someone's published table, is taken for an error rate.
    """
    base, _, detail = key.partition(":")
    if base == "exception":
        name = f"“{detail}” exception rate"
        meaning = "The share of people who had at least one exception of this kind."
        harm = f"recorded as “{detail}” more often"
        return MetricEntry(key, "rate", _LOG, "log", name, name, harm, "people", meaning, occasional=True)
    entry = METRICS.get(base) or MetricEntry(key, "rate", (), "log", key, key, "higher")
    if not detail:
        return entry
    name = f"{entry.name} {detail}" if entry.kind == "curve" else f"{_STATISTICS.get(detail, detail)} {entry.name}"
    return replace(entry, key=key, short=name, name=name)


def metric_keys(kind: str) -> tuple[str, ...]:
    """The fixed names of one kind, with each duration's median and 95th percentile."""
    suffixes = ("", *(f":{statistic}" for statistic in _STATISTICS)) if kind == "duration" else ("",)
    return tuple(entry.key + suffix for entry in _ENTRIES if entry.kind == kind for suffix in suffixes)


def is_metric(key: str) -> bool:
    """Whether a plan can name it."""
    return key.startswith("exception:") or any(key in metric_keys(kind) for kind in ("rate", "duration", "score"))


def metric_order(key: str) -> tuple[int, str]:
    base = key.partition(":")[0]
    return (list(METRICS).index(base) if base in METRICS else len(METRICS), key)
