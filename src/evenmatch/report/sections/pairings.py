"""Who is falsely matched with whom, and how the miss rate falls with rank."""

from collections.abc import Iterator, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.report.document import Block, Column, Figure, Fold, Picture, Table, Text, banded, numbers
from evenmatch.report.plots.curves import Axis, Points, curves
from evenmatch.report.plots.heat import heat_map
from evenmatch.report.sections.parts import (
    EVERYONE,
    compared_groups,
    featured,
    named_groups,
    not_drawn,
)
from evenmatch.report.view import Outcome, View, grouped
from evenmatch.report.wording import capital, count, interval, per_10000, percent, points
from evenmatch.result.rates import Counted

MOST_GROUPS = 40
MOST_LISTED = 36
FEW_TRIALS = 100

Pairing = tuple[str, str, str, Counted]
"""A variable, the groups of both sides, and their counts."""


def _heat(view: View, outcome: Outcome, cells: Sequence[Pairing], what: str, other: str) -> Picture:
    variable = cells[0][0]
    rates = {(first, second): row.estimate for _, first, second, row in cells if row.estimate is not None}
    order = [row.group for row in view.results.groups if row.variable == variable]
    highest = list(dict.fromkeys(group for key in sorted(rates, key=lambda key: -rates[key]) for group in key))
    down, across = (
        [group for group in dict.fromkeys([*order, *highest]) if group in side]
        for side in ({key[index] for key in rates} & set(highest[:MOST_GROUPS]) for index in (0, 1))
    )
    top = max(rates, key=rates.__getitem__)
    alt = (
        f"Heat map of {what} by {variable}. The highest is {per_10000(rates[top])} per 10,000, for {top[0]} with "
        f"{top[1]}."
    )
    return heat_map(
        rates,
        down,
        across,
        ("Probe", f"{other}, by {variable}"),
        alt,
        name=view.file_name("cross_group", outcome, variable),
    )


def _pairings(view: View, outcome: Outcome, found: Sequence[Pairing], what: str, other: str) -> Iterator[Block]:
    found = [cell for cell in found if cell[3].trials]
    by_variable = grouped(found, lambda cell: cell[0])
    shown = [by_variable[variable] for variable in featured(view, [outcome]) if variable in by_variable]
    within = (
        metric_entry(outcome.metric).paired and bool(found) and all(first == second for _, first, second, _ in found)
    )
    if within:
        yield Text("Every non-mated pair lies within one group, so nothing is known of false matches between groups.")
        shown = sorted(shown, key=len)[:1]
    sizes = [(len(cells), len({cell[1] for cell in cells}), len({cell[2] for cell in cells})) for cells in shown]
    caption = (
        f"{capital(what)} per 10,000, for each pairing of groups{view.of(outcome.system)}. Darker is higher."
        + " Some pairings have so few trials that a single error makes them dark."
        * any(cell[3].errors and cell[3].trials < FEW_TRIALS for cells in shown for cell in cells)
        + " Hatched pairings had no trials." * any(cells < down * across for cells, down, across in sizes)
        + f" At most {MOST_GROUPS} groups are shown: those with the highest rates."
        * any(max(size[1:]) > MOST_GROUPS for size in sizes)
    )
    figure = Figure(caption, [_heat(view, outcome, cells, what, other) for cells in shown])
    yield Fold(f"Heat map of {what}", [figure]) if len(view.systems) > 2 else figure
    if shown and not within:
        table = "cross_group" if metric_entry(outcome.metric).paired else "false_alerts"
        yield from not_drawn(view, [outcome], [cells[0][0] for cells in shown], table)
    if not within:
        yield _counts(view, outcome, by_variable, what, other)


def _counts(view: View, outcome: Outcome, by_variable: dict[str, list[Pairing]], what: str, other: str) -> Fold:
    parts = []
    for variable, cells in by_variable.items():
        cut = len(cells) > (MOST_LISTED // 3 if "+" in variable else MOST_LISTED)
        cells = sorted(cells, key=lambda cell: -(cell[3].lower or 0))[: MOST_LISTED // 6] if cut else cells
        rows = [
            [
                first,
                second,
                count(row.trials),
                count(row.errors),
                percent(row.estimate),
                interval(row.lower, row.upper, points),
            ]
            for _, first, second, row in cells
        ]
        parts.append(
            (
                variable + f": the {len(cells)} pairings with the highest lower limits; results.json has all" * cut,
                rows,
            )
        )
    columns: list[Column | str] = [
        "Probe",
        other,
        *numbers("Trials", "Errors", "Rate", f"{view.level} interval, %"),
    ]
    table = Table(f"Counts of {what} for each pairing of groups{view.of(outcome.system)}", columns, banded(parts))
    return Fold(table.caption, [table])


def cross_group(view: View, outcome: Outcome) -> Iterator[Block]:
    rows = view.rows(view.results.cross_group, outcome.system)
    found = [(row.variable, row.probe_group, row.reference_group, row) for row in rows]
    return _pairings(view, outcome, found, "false matches", "Reference")


def false_alerts(view: View, outcome: Outcome) -> Iterator[Block]:
    rows = view.rows(view.results.false_alerts, outcome.system)
    found = [(row.variable, row.probe_group, row.candidate_group, row) for row in rows]
    return _pairings(view, outcome, found, "false alerts", "Top candidate")


def ranks(view: View, outcome: Outcome) -> Iterator[Block]:
    by_group = grouped(view.rows(view.results.ranks, outcome.system), lambda r: (r.variable, r.group))
    every = sorted({row.rank for rows in by_group.values() for row in rows})
    if len(every) < 2:
        return
    for variable in featured(view, [outcome])[:1]:
        groups = {group: by_group.get((variable, group), []) for group in compared_groups(view, outcome, variable)}
        lines: dict[str, dict[str, Points]] = {
            "FNIR": {group: [(row.rank, row.estimate) for row in rows] for group, rows in groups.items()},
            "Misses by rank alone": {
                group: [(row.rank, row.errors_without_threshold / row.trials) for row in rows if row.trials]
                for group, rows in groups.items()
            },
        }
        named = named_groups(view, [outcome], variable)
        pictures = [
            picture
            for title, some in list(lines.items())[: 1 if lines["FNIR"] == lines["Misses by rank alone"] else 2]
            for picture in curves(
                some,
                named,
                Axis("Rank", scale="whole"),
                Axis(title, True),
                f"{title} against rank, by {variable}.",
                name=view.file_name("ranks", outcome, variable),
            )
        ]
        caption = f"Misses as more of each candidate list is read, by {variable}{view.of(outcome.system)}."
        yield Figure(caption + " The second plot ignores the threshold." * (len(pictures) > 1), pictures)
        yield from not_drawn(view, [outcome], [variable], "ranks")
    listed_ranks = sorted({every[0], every[-1], *({2, 3, 5, 10, 20} & set(every))})
    parts = []
    for name, keys in grouped(by_group, lambda key: key[0]).items():
        cells = []
        for key in keys:
            at = {row.rank: f"{percent(row.estimate)} ({row.errors:,})" for row in by_group[key]}
            cells.append(
                [
                    key[1] or EVERYONE,
                    count(by_group[key][0].trials),
                    *(at.get(rank, "") for rank in listed_ranks),
                ]
            )
        parts.append((name or "", cells))
    columns = numbers("Searches", *(f"Rank {rank}" for rank in listed_ranks))
    table = Table(f"FNIR (and misses) at each rank{view.of(outcome.system)}", ["Group", *columns], banded(parts))
    yield Fold(table.caption, [table])
