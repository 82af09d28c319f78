"""Each system's threshold and how it was set (7.4.2), and thresholds that vary by group (7.4.5).

A system that varies its threshold gives each person a label of its own, such as a guess at their sex, and picks the
threshold by that label. The standard calls this differential treatment. The system's label may differ from the group
that the tester recorded, and such a person is "mislabelled".

- `view` holds the result's tables (`view.results`) and look-ups into them.
  `view.confidence_label` is the confidence level as text, such as "95%".
- A *public edition* is a copy of a result made for publishing, from which small groups are *suppressed* (removed).
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
- A row's `system_group` is the system's own label. `MISSING` is the group of people for whom the tester has no value.
"""

from collections.abc import Collection, Iterator, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.conformance.pairing import same_group_target
from evenmatch.conformance.planned import system_thresholds
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Bullets,
    Column,
    Facts,
    Linked,
    Notice,
    Section,
    Table,
    Text,
    folded_if_long,
    number_columns,
)
from evenmatch.report.sections.layout import Footnotes, counts_and_rate_cells, under_system_heading
from evenmatch.report.sections.plan_fields import PlanField, as_facts, plan_fields
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import (
    NO_VALUE,
    capital,
    count,
    listed,
    percent,
    stated_percent,
    systems_named,
)
from evenmatch.result.base import grouped, joined
from evenmatch.result.rates import LabelAgreementRow, TreatmentRow

_WHAT_MATCHES = {"similarity": "score ≥ threshold", "distance": "distance ≤ threshold"}
_FIELDS_SHOWN_WITH_THE_RESULTS = ("value", "target_fmr", "target_fpir", "by_group", "group_method", "undisclosed")
"""The fields of a plan's threshold that an evaluation's report gives in its tables, and so does not list again."""


def planned_thresholds_section(plan: Plan) -> Section:
    """Return the section of a test plan that says how the thresholds will be set."""
    return Section("Thresholds", [_threshold_statements(plan, without=())], "7.4.2", [topic("thresholds")])


def thresholds_section(view: View) -> Section:
    """Return the section with the thresholds that an evaluation used. A public edition has none."""
    if view.plan is None or view.public:
        return EMPTY_SECTION
    blocks: list[Block] = [
        folded_if_long(_thresholds_table(view)),
        _threshold_statements(view.plan, without=_FIELDS_SHOWN_WITH_THE_RESULTS),
        *_remarks_on_decisions(view.plan),
    ]
    return Section("Thresholds", blocks, topics=[topic("thresholds")])


def _exact(threshold: float) -> str:
    """Return a threshold with every digit, so that a reader can use the very same one."""
    return repr(threshold).replace("-", "−")


def _thresholds_table(view: View) -> Table:
    """Return the table of every threshold, with the rule that set it and the rate that it achieved."""
    footnotes = Footnotes()
    rows = []
    for row in view.results.thresholds:
        metric = metric_entry(row.metric).label
        rule = "fixed" if row.target is None else f"{metric} at most {stated_percent(row.target)}"
        note = row.note
        if same_group := same_group_target(view.plan, row.system, view.cross_group.stored(row.system)):
            rule += " on same-group pairs"
            departure = "That departs from 6.3: on pairs from all groups, the FMR at this threshold is probably lower."
            note = joined(note, same_group.sentence, departure)
        rows.append(
            [
                row.system,
                row.system_group or "",
                _exact(row.value),
                _WHAT_MATCHES[row.direction],
                rule,
                "" if row.achieved is None else f"{metric} {percent(row.achieved)}",
                footnotes.cite(note),
            ]
        )
    columns: list[Column | str] = [
        "System",
        "For the label",
        Column("Threshold", "number"),
        "A match is",
        "Rule",
        Column("Achieved", "number"),
        "Note",
    ]
    caption = "The thresholds at which every rate is stated"
    return Table(caption, columns, rows, footnotes.texts, topics=[topic("thresholds")])


def _threshold_statements(plan: Plan, without: Collection[str]) -> Facts:
    """Return what the plan says of each threshold, except for the fields in `without`.

    A statement that holds for several systems is made once. Unless it holds for all that have a threshold, its title
    names those that it is about.
    """
    thresholds = {system: threshold for system, threshold in system_thresholds(plan).items() if threshold}
    systems_by_field: dict[PlanField, list[str]] = {}
    for system, threshold in thresholds.items():
        for field in plan_fields(threshold, without=without, always=["rationale"]):
            systems_by_field.setdefault(field, []).append(system)

    fields = []
    for field, systems in systems_by_field.items():
        whose = f" ({listed(systems, most=4)})" if len(systems) < len(thresholds) else ""
        fields.append(field._replace(label=field.label + whose))
    return as_facts(fields, "threshold")


def _remarks_on_decisions(plan: Plan) -> Iterator[Text]:
    """Yield remarks on the systems whose searches are cut at a rank, or that gave decisions without scores."""
    for remark, systems in grouped(plan.systems, lambda system: _remark_on_decisions(plan, system)).items():
        if remark:
            who = capital(systems_named(systems)) if len(plan.systems) > 1 else "The system"
            yield Text(f"{who} {remark}" if len(systems) == 1 else f"Each of {systems_named(systems)} {remark}")


def _remark_on_decisions(plan: Plan, name: str) -> str:
    """Return the words that follow a system's name in a remark on how it decides, or "" if it needs none."""
    system = plan.systems[name]
    threshold = system_thresholds(plan).get(name)
    searches = system.identification or system.embeddings  # The inputs that can give 1:N searches.
    if searches is not None and searches.rank is not None:
        return f"counts a mated search as found only if the mate is within rank {searches.rank}."
    if threshold is not None and threshold.undisclosed:
        return (
            f"gave {'alerts' if system.searches else 'decisions'} and no scores. Its maker does not disclose "
            "the threshold, so its rates hold for the setting that was tested, and no other can be tried."
        )
    return "gave decisions and no scores, so its own threshold applies." if plan.gives_only_decisions(name) else ""


# Thresholds that vary by group


def treatment_section(view: View, plan: Plan) -> Section:
    """Return the section on the systems that vary their threshold by group. It is empty if none does."""
    blocks = []
    for system in view.systems:
        blocks += under_system_heading(view, system, _treatment_blocks(view, plan, system))
    return Section("Thresholds that vary by group", blocks, clause="7.4.5")


def _treatment_blocks(view: View, plan: Plan, system: str) -> Iterator[Block]:
    """Yield how a system varies its threshold, its error rates by label, and how its labels agree with the tester's."""
    threshold = plan.threshold_of(system) if system in plan.systems else None
    if threshold is None or threshold.by_group is None:
        return
    rule = threshold.by_group
    yield Notice(
        "This system exercises differential treatment: it holds people to different thresholds by "
        f"{rule.variable}. Every finding in this report takes each trial at the threshold of "
        "the system’s label, and groups people by the tester’s. Someone who can choose their label can "
        "choose their threshold.",
        "notice",
    )
    method = plan_fields(threshold, only=["group_method"], always=["group_method"])
    source = f"the {rule.side}’s label, from the column “{rule.column}”"
    yield as_facts([*method, PlanField("by_group", "The threshold follows", source)], "threshold")
    yield Bullets(_links_to_results(view, system, rule.variable))
    yield _rates_by_label_table(view, system, threshold_by_label=rule.values)

    agreement = view.rows(view.results.label_agreement, system)
    if agreement:
        yield _agreement_table(view, system, agreement)


def _links_to_results(view: View, system: str, variable: str) -> list[Linked]:
    """Return the links to both of a system's error rates by the tester's groups, and to their differentials."""
    links = []
    for _, metric in view.system_metrics_by_system[system]:
        entry = metric_entry(metric)
        if entry.error_type is not None:
            rates = f"{entry.short} by the tester’s groups, at these thresholds"
            links.append(Linked(rates, topic("rates", metric, system, variable)))
            links.append(Linked(f"The differentials in that {entry.short}", topic("pairs", metric, system, variable)))
    return links


def _rates_by_label_table(view: View, system: str, threshold_by_label: dict[str, float]) -> Table:
    """Return the table of the error rates for each of the system's labels, and for mislabelled people and the rest."""
    footnotes = Footnotes()
    rows = [
        [
            _which_trials(row),
            _exact(threshold_by_label[row.system_group]) if row.system_group in threshold_by_label else "",
            metric_entry(row.metric).label,
            count(row.subjects),
            *counts_and_rate_cells(row),
            footnotes.cite(row.note),
        ]
        for row in view.rows(view.results.treatment, system)
    ]
    numeric_columns = number_columns("People", "Trials", "Errors", "Rate", f"{view.confidence_label} interval, %")
    caption = f"Error rates at each label’s threshold, and for mislabelled people{view.caption_suffix(system)}"
    return Table(
        caption,
        ["Trials", Column("Threshold", "number"), "Metric", *numeric_columns, "Note"],
        rows,
        footnotes.texts,
        topics=[topic("rates_by_label")],
    )


def _which_trials(row: TreatmentRow) -> str:
    """Return the name of the trials that a row counts: those of one label, of mislabelled people, or of the rest."""
    if row.system_group is not None:
        return f"Labelled {row.system_group}"
    return "Mislabelled" if row.mislabelled else "Labelled as by the tester"


def _agreement_table(view: View, system: str, agreement: Sequence[LabelAgreementRow]) -> Table:
    """Return the table that counts, for each of the tester's groups, the people under each of the system's labels."""
    labels = {row.system_group.strip().casefold() for row in agreement}
    labels_name_groups = any(row.group.casefold() in labels for row in agreement)
    table_rows = []
    for group, rows in grouped(agreement, lambda row: row.group).items():
        people_by_label = ", ".join(f"{row.system_group}: {row.subjects:,}" for row in rows)
        # Case is ignored. People for whom the tester has no value cannot be mislabelled, and get a dash.
        mislabelled = sum(row.subjects for row in rows if row.system_group.strip().casefold() != group.casefold())
        is_known = group != MISSING and labels_name_groups
        table_rows.append([group, people_by_label, count(mislabelled) if is_known else NO_VALUE])
    columns: list[Column | str] = [
        f"The tester’s {agreement[0].variable}",
        Column("People by the system’s label", "prose"),
        Column("Labelled otherwise", "number"),
    ]
    return Table(
        f"The two labellings of the same people{view.caption_suffix(system)}",
        columns,
        table_rows,
        topics=[topic("label_agreement")],
    )
