"""What changed between two results: the document of a diff, and the part of a revised report that says the same.

A *diff* is a result that has only the tables of changes. A *revised* report has them beside its own, and the old result
is then the one that it supersedes. A public edition of it keeps only the dates and the flags beside the verdicts.
"""

from collections.abc import Iterator, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.statements import is_stated
from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Bullets,
    Cell,
    Column,
    Document,
    Fold,
    Linked,
    Mark,
    Notice,
    Section,
    Stacked,
    SummaryRow,
    Table,
    Text,
    VendorBox,
    Verdicts,
    banded,
    folded_if_long,
    number_columns,
    prose_columns,
)
from evenmatch.report.sections.audit_trail import provenance_section
from evenmatch.report.sentences import changes as words
from evenmatch.report.sentences.changed_verdicts import (
    VERDICTS_TOPIC,
    changes_of,
    criterion_words,
    earlier_verdict_words,
    figure_words,
    limit_words,
    revision_flags,
    vendor_flags,
    verdict_sentences,
)
from evenmatch.report.sentences.verdicts import VERDICT_TONES, VERDICT_WORDS
from evenmatch.report.verdicts import mark
from evenmatch.report.view import View
from evenmatch.report.wording import (
    EVERYONE,
    NO_VALUE,
    capital,
    first_few,
    interval,
    number,
    p_value,
    percent,
    system_name,
    value_format,
)
from evenmatch.result.base import grouped
from evenmatch.result.diff import (
    CHANGE_REASONS,
    INDEPENDENT_RUNS,
    ChangeReason,
    RateChangeRow,
    VendorChangeRow,
    VerdictChangeRow,
)

_TOPIC = ("changes",)
_MOST_REASONS = 3
_MOST_ROWS_IN_BODY = 14
_MOST_NAMES_IN_SECTION = 200
_HASH_DIGITS = 12
_REASON_MARKS: dict[ChangeReason, str] = {
    "no_trials": "no trials",
    "withheld": "not tested",
    "other_meaning": "other definition",
    "other_stages": "other stages",
    "refused": "more refusals",
}


# ---- The first page


def diff_page(view: View) -> Document:
    """Return a document that has the titles and the first page of a diff, and no sections."""
    old, new = view.results.compared_results
    blocks: list[Block] = [Notice(warning) for warning in words.order_warnings(view)]
    blocks.append(Text(words.lead_paragraph(view), "lead"))
    blocks.append(Verdicts([_vendor_box(view, row) for row in view.results.vendor_changes]))
    if not view.results.vendor_changes and view.results.verdict_changes:  # No criterion is binding.
        blocks.append(Bullets(first_few(verdict_sentences(view, view.results.verdict_changes), _MOST_REASONS)))
    blocks.append(Notice(INDEPENDENT_RUNS, "note"))
    for title, items in words.titled_changes(view).items():
        blocks += [Text(title, "heading"), Bullets(items)]

    title = view.plan.title if view.plan and is_stated(view.plan.title) else "Two evaluations compared"
    subtitle = capital(words.span_words(old, new))
    return Document("What changed", title, subtitle, blocks, sections=[])


def _vendor_box(view: View, vendor: VendorChangeRow) -> VendorBox:
    """Return a vendor's new verdict, with the old one and the criteria whose verdicts changed."""
    rows = changes_of(view, vendor)
    sentences = verdict_sentences(view, rows, names_systems=any(row.system != vendor.vendor for row in rows))
    reasons = first_few(sentences, _MOST_REASONS, "the table")
    return VendorBox(
        vendor.vendor,
        Mark(VERDICT_WORDS[vendor.new], VERDICT_TONES[vendor.new]),
        detail=earlier_verdict_words(vendor),
        reasons=[Linked(reason, VERDICTS_TOPIC) for reason in reasons] or _no_reasons(vendor),
        flags=[Linked(flag, VERDICTS_TOPIC) for flag in vendor_flags(view, vendor)],
    )


def _no_reasons(vendor: VendorChangeRow) -> list[str]:
    """Say why a vendor's box names no criterion."""
    if vendor.old == vendor.new:
        return ["No verdict on a criterion changed."]
    return ["The two results do not have the same systems of this vendor."]


def revision_blocks(view: View) -> list[Block]:
    """Return what the first page of a revised report says of the one it supersedes. There is nothing for any other."""
    if not view.results.compared_results:
        return []
    return [
        Text("What changed since the last issue", "heading"),
        Text(words.supersedes_paragraph(view), evidence=_TOPIC),
        Bullets(words.revision_items(view)),
    ]


# ---- The sections


def diff_sections(view: View) -> Iterator[Section]:
    """Yield the sections of a diff."""
    of_everyone = [row for row in view.results.rate_changes if row.variable is None]
    rates = [
        _shown_changes_table(view),
        folded_if_long(_rates_table(view, "Each rate for everyone", of_everyone, topics=[words.EVERYONE_TOPIC])),
        *_folds_of_groups(view),
    ]
    yield Section("Verdicts", list(_verdict_blocks(view)), topics=[VERDICTS_TOPIC])
    yield Section("Error rates", rates)
    yield Section("Gaps between groups", list(_gap_blocks(view)))
    yield Section("The plan and the inputs", list(_plan_and_input_blocks(view)))
    yield Section("How the results were compared", [_results_table(view), *_method_blocks(view)], topics=[_TOPIC])
    yield provenance_section(view)


def changes_section(view: View) -> Section:
    """Return the section of a revised report on what changed since the one it supersedes. It is empty for any other."""
    if not view.results.compared_results:
        return EMPTY_SECTION
    blocks: list[Block] = [Text(words.supersedes_paragraph(view)), _results_table(view)]
    if view.public:
        for row in view.results.vendor_changes:
            flags = " ".join(flag.text for flag in revision_flags(view, row.vendor))
            blocks.append(Text(f"{row.vendor}: {flags}", topics=[VERDICTS_TOPIC]))
    else:
        blocks += [
            Text(words.lead_paragraph(view), topics=[words.RATES_TOPIC]),
            *_verdict_blocks(view),
            _shown_changes_table(view),
            *_gap_blocks(view),
            *_plan_and_input_blocks(view),
            *_method_blocks(view),
        ]
    return Section("What changed since the last issue", blocks, topics=[_TOPIC])


def _results_table(view: View) -> Table:
    """Return the table that says which two results were compared."""
    old, new = view.results.compared_results
    facts = {
        "Title": (old.title, new.title) if old.title != new.title else (None, None),
        "Report number": (old.number, new.number),
        "Revision": (old.revision, new.revision),
        "Made at (UTC)": (old.created, new.created),
        "Version of evenmatch": (old.version, new.version),
        "SHA-256 of results.json": (old.sha256, new.sha256),
    }
    rows = [[label, *(str(value or NO_VALUE) for value in pair)] for label, pair in facts.items() if any(pair)]
    return Table("The two results", ["", *prose_columns("Old", "New")], rows, name="compared results")


def _verdict_blocks(view: View) -> Iterator[Block]:
    """Yield the tables of the vendors' verdicts and of the criteria whose verdicts changed."""
    vendors: list[list[Cell]] = []
    for vendor in view.results.vendor_changes:
        old, new = mark(vendor.old) or NO_VALUE, mark(vendor.new) or NO_VALUE
        vendors.append([vendor.vendor, old, new, " ".join(vendor_flags(view, vendor))])
    columns: list[Column | str] = ["Vendor", "Old", "New", Column("Note", "prose")]
    yield Table("Each vendor’s verdict in the two results", columns, vendors, name="vendor changes")

    parts = []
    for system, rows in grouped(view.results.verdict_changes, lambda row: row.system).items():
        parts.append((capital(system_name(system)), [_verdict_cells(row) for row in rows]))
    table = Table(
        "The criteria whose verdict or limit changed",
        [
            *prose_columns("Criterion", "For"),
            "Old",
            "New",
            *number_columns("Old value", "New value"),
            *prose_columns("Note"),
        ],
        banded(parts),
        notes=[
            "A verdict can change by chance where a figure is near its limit. Only the rates are tested for a change."
        ],
        name="verdict changes",
        topics=[VERDICTS_TOPIC],
    )
    yield folded_if_long(table, _MOST_ROWS_IN_BODY)


def _verdict_cells(row: VerdictChangeRow) -> list[Cell]:
    """Return the row of a table for one figure under one criterion."""
    show = value_format(row.metric, row.measure)
    notes = [row.note] if row.note else []
    if row.at_old_limit:
        notes.insert(0, f"The old limit was {limit_words(row, row.old_limit)}.")
    if row.old_level and row.new_level and row.old_level != row.new_level:
        notes.append("It was binding." if row.old_level == "shall" else "It was only recommended.")
    return [
        criterion_words(row),
        capital(figure_words(row)),
        mark(row.old) or NO_VALUE,
        mark(row.new) or NO_VALUE,
        show(row.old_estimate),
        show(row.new_estimate),
        " ".join(notes),
    ]


def _shown_changes_table(view: View) -> Block:
    """Return the table of the rates that are shown to have changed."""
    rows = [row for row in view.results.rate_changes if row.change or row.reason == "refused"]
    topics = list(dict.fromkeys(words.rate_topic(row) for row in rows))
    return folded_if_long(_rates_table(view, "The rates that are shown to have changed", rows, topics))


def _folds_of_groups(view: View) -> Iterator[Fold]:
    """Yield a fold for each system, with a table of each metric by group. A metric that is identical has none."""
    for system, of_system in grouped(view.results.rate_changes, lambda row: row.system).items():
        tables = []
        for metric, rows in grouped(of_system, lambda row: row.metric).items():
            if any(row.variable and row.old != row.new for row in rows):
                tables.append(_groups_table(view, system, metric, rows))
        yield Fold(f"Each group’s rates: {system_name(system)}", tables)


def _rates_table(view: View, caption: str, rows: Sequence[RateChangeRow], topics: Sequence[tuple[str, ...]]) -> Table:
    """Return a table of rates of any systems and metrics."""
    has_groups = any(row.variable for row in rows)
    parts = []
    for system, of_system in grouped(rows, lambda row: row.system).items():
        cells: list[list[Cell]] = []
        for row in of_system:
            people: Cell = Stacked(row.group, row.variable) if row.group and row.variable else EVERYONE
            cells.append([capital(metric_entry(row.metric).plain_label), people if has_groups else "", *_figures(row)])
        parts.append((capital(system_name(system)), cells))
    columns = [*prose_columns("Rate", "For"), *_figure_columns(view)]
    return Table(caption, columns, banded(parts), _reason_notes(rows), topics=topics)


def _groups_table(view: View, system: str, metric: str, rows: Sequence[RateChangeRow]) -> Table:
    """Return the table of one system's metric, for everyone and for each group."""
    parts: list[tuple[str, list[list[Cell]]]] = []
    for variable, of_variable in grouped(rows, lambda row: row.variable).items():
        if variable is None:
            parts.append(("", [SummaryRow([EVERYONE, *_figures(row)]) for row in of_variable]))
        else:
            parts.append((capital(variable), [[row.group or "", *_figures(row)] for row in of_variable]))
    caption = f"{metric_entry(metric).title} in the two results, {system_name(system)}"
    columns = [Column("Group"), *_figure_columns(view)]
    return Table(caption, columns, banded(parts), _reason_notes(rows), name=f"rate changes {system} {metric}")


def _figure_columns(view: View) -> list[Column]:
    """Return the columns for `_figures`."""
    ratio = f"New over old ({view.confidence_label} interval)"
    return [*number_columns("Old", "New", ratio, "Adjusted p"), Column("Change")]


def _figures(row: RateChangeRow) -> list[Cell]:
    """Return the cells of a rate's old and new value, their ratio, its test and what is shown."""
    ratio: Cell = NO_VALUE
    if row.p_adjusted is not None and (row.old or row.new):
        ratio = Stacked(number(row.estimate), interval(row.lower, row.upper))
    change: Cell = "none shown"
    if row.change:
        change = Mark(row.change, "bad" if row.change == "worse" else "good")
    elif row.reason:
        change = Mark(_REASON_MARKS[row.reason], "unsure" if row.reason == "refused" else "quiet")
    return [percent(row.old), percent(row.new), ratio, p_value(row.p_adjusted), change]


def _reason_notes(rows: Sequence[RateChangeRow]) -> list[str]:
    """Return the notes that explain the words in a table's column of changes."""
    reasons = dict.fromkeys(row.reason for row in rows if row.reason)
    notes = [f"“{capital(_REASON_MARKS[reason])}”: {CHANGE_REASONS[reason]}." for reason in reasons]
    return [*notes, "The two runs are taken as independent. Where no change is shown, there may still be one."]


def _gap_blocks(view: View) -> Iterator[Block]:
    """Yield the list of the gaps between groups whose standing changed, if there are any."""
    if view.results.finding_changes:
        yield Text(
            "These gaps between groups stand differently in the two results. That is no test of whether a gap changed, "
            "and one that is no longer shown may still be there.",
            topics=[words.GAPS_TOPIC],
        )
        yield Bullets([words.gap_sentence(view, row) for row in view.results.finding_changes])


def _plan_and_input_blocks(view: View) -> Iterator[Block]:
    """Yield the tables of the changes to the plan and of the inputs."""
    changes = [[sentence] for sentence in words.plan_sentences(view)]
    if changes:
        table = Table("What changed in the plan", prose_columns("Change"), changes, topics=[words.PLAN_TOPIC])
        yield folded_if_long(table, _MOST_ROWS_IN_BODY)
    else:
        yield Text("No setting of the plan changed.", topics=[words.PLAN_TOPIC])

    inputs: list[list[Cell]] = []
    for row in sorted(view.results.input_changes, key=lambda row: row.change == "same"):
        change = row.change if row.change == "same" else Mark(row.change, "unsure")
        inputs.append([_input_cell(row.old, row.old_sha256), _input_cell(row.new, row.new_sha256), change])
    notes = ["Under each file is the start of its SHA-256. A data frame has none, so whether it changed is unknown."]
    columns = [*prose_columns("Old", "New"), Column("Content")]
    table = Table("The inputs of the two results", columns, inputs, notes, topics=[words.INPUTS_TOPIC])
    yield folded_if_long(table, _MOST_ROWS_IN_BODY)


def _input_cell(path: str | None, sha256: str | None) -> Cell:
    """Return the cell for one input, with the start of its hash."""
    if path is None:
        return NO_VALUE
    return Stacked(path, sha256[:_HASH_DIGITS]) if sha256 else path


def _method_blocks(view: View) -> Iterator[Block]:
    """Yield what was not compared, what else differs, and how the rates were tested."""
    if cautions := [*words.order_warnings(view), *words.caution_sentences(view, _MOST_NAMES_IN_SECTION)]:
        yield Text("Before you rely on these changes", "heading", topics=[words.CAUTIONS_TOPIC])
        yield Bullets(cautions)
    yield Text(
        f"{INDEPENDENT_RUNS} Each ratio is built from the two subject-aware intervals that were stored. The p-values "
        "are adjusted by Holm’s method among all the rates for everyone, and among all those of groups, which "
        "share the risk of a false alarm equally. A rate is worse or better only if its adjusted test says so, and is "
        "not better if it fell only through more refusals. Scores and durations are not compared.",
        "aside",
    )
