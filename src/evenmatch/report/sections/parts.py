"""What several sections share."""

from collections.abc import Collection, Iterable, Sequence

from evenmatch.report.document import Block, Fold, Section, Text
from evenmatch.report.findings import findings_of
from evenmatch.report.view import MISSING, Outcome, View
from evenmatch.report.wording import capital, listed, system_name

EVERYONE = "Everyone"
MOST_NAMED = 8


class Footnotes:
    """Rows' notes as numbers in a table, each spelled out once beneath it."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def __call__(self, *notes: str | None) -> str:
        texts = [note for note in notes if note]
        whole = [text for text in texts if not any(text in other != text for other in texts)]
        found = [self._numbers.setdefault(text, len(self._numbers) + 1) for text in whole]
        return " ".join(f"[{index}]" for index in sorted(set(found)))

    @property
    def texts(self) -> list[str]:
        return [f"[{index}] {note}" for note, index in self._numbers.items()]


def each_system(view: View, parts: Iterable[tuple[str, Sequence[Block]]]) -> list[Block]:
    """Blocks as they are for one system, and under a heading each for several."""
    blocks: list[Block] = []
    for system, part in parts:
        blocks += [Section(capital(system_name(system)), part)] if len(view.systems) > 1 else part
    return blocks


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
