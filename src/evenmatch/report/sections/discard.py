"""What discarding the attempts of lowest quality does to each group: its FNMR, and the share that it loses.

- `view` holds the result's tables (`view.results`) and look-ups into them.
- A *cut* is one value of quality for everyone, and an attempt below it is discarded.
- A group is *turned away* by a cut if it is shown to lose much more of its attempts than everyone else.
"""

from collections.abc import Iterator, Sequence

from evenmatch.findings.index import SystemMetric
from evenmatch.report.charts import discard_charts
from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Cell,
    Figure,
    Section,
    Stacked,
    SummaryRow,
    Table,
    Text,
    folded_if_long,
    number_columns,
)
from evenmatch.report.sections.explanation import (
    explaining_section,
    of_system,
    undrawn_systems_remark,
)
from evenmatch.report.sections.layout import Footnotes, two_line_cell
from evenmatch.report.sections.selection import charted_variables, coloured_groups
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import (
    EVERYONE,
    bare_percent,
    interval,
    paragraph,
    percent,
    short_threshold,
)
from evenmatch.result.base import grouped
from evenmatch.result.discard import DiscardRow

_TABULATED_SHARE = 0.1
_MOST_SYSTEMS_DRAWN = 6


def discard_section(view: View) -> Section:
    """Return the section with each system's discard curves. It is empty if the result has none."""
    if view.plan is None or view.plan.discard is None:
        return EMPTY_SECTION
    introduction = (
        f"A mated attempt is discarded if its “{view.plan.discard.quality}” is below a cut, which is the same for "
        "everyone. The threshold stays as it is. Those who are discarded have not been served: they must try again, or "
        "go without."
    )
    systems = [system for system in view.systems if view.rows(view.results.discard, system)]
    drawn = systems[:_MOST_SYSTEMS_DRAWN]
    blocks: list[Block] = []
    for system in drawn:
        blocks += _system_blocks(view, system)
    blocks += undrawn_systems_remark(len(systems) - len(drawn), "discard")
    return explaining_section("Discarding attempts of low quality", "discard", introduction, blocks)


def _system_blocks(view: View, system: str) -> Iterator[Block]:
    """Yield what one cut does, and the figure and the table of the variable whose group it hits hardest."""
    rows = view.rows(view.results.discard, system)
    everyone = [row for row in rows if row.variable is None]
    effective = [row for row in everyone if row.share >= _TABULATED_SHARE and row.discarded]
    if not effective:
        sentence = "So many attempts have the lowest quality, or none, that no cut discards any within 30%."
        yield Text(of_system(view, system, sentence))
        return
    overall = effective[0]
    turned_away = [row for row in rows if row.share == overall.share and row.turned_away]
    # A plain variable is easier to act on than an intersection, which mostly repeats it.
    worst = max(
        turned_away, key=lambda row: (len(view.results.parts_of(row.variable or "")) == 1, row.discarded), default=None
    )
    text = paragraph(_overall_sentence(everyone[0], overall), _turned_away_sentence(view, overall, worst))
    yield Text(of_system(view, system, text), topics=[topic("discard", "fnmr", system)])

    fnmr = SystemMetric(system, "fnmr")
    variable = worst.variable if worst else next(iter(charted_variables(view, [fnmr])), None)
    of_variable = [row for row in rows if row.variable == variable]
    curves = grouped((row for row in of_variable if not row.withheld), lambda row: row.group or EVERYONE)
    coloured = coloured_groups(view, [fnmr], variable)
    if worst and worst.group and worst.group not in coloured:
        coloured = [worst.group, *coloured]
    by_variable = f" by {variable}" if variable else ""
    yield Figure(
        f"Discard curves{by_variable}, with {view.confidence_label} intervals{view.caption_suffix(system)}",
        discard_charts(curves, coloured, name=view.file_name("discard", fnmr, variable)),
    )
    yield folded_if_long(_table(view, overall, [*everyone, *of_variable] if variable else everyone, by_variable))


def _overall_sentence(before: DiscardRow, after: DiscardRow) -> str:
    """Return what a cut does to everyone's FNMR, given the rows without it and with it."""
    sentence = (
        f"A cut at {short_threshold(after.cut)} discards {percent(after.discarded)} of all mated attempts, and takes "
        f"FNMR from {percent(before.estimate)} to {percent(after.estimate)}."
    )
    if before.unscored:
        sentence += " Both rates leave out the comparisons that gave no score."
    return sentence


def _turned_away_sentence(view: View, overall: DiscardRow, row: DiscardRow | None) -> str:
    """Return the sentence on the group that a cut turns away most, or nothing if it is shown to turn away none."""
    if row is None:
        return ""
    others = (overall.discarded * overall.attempts - row.discarded * row.attempts) / (overall.attempts - row.attempts)
    return (
        f"It turns away “{row.group}” ({row.variable}) much more than others: that group loses "
        f"{percent(row.discarded)} of its attempts ({view.confidence_label} interval "
        f"{interval(row.discarded_lower, row.discarded_upper, percent)}), and everyone else "
        f"{percent(max(0.0, round(others, 12)))}."
    )


def _table(view: View, overall: DiscardRow, rows: Sequence[DiscardRow], by_variable: str) -> Table:
    """Return each group's FNMR without a cut and with that of `overall`, and the share that it loses."""
    footnotes = Footnotes()
    before = {row.group: row for row in rows if row.share == 0}
    table_rows: list[list[Cell]] = []
    for row in rows:
        if row.share == overall.share:
            lost = Stacked(
                bare_percent(row.discarded), interval(row.discarded_lower, row.discarded_upper, bare_percent)
            )
            rates = [two_line_cell(before[row.group], bare_percent), two_line_cell(row, bare_percent)]
            cells = [row.group or EVERYONE, *rates, lost, footnotes.cite(row.note)]
            table_rows.append(cells if row.group else SummaryRow(cells))
    return Table(
        f"A cut at {short_threshold(overall.cut)}{by_variable}, with {view.confidence_label} intervals"
        f"{view.caption_suffix(overall.system)}",
        ["Group", *number_columns("FNMR without the cut, %", "FNMR of the rest, %", "Attempts discarded, %"), "Note"],
        table_rows,
        notes=[*footnotes.texts, "The table “discard” of results.json has every variable and every cut."],
        name=f"discard {view.system_label(overall.system)}",
    )
