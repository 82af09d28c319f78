"""The distributions of mated and non-mated scores, and how they differ between groups (7.5).

Two groups are compared in three ways: by the difference of their means, by the Earth Mover's Distance (EMD) between
their distributions, and by the Kolmogorov-Smirnov distance (KS).

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`). `view.confidence_label` is the confidence level as text, such as "95%".
- A *folded* block is collapsed on a screen, and moved to the annex on paper.
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
- A *gap* is one of those measures between two groups. A `GroupPair` holds them by measure, and its `higher` and `lower`
  are the groups' names, by their means.
"""

from collections.abc import Iterator, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import GroupPair, SystemMetric
from evenmatch.findings.metric_kinds import is_score
from evenmatch.report.charts import distribution_chart, drawable_bins
from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Bullets,
    Cell,
    Column,
    Figure,
    Fold,
    Mark,
    Section,
    Stacked,
    Table,
    Text,
    banded,
    number_columns,
)
from evenmatch.report.sections.layout import Footnotes, estimate_cell, first_then_folded, per_system_blocks
from evenmatch.report.sections.metric_tables import means_table, pairs_caption
from evenmatch.report.sections.selection import (
    charted_groups,
    charted_variables,
    coloured_groups,
    drawn_systems,
    listed_pairs,
    single_threshold,
    undrawn_variables_remark,
)
from evenmatch.report.view import View
from evenmatch.report.wording import capital, interval, listed, number, p_value
from evenmatch.result.base import grouped

_INTRODUCTION = (
    "Scores can differ between groups without any difference in errors at the threshold, so a gap here "
    "is an early sign and not an outcome. The Earth Mover’s Distance (EMD) is in score units, and the "
    "Kolmogorov-Smirnov distance (KS) runs from 0 to 1. Chance alone lifts both above 0, so the "
    "tables give the median that equal groups would show. Each variable is tested on its own, so among many "
    "a small gap may be chance."
)
_SHORT_MEASURE_NAMES = {"mean_difference": "mean", "emd": "EMD", "ks": "KS"}


def scores_section(view: View) -> Section:
    """Return the section on each system's scores. It is empty if no system has any."""
    blocks = per_system_blocks(view, drawn_systems(view), lambda system: _system_blocks(view, system))
    if not blocks:
        return EMPTY_SECTION
    return Section("Score distributions", [Text(_INTRODUCTION), *blocks], clause="7.5")


def _system_blocks(view: View, system: str) -> Iterator[Block]:
    """Yield what was found in one system's scores, the charts of their distributions, and their tables."""
    system_metrics = [key for key in view.system_metrics_by_system[system] if is_score(key.metric)]
    if not system_metrics:
        return
    # These "metrics" are the kinds of score, such as mated and non-mated.
    sentences = [_findings_sentence(view, system_metric) for system_metric in system_metrics]
    yield Bullets([sentence for sentence in sentences if sentence])

    if view.results.score_bins:
        variables = charted_variables(view, system_metrics)
        figures = [[_distributions_figure(view, system_metrics, variable)] for variable in variables]
        yield from first_then_folded("Score distributions for other variables", figures)
        yield from undrawn_variables_remark(view, system_metrics, variables, result_table="score_bins")
    for system_metric in system_metrics:
        title = f"{metric_entry(system_metric.metric).title}: means by group, and each pair of groups"
        yield Fold(title, [means_table(view, system_metric), _pairs_table(view, system_metric)])


def _findings_sentence(view: View, system_metric: SystemMetric) -> str:
    """Return what was found in one kind of score, in words, or "" if no groups were compared.

    The "clearest" gap is the significant difference of two means that has the highest lower limit.
    """
    findings = view.findings.of(system_metric)
    scores = capital(metric_entry(system_metric.metric).name)
    if not findings.significant:
        if findings.compared:
            return f"{scores} show no gap that stands out from chance, which does not make them equal."
        return ""

    variables = [finding.variable for finding in findings.significant]
    sentence = f"{scores} differ significantly by {listed(variables, most=8)}."
    clearest = findings.clearest_mean_gap
    if clearest:
        finding, pair = clearest
        gap = pair.span("mean_difference")
        sentence += (
            f" The clearest gap: the mean of “{pair.higher}” ({finding.variable}) lies {number(gap.estimate)} "
            f"above that of “{pair.lower}” ({view.confidence_label} interval {interval(gap.lower, gap.upper)})."
        )
    return sentence


def _distributions_figure(view: View, system_metrics: Sequence[SystemMetric], variable: str | None) -> Figure:
    """Return the figure with a chart for each kind of score, by one variable, or for everyone if that is None."""
    system = system_metrics[0].system
    bins = drawable_bins(row for row in view.rows(view.results.score_bins, system) if row.variable == variable)
    histograms = grouped(sorted(bins, key=lambda row: row.start), lambda row: (row.metric, row.group))
    threshold = single_threshold(view, system)
    coloured = coloured_groups(view, system_metrics, variable)
    by_variable = f" by {variable}" if variable else ""
    suffix = by_variable + view.caption_suffix(system)

    pictures = []
    for system_metric in system_metrics:
        metric = system_metric.metric
        groups = charted_groups(view, system_metric, variable)
        scores = metric_entry(metric).name
        pictures += distribution_chart(
            {label: histograms.get((metric, group), []) for label, group in groups.items()},
            coloured,
            metric,
            threshold=threshold,
            alt=f"Distributions of {scores}{suffix}. The table of scores gives each group’s mean and spread.",
            name=view.file_name("distributions", system_metric, variable),
        )
    caption = f"Score distributions{suffix}."
    if threshold is not None:
        caption += " The upright line is the threshold."
    return Figure(caption, pictures)


def _pairs_table(view: View, system_metric: SystemMetric) -> Table:
    """Return the table of the three measures between each two groups' scores, with their tests."""
    footnotes = Footnotes()
    parts = []
    for variable in view.variables(system_metric):
        title, pairs = listed_pairs(view, system_metric, variable)
        parts.append((title, [_pair_row(pair, footnotes) for pair in pairs]))
    columns: list[Column | str] = [
        "Higher mean",
        *number_columns("Mean difference", "EMD", "KS distance"),
        *number_columns("By chance: EMD / KS", "Adjusted p: mean, then EMD / KS"),
        "Significant",
        *number_columns("Trial-level Z", "Trial-level KS, p"),
        "Note",
    ]
    return Table(pairs_caption(view, system_metric), columns, banded(parts), footnotes.texts)


def _pair_row(pair: GroupPair, footnotes: Footnotes) -> list[Cell]:
    """Return one pair's row of the table."""
    gaps = [pair.rows[measure] for measure in _SHORT_MEASURE_NAMES if measure in pair.rows]
    significant_measures = [_SHORT_MEASURE_NAMES[gap.measure] for gap in gaps if gap.significant]
    p_values = [p_value(gap.p_adjusted) for gap in gaps if gap.p_adjusted is not None]
    # Once one measure shows that the groups differ, another's note that its gap may be chance would mislead.
    notes = [gap.note for gap in pair.rows.values() if gap.significant or not significant_measures]
    return [
        Stacked(pair.higher, f"over {pair.lower}"),
        *(estimate_cell(pair.span(measure)) for measure in _SHORT_MEASURE_NAMES),
        _by_chance_cell(pair),
        Stacked(p_values[0], " / ".join(p_values[1:])) if p_values else "",
        Mark(", ".join(significant_measures), "bad") if significant_measures else "no",
        *_trial_level_cells(pair),
        footnotes.cite(*notes),
    ]


def _by_chance_cell(pair: GroupPair) -> Cell:
    """Return the median EMD and KS distance that two equal groups would show, if both are known."""
    emd = pair.rows.get("emd")
    ks = pair.rows.get("ks")
    if emd is None or ks is None or emd.chance_median is None or ks.chance_median is None:
        return ""
    return Stacked(number(emd.chance_median, digits=2), number(ks.chance_median, digits=2))


def _trial_level_cells(pair: GroupPair) -> tuple[Cell, Cell]:
    """Return the cells of the standard's two tests, which take trials as independent: the Z test and the KS test."""
    z_test: Cell = ""
    mean = pair.rows.get("mean_difference")
    if mean and mean.trial_statistic is not None:
        z_test = Stacked(number(abs(mean.trial_statistic)), f"p {p_value(mean.trial_p_value)}")

    ks_test = ""
    ks = pair.rows.get("ks")
    if ks and ks.trial_p_value is not None:
        ks_test = p_value(ks.trial_p_value)
    return z_test, ks_test
