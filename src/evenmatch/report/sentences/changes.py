"""Sentences on what changed between two results, for the first page of a diff or a revised report and for the terminal.

The tables are in `result/diff.py`. A rate is *shown* to be worse or better only if its adjusted test says so. A rate of
which that is not shown may still have changed, so it is never said to be the same. The sentences on verdicts are in
`changed_verdicts.py`.
"""

from collections.abc import Iterator, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.statements import is_stated
from evenmatch.report.document import Linked
from evenmatch.report.sentences.changed_verdicts import (
    VERDICTS_TOPIC,
    vendor_flags,
    vendor_sentence,
    verdict_sentences,
    whom,
)
from evenmatch.report.sentences.departures import departure_sentence
from evenmatch.report.sentences.names import named
from evenmatch.report.topics import Topic
from evenmatch.report.view import View
from evenmatch.report.wording import (
    capital,
    counted,
    first_few,
    interval,
    listed,
    number,
    paragraph,
    percent,
    quoted,
    system_name,
    systems_named,
)
from evenmatch.result.base import grouped
from evenmatch.result.diff import (
    CHANGE_REASONS,
    INDEPENDENT_RUNS,
    Change,
    ComparedResultRow,
    FindingChangeRow,
    RateChangeRow,
    UnmatchedRow,
)

RATES_TOPIC: Topic = ("changes", "rates")
EVERYONE_TOPIC: Topic = ("changes", "everyone")
GAPS_TOPIC: Topic = ("changes", "gaps")
PLAN_TOPIC: Topic = ("changes", "plan")
INPUTS_TOPIC: Topic = ("changes", "inputs")
CAUTIONS_TOPIC: Topic = ("changes", "cautions")

_MOST_ITEMS = 6
_MOST_NAMES = 4
_MOST_IN_REVISION = 2
"""A revised report's first page gives this many sentences of each kind."""
_HASH_DIGITS = 12
_DATE = len("YYYY-MM-DD")
_STANDING_WORDS = {
    "established": "established",
    "confounded": "shown, though something else may account for it",
    "lead": "only a lead",
    None: "not shown",
}


def rate_topic(row: RateChangeRow) -> Topic:
    """Return the topic of the table that has a rate's change."""
    return (*RATES_TOPIC, row.system, row.metric)


def issue_words(issue: ComparedResultRow) -> str:
    """Name a result as a reader knows it, such as "report NL-1, revision 2, of 2027-01-04"."""
    parts = [f"report {issue.number}"] if issue.number else []
    if issue.revision:
        parts.append(f"revision {issue.revision}")
    date = issue.created[:_DATE]
    if len(parts) == 2:
        return f"{', '.join(parts)}, of {date}"
    return f"{parts[0] if parts else 'the report'} of {date}"


def span_words(old: ComparedResultRow, new: ComparedResultRow) -> str:
    """Say from which result to which the changes are. Two that a reader knows by one name are told apart."""
    if issue_words(old) == issue_words(new):
        return f"from the old result to the new one, both of {new.created[:_DATE]}"
    return f"from {issue_words(old)} to {issue_words(new)}"


# ---- Whole summaries


def lead_paragraph(view: View) -> str:
    """Say in a few sentences what got worse, what got better and whose verdict changed."""
    results = view.results
    changed = [row for row in results.vendor_changes if row.old != row.new or row.eased]
    sentences = [vendor_sentence(view, row) for row in changed]
    if results.vendor_changes and not sentences:
        sentences.append("No overall verdict changed.")
    sentences = first_few(sentences, _MOST_NAMES, "the tables")
    if all(row.p_adjusted is None for row in results.rate_changes):
        return paragraph(*sentences, "No rate could be tested for a change.")
    if any(row.change for row in results.rate_changes):
        sentences += [_headline(view, "worse"), _headline(view, "better")]
    else:
        sentences.append("No rate is shown to be worse or better.")
    if refusing := dict.fromkeys(row.system for row in results.rate_changes if row.reason == "refused"):
        systems = listed([_the_system(view, system) for system in refusing], _MOST_NAMES)
        sentences.append(f"Some rates of {systems} are lower, but {CHANGE_REASONS['refused']}.")
    return paragraph(*sentences)


def _headline(view: View, change: Change) -> str:
    """Name the rates that moved one way, and the groups where that is not shown for everyone."""
    rows = [row for row in view.results.rate_changes if row.change == change]
    if not rows:
        return f"No rate is shown to be {change}."
    moved_the_other_way = {
        (row.system, row.metric) for row in view.results.rate_changes if row.change not in (None, change)
    }
    clauses = []
    for system, of_system in grouped(rows, lambda row: row.system).items():
        names = []
        for metric, of_metric in grouped(of_system, lambda row: row.metric).items():
            name = metric_entry(metric).plain
            if all(row.variable for row in of_metric):
                name += f" for {quoted([row.group or '' for row in _clearest_first(of_metric)], most=2)}"
            elif (system, metric) in moved_the_other_way:
                name += " on the whole"
            names.append(name)
        clauses.append(f"{_the_system(view, system)} got {change} in {listed(names, _MOST_NAMES)}")
    if len(clauses) > _MOST_NAMES:
        return f"{len(clauses):,} systems got {change} in some rate."
    return capital(f"{'; '.join(clauses)}.")


def titled_changes(view: View) -> dict[str, list[Linked]]:
    """Return the lists of a diff's first page by their titles, apart from the verdicts. None is empty or long."""
    lists = {
        "What got worse": rate_items(view, "worse"),
        "What got better": rate_items(view, "better"),
        "Lower, but not called better": refused_items(view),
        "Gaps between groups": [Linked(gap_sentence(view, row), GAPS_TOPIC) for row in view.results.finding_changes],
        "Where no change is shown": [Linked(text, EVERYONE_TOPIC) for text in _unchanged_sentences(view)],
        "What changed in the plan and the inputs": _plan_and_input_items(view),
        "Before you rely on this": [Linked(text, CAUTIONS_TOPIC) for text in caution_sentences(view)],
    }
    return {title: _first_few(items, _MOST_ITEMS) for title, items in lists.items() if items}


def _first_few(items: Sequence[Linked], most: int) -> list[Linked]:
    """Return the first items and, if that leaves out several, one that says how many."""
    if len(items) <= most + 1:
        return list(items)
    return [
        *items[:most],
        Linked(f"And {len(items) - most:,} more, in the detailed sections of the full report.", items[most].evidence),
    ]


def order_warnings(view: View) -> list[str]:
    """Return the warning that the two results seem to be the wrong way round, if they do."""
    return [note.text for note in view.results.change_notes if note.code == "order"]


def diff_summary(view: View) -> dict[str, list[str]]:
    """Return the terminal's summary of a diff, as lists by their titles. The title "" has the opening paragraphs."""
    old, new = view.results.compared_results
    opening = [f"What changed {span_words(old, new)}."]
    opening += [f"WARNING: {warning}" for warning in order_warnings(view)]
    summary = {"": [*opening, lead_paragraph(view), INDEPENDENT_RUNS]}
    verdicts = [*_flag_sentences(view), *verdict_sentences(view, view.results.verdict_changes)]
    summary["Verdicts that changed"] = first_few(verdicts, 2 * _MOST_ITEMS)
    for title, items in titled_changes(view).items():
        summary[title] = [item.text for item in items]
    return summary


def _flag_sentences(view: View) -> list[str]:
    """Return what a reader must know before trusting each vendor's new verdict."""
    return [
        capital(f"{named(row.vendor)}: {paragraph(*flags)}")
        for row in view.results.vendor_changes
        if (flags := vendor_flags(view, row))
    ]


def supersedes_paragraph(view: View) -> str:
    """Say which report a revised one supersedes, and why."""
    old, new = view.results.compared_results
    this = f"This is revision {new.revision}. It" if new.revision else "This report"
    if view.public:
        return (
            f"{this} supersedes {issue_words(old)}. The full report says why, and gives all that changed. An alias "
            "need not stand for the system that it did in an earlier edition."
        )
    reason = view.plan.report.reason if view.plan else None
    why = " ".join(reason.split()) if is_stated(reason) else "none is given"
    full_stop = "" if why.endswith((".", "!", "?")) else "."
    short_hash = f" (SHA-256 {old.sha256[:_HASH_DIGITS]}…)" if old.sha256 else ""
    return f"{this} supersedes {issue_words(old)}{short_hash}. The reason: {why}{full_stop}"


def revision_items(view: View) -> list[Linked]:
    """Return the few changes that the first page of a revised report gives. A public edition gives none."""
    if view.public:
        return []
    verdicts = [Linked(text, VERDICTS_TOPIC) for text in verdict_sentences(view, view.results.verdict_changes)]
    lead = paragraph(*order_warnings(view), lead_paragraph(view), "The two runs are taken as independent.")
    return [Linked(lead, RATES_TOPIC), *_first_few(verdicts, _MOST_IN_REVISION)]


def revision_lines(view: View) -> list[str]:
    """Return what the terminal says of a revised report. There is nothing for any other."""
    if not view.results.compared_results:
        return []
    return [supersedes_paragraph(view), *(item.text for item in revision_items(view))]


# ---- Rates


def rate_items(view: View, change: Change) -> list[Linked]:
    """Return an item for each system and metric that is shown to have moved one way, for everyone or for a group."""
    rows = [row for row in view.results.rate_changes if row.change == change]
    items = []
    for alike in grouped(rows, lambda row: (row.system, row.metric)).values():
        first, *others = _clearest_first(alike)
        sentences = [_movement(view, first)]
        if others:
            sentences.append(f"It is {change} for {_groups_words(others)} too.")
        items.append(Linked(paragraph(*sentences), rate_topic(first)))
    return items


def refused_items(view: View) -> list[Linked]:
    """Return an item for each system and metric with a fall that may be owed to refusing."""
    rows = [row for row in view.results.rate_changes if row.reason == "refused"]
    items = []
    for alike in grouped(rows, lambda row: (row.system, row.metric)).values():
        first = _clearest_first(alike)[0]
        text = paragraph(_movement(view, first), f"{capital(CHANGE_REASONS['refused'])}.")
        items.append(Linked(text, rate_topic(first)))
    return items


def _clearest_first(rows: Sequence[RateChangeRow]) -> list[RateChangeRow]:
    """Return some rows of one metric with everyone's first, and then the groups by the strength of their evidence."""
    return sorted(rows, key=lambda row: (row.variable is not None, row.p_value or 0))


def _groups_words(rows: Sequence[RateChangeRow]) -> str:
    return listed([whom(row.variable, row.group) for row in rows], _MOST_NAMES)


def _movement(view: View, row: RateChangeRow) -> str:
    """Say how one rate moved, with the ratio and its interval."""
    verb = "rose" if (row.new or 0) > (row.old or 0) else "fell"
    moved = (
        f"{system_prefix(view, row.system)}{metric_entry(row.metric).plain_label} {verb} from {percent(row.old)} to "
        f"{percent(row.new)} for {whom(row.variable, row.group)}"
    )
    if not row.estimate:
        return capital(f"{moved}.")
    limits = interval(row.lower, row.upper)
    return capital(
        f"{moved}, which is {number(row.estimate)} times the old rate ({view.confidence_label} interval {limits})."
    )


def system_prefix(view: View, system: str | None) -> str:
    """Return the start of an item that names its system, or "" if the results have only one."""
    has_others = any(row.system and row.metric is None for row in view.results.unmatched)
    has_several = has_others or (view.plan is not None and len(view.plan.systems) > 1)
    return f"{system_name(system)}: " if system and has_several else ""


def _the_system(view: View, system: str) -> str:
    """Name a system, or say "the system" if the results have only one."""
    return system_name(system) if system_prefix(view, system) else "the system"


def _unchanged_sentences(view: View) -> Iterator[str]:
    """Name the systems in which no change is shown, and say how large a rise their rates could still hide."""
    identical = []
    for system, rows in grouped(view.results.rate_changes, lambda row: row.system).items():
        tested = [row for row in rows if row.p_adjusted is not None]
        if not tested or any(row.change or row.reason for row in tested):
            continue
        if all(row.old == row.new for row in tested):
            identical.append(system)
            continue
        rises = []
        for row in tested:
            if row.variable is None:
                size = "of any size" if row.upper is None else f"to {number(max(row.upper, 1))} times"
                rises.append(f"{size} in {metric_entry(row.metric).plain}")
        hidden = f"For everyone together, the data allow a rise {listed(rises, _MOST_NAMES, 'or')}." if rises else ""
        yield paragraph(f"No change is shown in {_the_system(view, system)}, but there may be one.", hidden)
    if identical:
        names = listed([_the_system(view, system) for system in identical])
        yield f"For {names}, each rate that was compared is identical in the two results."


def gap_sentence(view: View, row: FindingChangeRow) -> str:
    """Say how a gap between groups stood in the old result, and how it stands now."""
    gap = f"the gap in {metric_entry(row.metric).plain_label} by {row.variable}"
    stands = f"was {_STANDING_WORDS[row.old]}, and is now {_STANDING_WORDS[row.new]}"
    if row.old == row.new:
        stands = "has turned round"
    sentence = capital(f"{system_prefix(view, row.system)}{gap} {stands}.")
    if row.old_ratio is None or row.new_ratio is None:
        return sentence
    versus = f"“{row.versus}”"
    ratios = f"{number(row.old_ratio)} times the rate of {versus}, and now has {number(row.new_ratio)} times"
    return paragraph(sentence, f"“{row.group}” had {ratios}.")


# ---- The plan, the inputs, and what was not compared


def plan_sentences(view: View) -> list[str]:
    """Return a sentence for each key in which the two plans differ."""
    return [departure_sentence(row, view, when="") for row in view.raw.plan_changes]


def _plan_and_input_items(view: View) -> list[Linked]:
    """Return an item on the inputs, and one for each change of the plan other than the path of an input."""
    inputs = view.results.input_changes
    paths = {path for row in inputs for path in (row.old, row.new) if path}
    items = [Linked(_inputs_paragraph(view), INPUTS_TOPIC)] if inputs else []
    for row, sentence in zip(view.raw.plan_changes, plan_sentences(view), strict=True):
        if not {row.planned, row.found} <= paths:
            items.append(Linked(sentence, PLAN_TOPIC))
    if len(items) <= 1:
        but = ", apart from the names of files" if view.raw.plan_changes else ""
        items.append(Linked(f"No setting of the plan changed{but}.", PLAN_TOPIC))
    return items


def _inputs_paragraph(view: View) -> str:
    """Say which inputs changed, came or went, by their hashes."""
    paths = {
        change: [row.new or row.old or "" for row in rows]
        for change, rows in grouped(view.results.input_changes, lambda row: row.change).items()
    }
    if list(paths) == ["same"]:
        return "No input changed."
    sentences = []
    for change in ("changed", "added", "removed"):
        if names := paths.get(change):
            verb = change if change == "changed" else f"{'was' if len(names) == 1 else 'were'} {change}"
            sentences.append(f"{counted(len(names), 'input')} {verb}: {listed(names, _MOST_NAMES)}.")
    if names := paths.get("same"):
        sentences.append(f"{counted(len(names), 'input')} did not change.")
    if names := paths.get("unknown"):
        sentences.append(
            f"It is not known whether {counted(len(names), 'input')} changed, as a data frame has no hash."
        )
    return paragraph(*sentences)


def caution_sentences(view: View, most_names: int = 2 * _MOST_NAMES) -> list[str]:
    """Return what was not compared and what else differs, apart from the order of the results."""
    sentences = list(_unmatched_sentences(view, most_names))
    redefined = [row for row in view.results.rate_changes if row.reason == "other_meaning"]
    if groups := list(dict.fromkeys(whom(row.variable, row.group) for row in redefined)):
        sentences.append(f"Not compared, because the two plans define them differently: {listed(groups, most_names)}.")
    notes = [note for note in view.results.change_notes if note.code != "order"]
    for text, alike in grouped(notes, lambda note: note.text).items():
        systems = [note.system for note in alike if note.system]
        if systems and system_prefix(view, systems[0]):
            text = f"{capital(systems_named(systems))}: {text[:1].lower()}{text[1:]}"
        sentences.append(text)
    return sentences


def _unmatched_sentences(view: View, most_names: int) -> Iterator[str]:
    """Name the systems, metrics, variables and groups that only one of the two results has."""
    for side, rows in grouped(view.results.unmatched, lambda row: row.only_in).items():
        # Single metrics come last, since a whole system or group matters more.
        names = [_unmatched_name(view, row) for row in sorted(rows, key=lambda row: row.metric is not None)]
        yield f"Not compared, because only the {side} result has them: {listed(names, most_names)}."


def _unmatched_name(view: View, row: UnmatchedRow) -> str:
    """Name one thing that only one result has."""
    if row.system is None:
        return whom(row.variable, row.group) if row.group else f"the variable “{row.variable}”"
    if row.metric is None:
        return system_name(row.system)
    name = metric_entry(row.metric).plain_label
    return f"{name} of {system_name(row.system)}" if system_prefix(view, row.system) else name
