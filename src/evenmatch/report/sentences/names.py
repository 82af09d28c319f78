"""How the first page names vendors, systems and groups in the middle of a sentence."""

from collections.abc import Iterable, Sequence

from evenmatch.plan.labels import MISSING
from evenmatch.report.view import View
from evenmatch.report.wording import listed
from evenmatch.result.base import SUPPRESSED, grouped

_DEFAULT_SYSTEM = "system"


def named(name: str) -> str:
    """Return a vendor's or a system's name, in quotation marks unless it reads as one name without them."""
    if name == _DEFAULT_SYSTEM:
        return "the system"
    reads_as_name = name[:1].isupper() and "," not in name and " and " not in name
    return name if reads_as_name else f"“{name}”"


def all_named(names: Iterable[str]) -> str:
    """List every one of some vendors or systems, however many there are."""
    return all_listed(named(name) for name in names)


def all_listed(items: Iterable[str], joiner: str = "and") -> str:
    """Join every distinct item, as in "a, b and c"."""
    distinct = list(dict.fromkeys(items))
    return listed(distinct, most=len(distinct), joiner=joiner)


def vendor_noun(view: View) -> str:
    """Return "vendor", or "system" if the plan names no vendor and so each system stands for itself."""
    return "vendor" if view.plan and any(system.vendor for system in view.plan.systems.values()) else "system"


def group_name(variable: str | None, group: str) -> str:
    """Name a group with its variable, as in: “60+” (age)."""
    if group == MISSING:
        return f"people with no value for {variable}"
    if SUPPRESSED in (variable, group):
        return "a group that this edition does not show"
    return f"“{group}” ({variable})"


def group_names(groups: Sequence[tuple[str | None, str]], most: int = 6) -> str:
    """Name some groups, each given with its variable. Of more than `most`, give the number and the variables."""
    distinct = list(dict.fromkeys(groups))
    unnamed = [group_name(*pair) for pair in distinct if {MISSING, SUPPRESSED} & set(pair)]
    by_variable = grouped((pair for pair in distinct if not {MISSING, SUPPRESSED} & set(pair)), lambda pair: pair[0])
    if len(distinct) - len(unnamed) > most:
        variables = all_listed(str(variable) for variable in by_variable)
        return all_listed([f"{len(distinct) - len(unnamed):,} groups by {variables}", *unnamed])
    names = []
    for variable, pairs in by_variable.items():
        names += [f"“{group}”" for _, group in pairs[:-1]]
        names.append(group_name(variable, pairs[-1][1]))
    return listed([*names, *dict.fromkeys(unnamed)], most=len(distinct))
