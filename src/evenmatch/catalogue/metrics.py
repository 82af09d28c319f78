"""Every metric that can be measured for a group, in the order of the report.

A metric's key is a fixed name, such as `fnmr`, or a name with a detail after a colon:

- `enrol_duration:median` and `enrol_duration:p95` are statistics of a duration other than its mean;
- `exception:assisted` is the rate of one kind of exception in a transaction log;
- `fnmr_at_fmr:0.001` is the FNMR at that FMR.

An *attempt* is one presentation of a person, and a *transaction* is one visit, with all its attempts. A *transaction
log* is the input that records them, and an *exception* is an event noted there, such as a person needing help. A
*differential* is a comparison of groups' values of a metric. Numbers such as 6.3 are clauses of "the standard",
ISO/IEC 19795-10.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

Input = Literal[
    "comparisons",
    "impostors",
    "attacks",
    "embeddings",
    "identification",
    "embedding_searches",
    "transactions",
    "verify_log",
]
"""A source of data.

`embeddings` make 1:1 trials, and `embedding_searches` 1:N ones. `transactions` is any log, and `verify_log` is one
whose rows say how attempts to be verified ended. `impostors` and `attacks` lie in tables of their own or in such a log.
"""
TrialKind = Literal[
    "mated",
    "non_mated",
    "attack",
    "mated_search",
    "non_mated_search",
    "sample",
    "enrol",
    "acquire",
    "liveness",
    "log",
    "verify",
]
"""A kind of trial that metrics are counted over.

`verify` is a genuine transaction. `sample` is the making of one embedding. `log` is a person in a transaction
log, and is also given to unknown metrics.
"""

ONE_TO_ONE: tuple[Input, ...] = ("comparisons", "embeddings")
ONE_TO_MANY: tuple[Input, ...] = ("identification", "embedding_searches")
_LOG: tuple[Input, ...] = ("transactions",)
_GENUINE: tuple[Input, ...] = (*ONE_TO_ONE, "verify_log")
_IMPOSTORS: tuple[Input, ...] = (*ONE_TO_ONE, "impostors")
_DURATION_STATISTICS = {"median": "median", "p95": "95th percentile of"}
"""The statistics of a duration besides its mean, each with the words that go before the duration's name."""


@dataclass(frozen=True)
class MetricEntry:
    """What the rest of evenmatch needs to know about one metric, and the words that reports use for it."""

    key: str
    """Its name in plans and results."""
    kind: Literal["rate", "duration", "score", "curve"]
    """What sort of quantity it is.

    A `curve` metric, such as the EER, is read off the curve of FMR against FNMR, and does not depend on the operating
    threshold. No differential is computed for it (6.3, 7.4.4).
    """
    inputs: tuple[Input, ...]
    """The sources that give it."""
    trial_kind: TrialKind
    """The kind of trial that it is counted over. Metrics of the same kind are computed from the same trials."""
    short: str
    """Its abbreviation, or a few words where it has none."""
    name: str
    """Its full name, as it is written inside a sentence."""
    plain_name: str = ""
    """What it counts, in a buyer's words, such as "failed enrolments". It is empty where `name` is plain enough."""
    deed: str = ""
    """What a system did, in words that can follow its name. "{}" stands for an amount, as in "6% of" or "more"."""
    deed_to_people: str = ""
    """The same for a study in which each person has one trial, so that the rate is a share of people."""
    harm: str = ""
    """What a worse value means for a group's people, in words that can follow "they were"."""
    unit: str = "trials"
    """What its trials are called in a report."""
    basis: str = ""
    """Whether a rate is of attempts, transactions or people, in words that follow its name, such as "per attempt".

    It is empty where the name says so already.
    """
    meaning: str = ""
    """A sentence that explains it to the reader of a report."""
    error_type: Literal["false_positive", "false_negative"] | None = None
    """Which of the standard's two kinds of error it is (6.3, 6.6), if it is one of its four main rates."""
    by_threshold: bool = False
    """Whether its value depends on the operating threshold."""
    occasional: bool = False
    """Whether its input may well not give it. For example, comparisons give IAPAR only if some of them are attacks."""
    of_whole_transactions: bool = False
    """Whether it counts transactions to be verified by how they ended, after all their attempts.

    Such a rate holds only at the threshold that was run, since that decided who tried again.
    """
    needs_log: bool = False
    """Whether it takes a log of enrolments as well as one of its `inputs`."""
    subject_share: float | None = None
    """The share of variance that is due to the person, where a study is sized without it and the usual one is wrong."""
    higher_is_worse: bool = True
    also_called: tuple[str, ...] = ()
    """Other names that it goes by, in lower case."""

    @property
    def has_two_people(self) -> bool:
        """Whether each trial is a pair of two different people, as in a non-mated 1:1 comparison."""
        return self.trial_kind == "non_mated"

    @property
    def is_of_searches(self) -> bool:
        """Whether it is counted over 1:N searches."""
        return "identification" in self.inputs

    @property
    def label(self) -> str:
        """Its short name with its basis, as in "FMR per attempt", to stand beside a figure."""
        return f"{self.short} {self.basis}".strip()

    @property
    def title(self) -> str:
        """Its heading with its basis, as in "False match rate (FMR) per attempt"."""
        return f"{self.heading} {self.basis}".strip()

    @property
    def heading(self) -> str:
        """Its name with a capital and any abbreviation, as in "False match rate (FMR)", to stand beside its unit."""
        return self._with_abbreviation(self.name[:1].upper() + self.name[1:])

    @property
    def plain(self) -> str:
        """What it counts or times, in a buyer's words, as in "failed enrolments" or "enrolment time"."""
        return self.plain_name or self.name

    @property
    def plain_figure(self) -> str:
        """Its figure in a buyer's words, to follow "the", as in "rate of failed enrolments" or "enrolment time"."""
        return f"rate of {self.plain_name}" if self.kind == "rate" and self.plain_name else self.plain

    @property
    def plain_label(self) -> str:
        """A buyer's words for it, then any abbreviation that the tables use, as in "failed enrolments (FtER)"."""
        return self._with_abbreviation(self.plain)

    def _with_abbreviation(self, words: str) -> str:
        """Return these words with the metric's abbreviation in brackets after them, if it has one."""
        # The standard writes FtER and FtAR with a small t.
        is_abbreviation = self.short != self.name and (self.short.isupper() or "Ft" in self.short)
        return f"{words} ({self.short})" if is_abbreviation else words


_ENTRIES = (
    MetricEntry(
        key="fnmr",
        kind="rate",
        inputs=_GENUINE,
        trial_kind="mated",
        short="FNMR",
        name="false non-match rate",
        plain_name="wrong rejections",
        deed="wrongly rejected {} genuine attempts",
        harm="wrongly rejected more often",
        unit="genuine attempts",
        basis="per attempt",
        meaning="How often a person is not matched with their own reference, in attempts that were compared.",
        error_type="false_negative",
        by_threshold=True,
    ),
    MetricEntry(
        key="fmr",
        kind="rate",
        inputs=_IMPOSTORS,
        trial_kind="non_mated",
        short="FMR",
        name="false match rate",
        plain_name="false matches",
        deed="wrongly matched {} impostor attempts",
        harm="mistaken for someone else more often",
        unit="impostor attempts",
        basis="per attempt",
        meaning="How often two different people are matched. A group’s rate counts pairs within that group.",
        error_type="false_positive",
        by_threshold=True,
    ),
    MetricEntry(
        key="frr",
        kind="rate",
        inputs=_GENUINE,
        trial_kind="verify",
        short="FRR",
        name="false reject rate",
        plain_name="genuine users turned away",
        deed="turned genuine users away in {} visits",
        harm="turned away more often",
        unit="genuine transactions",
        basis="per transaction",
        meaning="How often a genuine person ends a transaction unmatched, after every attempt, whatever stopped them.",
        occasional=True,
        of_whole_transactions=True,
    ),
    MetricEntry(
        key="gfrr",
        kind="rate",
        inputs=_GENUINE,
        trial_kind="verify",
        short="GFRR",
        name="generalised false reject rate",
        plain_name="users turned away or never enrolled",
        deed="turned genuine users away, or had failed to enrol them, in {} visits",
        harm="turned away or unable to enrol more often",
        unit="genuine transactions",
        basis="per transaction",
        meaning=(
            "The false reject rate, in which each person who tried to enrol and never could counts as turned away in "
            "as many transactions as the others typically made."
        ),
        needs_log=True,
        subject_share=0.95,  # Most of its errors are of people who never enrolled, and who fail every transaction.
        occasional=True,
        of_whole_transactions=True,
    ),
    MetricEntry(
        key="far",
        kind="rate",
        inputs=_IMPOSTORS,
        trial_kind="non_mated",
        short="FAR",
        name="false accept rate",
        plain_name="impostors let in",
        deed="let impostors in on {} visits",
        harm="let in as someone else more often",
        unit="impostor transactions",
        basis="per transaction",
        meaning="How often an impostor is matched in any attempt of a transaction.",
        occasional=True,
        of_whole_transactions=True,
    ),
    MetricEntry(
        key="fnir",
        kind="rate",
        inputs=ONE_TO_MANY,
        trial_kind="mated_search",
        short="FNIR",
        name="false negative identification rate",
        plain_name="people missed by a search",
        deed="missed an enrolled person in {} searches",
        harm="missed more often",
        unit="searches for enrolled people",
        basis="per search",
        meaning="How often a search fails to return a person who is in the gallery.",
        error_type="false_negative",
        by_threshold=True,
    ),
    MetricEntry(
        key="fpir",
        kind="rate",
        inputs=ONE_TO_MANY,
        trial_kind="non_mated_search",
        short="FPIR",
        name="false positive identification rate",
        plain_name="false alerts in searches",
        deed="raised a false alert in {} searches",
        harm="falsely flagged more often",
        unit="searches for people not enrolled",
        basis="per search",
        meaning="How often a search for a person who is not in the gallery returns somebody.",
        error_type="false_positive",
        by_threshold=True,
    ),
    MetricEntry(
        key="misidentification",
        kind="rate",
        inputs=ONE_TO_MANY,
        trial_kind="mated_search",
        short="misidentification",
        name="misidentification rate",
        plain_name="searches that name the wrong person",
        deed="named the wrong person in {} searches",
        harm="identified as the wrong person more often",
        unit="searches for enrolled people",
        basis="per search",
        meaning="How often a search for a person in the gallery alerts on somebody else.",
        by_threshold=True,
    ),
    MetricEntry(
        key="fter",
        kind="rate",
        inputs=_LOG,
        trial_kind="enrol",
        short="FtER",
        name="failure-to-enrol rate",
        plain_name="failed enrolments",
        deed="failed {} enrolments",
        deed_to_people="failed to enrol {} people",
        harm="unable to enrol more often",
        unit="enrolment transactions",
        basis="per transaction",
        meaning="How often a transaction to enrol ends without a reference for the person.",
        also_called=("fte",),
    ),
    MetricEntry(
        key="ftar",
        kind="rate",
        inputs=_LOG,
        trial_kind="acquire",
        short="FtAR",
        name="failure-to-acquire rate",
        plain_name="sensor failures",
        deed="got no usable sample in {} visits",
        harm="missed by the sensor more often",
        unit="acquisition transactions",
        basis="per transaction",
        meaning="How often a transaction ends without a usable sample from the person.",
        also_called=("fta",),
    ),
    MetricEntry(
        key="comparison_failure",
        kind="rate",
        inputs=_GENUINE,
        trial_kind="mated",
        short="comparison failures",
        name="comparison failure rate",
        plain_name="attempts left without a result",
        deed="gave no result for {} genuine attempts",
        harm="left without a result more often",
        unit="genuine attempts",
        basis="per attempt",
        meaning="How often a genuine attempt gives no score.",
        occasional=True,
    ),
    MetricEntry(
        key="fnmr_with_failures",
        kind="rate",
        inputs=_GENUINE,
        trial_kind="mated",
        short="FNMR with failures",
        name="false non-match rate with failed comparisons",
        plain_name="attempts rejected or left without a score",
        deed="rejected or left unscored {} genuine attempts",
        harm="not matched or left without a score more often",
        unit="genuine attempts",
        basis="per attempt",
        meaning="FNMR with the comparisons that gave no score counted as non-matches.",
        by_threshold=True,
        occasional=True,
    ),
    MetricEntry(
        key="false_reject",
        kind="rate",
        inputs=_GENUINE,
        trial_kind="mated",
        short="rejected attempts",
        name="rate of rejected attempts",
        plain_name="rejected attempts",
        deed="rejected, for whatever reason, {} genuine attempts",
        harm="rejected or left without a result more often",
        unit="genuine attempts",
        meaning="How often a genuine attempt does not match, whatever stopped it. Each retry counts.",
        by_threshold=True,
        occasional=True,
    ),
    MetricEntry(
        key="template_failure",
        kind="rate",
        inputs=("embeddings", "embedding_searches"),
        trial_kind="sample",
        short="template failures",
        name="template failure rate",
        plain_name="unusable samples",
        deed="could not use {} samples",
        harm="left without a template more often",
        unit="samples",
        basis="per sample",
        meaning="How often a sample gives no usable vector.",
        occasional=True,
    ),
    MetricEntry(
        key="iapar",
        kind="rate",
        inputs=("comparisons", "attacks"),
        trial_kind="attack",
        short="IAPAR",
        name="impostor attack presentation accept rate",
        plain_name="spoof attacks accepted",
        deed="accepted {} spoof attacks",
        harm="impersonated successfully more often",
        unit="presentation attacks",
        basis="per attempt",
        meaning="How often an attack, such as a photo or a recording, is matched with the person attacked.",
        by_threshold=True,
        occasional=True,
        also_called=("iapmr",),
    ),
    MetricEntry(
        key="bpcer",
        kind="rate",
        inputs=_LOG,
        trial_kind="liveness",
        short="BPCER",
        name="bona fide presentation classification error rate",
        plain_name="real people taken for fakes",
        deed="took a real person for a fake in {} liveness checks",
        harm="taken for an attack more often",
        unit="liveness checks",
        basis="per liveness check",
        meaning="How often a liveness check refuses a genuine person.",
        occasional=True,
    ),
    MetricEntry(
        key="enrol_duration",
        kind="duration",
        inputs=_LOG,
        trial_kind="enrol",
        short="enrolment time",
        name="enrolment time",
        harm="slower to enrol",
        unit="enrolments",
        meaning="How long an enrolment takes, failures included.",
    ),
    MetricEntry(
        key="acquire_duration",
        kind="duration",
        inputs=_LOG,
        trial_kind="acquire",
        short="acquisition time",
        name="acquisition time",
        harm="slower to be captured",
        unit="acquisitions",
        meaning="How long an acquisition takes, failures included.",
    ),
    MetricEntry(
        key="mated_score",
        kind="score",
        inputs=_GENUINE,
        trial_kind="mated",
        short="mated scores",
        name="mated scores",
        plain_name="score of genuine attempts",
        meaning="Scores of a person against their own reference.",
    ),
    MetricEntry(
        key="non_mated_score",
        kind="score",
        inputs=_IMPOSTORS,
        trial_kind="non_mated",
        short="non-mated scores",
        name="non-mated scores",
        plain_name="score of impostor attempts",
        meaning="Scores between different people of one group.",
    ),
    MetricEntry(
        key="eer",
        kind="curve",
        inputs=ONE_TO_ONE,
        trial_kind="mated",
        short="EER",
        name="equal error rate",
        meaning="The rate at the threshold where the group’s FMR and FNMR are equal.",
    ),
    MetricEntry(
        key="auc",
        kind="curve",
        inputs=ONE_TO_ONE,
        trial_kind="mated",
        short="AUC",
        name="area under the ROC curve",
        meaning="How often a mated trial scores as more alike than a non-mated one.",
        higher_is_worse=False,
    ),
    MetricEntry(
        key="min_dcf",
        kind="curve",
        inputs=ONE_TO_ONE,
        trial_kind="mated",
        short="minDCF",
        name="least detection cost",
        meaning="The cost of both errors at the group’s best threshold, where 1 is the cost of using no system.",
    ),
    MetricEntry(
        key="cllr",
        kind="curve",
        inputs=ONE_TO_ONE,
        trial_kind="mated",
        short="Cllr",
        name="log-likelihood-ratio cost",
        meaning="The cost of the scores as evidence, in bits, where 1 is no evidence.",
    ),
    MetricEntry(
        key="fnmr_at_fmr",
        kind="curve",
        inputs=ONE_TO_ONE,
        trial_kind="mated",
        short="FNMR at FMR",
        name="FNMR at the group’s own FMR of",
        meaning="FNMR at the threshold that gives the group this FMR.",
    ),
)
METRICS = {entry.key: entry for entry in _ENTRIES}
"""The metrics that have fixed names, by key."""


@cache
def metric_entry(key: str) -> MetricEntry:
    """Return the entry of any metric, such as `fmr`, `enrol_duration:median` or `exception:KIND`.

    A name that is not in the catalogue, as in someone's published table, is taken for an error rate.
    """
    base, _, detail = key.partition(":")
    if base == "exception":
        return _exception_entry(key, kind=detail)
    entry = METRICS.get(base)
    if entry is None:
        entry = MetricEntry(key=key, kind="rate", inputs=(), trial_kind="log", short=key, name=key, harm="higher")
    if not detail:
        return entry
    if entry.kind == "curve":
        name = f"{entry.name} {detail}"
    else:
        name = f"{_DURATION_STATISTICS.get(detail, detail)} {entry.name}"
    return replace(entry, key=key, short=name, name=name)


def _exception_entry(key: str, kind: str) -> MetricEntry:
    """Return the entry for the rate of one kind of exception. The kind is free text from a transaction log."""
    name = f"“{kind}” exception rate"
    spoken = kind.replace("_", " ")
    return MetricEntry(
        key=key,
        kind="rate",
        inputs=_LOG,
        trial_kind="log",
        short=name,
        name=name,
        plain_name=f"cases logged as “{spoken}”",
        deed=f"logged {{}} people as “{spoken}”",
        harm=f"recorded as “{spoken}” more often",
        unit="people",
        basis="among people",
        meaning="The share of people who had at least one exception of this kind.",
        occasional=True,
    )


def base_metric(key: str) -> str:
    """Return a metric's key without the detail after its colon: `enrol_duration:p95` gives `enrol_duration`."""
    return key.partition(":")[0]


def metric_detail(key: str) -> str:
    """Return what follows the colon in a metric's key, or "": `exception:assisted` gives `assisted`."""
    return key.partition(":")[2]


def is_exception(key: str) -> bool:
    """Return whether a metric is the rate of a kind of exception."""
    return key.startswith("exception:")


def metric_keys(kind: str) -> tuple[str, ...]:
    """Return the keys of the metrics with fixed names of one `kind`: "rate", "duration", "score" or "curve".

    Each duration's key is followed by those of its median and its 95th percentile.
    """
    keys = []
    for entry in _ENTRIES:
        if entry.kind == kind:
            keys.append(entry.key)
            if kind == "duration":
                keys.extend(f"{entry.key}:{statistic}" for statistic in _DURATION_STATISTICS)
    return tuple(keys)


def is_metric(key: str) -> bool:
    """Return whether a plan can name this as a metric. It cannot name a threshold-free figure such as `eer`."""
    return is_exception(key) or any(key in metric_keys(kind) for kind in ("rate", "duration", "score"))


def metric_order(key: str) -> tuple[int, str]:
    """Return a key for sorting metrics into the order of the report. Those without a fixed name come last."""
    base = base_metric(key)
    position = list(METRICS).index(base) if base in METRICS else len(METRICS)
    return position, key
