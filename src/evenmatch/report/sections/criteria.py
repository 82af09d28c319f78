"""The section on the plan's acceptance criteria: a table of the criteria, and one of the results that they cover.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`). `view.confidence_label` is the confidence level as text, such as "95%".
- A *robustness check* works a result out again in another way, such as at a stricter threshold. The result *survives*
  if it still holds.
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
- A criterion either limits a figure, or makes a demand on the study itself (`rule.condition`).
- A criterion covers several *results* (`CriterionRow`), such as each group's FNMR. A result passes if its whole
  interval is within the limit, fails if it is wholly beyond it, and is otherwise inconclusive. Its `point_verdict` goes
  by the estimate alone.
- A `CriterionVerdict` is one criterion applied to one system. Its verdict is the worst of its results' verdicts, and
  its `deciding` result is the highest of those that have that verdict.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from evenmatch.catalogue.measures import MEASURES, SUMMARIES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import REASONS
from evenmatch.findings.criteria import CriterionVerdict, higher_first
from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Cell,
    Column,
    Linked,
    Mark,
    Notice,
    Section,
    Stacked,
    Table,
    Text,
    banded,
    folded,
    number_columns,
)
from evenmatch.report.sections.layout import NOT_MEASURED, Footnotes
from evenmatch.report.sentences.amendments import AMENDED, amendment_sentences, amendments_of
from evenmatch.report.sentences.criteria import level_words, limit_with_unit, refusals_beside, rule_and_scope
from evenmatch.report.sentences.study import with_system_names
from evenmatch.report.topics import Subject, Topic, topic
from evenmatch.report.verdicts import mark, survived
from evenmatch.report.view import View
from evenmatch.report.wording import EVERYONE, capital, count, interval, value_format, with_interval
from evenmatch.result.base import grouped
from evenmatch.result.verdicts import CriterionRow

_MOST_RESULTS = 24
"""With more results than this, the passes are left out."""
_MOST_VERDICTS = 48
_MORE_PEOPLE_COLUMN = Column("More people to settle it", "number")


def criteria_section(view: View) -> Section:
    """Return the section. It is empty if the plan has no criteria, and none was removed after it was registered."""
    removed = [row for row in view.results.amendments if row.change == "removed"]
    if not view.findings.criteria and not removed:
        return EMPTY_SECTION
    blocks: list[Block] = [Text(_introduction(view))]
    blocks += [Notice(text) for text in _amendment_texts(view)]
    criteria = view.findings.criteria
    if len(criteria) <= _MOST_VERDICTS:
        blocks.append(_criteria_table(view, criteria, "criteria in detail"))
    else:
        gravest = view.findings.criteria_gravest_first[:_MOST_VERDICTS]
        table = _criteria_table(view, [criterion for criterion in criteria if criterion in gravest], "gravest criteria")
        note = f"These are the {len(gravest)} gravest of {len(criteria):,} verdicts. The detailed tables have them all."
        blocks.append(replace(table, notes=[note, *table.notes]))
        blocks.append(folded(_criteria_table(view, criteria, "criteria in detail")))
    blocks.append(folded(_results_table(view)))
    return Section("Acceptance criteria", blocks, topics=[topic("criteria")])


def _amendment_texts(view: View) -> list[str]:
    """Say what was changed after the plan was registered, and for which systems."""
    by_system = grouped(view.results.amendments, lambda row: row.system)
    texts = [(system, text) for system, rows in by_system.items() for text in amendment_sentences(rows)]
    return with_system_names(view, texts)


def _introduction(view: View) -> str:
    """Say where the limits come from, and how a verdict is reached."""
    return (
        f"The standard sets no limits. These are the plan’s. A result passes when its whole {view.confidence_label} "
        "interval is within the limit, and fails when the whole interval is beyond it. Otherwise it is inconclusive, "
        "and so is a withheld group. A criterion takes the worst verdict of its results."
    )


def _criteria_table(view: View, criteria: Sequence[CriterionVerdict], name: str) -> Table:
    """Return the table with a row for each system, under a band that gives a criterion's demand and its source."""
    footnotes = Footnotes()
    parts = []
    for title, of_systems in grouped(criteria, _demand).items():
        parts.append((title, [_criterion_row(view, criterion, footnotes) for criterion in of_systems]))
    columns: list[Column | str] = [
        "System",
        "Verdict",
        "Amended",
        Column("Deciding result", "prose"),
        "By the estimate alone",
        Column("Pass / unsettled / fail", "number"),
        _MORE_PEOPLE_COLUMN,
        "Note",
    ]
    return Table(
        f"Each criterion, with the result that decides it and that result’s {view.confidence_label} interval",
        columns,
        banded(parts),
        [*footnotes.texts, *_notes_on_more_people(view.results.criteria)],
        name=name,
        topics=[topic("criteria", criterion.rule.metric or None, criterion.system) for criterion in criteria],
    )


def _demand(criterion: CriterionVerdict) -> str:
    """Say what a criterion demands, and who set it. It is worded as a demand, so as not to read as what was found."""
    demand = f"Criterion: {rule_and_scope(criterion)}"
    return f"{demand}. Source: {'; '.join(criterion.sources)}" if criterion.sources else demand


def _criterion_row(view: View, criterion: CriterionVerdict, footnotes: Footnotes) -> list[Cell]:
    """Return a criterion's verdict, any amendment to it, the result that decides it, and the counts of its results."""
    deciding = criterion.deciding
    amendments = amendment_sentences(amendments_of(criterion, view.results.amendments))
    flag = Mark(AMENDED, "unsure") if amendments else ""
    opening: list[Cell] = [view.system_label(criterion.system), mark(criterion.verdict), flag]
    if criterion.rule.condition:  # A demand on the study has no figures, and its note says what was found.
        return [*opening, deciding.note or "", "", "", "", footnotes.cite(*amendments)]

    verdicts = Counter(row.verdict for row in criterion.rows)
    tally = " / ".join(count(verdicts[verdict]) for verdict in ("pass", "inconclusive", "fail"))
    more_people: Cell = ""
    if criterion.verdict == "inconclusive":
        more_people = _more_people_cell([row for row in criterion.rows if row.verdict == "inconclusive"])
    return [
        *opening,
        Linked(_deciding_words(criterion), _evidence(deciding), [topic("rates", deciding.metric, deciding.system)]),
        criterion.point_verdict,
        tally if len(criterion.rows) > 1 else "",
        more_people,
        footnotes.cite(*amendments, refusals_beside(criterion)),
    ]


def _deciding_words(criterion: CriterionVerdict) -> str:
    """Give the result that decides a criterion, after how it stands against the limit."""
    deciding = criterion.deciding
    span = higher_first(deciding).span
    whose = _groups_of(deciding, with_variable=True)
    if span == (None, None, None):
        why = REASONS[deciding.reason] if deciding.reason else "the data give none"
        opening = capital(NOT_MEASURED) if deciding.reason == "not_measured" else f"{capital(whose)}: no figure"
        return f"{opening}, because {why}"
    figure = with_interval(*span, value_format(deciding.metric, deciding.measure))
    if criterion.verdict == "fail":
        figure += f" is over the limit of {limit_with_unit(criterion.rule)}"
    return figure if whose == EVERYONE else f"{capital(whose)}: {figure}"


def _evidence(row: CriterionRow) -> Topic:
    """Return the topic of the figures behind a result."""
    if row.by:
        return topic("conditions", row.metric, row.system, row.by)
    subject: Subject = "rates"  # That also has both rates of a ratio of one system to another.
    if row.measure in SUMMARIES:
        subject = "summaries"
    elif MEASURES[row.measure].computed_from == "pair":
        subject = "pairs"
    elif MEASURES[row.measure].computed_from == "reference":
        subject = "ratios_to_overall"
    return topic(subject, row.metric, row.system, row.variable)


def _results_table(view: View) -> Table:
    """Return the table with a row for each result, under its criterion. A long one omits the passes."""
    show_all = len(view.results.criteria) <= _MOST_RESULTS
    footnotes = Footnotes()
    bands = []
    for criterion in view.findings.criteria:
        # The table of criteria says all that there is to say of a lone result, unless it has checks or a note.
        is_lone = len(criterion.rows) == 1 and criterion.verdict != "fail" and not criterion.deciding.note
        if criterion.rule.condition or is_lone:
            continue
        title = f"Criterion: {rule_and_scope(criterion)}" + view.caption_suffix(criterion.system)
        shown = [row for row in criterion.rows if show_all or row.verdict != "pass"]
        bands.append((title, [_result_row(view, row, footnotes) for row in shown]))

    columns: list[Column | str] = [
        "Variable",
        "Group",
        "Verdict",
        *number_columns("Estimate", f"{view.confidence_label} interval"),
        "By the estimate alone",
        _MORE_PEOPLE_COLUMN,
        Column("Checks survived", "number"),
        "Note",
    ]
    if show_all:
        caption = "The results that the criteria cover"
    else:
        caption = "The results that do not pass; the workbook and results.json have all"
    return Table(caption, columns, banded(bands), footnotes.texts, name="results of criteria")


def _result_row(view: View, row: CriterionRow, footnotes: Footnotes) -> list[Cell]:
    """Return one result's figures and verdicts, with the higher of two groups first."""
    span = higher_first(row).span
    show = value_format(row.metric, row.measure)
    return [
        row.variable or "",
        _groups_of(row),
        mark(row.verdict),
        show(span.estimate),
        interval(span.lower, span.upper, show),
        row.point_verdict,
        _more_people_cell([row]),
        # These checks ask whether the result still fails its limit.
        survived(view.checks(row, "failed")) if row.verdict == "fail" else "",
        footnotes.cite(row.note),
    ]


def _groups_of(row: CriterionRow, with_variable: bool = False) -> str:
    """Name whom a result is about: a group, the higher of two against the lower, all the groups, or everyone.

    The level of a condition follows, if the result has one.
    """
    groups = higher_first(row).groups
    whose = " against ".join(groups) or ("all groups" if row.variable else EVERYONE)
    if with_variable and row.variable:
        whose += f" ({row.variable})"
    return f"{whose}, {level_words(row)}" if row.by else whose


def _more_people_cell(rows: Sequence[CriterionRow]) -> Cell:
    """Say how many more people would settle all of these inconclusive results, or "" unless that is known of each.

    A result about everyone needs its people "in all", and a result about groups needs them in each group.
    """
    if not all(row.more_subjects for row in rows):
        return ""
    in_all = max((row.more_subjects or 0 for row in rows if not row.variable), default=0)
    in_each_group = max((row.more_subjects or 0 for row in rows if row.variable), default=0)
    if in_all and in_each_group:
        return Stacked(f"{in_all:,} in all", f"{in_each_group:,} a group")
    return f"{in_all:,} in all" if in_all else f"{in_each_group:,} a group"


def _notes_on_more_people(rows: Sequence[CriterionRow]) -> list[str]:
    """Return the note that says what the column of more people assumes, if any row has an entry there."""
    metrics = [metric_entry(row.metric) for row in rows if row.more_subjects]
    if not metrics:
        return []
    note = "“More people” takes the true values to be those observed, and each new person to have as many trials."
    if any(metric.has_two_people for metric in metrics):  # Each trial is a pair of people, as in FMR.
        note += " For a rate of pairs, pairing the same people more fully also narrows an interval."
    return [note]
