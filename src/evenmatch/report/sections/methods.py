"""The statistical methods behind a result, in a paragraph each. Only those that the run used are described.

`view` holds the result's tables (`view.results`) and the plan's settings for the analysis (`view.analysis`).
`view.confidence_label` is the confidence level as text. `view.census` says that every user of the system was tested,
and `view.anonymous` that the trials do not say whose they are.
"""

from collections.abc import Iterator

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.metric_kinds import is_duration, is_score
from evenmatch.report.document import Facts, Section
from evenmatch.report.topics import Method, method_topic
from evenmatch.report.view import View
from evenmatch.report.wording import stated

_DEFINITIONS = {
    "false_reject": (
        "Genuine attempts that did not match, whatever stopped them, over all genuine attempts but those given up. "
        "Each retry counts. FNMR counts only the attempts that were compared."
    ),
    "fnmr_with_failures": "Non-matches and comparisons that gave no score, over all genuine comparisons.",
    "frr": (
        "Genuine transactions in which no attempt matched, those given up included, over all genuine transactions. It "
        "holds only at the threshold that was run."
    ),
    "gfrr": (
        "The FRR, with m failed transactions added for each person who tried to enrol and never succeeded. m is the "
        "median number of transactions of the others, rounded up."
    ),
    "far": (
        "Impostor transactions with a match in any attempt, over all impostor transactions. Each is one person’s "
        "transaction against one other person’s reference."
    ),
    "iapar": "Attacks that were accepted, over all attacks. One without a score was stopped.",
    "bpcer": "Genuine attempts that the liveness check refused, over all that it checked. Each retry counts.",
}
"""How each rate is counted that ISO/IEC 19795-10 does not define."""
_LINKED_METHODS: dict[str, Method] = {
    "Interval of a rate": "rate_interval",
    "Difference and ratio": "difference_and_ratio",
    "Significance": "significance",
    "Summaries": "summaries",
    "Trial-level interval": "trial_level",
    "Thin groups": "thin_groups",
}
"""The paragraphs that other parts of the report link to, by their titles."""


def methods_section(view: View) -> Section:
    """Return the section of the annex that describes the methods."""
    topics = {title: [method_topic(method)] for title, method in _LINKED_METHODS.items()}
    return Section("Methods", [Facts(list(_methods(view)), topics_by_label=topics)], in_annex=True)


def _methods(view: View) -> Iterator[tuple[str, str]]:
    """Yield the title and the description of each method that was used."""
    results = view.results
    yield "Interval of a rate", _rate_interval_description(view)
    measured = {row.metric for row in results.rates if row.trials}
    for metric, definition in _DEFINITIONS.items():
        if metric in measured:
            yield metric_entry(metric).title, definition
    if any(row.target is not None for row in results.thresholds):
        yield (
            "Threshold for a target",
            "The loosest observed non-mated score that meets the target, with no interpolation and no "
            "splitting of ties. Rates and intervals are at that threshold.",
        )
    if results.differentials:
        yield from _differential_methods(view)
    # `operational` is a gap's verdict against the size that the plan says matters.
    if any(row.operational for row in results.differentials):
        yield (
            "The gap that matters",
            "A gap is “within” the plan’s effect magnitude when its whole interval is, “exceeds” it when "
            "the whole interval lies beyond, and is otherwise inconclusive.",
        )
    if any(is_duration(metric) or is_score(metric) for _, metric in view.system_metrics):
        yield (
            "Durations and scores",
            "A mean has a t interval on a variance that counts people, and a percentile has Woodruff’s interval. "
            "Distances between score distributions come from histograms, and their intervals and tests from a "
            f"multiplier bootstrap over folds of people (seed {view.analysis.seed}).",
        )
    if results.regression_models:
        yield (
            "Regression",
            "Linear for means and logistic for rates, with robust intervals that make no allowance for the "
            "choice of model.",
        )


def _rate_interval_description(view: View) -> str:
    """Return how the interval of a rate was made, and what it means for this kind of study."""
    text = (
        f"Two-sided, at {view.confidence_label}. "
        "Korn and Graubard’s interval for a proportion, on a variance that treats each person as a cluster of "
        "trials, and for non-mated trials allows for both people of a pair."
    )
    if view.analysis.interval == "subject":  # The other choice is Korn and Graubard's interval as published.
        text += (
            " On the upper side we add one imagined cluster of errors, for the error-prone person that a sample "
            "may have missed. That addition is evenmatch’s own and is unpublished; the plan can turn it off."
        )
    if view.census:
        text += " The subjects are the whole population, so intervals are about their future attempts."
    if view.anonymous:
        text += " These trials name nobody, so each counts as a person: intervals may be too narrow."
    return text


def _differential_methods(view: View) -> Iterator[tuple[str, str]]:
    """Yield the title and the description of each method by which groups were compared."""
    analysis = view.analysis
    yield (
        "Difference and ratio",
        "Intervals are recovered from those of the two groups (MOVER, after Donner and Zou). The ratio "
        "to overall divides by all trials of the variable’s groups, which for FMR are pairs within a "
        "group. The widest gap among many groups tends to be overstated, since chance helps to pick it.",
    )
    yield (
        "Significance",
        "An interval at confidence 1 − p ends exactly at “no gap”, and that p is the p-value. Holm’s method "
        "adjusts it among the comparisons that differ only in their groups, and it is significant below "
        f"{stated(analysis.alpha)}. Intervals are not adjusted, nor are tests across variables and metrics.",
    )
    yield (
        "Summaries",
        "Max over geomean is the highest rate over the geometric mean of all. The Gini carries the "
        "correction for few groups. Both weigh groups equally, have cautious intervals built from the "
        "groups’ own, and take their p-value from a chi-squared test on effective sample sizes. False "
        "positives and false negatives are never merged in them.",
    )
    yield (
        "Trial-level interval",
        "The estimate plus or minus a normal multiple of its standard deviation, unclipped (6.10.1). "
        "That deviation comes from binomial variances, or for a summary from at least 1,000 resamples "
        f"of each group’s trials (seed {analysis.seed}). It tends to be too narrow where people have several trials.",
    )
    yield (
        "Thin groups",
        f"A group with fewer than {analysis.min_subjects} people in a metric’s trials enters no comparison (6.10.3).",
    )
