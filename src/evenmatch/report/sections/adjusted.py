"""Gaps in like conditions: crude rates and ratios beside adjusted ones (6.10.2).

A crude rate is the one that a group really met. An adjusted rate gives every group the same mix of some condition or
other variable, such as the site, so a ratio of adjusted rates shows what is left of a gap among like trials. An
adjustment is made because the plan asks for it, or as a robustness check of a significant gap (a *finding*).

- `view` holds the result's tables (`view.results`) and look-ups into them.
  `view.confidence_label` is the confidence level as text, such as "95%".
- An *intersection* is a variable that crosses others, such as sex with age. A *plain* variable is one that is not an
  intersection, and `plan.variables` holds only those.
- A *band* is a row across a table that titles the rows under it. `banded` makes the rows from (title, rows) pairs.
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
- A ratio's `remainder` says what is left of the gap, such as "smaller". Only a significant crude gap has one.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import GroupPair, SystemMetric, adjustment_of, seen_from
from evenmatch.report.document import (
    Block,
    Cell,
    Column,
    Mark,
    Section,
    Table,
    Tone,
    banded,
    folded_if_long,
    number_columns,
)
from evenmatch.report.sections.layout import Footnotes, explanatory_section, two_line_cell
from evenmatch.report.sections.selection import left_out_note, main_metrics_first
from evenmatch.report.sentences.explanations import ADJUSTING_CAVEAT, REMAINDER_WORDS, WEAKLY_SHOWN, at_same
from evenmatch.report.view import View
from evenmatch.report.wording import capital, p_value, percent
from evenmatch.result.base import grouped
from evenmatch.result.explain import AdjustedDifferentialRow, AdjustedRateRow
from evenmatch.result.rates import RobustnessRow

_INTRODUCTION = (
    "Groups may have met the system in different conditions, or differ in another variable (6.10.2). An adjusted rate "
    "gives every group the same mix of those, over the levels that all of them share. It shows what is left of a gap "
    "among like trials, and not what causes it. The crude gap is still what these people met. "
) + ADJUSTING_CAVEAT
_MOST_ADJUSTMENTS = 12
_MOST_GROUPS = 12
_MOST_PAIRS = 6
_REMAINDER_TONES: dict[str, Tone] = {"still_there": "bad", "smaller": "bad", "mostly_accounted_for": "quiet"}

_AdjustedRatio = AdjustedDifferentialRow | RobustnessRow
"""An adjusted ratio that the plan asked for, or one that checks a finding."""
_RatiosByPair = dict[frozenset[str | None], _AdjustedRatio]
"""One adjustment's ratios, by the set of the two groups that each compares."""


class _AdjustmentKey(NamedTuple):
    """One adjustment: a metric, compared between the groups of `variable`, at the same mix of `by`, such as "site"."""

    metric: str
    variable: str
    by: str

    def title(self, view: View) -> str:
        """Return the title of the adjustment's rows, such as "FNMR by sex, at the same site"."""
        return f"{capital(metric_entry(self.metric).label)} by {self.variable}, {at_same(view, self.by)}"


def adjusted_section(view: View) -> Section:
    """Return the section with each system's adjusted ratios and rates. It is empty if nothing was adjusted."""
    return explanatory_section(view, "Gaps in like conditions", _INTRODUCTION, _system_blocks)


def _system_blocks(view: View, system: str) -> Iterator[Block]:
    """Yield one system's table of ratios and its table of rates."""
    all_rates = view.rows(view.results.adjusted_rates, system)
    rates = grouped(all_rates, lambda row: _AdjustmentKey(row.metric, row.variable, row.by))
    ratios = _adjusted_ratios(view, system)
    # A metric without trials, or with fewer than two groups, has nothing to adjust.
    usable = [key for key, rows in rates.items() if rows[0].reason not in ("not_measured", "too_few_groups")]
    shown = _adjustments_to_show(view, usable, ratios)
    if not shown:
        return
    shown_ratios = {key: ratios.get(key, {}) for key in shown}
    yield _ratios_table(view, system, shown_ratios, left_out=len(usable) - len(shown))
    yield folded_if_long(_rates_table(view, system, {key: rates[key] for key in shown}), longest=20)


def _adjusted_ratios(view: View, system: str) -> dict[_AdjustmentKey, _RatiosByPair]:
    """Return a system's adjusted ratios by adjustment and by pair of groups.

    A ratio that the plan asked for is preferred to one that checks a finding, unless it has no interval.
    """
    candidates: list[tuple[str, _AdjustedRatio]] = [
        (row.by, row) for row in view.rows(view.results.adjusted_differentials, system)
    ]
    for check in view.rows(view.results.robustness, system):
        adjusted_for = adjustment_of(check)
        if adjusted_for is not None:
            candidates.append((adjusted_for, check))

    ratios: dict[_AdjustmentKey, _RatiosByPair] = {}
    for by, row in candidates:
        if row.measure == "ratio":
            by_pair = ratios.setdefault(_AdjustmentKey(row.metric, row.variable or "", by), {})
            pair = frozenset((row.group, row.versus))
            if pair not in by_pair or by_pair[pair].lower is None:
                by_pair[pair] = row
    return ratios


def _is_significant(ratio: _AdjustedRatio) -> bool:
    """Return whether an adjusted ratio is significant in its own right. A check of a finding has no such test."""
    return isinstance(ratio, AdjustedDifferentialRow) and bool(ratio.significant)


def _adjustments_to_show(
    view: View, usable: Sequence[_AdjustmentKey], ratios: Mapping[_AdjustmentKey, _RatiosByPair]
) -> list[_AdjustmentKey]:
    """Return the adjustments to show: first those that bear on a gap, and among equals those of plain variables.

    An adjustment bears on a gap if one of its ratios is significant either before it or after it.
    """
    bear_on_a_gap = set()
    for key, by_pair in ratios.items():
        if any(ratio.remainder or _is_significant(ratio) for ratio in by_pair.values()):
            bear_on_a_gap.add(key)
    # An occasional rate, such as that of failed comparisons, is listed only if it has a gap.
    wanted = [key for key in usable if key in bear_on_a_gap or not metric_entry(key.metric).occasional]

    plain_variables = view.plan.variables if view.plan else ()
    metrics = main_metrics_first(key.metric for key in wanted)
    wanted.sort(
        key=lambda key: (key not in bear_on_a_gap, key.variable not in plain_variables, metrics.index(key.metric))
    )
    return wanted[:_MOST_ADJUSTMENTS]


def _ratios_table(view: View, system: str, ratios: Mapping[_AdjustmentKey, _RatiosByPair], left_out: int) -> Table:
    """Return the table of crude beside adjusted ratios. `left_out` is the number of adjustments that it lacks."""
    footnotes = Footnotes()
    rows = banded(
        (key.title(view), _ratio_rows(view, system, key, by_pair, footnotes)) for key, by_pair in ratios.items()
    )
    numeric_columns = number_columns("Crude ratio", "Adjusted ratio", "p adjusted")
    return Table(
        f"Crude and adjusted ratios, with {view.confidence_label} intervals{view.caption_suffix(system)}",
        ["Higher over lower", *numeric_columns, "What is left of the gap", "Note"],
        rows,
        notes=[*footnotes.texts, *left_out_note(left_out, what="adjustments", result_table="adjusted_rates")],
        name=f"adjusted ratios {view.system_label(system)}",
    )


def _ratio_rows(
    view: View, system: str, key: _AdjustmentKey, by_pair: _RatiosByPair, footnotes: Footnotes
) -> Iterator[list[Cell]]:
    """Yield the rows of one adjustment's first few pairs of groups. In each, the higher crude rate comes first.

    Pairs with a significant crude or adjusted ratio come first, and then those with the highest lower limit of the
    crude gap (`gap_lower_limit`).
    """
    adjusted_pairs = []
    for pair in view.pairs(SystemMetric(system, key.metric), key.variable):
        ratio = by_pair.get(frozenset((pair.higher, pair.lower)))
        if ratio:
            adjusted_pairs.append((pair, ratio))

    def significant_then_widest(pair_and_ratio: tuple[GroupPair, _AdjustedRatio]) -> tuple[bool, float]:
        pair, ratio = pair_and_ratio
        return not (pair.significant or _is_significant(ratio)), -pair.gap_lower_limit

    adjusted_pairs.sort(key=significant_then_widest)
    # This is the adjustment and the pair, if the table of findings has an established gap that only they show.
    established = None
    for row in view.findings.rows_of(SystemMetric(system, key.metric)):
        if row.variable == key.variable and row.standing == "established":
            established = row.by, {row.group, row.versus}
    note_on_others = None
    if len(adjusted_pairs) > _MOST_PAIRS:
        note_on_others = f"The {_MOST_PAIRS} clearest of {len(adjusted_pairs):,} pairs. results.json has all."
    for pair, ratio in adjusted_pairs[:_MOST_PAIRS]:
        yield [
            f"{pair.higher} / {pair.lower}",
            two_line_cell(pair.span("ratio")),
            two_line_cell(seen_from(pair.higher, ratio)),
            p_value(ratio.p_adjusted) if isinstance(ratio, AdjustedDifferentialRow) else "",
            _what_is_left(ratio, is_established=established == (key.by, {pair.higher, pair.lower})),
            footnotes.cite(ratio.note, note_on_others),
        ]


def _what_is_left(ratio: _AdjustedRatio, is_established: bool) -> Cell:
    """Return the verdict on a gap after adjustment. An adjusted ratio without an interval cannot tell."""
    if ratio.lower is None:
        return Mark(REMAINDER_WORDS["cannot_tell"], "unsure")
    if ratio.remainder == "cannot_tell" and (ratio.lower > 1 or (ratio.upper or 1) < 1):
        return Mark(WEAKLY_SHOWN, "unsure")
    if ratio.remainder:
        return Mark(REMAINDER_WORDS[ratio.remainder], _REMAINDER_TONES.get(ratio.remainder, "unsure"))
    if is_established:
        return Mark("an established gap that the crude ratio hides", "bad")
    if _is_significant(ratio):
        return Mark("a lead that the crude ratio hides", "unsure")
    return "no finding"


def _rates_table(view: View, system: str, rates: Mapping[_AdjustmentKey, Sequence[AdjustedRateRow]]) -> Table:
    """Return the table of each group's crude rate beside its adjusted one."""
    footnotes = Footnotes()
    table_rows = banded((key.title(view), _rate_rows(view, rows, footnotes)) for key, rows in rates.items())
    left_out = sum(max(0, len(rows) - _MOST_GROUPS) for rows in rates.values())
    columns: list[Column | str] = ["Group", *number_columns("Crude rate", "Adjusted rate", "Trials kept"), "Note"]
    return Table(
        f"Crude and adjusted rates, with {view.confidence_label} intervals{view.caption_suffix(system)}",
        columns,
        table_rows,
        notes=[*footnotes.texts, *left_out_note(left_out, what="groups’ rates", result_table="adjusted_rates")],
        name=f"adjusted rates {view.system_label(system)}",
    )


def _rate_rows(view: View, rows: Sequence[AdjustedRateRow], footnotes: Footnotes) -> Iterator[list[Cell]]:
    """Yield the rows of one adjustment's groups with the highest rates, or a single row if it could not be made."""
    first = rows[0]
    if first.reason:
        # The reason why it could not be made is in the note, and none of the trials were kept.
        yield ["Every group", "", "", "0%", footnotes.cite(first.note)]
        return
    crude_rates = view.groups(SystemMetric(first.system, first.metric), first.variable)
    highest_first = sorted(rows, key=lambda row: -(row.estimate or 0))
    kept_groups = {row.group for row in highest_first[:_MOST_GROUPS]}
    for row in rows:
        if row.group in kept_groups:
            yield [
                row.group,
                two_line_cell(crude_rates.get(row.group), percent),
                two_line_cell(row, percent),
                percent(row.share_kept),
                footnotes.cite(row.note),
            ]
