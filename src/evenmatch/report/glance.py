"""The first page's table of every outcome at a glance.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A *gap* is a differential between groups, such as the ratio of their FNMRs.
- A metric is *exploratory* if the plan lists its metrics and names this one nowhere.
"""

from collections.abc import Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.metric_kinds import is_rate
from evenmatch.findings.metrics import MetricFindings
from evenmatch.report.document import Cell, Column, Linked, Stacked, Table, banded
from evenmatch.report.sentences.gaps import detection_limit_phrase, low_power_sentence
from evenmatch.report.sentences.page import served_worst_phrase
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import capital, first_few, lay_format, lay_unit, paragraph, stated_percent, system_name
from evenmatch.result.base import grouped

_MOST_METRICS = 14
_MOST_LOW_POWER_NOTES = 2
_MOST_SPECIES_NOTES = 3


def glance_table(view: View) -> Table:
    """Return the table with a row for each metric, by system. If there are too many, those with gaps are kept first."""
    metrics = view.findings.metrics
    without_gap = [metric for metric in metrics if not metric.gaps]
    kept = {metric.system_metric for metric in [*view.findings.metrics_with_gap, *without_gap][:_MOST_METRICS]}
    shown = [metric for metric in metrics if metric.system_metric in kept]

    bands = []
    for system, system_metrics in grouped(shown, lambda metric: metric.system_metric.system).items():
        is_one_of_several = bool(view.system_label(system))
        title = capital(system_name(system)) if is_one_of_several else ""
        bands.append((title, [_glance_row(view, metric) for metric in system_metrics]))

    if len(shown) < len(metrics):
        caption = f"{len(shown)} of the {len(metrics):,} outcomes, those with gaps first."
    else:
        caption = "Every outcome at a glance."
    columns: list[Column | str] = [
        "Outcome",
        Column("Everyone", "number"),
        "Served worst",
        Column("Their figure", "number"),
        "Could have missed a gap of",
    ]
    note = _glance_note(view, shown)
    return Table(caption, columns, banded(bands), [note] if note else [], name="at a glance")


def _glance_row(view: View, metric_findings: MetricFindings) -> list[Cell]:
    """Return a metric's name and unit, everyone's figure, the worst served group, its figure and the detection limit.

    The detection limit is the smallest gap that the study would detect with the planned power.
    """
    system, metric = metric_findings.system_metric
    show = lay_format(metric)
    title = capital(metric_entry(metric).plain_label)
    if metric_findings.exploratory:
        title += ", exploratory"
    overall = metric_findings.overall
    gaps = metric_findings.gaps
    worst_figure = show(gaps[0].estimate_of(gaps[0].worst)) if gaps and gaps[0].worst else ""
    return [
        Stacked(title, lay_unit(metric)) if is_rate(metric) else title,
        show(overall.estimate if overall else None),
        Linked(served_worst_phrase(view, metric_findings), topic("rates", metric, system)),
        worst_figure,
        detection_limit_phrase(metric_findings.detection_limit),
    ]


def _glance_note(view: View, shown: Sequence[MetricFindings]) -> str:
    """Explain what the table of metrics does not show, and name the metrics for which the study was too small."""
    without_gap = [metric for metric in shown if not metric.gaps]
    sentences = []
    if any(metric.compared for metric in without_gap):
        sentences.append("“No gap established” does not mean that there is none.")
    if any(metric.detection_limit for metric in shown):
        sentences.append(
            "The last column gives the smallest gap between two groups that this study would detect "
            f"{stated_percent(view.analysis.power)} of the time, from its best sampled pair of groups to its worst."
        )
    sentences += first_few(_pooled_species_sentences(view, shown), _MOST_SPECIES_NOTES)
    low_power = []
    for metric_findings in without_gap:
        system, metric = metric_findings.system_metric
        if sentence := low_power_sentence(metric_findings):
            low_power.append(f"{capital(metric_entry(metric).plain)}{view.caption_suffix(system)}: {sentence}")
    return paragraph(*sentences, *first_few(low_power, _MOST_LOW_POWER_NOTES))


def _pooled_species_sentences(view: View, shown: Sequence[MetricFindings]) -> list[str]:
    """Name the species of attack that was accepted most often, wherever a rate of the table pools several."""
    sentences = []
    for metric_findings in shown:
        system, metric = metric_findings.system_metric
        species = view.by_species(metric_findings.system_metric)
        if len(species) > 1 and species[0].errors:
            highest = species[0]
            sentences.append(
                f"{capital(metric_entry(metric).plain)}{view.caption_suffix(system)}: of {len(species):,} kinds, "
                f"none did better than “{highest.level}”, with {highest.errors:,} of {highest.trials:,} accepted."
            )
    return sentences
