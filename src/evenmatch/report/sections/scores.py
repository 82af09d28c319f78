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

from collections.abc import Sequence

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
from evenmatch.report.sections.explanation import (
    of_system,
    tabled_systems,
)
from evenmatch.report.sections.layout import Footnotes, estimate_cell, rows_by_variable
from evenmatch.report.sections.metric_tables import pairs_caption
from evenmatch.report.sections.selection import (
    charted_groups,
    charted_variables,
    coloured_groups,
    drawn_systems,
    left_out_note,
    listed_pairs,
    single_threshold,
    undrawn_variables_remark,
)
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import NO_VALUE, capital, count, interval, listed, number, p_value, paragraph, score
from evenmatch.result.base import grouped
from evenmatch.result.scores import ScoreRow

_INTRODUCTION = (
    "Scores can differ between groups without any difference in errors at the threshold, so a gap here "
    "is an early sign and not an outcome. The Earth Mover’s Distance (EMD) is in score units, and the "
    "Kolmogorov-Smirnov distance (KS) runs from 0 to 1. Chance alone lifts both above 0, so the "
    "tables give the median that equal groups would show. Each variable is tested on its own, so among many "
    "a small gap may be chance."
)
_SHORT_MEASURE_NAMES = {"mean_difference": "mean", "emd": "EMD", "ks": "KS"}


def scores_section(view: View) -> Section:
    """Return the section on the systems' scores. It is empty if no system has any.

    The body says what was found. It has the charts only where the plan asks for the scores, or there is one system.
    """
    # These "metrics" are the kinds of score, such as mated and non-mated.
    by_system = grouped((key for key in view.system_metrics if is_score(key.metric)), lambda key: key.system)
    if not by_system:
        return EMPTY_SECTION
    systems = [system for system in tabled_systems(view) if system in by_system]
    findings = []
    for system in systems:
        sentences = [_findings_sentence(view, system_metric) for system_metric in by_system[system]]
        if any(sentences):
            findings.append(of_system(view, system, paragraph(*sentences)))

    # Unless the plan asks for the scores, only the systems that get charts get tables.
    drawn = [system for system in systems if system in drawn_systems(view)] or systems[:1]
    tabled = systems if _asks_for_scores(view) else drawn
    blocks: list[Block] = [
        Text(_INTRODUCTION),
        Bullets(findings),
        *_figure_blocks(view, [by_system[system] for system in drawn]),
    ]
    for system in tabled:
        tables = [_means_table(view, by_system[system]), *(_pairs_table(view, key) for key in by_system[system])]
        blocks.append(Fold(f"Scores by group, and each pair of groups{view.caption_suffix(system)}", tables))
    notes = left_out_note(len(by_system) - len(tabled), what="systems’ tables", result_table="scores")
    blocks += [Text(note, "aside") for note in notes]
    return Section("Score distributions", blocks, clause="7.5")


def _asks_for_scores(view: View) -> bool:
    """Return whether the plan names a kind of score among its metrics, or their distributions among its tests."""
    return "score_distribution" in view.analysis.tests or any(is_score(metric) for metric in view.analysis.metrics)


def _figure_blocks(view: View, by_system: Sequence[Sequence[SystemMetric]]) -> list[Block]:
    """Return the charts of the distributions, given each drawn system's kinds of score. Most are folded away."""
    if not view.score_bins:
        return []
    leading: list[Block] = []
    others: list[Block] = []
    for system_metrics in by_system:
        variables = charted_variables(view, system_metrics)
        first, *rest = [_distributions_figure(view, system_metrics, variable) for variable in variables]
        leading += [first, *undrawn_variables_remark(view, system_metrics, variables, result_table="score_bins")]
        others += rest
    if len(view.systems) == 1 or _asks_for_scores(view):
        return [*leading, Fold("Score distributions for other variables", others)]
    return [Fold("Charts of the distributions", [*leading, *others])]


def _means_table(view: View, system_metrics: Sequence[SystemMetric]) -> Table:
    """Return the table of each group's mean and spread in one system, with its kinds of score side by side."""
    system = system_metrics[0].system
    # A row with a variable and no group is that variable's pool, which is not shown.
    means = [row for row in view.rows(view.results.scores, system) if row.trials and (row.group or not row.variable)]
    row_of = {(row.variable, row.group, row.metric): row for row in means}
    footnotes = Footnotes()

    def cells_of(first: ScoreRow) -> list[Cell]:
        cells: list[Cell] = []
        notes = []
        for _, metric in system_metrics:
            row = row_of.get((first.variable, first.group, metric))
            if row is None:
                cells += [NO_VALUE] * 3
                continue
            mean = Stacked(score(row.mean), "not compared" if row.withheld else interval(row.lower, row.upper, score))
            cells += [mean, number(row.sd), Stacked(count(row.subjects), count(row.trials))]
            notes.append(row.note)
        return [*cells, footnotes.cite(*notes)]

    titles = []
    for _, metric in system_metrics:
        titles += [f"{metric_entry(metric).title}: mean", "Standard deviation", "People, over trials"]
    one_to_a_group = [rows[0] for rows in grouped(means, lambda row: (row.variable, row.group)).values()]
    return Table(
        f"Scores by group{view.caption_suffix(system)}, on the system’s own scale",
        ["Group", *number_columns(*titles), "Note"],
        rows_by_variable(one_to_a_group, cells_of),
        [f"Under a mean is its {view.confidence_label} interval.", *footnotes.texts],
        name=f"scores {view.system_label(system)}",
        topics=[topic("rates", metric, system) for _, metric in system_metrics],
    )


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
    bins = drawable_bins(view.score_bins.rows(system, variable))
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
    topics = [topic("gaps", system_metric.metric, system_metric.system)]
    return Table(pairs_caption(view, system_metric), columns, banded(parts), footnotes.texts, topics=topics)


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
