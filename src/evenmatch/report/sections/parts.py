"""What several sections share."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Protocol, TypeVar

from evenmatch.report.claims.gaps import all_findings, findings_of, firmness, ranked
from evenmatch.report.document import Band, Block, Cell, Fold, Section, Table, Text, banded
from evenmatch.report.view import MISSING, Outcome, Pair, View, grouped
from evenmatch.report.wording import capital, count, counted, interval, listed, percent, points, system_name
from evenmatch.result.rates import Counted

EVERYONE = "Everyone"
MOST_NAMED = 8
MOST_SYSTEMS_DRAWN = 6
MOST_SYSTEMS_TABLED = 60
MOST_PAIRS = 28
MOST_CROSSED_PAIRS = 6


class _OfGroup(Protocol):
    @property
    def variable(self) -> str | None: ...
    @property
    def group(self) -> str | None: ...


V = TypeVar("V", bound=_OfGroup)


class Footnotes:
    """Rows' notes as numbers in a table, each spelled out once beneath it."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def cite(self, *notes: str | None) -> str:
        texts = [note for note in notes if note]
        whole = [text for text in texts if not any(text in other != text for other in texts)]
        found = [self._numbers.setdefault(text, len(self._numbers) + 1) for text in whole]
        return " ".join(f"[{index}]" for index in sorted(set(found)))

    __call__ = cite  # moved

    @property
    def texts(self) -> list[str]:
        return [f"[{index}] {note}" for note, index in self._numbers.items()]


def each_system(view: View, parts: Iterable[tuple[str, Sequence[Block]]]) -> list[Block]:
    """Blocks as they are for one system, and under a heading each for several."""
    blocks: list[Block] = []
    for system, part in parts:
        blocks += [Section(capital(system_name(system)), part)] if len(view.systems) > 1 else part
    return blocks


def drawn_systems(view: View) -> list[str]:
    """The systems that get figures: all of a few, or of many the three with the most pressing gaps."""
    if len(view.systems) <= MOST_SYSTEMS_DRAWN:
        return view.systems
    pressing = [one.outcome.system for one in ranked(view, all_findings(view))]
    chosen = list(dict.fromkeys([*pressing, *view.systems]))[:3]
    return [system for system in view.systems if system in chosen]


def for_systems(view: View, systems: Sequence[str], part: Callable[[str], Iterable[Block]]) -> list[Block]:
    """The part of each of these systems, and a remark if others have none."""
    parts = [(system, blocks) for system in systems if (blocks := list(part(system)))]
    rest = len(view.systems) - len(systems)
    remark = Text(f"To save room, this leaves out {counted(rest, 'system')}. results.json has them all.", "aside")
    return [*[remark] * bool(rest and parts), *each_system(view, parts)]


def most_pairs(view: View, outcome: Outcome, variable: str) -> int:
    """An intersection mostly repeats its parts, so it lists few pairs, and outside the plan only the clearest."""
    if "+" not in variable:
        return MOST_PAIRS
    return 1 if view.results.is_exploratory(outcome.metric) else MOST_CROSSED_PAIRS


def listed_pairs(view: View, outcome: Outcome, variable: str) -> tuple[str, list[Pair]]:
    """A table's title for a variable, and its pairs: the significant first.

    Of many pairs, and of an exploratory outcome's, only the clearest are listed.
    """
    pairs = sorted(view.pairs(outcome, variable), key=lambda pair: not pair.significant)
    most = most_pairs(view, outcome, variable)
    significant = sum(pair.significant for pair in pairs)
    if view.results.is_exploratory(outcome.metric):
        most = min(most, max(significant, 1))
    if len(pairs) <= most:
        return variable, pairs
    shown = sorted(pairs, key=lambda pair: (not pair.significant, -firmness(pair)))[: min(most, max(significant, 2))]
    clearest = f"{len(shown)} clearest" if len(shown) > 1 else "clearest"
    title = f"{variable}: the {clearest} of {len(pairs):,} pairs, with {significant:,} significant"
    return f"{title}; results.json has all", shown


def by_variable(
    rows: Iterable[V], cells: Callable[[V], Sequence[Cell]], whole: str = EVERYONE
) -> list[Sequence[Cell] | Band]:
    """A table's rows under their variables, each beginning with its group."""
    parts = grouped(rows, lambda row: row.variable).items()
    return banded((name or "", [[row.group or whole, *cells(row)] for row in found]) for name, found in parts)


def counts_and_rate(row: Counted) -> list[str]:
    return [count(row.trials), count(row.errors), percent(row.estimate), interval(row.lower, row.upper, points)]


def folded(table: Table) -> Fold:
    return Fold(table.caption, [table])


def first_then_folded(title: str, parts: Sequence[Sequence[Block]]) -> list[Block]:
    rest = [block for part in parts[1:] for block in part]
    return [*(parts[0] if parts else ()), Fold(title, rest)]


def featured(view: View, outcomes: Sequence[Outcome]) -> list[str]:
    """The few variables that get figures: those with findings, or else one. Plain ones come first."""
    sizes = {
        variable: len(compared_groups(view, outcome, variable))
        for outcome in reversed(outcomes)
        for variable in view.variables(outcome)
    }
    significant = [one.variable for outcome in outcomes for one in findings_of(view, outcome).significant]

    def plain_first(variables: Iterable[str]) -> list[str]:
        usable = [variable for variable in dict.fromkeys(variables) if sizes[variable] > 1]
        return sorted(usable, key=lambda variable: (sizes[variable] > MOST_NAMED, "+" in variable))

    return plain_first(significant)[: max(1, 4 - len(view.systems))] or plain_first(sizes)[:1]


def not_drawn(view: View, outcomes: Sequence[Outcome], drawn: Collection[str | None], table: str) -> list[Text]:
    """A remark that names the variables which could have had a figure, and the result's table that has them."""
    usable = (
        variable
        for outcome in outcomes
        for variable in view.variables(outcome)
        if variable not in drawn and len(compared_groups(view, outcome, variable)) > 1
    )
    rest = listed(list(dict.fromkeys(usable)), joiner="or")
    remark = f"To save room, these are not drawn by {rest}. The table “{table}” of results.json has every variable."
    return [Text(remark, "aside")] * bool(rest)


def featured_or_everyone(view: View, outcomes: Sequence[Outcome]) -> list[str | None]:
    return [*featured(view, outcomes)] or [None]


def compared_groups(view: View, outcome: Outcome, variable: str) -> dict[str, float]:
    return {
        group: value.estimate
        for group, value in view.groups(outcome, variable).items()
        if group != MISSING and not value.withheld and value.estimate is not None
    }


def named_groups(view: View, outcomes: Sequence[Outcome], variable: str) -> list[str]:
    """The groups that get a colour: all of them, or where there are too many the extremes of each outcome."""
    values = [compared_groups(view, outcome, variable) for outcome in outcomes]
    groups = list(dict.fromkeys(group for some in values for group in some))
    if len(groups) <= MOST_NAMED:
        return groups
    ordered = [sorted(some, key=some.__getitem__) for some in values]
    extremes = {group for some in ordered for group in (*some[:1], *some[-2:])}
    return [group for group in groups if group in extremes][:MOST_NAMED]
