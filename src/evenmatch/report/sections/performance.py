"""The main results: a section for each outcome, with the systems side by side (7.4.2).

An *outcome* is one metric, such as FNMR, over all the systems. `outcomes.py` says which get a section. Rates of
exceptions (7.6), which are cases in which a person could not use the system in the ordinary way, share one section.

- `view` holds the result's tables (`view.results`) and look-ups into them.
- A *block* is a piece of a document, such as a paragraph or a table. An empty block is not printed.
- A *folded* block is collapsed on a screen, and moved to the annex on paper.
- The *main* error rates are FMR, FNMR, FPIR and FNIR. Only their catalogue entries have an `error_type`.
- A metric is *exploratory* if the plan lists its metrics and names this one nowhere.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from evenmatch.catalogue.metrics import base_metric, is_exception, metric_entry, metric_keys, metric_order
from evenmatch.findings.index import SystemMetric, span_of
from evenmatch.findings.metric_kinds import is_percentile, is_rate
from evenmatch.plan.statements import is_stated
from evenmatch.report.document import (
    EMPTY_SECTION,
    LONG_TABLE,
    Block,
    Cell,
    Column,
    Facts,
    Fold,
    Notice,
    Prose,
    Section,
    Table,
    Text,
    folded_if_long,
)
from evenmatch.report.sections import gap_tables, metric_tables
from evenmatch.report.sections.forests import MOST_PANELS, forest_figure, systems_figure
from evenmatch.report.sections.layout import NOT_MEASURED, under_label
from evenmatch.report.sections.outcomes import Outcome
from evenmatch.report.sections.pairings import false_alert_blocks, false_match_blocks
from evenmatch.report.sections.ranks import rank_blocks
from evenmatch.report.sections.selection import asks_for_gaps, most_pairs
from evenmatch.report.sections.species import species_table
from evenmatch.report.sections.thresholds import thresholds_section
from evenmatch.report.sentences import gaps, study
from evenmatch.report.topics import statement_topic, topic
from evenmatch.report.view import View
from evenmatch.report.wording import (
    capital,
    counted,
    first_few,
    listed,
    paragraph,
    systems_named,
    value_format,
    with_interval,
)
from evenmatch.result.base import grouped

_ABOUT_INTERVALS = (
    "Each outcome has a section with each group’s figure, and then the gaps between the groups. Their intervals count "
    "people, because one person’s trials tend to fail together, and every verdict rests on them. The detailed tables "
    "add the counts, each pair of groups, and the standard’s trial-level interval (6.10.1), which takes trials as "
    "independent. In a plot, an arrowhead marks an interval that runs on. A difference of rates is in percentage "
    "points (pp)."
)
_ABOUT_SUMMARIES = (
    "The clearest pair of groups is the one whose gap is shown most firmly. Max over geomean is the highest group’s "
    "figure over the geometric mean of all. It is 1, and the Gini is 0, when all groups are equal, and chance alone "
    "lifts both. To find no gap is not to show that there is none, so the tables say how large a one the study could "
    "miss. “Planned effect” says whether a gap is within the size that the plan says matters, or exceeds it. Max over "
    "geomean can be within that size when a pair of groups is not."
)
_FURTHER_BLOCKS_BY_TRIAL_KIND = {
    "non_mated": false_match_blocks,
    "non_mated_search": false_alert_blocks,
    "mated_search": rank_blocks,
}
"""What follows the tables of a main error rate, by the kind of trials that it is counted on."""
_MOST_TABLES_IN_THE_BODY = 2
_MOST_COUNTS_ACROSS = 4
_MOST_ROWS_OF_MEASURES = 24
_MOST_ROWS_IN_THE_ANNEX = 480
_MOST_REMARKS = 8


class _Placed(NamedTuple):
    """Blocks for the body of the report, and those for its annex."""

    body: list[Block]
    annex: list[Block]


def reading_section(view: View, outcomes: Sequence[Outcome]) -> Section:
    """Return the section that says how the results are stated, which are lacking, and at which thresholds."""
    blocks: list[Block] = [Text(_ABOUT_INTERVALS), Text(_ABOUT_SUMMARIES)] if outcomes else []
    measured = {key.metric for key in view.system_metrics if view.findings.of(key).measured}
    lacking = [metric_entry(metric).plain_label for metric in sorted(view.named_metrics - measured, key=metric_order)]
    if lacking and not view.public:
        blocks.append(Notice(f"Named in the plan, and {NOT_MEASURED} for any system: {listed(lacking)}."))
    blocks.append(folded_if_long(_unmeasured_table(view)))
    return Section("How to read the results", [*blocks, thresholds_section(view)], clause="7.4.2")


def _unmeasured_table(view: View) -> Table:
    """Return the table of the outcomes that a vendor or system lacks, though a rival has them."""
    rows = []
    for lack in view.findings.unmeasured:
        outcomes = [metric_entry(metric).plain_label for metric in lack.metrics]
        rows.append([lack.system or lack.vendor, capital(listed(outcomes, most=len(outcomes)))])
    return Table(
        "What was measured for another system, and not for these",
        ["Vendor or system", Column(capital(NOT_MEASURED), "prose")],
        rows,
        name="not measured",
        topics=[topic("unmeasured")],
    )


def outcome_sections(view: View, outcomes: Sequence[Outcome]) -> Iterator[Section]:
    """Yield a section for each outcome that gets one, but for the exceptions, and then one for all the others."""
    for outcome in outcomes:
        if outcome.has_section and not is_exception(outcome.metric):
            yield replace(_outcome_section(view, outcome, outcomes), clause="7.4.2")
    yield _other_outcomes_section(view, [outcome for outcome in outcomes if not outcome.has_section])


def exceptions_section(view: View, outcomes: Sequence[Outcome]) -> Section:
    """Return the section with the rates of exceptions by group, after the plan's procedures for handling them."""
    exceptions = [outcome for outcome in outcomes if is_exception(outcome.metric)]
    blocks: list[Block] = [_outcome_section(view, outcome, outcomes) for outcome in exceptions]
    procedures = view.plan.application.exception_procedures if view.plan else None
    if blocks and is_stated(procedures):
        topics = [statement_topic("application.exception_procedures")]
        blocks.insert(0, Facts([("Procedures", Prose(procedures))], topics))
    return Section("Exception handling", blocks, clause="7.6", topics=[topic("exceptions")])


# The section of one outcome


def _outcome_section(view: View, outcome: Outcome, outcomes: Sequence[Outcome]) -> Section:
    """Return the section of one outcome: each group's value, its chart, and the gaps, with the details folded away."""
    entry = metric_entry(outcome.metric)
    body: list[Block] = []
    if entry.is_of_searches:
        galleries = [(key.system, study.gallery_sentence(view, key.system)) for key in outcome.measured]
        body += [Notice(text, "note") for text in first_few(_by_system(outcome, galleries), 3, "the test population")]
    body.append(Text(_introduction(view, outcome)))
    species = _Placed([folded_if_long(species_table(view, outcome))], [])
    annex: list[Block] = []
    for placed in (_value_tables(view, outcome), species, _figures(view, outcome), _measures_tables(view, outcome)):
        body += placed.body
        annex += placed.annex
    if remarks := _remarks(view, outcome):
        body.append(Text(remarks, "aside"))

    annex += _detailed_tables(view, outcome, outcomes)
    if entry.error_type is not None and entry.trial_kind in _FURTHER_BLOCKS_BY_TRIAL_KIND:
        annex += _FURTHER_BLOCKS_BY_TRIAL_KIND[entry.trial_kind](view, outcome)
    title = capital(entry.plain_label) + (", exploratory" if outcome.is_exploratory else "")
    topics = [topic("rates", outcome.metric), topic("gaps", outcome.metric)]
    return Section(title, [*body, Fold(f"{capital(entry.plain_label)}: the detailed tables", annex)], topics=topics)


def _introduction(view: View, outcome: Outcome) -> str:
    """Say what a metric means, what the plan says that a gap in it does to people, and which systems lack it."""
    entry = metric_entry(outcome.metric)
    sentences = [f"{entry.title}." if entry.plain_name else "", entry.meaning, _not_measured_sentence(view, outcome)]
    consequence = view.plan.application.consequences.get(outcome.metric) if view.plan else None
    if is_stated(consequence) and outcome.has_gap:
        sentences.append(f"What a gap means here: {consequence}")
    if outcome.is_exploratory:
        sentences.append(gaps.EXPLORATORY_CAVEAT)
    return paragraph(*sentences)


def _not_measured_sentence(view: View, outcome: Outcome) -> str:
    """Name the systems that lack an outcome, unless they are of another kind and their vendor has one with it."""
    measured = {key.system for key in outcome.measured}
    vendors = {view.results.vendor_of(system) for system in measured}
    lacking = []
    for system in view.systems:
        if system in outcome.unmeasured or view.results.vendor_of(system) not in vendors:
            lacking.append(system)
    return f"This was {NOT_MEASURED} for {systems_named(lacking)}." if lacking else ""


def _by_system(outcome: Outcome, texts: Sequence[tuple[str, str]]) -> list[str]:
    """Return each distinct text of these (system, text) pairs, led by its systems' names unless all have it."""
    named = []
    for text, alike in grouped((pair for pair in texts if pair[1]), lambda pair: pair[1]).items():
        systems = list(dict.fromkeys(system for system, _ in alike))
        is_of_all = len(systems) == len(outcome.measured)
        named.append(text if is_of_all else f"{capital(systems_named(systems))}: {text}")
    return named


def _remarks(view: View, outcome: Outcome) -> str:
    """Say what the tables do not: who stands out though not compared, and what limits the comparisons."""
    on_outliers = []
    on_limits = []
    for key in outcome.measured:
        found = view.findings.of(key)
        on_outliers += [(key.system, study.outlier_sentence(outlier)) for outlier in found.outliers]
        for finding in found.by_variable:
            if finding.rests_on_withheld_groups:
                on_outliers.append((key.system, study.gap_through_withheld_sentences(view, finding)))
            on_limits.append((key.system, gaps.baseline_caveat(finding)))
        if found.low_power:
            on_limits.append(
                (key.system, f"Some variables show no gap, but power was low. {gaps.low_power_sentence(found)}")
            )
    remarks = _by_system(outcome, [*on_outliers, *on_limits])
    return paragraph(*first_few(remarks, _MOST_REMARKS, where="results.json"))


def _value_tables(view: View, outcome: Outcome) -> _Placed:
    """Return the tables of each group's value, split where there are too many systems to go across a page.

    The annex gets those beyond the first few. It also gets any that are long, and the body then has only the variables
    that fit. Of an exploratory outcome without a gap, the body has only everyone's value.
    """
    table_of = metric_tables.details_table if len(outcome.systems) == 1 else metric_tables.values_table
    parts = outcome.in_parts(metric_tables.MOST_SYSTEMS_ACROSS)
    tables: list[Block] = [table_of(view, part, "rates") for part in parts]
    if outcome.is_abridged and not outcome.has_gap:
        of_everyone = metric_tables.values_table(view, replace(parts[0], variables=[]), "overall")
        return _Placed([of_everyone], tables)
    remarks = []
    if left_out := sum(len(part.systems) for part in parts[_MOST_TABLES_IN_THE_BODY:]):
        remarks.append(Text(f"The detailed tables have the other {counted(left_out, 'system')}.", "aside"))
    fitting = _variables_that_fit(view, outcome)
    if len(fitting) == len(outcome.variables):
        return _Placed([*tables[:_MOST_TABLES_IN_THE_BODY], *remarks], tables[_MOST_TABLES_IN_THE_BODY:])

    others = [variable for variable in outcome.variables if variable not in fitting]
    note = f"To save room, the groups by {listed(others)} are only in the detailed tables."
    abridged: list[Block] = []
    for part in parts[:_MOST_TABLES_IN_THE_BODY]:
        table = table_of(view, replace(part, variables=fitting), "main rates")
        abridged.append(replace(table, notes=[note, *table.notes]))
    return _Placed([*abridged, *remarks], tables)


def _group_count(view: View, outcome: Outcome, variable: str) -> int:
    """Return how many groups a variable has, in the system that has most."""
    return max((len(view.groups(key, variable)) for key in outcome.measured), default=0)


def _variables_that_fit(view: View, outcome: Outcome) -> list[str]:
    """Return the variables whose groups fit in a table that is not long. Those with a finding are served first.

    An abridged outcome has no others, unless it is an exception.
    """
    with_finding = {row.variable for row in outcome.findings}
    wanted = outcome.variables
    if outcome.is_abridged and not is_exception(outcome.metric):
        wanted = [variable for variable in wanted if variable in with_finding]
    rows_left = LONG_TABLE
    fitting = set()
    for variable in sorted(wanted, key=lambda variable: variable not in with_finding):
        rows = _group_count(view, outcome, variable) + 1
        if rows <= rows_left:
            fitting.add(variable)
            rows_left -= rows
    return [variable for variable in outcome.variables if variable in fitting]


def _figures(view: View, outcome: Outcome) -> _Placed:
    """Return the forest plots. The body gets one, of a main error rate or of a gap that the plan asks about.

    Where the systems need several figures, that one has those with the firmest findings. An exploratory outcome is
    drawn only if one system has it, and shows a gap.
    """
    if outcome.is_abridged and (len(outcome.measured) > 1 or not outcome.has_gap):
        return _Placed([], [])
    measured = [key.system for key in outcome.measured]
    figures: list[Block] = []
    if len(measured) == 1:
        figures.append(forest_figure(view, outcome.measured[0]))
    else:
        firmest_first = list(dict.fromkeys([*(row.system for row in outcome.findings), *measured]))
        first_part = replace(outcome, systems=firmest_first).in_parts(MOST_PANELS)[0]
        leading = [system for system in measured if system in first_part.systems]
        others = [system for system in firmest_first if system not in leading]
        figure = systems_figure(view, outcome.metric, leading, outcome.variables)
        if others:
            scope = f"These are {len(leading)} of the {len(measured)} systems: first those with the firmest findings."
            figure = replace(figure, caption=paragraph(figure.caption, scope))
        figures += [figure, systems_figure(view, outcome.metric, others, outcome.variables)]
    is_main = metric_entry(outcome.metric).error_type is not None
    if not outcome.is_abridged and (outcome.has_gap or is_main):
        return _Placed(figures[:1], figures[1:])
    return _Placed([], figures)


def _measures_tables(view: View, outcome: Outcome) -> _Placed:
    """Return the table of the gaps. If it is long or the plan does not ask for it, the body has only what stood out."""
    tables = _whole_measures_tables(view, outcome)
    is_short = len(outcome.measured) * len(outcome.variables) <= _MOST_ROWS_OF_MEASURES
    if is_short and asks_for_gaps(view, outcome.metric):
        return _Placed(tables, [])
    if not outcome.findings:
        return _Placed([Text(_no_finding_sentence(view, outcome), "aside")], tables)
    stood_out = gap_tables.measures_table(view, outcome, only_findings=True)
    if len(stood_out.rows) > _MOST_ROWS_OF_MEASURES:
        return _Placed([Text("The findings are too many for this page: see the detailed tables.", "aside")], tables)
    is_complete = not outcome.is_exploratory or not outcome.variables_left_out
    return _Placed([stood_out], tables if is_complete else [])


def _whole_measures_tables(view: View, outcome: Outcome) -> list[Block]:
    """Return the table of the gaps in every variable and system, split by system where it would be too long."""
    parts = outcome.in_parts(_MOST_ROWS_IN_THE_ANNEX // max(1, len(outcome.variables)))
    return [gap_tables.measures_table(view, part) for part in parts]


def _no_finding_sentence(view: View, outcome: Outcome) -> str:
    """Say that nothing stood out in an outcome, or why its groups were not compared."""
    findings = [view.findings.of(key) for key in outcome.measured]
    if not any(found.compared for found in findings):
        return f"No groups were compared, because {study.why_not_compared_clause(findings)}."
    return "No gap was found between the groups that were compared. The detailed tables say what could be missed."


def _detailed_tables(view: View, outcome: Outcome, outcomes: Sequence[Outcome]) -> Iterator[Table]:
    """Yield the tables of counts, tests and pairs, split by system where they would be too long.

    Where the plan does not ask for an outcome's gaps, it has only its counts and the pairs of the variables in which
    something stood out.
    """
    rows_of_a_system = 2
    for variable in outcome.variables:
        pairs = most_pairs(view, outcome.measured[0], variable)
        rows_of_a_system += max(_group_count(view, outcome, variable), pairs) + 1
    parts = outcome.in_parts(_MOST_ROWS_IN_THE_ANNEX // rows_of_a_system)
    is_asked = asks_for_gaps(view, outcome.metric)

    if len(outcome.systems) > 1 and is_rate(outcome.metric) and not is_asked:
        yield from (metric_tables.brief_counts_table(view, part) for part in outcome.in_parts(_MOST_COUNTS_ACROSS))
    elif len(outcome.systems) > 1:
        yield from (metric_tables.details_table(view, part, "counts") for part in parts)
    for part in parts:
        if is_asked:
            yield gap_tables.summary_tests_table(view, part)
        yield gap_tables.zero_rules_table(view, part)
        yield gap_tables.pairs_table(view, part, only_findings=not is_asked)
        if is_asked:
            for percentile in _percentiles_shown_with(outcome, outcomes):
                yield gap_tables.pairs_table(view, replace(part, metric=percentile))


def _percentiles_shown_with(outcome: Outcome, outcomes: Sequence[Outcome]) -> list[str]:
    """Return the percentiles of a mean duration that are not among `outcomes` themselves. Other metrics have none."""
    percentiles = [key for key in metric_keys("duration") if is_percentile(key) and base_metric(key) == outcome.metric]
    return [key for key in percentiles if all(other.metric != key for other in outcomes)]


# The outcomes without a section


def _other_outcomes_section(view: View, outcomes: Sequence[Outcome]) -> Section:
    """Return the section with a line for each exploratory outcome without a gap.

    Those with a lead get tables too, and so do those that the standard asks for by name.
    """
    if not outcomes:
        return EMPTY_SECTION
    rows = []
    details: list[Block] = []
    for outcome in outcomes:
        system_rows = [_overall_row(view, outcome, system) for system in outcome.systems]
        rows += under_label(metric_entry(outcome.metric).title, system_rows)
        if outcome.variables:
            details += _value_tables(view, outcome).annex
            details += _whole_measures_tables(view, outcome)
            details += _detailed_tables(view, outcome, outcomes)
    table = Table(
        f"Everyone’s figure in the other outcomes, with {view.confidence_label} intervals",
        [Column("Outcome", "prose"), "System", Column("Everyone", "number"), Column("Between groups", "prose")],
        rows,
        name="other outcomes",
        topics=[topic(subject, outcome.metric) for subject in ("rates", "gaps") for outcome in outcomes],
    )
    introduction = (
        "The plan does not name these outcomes, and no gap was established in them. That does not show that the groups "
        "are served equally. The workbook and results.json have each group’s figures."
    )
    blocks = [Text(introduction), folded_if_long(table), Fold("The other outcomes by group", details)]
    return Section("Other outcomes, exploratory", blocks)


def _overall_row(view: View, outcome: Outcome, system: str) -> list[Cell]:
    """Return a system's name, its figure for everyone, and what the comparisons of its groups showed."""
    if system in outcome.unmeasured:
        return [view.system_label(system), NOT_MEASURED, NOT_MEASURED]
    found = view.findings.of(SystemMetric(system, outcome.metric))
    figure = "not published"
    if found.overall and is_rate(outcome.metric):
        figure = metric_tables.value_text(outcome.metric, found.overall)
    elif found.overall:
        figure = with_interval(*span_of(found.overall), value_format(outcome.metric))
    leads = [row.variable for row in outcome.findings if row.system == system]
    if leads:
        between_groups = f"a lead by {listed(leads)}"
    elif not found.compared:
        between_groups = "not compared"
    elif found.detection_limit:
        between_groups = f"no gap found; could miss {gaps.detection_limit_phrase(found.detection_limit)}"
    else:
        between_groups = "no gap found"
    return [view.system_label(system), figure, between_groups]
