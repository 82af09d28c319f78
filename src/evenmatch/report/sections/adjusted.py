"""Gaps in like conditions: crude rates and ratios beside adjusted ones (6.10.2).

A crude rate is the one that a group really met. An adjusted rate gives every group the same mix of some condition or
other variable, such as the site, so a ratio of adjusted rates shows what is left of a gap among like trials. An
adjustment is made because the plan asks for it, or as a robustness check of a significant gap (a *finding*).

The body has every adjustment that the plan asks for, and the clearest pair of the most pressing others that bear on a
gap. Further pairs that bear on a gap are folded away, and what bears on none is left to the result's tables.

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
    EMPTY_SECTION,
    LONG_TABLE,
    Block,
    Cell,
    Column,
    Mark,
    Section,
    Stacked,
    Table,
    Text,
    Tone,
    banded,
    folded,
    folded_if_long,
    number_columns,
)
from evenmatch.report.sections.explanation import (
    explaining_section,
    of_system,
    system_band,
)
from evenmatch.report.sections.layout import Footnotes, two_line_cell
from evenmatch.report.sections.selection import drawn_systems, left_out_note, main_metrics_first
from evenmatch.report.sentences.explanations import ADJUSTING_CAVEAT, REMAINDER_WORDS, WEAKLY_SHOWN, at_same
from evenmatch.report.topics import Topic, topic
from evenmatch.report.view import View
from evenmatch.report.wording import capital, counted, p_value, percent
from evenmatch.result.base import grouped
from evenmatch.result.explain import AdjustedDifferentialRow, AdjustedRateRow
from evenmatch.result.rates import RobustnessRow

_INTRODUCTION = (
    "Groups may have met the system in different conditions, or differ in another variable (6.10.2). An adjusted rate "
    "gives every group the same mix of those, over the levels that all of them share. It shows what is left of a gap "
    "among like trials, and not what causes it. The crude gap is still what these people met. "
) + ADJUSTING_CAVEAT
_MOST_PLANNED_ADJUSTMENTS = 12
"""How many of one system's planned adjustments are shown."""
_MOST_UNPLANNED_IN_THE_BODY = 8
_MOST_UNPLANNED_WITH_RATES = 3
_MOST_FOLDED_PAIRS = 30
_MOST_UNFOLDED_RATES = 20
_MOST_GROUPS = 12
_MOST_PAIRS = 6
_REMAINDER_TONES: dict[str, Tone] = {"still_there": "bad", "smaller": "bad", "mostly_accounted_for": "quiet"}

_AdjustedRatio = AdjustedDifferentialRow | RobustnessRow
"""An adjusted ratio that the plan asked for, or one that checks a finding."""
_RatiosByPair = dict[frozenset[str | None], _AdjustedRatio]
"""One adjustment's ratios, by the set of the two groups that each compares."""


class _AdjustmentKey(NamedTuple):
    """One adjustment: a metric, compared between the groups of `variable`, at the same mix of `by`, such as "site"."""

    system: str
    metric: str
    variable: str
    by: str

    def title(self, view: View) -> str:
        """Return the words for the adjustment, such as "FNMR by sex, at the same site"."""
        return f"{capital(metric_entry(self.metric).label)} by {self.variable}, {at_same(view, self.by)}"

    @property
    def topic(self) -> Topic:
        """The topic that the adjustment's figures are evidence of."""
        return topic("adjusted", self.metric, self.system, self.variable)


class _AdjustedPair(NamedTuple):
    """Two groups' crude gap, with the ratio that an adjustment leaves."""

    key: _AdjustmentKey
    crude: GroupPair
    ratio: _AdjustedRatio
    is_established: bool
    """Whether the table of findings has an established gap that only this adjustment and pair show."""

    @property
    def bears_on_a_gap(self) -> bool:
        """Whether the ratio is significant either before the adjustment or after it."""
        return self.is_established or bool(self.ratio.remainder) or _is_significant(self.ratio)


def adjusted_section(view: View) -> Section:
    """Return the section with the systems' adjusted ratios and rates. It is empty if nothing was adjusted."""
    all_rates = grouped(
        view.results.adjusted_rates, lambda row: _AdjustmentKey(row.system, row.metric, row.variable, row.by)
    )
    # A metric without trials, or with fewer than two groups, has nothing to adjust.
    rates = {key: rows for key, rows in all_rates.items() if rows[0].reason not in ("not_measured", "too_few_groups")}
    if not rates:
        return EMPTY_SECTION
    ratios = _adjusted_ratios(view)
    pairs = {key: _adjusted_pairs(view, key, ratios.get(key, {})) for key in rates}
    planned, unplanned = _adjustments_to_show(view, pairs)

    in_the_body, further = _pairs_to_show(view, pairs, planned, unplanned)

    shown_rates = {key: rates[key] for key in (*planned, *unplanned[:_MOST_UNPLANNED_WITH_RATES])}
    rates_table = _rates_table(view, shown_rates, unshown=len(rates) - len(shown_rates))
    blocks: list[Block] = [
        _ratios_table(view, "Crude and adjusted ratios", in_the_body, name="adjusted ratios"),
        folded_if_long(rates_table, _MOST_UNFOLDED_RATES) if planned else folded(rates_table),
        folded(_ratios_table(view, "Further crude and adjusted ratios", further, name="further adjusted ratios")),
    ]
    left_out = sum(len(key_pairs) for key_pairs in pairs.values()) - len(in_the_body) - len(further)
    if not planned and not unplanned:
        blocks.append(Text("No adjustment that could be made bears on a significant gap, or brings one to light."))
    if left_out:
        remark = (
            f"To save room, this leaves out {counted(left_out, 'pair')} of groups, those without a gap first. "
            "The tables “adjusted_rates”, “adjusted_differentials” and “robustness” of results.json have all."
        )
        blocks.append(Text(remark, "aside"))
    return explaining_section("Gaps in like conditions", "adjusted", _INTRODUCTION, blocks)


def _adjusted_ratios(view: View) -> dict[_AdjustmentKey, _RatiosByPair]:
    """Return the adjusted ratios by adjustment and by pair of groups.

    A ratio that the plan asked for is preferred to one that checks a finding, unless it has no interval.
    """
    candidates: list[tuple[str, _AdjustedRatio]] = [(row.by, row) for row in view.results.adjusted_differentials]
    for check in view.results.robustness:
        adjusted_for = adjustment_of(check)
        if adjusted_for is not None:
            candidates.append((adjusted_for, check))

    ratios: dict[_AdjustmentKey, _RatiosByPair] = {}
    for by, row in candidates:
        if row.measure == "ratio":
            by_pair = ratios.setdefault(_AdjustmentKey(row.system, row.metric, row.variable or "", by), {})
            pair = frozenset((row.group, row.versus))
            if pair not in by_pair or by_pair[pair].lower is None:
                by_pair[pair] = row
    return ratios


def _is_significant(ratio: _AdjustedRatio) -> bool:
    """Return whether an adjusted ratio is significant in its own right. A check of a finding has no such test."""
    return isinstance(ratio, AdjustedDifferentialRow) and bool(ratio.significant)


def _adjusted_pairs(view: View, key: _AdjustmentKey, by_pair: _RatiosByPair) -> list[_AdjustedPair]:
    """Return one adjustment's pairs of groups, from the clearest on.

    An established gap that only the adjustment shows comes first, then the pairs that bear on a gap, and among equals
    those with the highest lower limit of the crude gap (`gap_lower_limit`).
    """
    system_metric = SystemMetric(key.system, key.metric)
    established = [
        {row.group, row.versus}
        for row in view.findings.rows_of(system_metric)
        if (row.variable, row.by, row.standing) == (key.variable, key.by, "established")
    ]
    pairs = []
    for crude in view.pairs(system_metric, key.variable):
        ratio = by_pair.get(frozenset((crude.higher, crude.lower)))
        if ratio:
            pairs.append(_AdjustedPair(key, crude, ratio, is_established={crude.higher, crude.lower} in established))
    pairs.sort(key=lambda pair: (not pair.is_established, not pair.bears_on_a_gap, -pair.crude.gap_lower_limit))
    return pairs


def _adjustments_to_show(
    view: View, pairs: Mapping[_AdjustmentKey, Sequence[_AdjustedPair]]
) -> tuple[list[_AdjustmentKey], list[_AdjustmentKey]]:
    """Return the adjustments that the plan asks for, and the others that bear on a gap, each most pressing first."""
    bear_on_a_gap = {key for key, key_pairs in pairs.items() if key_pairs and key_pairs[0].bears_on_a_gap}
    plain_variables = view.plan.variables if view.plan else ()
    metrics = main_metrics_first(key.metric for key in pairs)

    def most_pressing_first(key: _AdjustmentKey) -> tuple[int, ...]:
        return (
            not any(pair.is_established for pair in pairs[key]),
            key not in bear_on_a_gap,
            view.is_exploratory(key.metric),
            key.variable not in plain_variables,
            metrics.index(key.metric),
        )

    in_order = sorted(pairs, key=most_pressing_first)
    # An occasional rate, such as that of failed comparisons, is listed only if it has a gap.
    wanted = [key for key in in_order if key in bear_on_a_gap or not metric_entry(key.metric).occasional]
    planned = []
    for system in drawn_systems(view):
        planned += [key for key in wanted if key.system == system and _is_planned(view, key)][
            :_MOST_PLANNED_ADJUSTMENTS
        ]
    return planned, [key for key in wanted if key in bear_on_a_gap and key not in planned]


def _pairs_to_show(
    view: View,
    pairs: Mapping[_AdjustmentKey, Sequence[_AdjustedPair]],
    planned: Sequence[_AdjustmentKey],
    unplanned: Sequence[_AdjustmentKey],
) -> tuple[list[_AdjustedPair], list[_AdjustedPair]]:
    """Return the pairs for the body, and those to fold away.

    A planned adjustment has its clearest pair in the body, and its other pairs too if its metric is not exploratory and
    the table stays short.
    """
    planned_pairs = {key: pairs[key][:_MOST_PAIRS] for key in planned}
    is_short = sum(len(key_pairs) for key_pairs in planned_pairs.values()) <= LONG_TABLE
    in_the_body: list[_AdjustedPair] = []
    folded_away: list[_AdjustedPair] = []
    for key, key_pairs in planned_pairs.items():
        room = _MOST_PAIRS if is_short and not view.is_exploratory(key.metric) else 1
        in_the_body += key_pairs[:room]
        folded_away += key_pairs[room:]

    others: list[_AdjustedPair] = []
    for position, key in enumerate(unplanned):
        room = 1 if position < _MOST_UNPLANNED_IN_THE_BODY else 0
        in_the_body += pairs[key][:room]
        others += [pair for pair in pairs[key][room:] if pair.bears_on_a_gap]
    return in_the_body, folded_away + others[:_MOST_FOLDED_PAIRS]


def _is_planned(view: View, key: _AdjustmentKey) -> bool:
    """Return whether the plan's `adjust` asks for an adjustment."""
    held_equal = set(view.results.parts_of(key.by))
    requests = view.plan.adjust if view.plan else ()
    # A request that names no variable is for each of them, which is then not also held equal.
    return any(
        request.variable in (None, key.variable)
        and held_equal == set(request.by) - set(view.results.parts_of(key.variable))
        for request in requests
    )


def _ratios_table(view: View, title: str, pairs: Sequence[_AdjustedPair], name: str) -> Table:
    """Return a table of crude beside adjusted ratios, with a band for each system. The higher crude rate is on top."""
    footnotes = Footnotes()
    parts = []
    for system in view.systems:
        rows: list[list[Cell]] = [
            [
                Stacked(f"{pair.crude.higher} / {pair.crude.lower}", pair.key.title(view)),
                _what_is_left(pair.ratio, pair.is_established),
                two_line_cell(pair.crude.span("ratio")),
                two_line_cell(seen_from(pair.crude.higher, pair.ratio)),
                p_value(pair.ratio.p_adjusted) if isinstance(pair.ratio, AdjustedDifferentialRow) else "",
                footnotes.cite(pair.ratio.note),
            ]
            for pair in pairs
            if pair.key.system == system
        ]
        parts.append((system_band(view, system), rows))
    numeric_columns = number_columns("Crude ratio", "Adjusted ratio", "p adjusted")
    return Table(
        f"{title}, with {view.confidence_label} intervals",
        [Column("Higher over lower", "prose"), "What is left of the gap", *numeric_columns, "Note"],
        banded(parts),
        notes=footnotes.texts,
        name=name,
        topics=list(dict.fromkeys(pair.key.topic for pair in pairs)),
    )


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


def _rates_table(view: View, rates: Mapping[_AdjustmentKey, Sequence[AdjustedRateRow]], unshown: int) -> Table:
    """Return the table of each group's crude rate beside its adjusted one. It lacks `unshown` of the adjustments."""
    footnotes = Footnotes()
    table_rows = banded(
        (of_system(view, key.system, key.title(view)), _rate_rows(view, rows, footnotes)) for key, rows in rates.items()
    )
    hidden_groups = sum(max(0, len(rows) - _MOST_GROUPS) for rows in rates.values())
    cuts = left_out_note(unshown, what="adjustments", result_table="adjusted_rates")
    cuts += left_out_note(hidden_groups, what="groups’ rates", result_table="adjusted_rates")
    columns: list[Column | str] = ["Group", *number_columns("Crude rate", "Adjusted rate", "Trials kept"), "Note"]
    return Table(
        f"Crude and adjusted rates, with {view.confidence_label} intervals",
        columns,
        table_rows,
        notes=[*footnotes.texts, *cuts],
        name="adjusted rates",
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
