"""The first page's matrix of vendors by criteria.

A cell has the verdict of the vendor's worst system under that criterion, over the figure that decided it. The vendors
go across unless there are too many, and fewer criteria. Where both are many, the matrix is cut into several tables.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A `CriterionVerdict` is one criterion, whose demand is its `rule`, applied to one system.
- An *amendment* is a change to the plan, after it was registered, that could have moved a verdict.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from evenmatch.findings.criteria import AcceptanceRule, CriterionVerdict
from evenmatch.findings.vendors import VendorVerdict, best_first
from evenmatch.report.document import Cell, Column, Mark, Stacked, Table
from evenmatch.report.sentences.amendments import AMENDED, amendment_sentences, amendments_of
from evenmatch.report.sentences.grounds import demand_words, figure_words, pass_caveats, scope_words
from evenmatch.report.sentences.names import all_listed, all_named, named
from evenmatch.report.sentences.verdicts import VERDICT_TONES, criterion_topic
from evenmatch.report.view import View
from evenmatch.report.wording import capital, first_few, paragraph, percent
from evenmatch.result.base import Verdict, grouped

_CELL_WORDS: dict[Verdict, str] = {"pass": "Passes", "fail": "Fails", "inconclusive": "Unsettled"}
_MOST_ACROSS = 6
_MOST_CAVEATS = 6

_Item = TypeVar("_Item")


def matrix_tables(view: View) -> list[Table]:
    """Return the tables of the matrix, with its notes under the last. Without criteria there are none."""
    vendors = [vendor for vendor in best_first(view.findings.vendors) if vendor.criteria]
    by_rule = grouped(view.findings.criteria, lambda criterion: criterion.rule)
    rules = sorted(by_rule, key=lambda rule: rule.level != "shall")
    if not rules:
        return []
    terms = {rule: _terms(by_rule[rule]) for rule in rules}
    cells = {vendor.vendor: _cells(view, vendor, rules) for vendor in vendors}

    tables = []
    if len(vendors) <= max(_MOST_ACROSS, len(rules)):
        for names in _parts(list(cells)):
            rows = [[_rule_cell(rule, terms[rule]), *(cells[name][rule] for name in names)] for rule in rules]
            tables.append(_table([Column("Limit", "prose"), *names], rows))
    else:
        for part in _parts(rules):
            titles = [paragraph(f"{demand_words(rule)}.", terms[rule]) for rule in part]
            rows = [[name, *(of_vendor[rule] for rule in part)] for name, of_vendor in cells.items()]
            tables.append(_table(["Name", *titles], rows))

    if len(tables) > 1:
        tables = [
            replace(table, caption=f"{table.caption}, part {place} of {len(tables)}")
            for place, table in enumerate(tables, start=1)
        ]
    tables[-1] = replace(tables[-1], notes=_notes(view, vendors))
    return tables


def _table(columns: Sequence[Column | str], rows: Sequence[Sequence[Cell]]) -> Table:
    return Table("The acceptance criteria", columns, rows, name="criteria", is_matrix=True)


def _parts(items: Sequence[_Item]) -> list[Sequence[_Item]]:
    """Cut a list into as few parts of about equal length as will each fit across a page."""
    size = math.ceil(len(items) / math.ceil(len(items) / _MOST_ACROSS))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _terms(criteria: Sequence[CriterionVerdict]) -> str:
    """Say what one criterion covers, whether it counts, and who set it, given its verdicts for all the systems."""
    sentences = []
    if criteria[0].rule.level == "should":
        sentences.append("Only recommended, so it does not count.")
    scopes = [scope for scope in map(scope_words, criteria) if scope]
    if scopes:
        sentences.append(f"{capital('; or, for some, '.join(dict.fromkeys(scopes)))}.")
    sources = [source.rstrip(".") for criterion in criteria for source in criterion.sources]
    if sources:
        sentences.append(f"Source: {'; '.join(dict.fromkeys(sources))}.")
    return paragraph(*sentences)


def _rule_cell(rule: AcceptanceRule, terms: str) -> Cell:
    return Stacked(demand_words(rule), terms) if terms else demand_words(rule)


def _cells(view: View, vendor: VendorVerdict, rules: Sequence[AcceptanceRule]) -> dict[AcceptanceRule, Cell]:
    """Return a vendor's cell for every criterion, including those that do not apply to it."""
    worst = vendor.worst_by_rule
    lacks = [lack for lack in view.findings.unmeasured if (lack.vendor, lack.system) == (vendor.vendor, None)]
    cells: dict[AcceptanceRule, Cell] = {}
    for rule in rules:
        if rule in worst:
            cells[rule] = _verdict_cell(vendor, worst[rule])
        elif rule.versus_system in vendor.systems:
            cells[rule] = "Baseline"
        elif any(rule.metric in lack.metrics for lack in lacks):
            cells[rule] = "Not measured"
        else:
            cells[rule] = "Does not apply"
    return cells


def _verdict_cell(vendor: VendorVerdict, criterion: CriterionVerdict) -> Mark:
    """Return the verdict of a vendor's worst system, over its figure, its name if there are several, and any flag."""
    details = [_deciding_figure(criterion)]
    if vendor.has_several_under(criterion.rule):
        details.append(f"worst: {criterion.system}")
    if any(amendments_of(other, vendor.amendments) for other in vendor.criteria if other.rule == criterion.rule):
        details.append(AMENDED)
    tone = VERDICT_TONES[criterion.verdict if criterion.rule.level == "shall" else None]
    below = "; ".join(detail for detail in details if detail)
    return Mark(_CELL_WORDS[criterion.verdict], tone, criterion_topic(criterion), below=below)


def _deciding_figure(criterion: CriterionVerdict) -> str:
    """Show the figure that decided a verdict or, for an unsettled one that no figure decided, a few words on why."""
    if criterion.rule.condition:
        return ""
    if criterion.verdict == "fail":
        return figure_words(criterion.deciding)
    if criterion.verdict == "pass":
        # In a public edition the highest figure may be among those that are left out.
        has_every_figure = all(row.estimate is not None or row.upper is not None for row in criterion.rows)
        return figure_words(criterion.deciding) if has_every_figure else ""
    if criterion.is_flattered_by_refusals or ("unscored" in criterion.unsettled and not criterion.doubtful):
        if criterion.with_refusals and criterion.rule.measure == "rate":
            return f"{percent(criterion.with_refusals.rate)} with refusals counted"
        return "not shown with refusals counted"
    figure = figure_words(criterion.doubtful) if criterion.doubtful else ""
    if "suppressed" in criterion.unsettled:
        return f"{figure}, of those published" if figure else "not published"
    if figure:
        return figure
    if criterion.is_unmeasured:
        return "not measured"
    if set(criterion.unsettled) <= {"not_measured", "no_trials", "no_level", "unscored", "refused"}:
        return "not fully measured"
    return "too few people" if "too_few_subjects" in criterion.unsettled else figure_words(criterion.deciding)


def _notes(view: View, vendors: Sequence[VendorVerdict]) -> list[str]:
    """Say how the verdicts are reached, and give the caveats that no vendor's box has."""
    notes = [
        f"A figure passes if its whole margin of error ({view.confidence_label} interval) is within the limit, and "
        "fails if that is wholly over it. Otherwise it is unsettled. Where a limit covers several groups, the worst is "
        "shown."
    ]
    if any(vendor.verdict for vendor in vendors):  # Otherwise the page opens with every amendment.
        notes += amendment_sentences([row for row in view.results.amendments if row.is_of_recommendation])
    # The box of a vendor that passes has the caveats of its binding criteria.
    criteria = [
        criterion
        for vendor in vendors
        for criterion in vendor.criteria
        if vendor.verdict != "pass" or criterion.rule.level == "should"
    ]
    turned_away = [f"{percent(one.frr.estimate)} of visits for {named(one.system)}" for one in criteria if one.frr]
    if turned_away:
        notes.append(
            "Wrong rejections leave out attempts that reached no comparison. Counting those and retries, genuine users "
            f"were turned away in {all_listed(turned_away)}."
        )
    systems_by_caveat: dict[str, list[str]] = {}
    for criterion in criteria:
        if criterion.verdict != "pass":
            continue
        for caveat in pass_caveats(criterion):
            systems_by_caveat.setdefault(caveat, []).append(criterion.system)
    caveats = [
        f"{capital(all_named(systems))}: {caveat}" if len(view.systems) > 1 else caveat
        for caveat, systems in systems_by_caveat.items()
    ]
    return notes + first_few(caveats, _MOST_CAVEATS)
