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

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.criteria import CriterionVerdict, higher_first
from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Cell,
    Column,
    Section,
    Stacked,
    Table,
    Text,
    banded,
    folded_if_long,
    number_columns,
)
from evenmatch.report.sections.layout import Footnotes
from evenmatch.report.sentences.criteria import level_words, refusals_beside, rule_and_scope
from evenmatch.report.verdicts import mark, survived
from evenmatch.report.view import View
from evenmatch.report.wording import EVERYONE, capital, count, interval, value_format, with_interval
from evenmatch.result.verdicts import CriterionRow

_MOST_RESULTS = 24
"""With more results than this, passes without a note are left out. A table that is still longer is folded."""
_MORE_PEOPLE_COLUMN = Column("More people to settle it", "number")


def criteria_section(view: View) -> Section:
    """Return the section, which is empty if the plan has no criteria."""
    if not view.findings.criteria:
        return EMPTY_SECTION
    blocks: list[Block] = [
        Text(_introduction(view)),
        folded_if_long(_criteria_table(view)),
        folded_if_long(_results_table(view), _MOST_RESULTS),
    ]
    return Section("Acceptance criteria", blocks)


def _introduction(view: View) -> str:
    """Say where the limits come from, and how a verdict is reached."""
    return (
        f"The standard sets no limits. These are the plan’s. A result passes when its whole {view.confidence_label} "
        "interval is within the limit, and fails when the whole interval is beyond it. Otherwise it is inconclusive, "
        "and so is a withheld group. A criterion takes the worst verdict of its results."
    )


def _criteria_table(view: View) -> Table:
    """Return the table with a row for each criterion and system."""
    columns: list[Column | str] = [
        "System",
        Column("Criterion", "prose"),
        "Verdict",
        "By the estimate alone",
        *number_columns("Pass", "Unsettled", "Fail"),
        Column("Deciding result", "prose"),
        _MORE_PEOPLE_COLUMN,
    ]
    return Table(
        "Each criterion, with the number of its results that have each verdict",
        columns,
        [_criterion_row(view, criterion) for criterion in view.findings.criteria],
        [*_notes_on_refusals(view), *_notes_on_more_people(view.results.criteria)],
        name="criteria in detail",
    )


def _criterion_row(view: View, criterion: CriterionVerdict) -> list[Cell]:
    """Return a criterion's verdict, the counts of its results' verdicts, and the result that decides it."""
    deciding = criterion.deciding
    demand: Cell = capital(rule_and_scope(criterion))
    if criterion.sources:
        demand = Stacked(capital(rule_and_scope(criterion)), f"Source: {'; '.join(criterion.sources)}")
    opening: list[Cell] = [view.system_label(criterion.system), demand, mark(criterion.verdict)]
    if criterion.rule.condition:  # A demand on the study has no figures, and its note says what was found.
        return [*opening, "", "", "", "", deciding.note or "", ""]

    verdicts = Counter(row.verdict for row in criterion.rows)
    groups = _groups_of(deciding, with_variable=True)
    value = with_interval(*higher_first(deciding).span, value_format(deciding.metric, deciding.measure))
    more_people: Cell = ""
    if criterion.verdict == "inconclusive":
        more_people = _more_people_cell([row for row in criterion.rows if row.verdict == "inconclusive"])
    return [
        *opening,
        criterion.point_verdict,
        count(verdicts["pass"]),
        count(verdicts["inconclusive"]),
        count(verdicts["fail"]),
        Stacked(groups, value),
        more_people,
    ]


def _results_table(view: View) -> Table:
    """Return the table with a row for each result, under its criterion. A long one omits passes that have no note."""
    show_all = len(view.results.criteria) <= _MOST_RESULTS
    footnotes = Footnotes()
    bands = []
    for criterion in view.findings.criteria:
        if criterion.rule.condition:
            continue
        title = capital(rule_and_scope(criterion)) + view.caption_suffix(criterion.system)
        shown = [row for row in criterion.rows if show_all or row.verdict != "pass" or row.note]
        bands.append((title, [_result_row(view, row, footnotes) for row in shown]))

    columns: list[Column | str] = [
        "Variable",
        "Group",
        *number_columns("Estimate", f"{view.confidence_label} interval"),
        "Verdict",
        "By the estimate alone",
        _MORE_PEOPLE_COLUMN,
        Column("Checks survived", "number"),
        "Note",
    ]
    if show_all:
        caption = "Every result that a criterion covers"
    else:
        caption = "The results that do not plainly pass; results.json has all"
    return Table(caption, columns, banded(bands), footnotes.texts)


def _result_row(view: View, row: CriterionRow, footnotes: Footnotes) -> list[Cell]:
    """Return one result's figures and verdicts, with the higher of two groups first."""
    span = higher_first(row).span
    show = value_format(row.metric, row.measure)
    return [
        row.variable or "",
        _groups_of(row),
        show(span.estimate),
        interval(span.lower, span.upper, show),
        mark(row.verdict),
        row.point_verdict,
        _more_people_cell([row]),
        # These checks ask whether the result still fails its limit.
        survived(view.checks(row, "failed")) if row.verdict == "fail" else "",
        footnotes.cite(row.note),
    ]


def _groups_of(row: CriterionRow, with_variable: bool = False) -> str:
    """Name whom a result is about: a group, the higher of two over the lower, all the groups, or everyone.

    The level of a condition follows, if the result has one.
    """
    groups = higher_first(row).groups
    whose = " over ".join(groups) or ("all groups" if row.variable else EVERYONE)
    if with_variable and row.variable:
        whose += f" ({row.variable})"
    return f"{whose}, {level_words(row)}" if row.by else whose


def _notes_on_refusals(view: View) -> list[str]:
    """Return a note for each system whose verdicts on FNMR come with a rate that counts what FNMR leaves out."""
    notes = []
    for criterion in view.findings.criteria:
        if beside := refusals_beside(criterion):
            notes.append(f"FNMR{view.caption_suffix(criterion.system)}. {beside}")
    return list(dict.fromkeys(notes))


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
