"""Who is falsely matched with whom: heat maps and counts of false positives for each pairing of two groups.

In a 1:1 comparison a pairing is the probe's group with the reference's. In a 1:N search it is the probe's group with
that of the top candidate.

- `view` holds the result's tables (`view.results`) and look-ups into them.
  `view.confidence_label` is the confidence level as text, such as "95%".
- A *false alert* is a false positive in a 1:N search.
- The *featured* variables are the few demographic variables that get charts, chiefly those with a significant gap.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import SystemMetric
from evenmatch.report.document import Block, Figure, Picture, Table, Text, banded, number_columns
from evenmatch.report.plots.heat import heat_map
from evenmatch.report.sections.layout import counts_and_rate_cells
from evenmatch.report.sections.outcomes import Outcome
from evenmatch.report.sections.selection import (
    featured_variables,
    has_many_systems,
    leading_systems,
    undrawn_variables_remark,
)
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import capital, per_10000, systems_named
from evenmatch.result.base import grouped
from evenmatch.result.rates import Counted

_MOST_GROUPS_DRAWN = 40
_MOST_LISTED = 36
"""The table of counts lists all of a variable's pairings if there are at most this many."""
_MOST_LISTED_WHERE_CROWDED = 12
"""The same for an intersection, or for a study of many systems."""
_LISTED_AMONG_TOO_MANY = 6
"""The number of pairings that are listed where there are too many to list them all."""
_FEW_TRIALS = 100
"""With fewer trials than this, a single error makes a pairing's cell dark."""


class _GroupPairing(NamedTuple):
    """The trials in which the probe is of one group, and the reference or top candidate of another or the same."""

    system: str
    variable: str
    probe_group: str
    other_group: str
    counts: Counted


class _PairingWords(NamedTuple):
    """The words that differ between 1:1 comparisons and 1:N searches."""

    errors: str
    """What the false positives are called."""
    trials: str
    """What the trials are called."""
    other_side: str
    """What the probe is matched with."""
    result_table: str
    """The table of results.json that has every pairing."""


def false_match_blocks(view: View, outcome: Outcome) -> Iterator[Block]:
    """Return the heat maps and counts of false matches, by the groups of the probe and the reference."""
    pairings = []
    for system in view.systems:
        for variable, rows in view.cross_group.stored(system).items():
            label_of = cache(partial(view.labels.group, view.labels.variable_key(variable)))
            pairings += [
                _GroupPairing(system, variable, label_of(row.probe_group), label_of(row.reference_group), row)
                for row in rows
                if row.trials
            ]
    words = _PairingWords(errors="false matches", trials="attempts", other_side="Reference", result_table="cross_group")
    return _pairing_blocks(view, outcome, pairings, words)


def false_alert_blocks(view: View, outcome: Outcome) -> Iterator[Block]:
    """Return the heat maps and counts of false alerts, by the groups of the probe and the top candidate."""
    pairings = [
        _GroupPairing(row.system, row.variable, row.probe_group, row.candidate_group, row)
        for row in view.results.false_alerts
        if row.trials
    ]
    words = _PairingWords(
        errors="false alerts", trials="searches", other_side="Top candidate", result_table="false_alerts"
    )
    return _pairing_blocks(view, outcome, pairings, words)


def _pairing_blocks(
    view: View, outcome: Outcome, pairings: Sequence[_GroupPairing], words: _PairingWords
) -> Iterator[Block]:
    """Yield heat maps for the featured variables, and a table of the counts.

    For one system the table has every variable, and for several only the featured ones. If every 1:1 non-mated trial
    is within one group, yield only a remark that says so and one map.
    """
    if not pairings:
        return
    featured = featured_variables(view, outcome.measured)
    systems = leading_systems(view, outcome.measured)
    by_map = grouped(pairings, lambda pairing: (pairing.system, pairing.variable))
    maps = [by_map[system, variable] for system in systems for variable in featured if (system, variable) in by_map]

    none_across_groups = all(pairing.probe_group == pairing.other_group for pairing in pairings)
    if none_across_groups and metric_entry(outcome.metric).has_two_people:
        yield Text("Every non-mated pair lies within one group, so nothing is known of false matches between groups.")
        # Such a map only repeats the groups' own rates, so the smallest one is enough.
        yield _heat_figure(view, outcome.metric, sorted(maps, key=len)[:1], words)
        return

    yield _heat_figure(view, outcome.metric, maps, words)
    if maps:
        yield from undrawn_variables_remark(view, outcome.measured, featured, words.result_table)
    if len(systems) < len(outcome.measured):
        yield Text(f"To save room, the maps are of {systems_named(systems)} only.", "aside")
    listed = [own for (_, variable), own in by_map.items() if variable in featured or len(outcome.measured) == 1]
    yield _counts_table(view, outcome.metric, listed, words)


def _heat_figure(view: View, metric: str, maps: Sequence[Sequence[_GroupPairing]], words: _PairingWords) -> Figure:
    """Return a figure with a heat map for each item of `maps`, which is one system's pairings by one variable."""
    has_errors_in_few_trials = False
    has_untried_pairings = False
    has_too_many_groups = False
    for pairings in maps:
        row_count = len({pairing.probe_group for pairing in pairings})
        column_count = len({pairing.other_group for pairing in pairings})
        if any(pairing.counts.errors and pairing.counts.trials < _FEW_TRIALS for pairing in pairings):
            has_errors_in_few_trials = True
        if len(pairings) < row_count * column_count:
            has_untried_pairings = True
        if max(row_count, column_count) > _MOST_GROUPS_DRAWN:
            has_too_many_groups = True

    caption = f"{capital(words.errors)} per 10,000 {words.trials}, for each pairing of groups. Darker is higher."
    if has_errors_in_few_trials:
        caption += " Some pairings have so few trials that a single error makes them dark."
    if has_untried_pairings:
        caption += " Hatched pairings had no trials."
    if has_too_many_groups:
        caption += f" At most {_MOST_GROUPS_DRAWN} groups are shown: those with the highest rates."

    pictures = [_heat_picture(view, metric, pairings, words) for pairings in maps]
    return Figure(caption, pictures, [topic("pairings", metric, pairings[0].system) for pairings in maps])


def _heat_picture(view: View, metric: str, pairings: Sequence[_GroupPairing], words: _PairingWords) -> Picture:
    """Return the heat map of one variable. If it has too many groups, those in the highest pairings are kept."""
    system, variable = pairings[0].system, pairings[0].variable
    rates = {
        (pairing.probe_group, pairing.other_group): pairing.counts.estimate
        for pairing in pairings
        if pairing.counts.estimate is not None
    }
    highest_first = sorted(rates, key=lambda groups: -rates[groups])
    ranked_groups: dict[str, None] = {}
    for groups in highest_first:
        ranked_groups.update(dict.fromkeys(groups))
    kept = list(ranked_groups)[:_MOST_GROUPS_DRAWN]

    # The groups stand in the result's own order. Any that the subject table does not list come last.
    listed_groups = [row.group for row in view.results.groups if row.variable == variable]
    in_order = [group for group in dict.fromkeys([*listed_groups, *kept]) if group in kept]
    probe_groups = {probe_group for probe_group, _ in rates}
    other_groups = {other_group for _, other_group in rates}

    top_probe_group, top_other_group = highest_first[0]
    alt = (
        f"Heat map of {words.errors} by {variable}. The highest is {per_10000(rates[highest_first[0]])} per 10,000, "
        f"for {top_probe_group} with {top_other_group}."
    )
    return heat_map(
        rates,
        rows=[group for group in in_order if group in probe_groups],
        columns=[group for group in in_order if group in other_groups],
        row_title=f"Probe{view.caption_suffix(system)}",
        column_title=f"{words.other_side}, by {variable}",
        alt=alt,
        name=view.file_name("cross_group", SystemMetric(system, metric), variable),
    )


def _counts_table(view: View, metric: str, maps: Sequence[Sequence[_GroupPairing]], words: _PairingWords) -> Table:
    """Return the table of each pairing's counts. Each item of `maps` is one system's pairings by one variable.

    For a variable with too many pairings, it lists only the few whose rates have the highest lower limits.
    """
    parts = []
    for pairings in maps:
        system, variable = pairings[0].system, pairings[0].variable
        is_crowded = view.results.is_intersection(variable) or has_many_systems(view)
        room = _MOST_LISTED_WHERE_CROWDED if is_crowded else _MOST_LISTED
        title = f"{system}, by {variable}" if view.system_label(system) else variable
        shown = pairings
        if len(pairings) > room:
            shown = sorted(pairings, key=lambda pairing: -(pairing.counts.lower or 0))[:_LISTED_AMONG_TOO_MANY]
            title += f": the {len(shown)} pairings with the highest lower limits; results.json has all"
        rows = [[pairing.probe_group, pairing.other_group, *counts_and_rate_cells(pairing.counts)] for pairing in shown]
        parts.append((title, rows))
    numeric_columns = number_columns(capital(words.trials), "Errors", "Rate", f"{view.confidence_label} interval, %")
    caption = f"Counts of {words.errors} for each pairing of groups"
    topics = [topic("pairings", metric, pairings[0].system) for pairings in maps]
    return Table(caption, ["Probe", words.other_side, *numeric_columns], banded(parts), topics=topics)
