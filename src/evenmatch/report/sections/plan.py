"""The sections that print what the plan says.

They are the test plan with any departures from it (7.1), the target application (7.2), and where data that were
collected earlier fall short of the standard (7.4.1). They stand both in a test plan, which is written before there are
data, and in the report of an evaluation.

- `view` holds the result's tables (`view.results`) and look-ups into them.
- A *folded* block is collapsed on a screen, and moved to the annex on paper.
- `plan` holds labels, such as "Skin tone", and `view.raw.plan` holds the names that the tester's file has.
- `Facts` is a list of labels with their values, and `Prose` is a statement in the tester's own words.
- The *forecast* is the size of gap between groups that the planned numbers of people should be able to detect.
- A *departure* is a difference that evenmatch detected between the registered plan and the present plan or the data. A
  *deviation* is one that the tester states in the plan.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from evenmatch.catalogue.metrics import metric_entry, metric_order
from evenmatch.findings.criteria import AcceptanceRule
from evenmatch.findings.metric_kinds import is_percentile
from evenmatch.plan.model import Plan
from evenmatch.plan.statements import Deviation, is_stated
from evenmatch.plan.systems import System
from evenmatch.report.document import (
    Block,
    Bullets,
    Cell,
    Column,
    Ditto,
    Facts,
    Fold,
    Mark,
    Prose,
    Section,
    Table,
    Text,
    banded,
    folded,
    number_columns,
    prose_columns,
)
from evenmatch.report.sections.layout import Footnotes
from evenmatch.report.sections.plan_fields import (
    NOT_STATED,
    PlanField,
    as_facts,
    field_facts,
    plan_fields,
    raw_settings,
    statement_cell,
)
from evenmatch.report.sentences.criteria import each_words, rule_words
from evenmatch.report.sentences.departures import departure_sentence, parts_of_key, reason_sentence
from evenmatch.report.sentences.plan_words import key_words
from evenmatch.report.topics import statement_topic, topic
from evenmatch.report.verdicts import mark
from evenmatch.report.view import View
from evenmatch.report.wording import (
    NumberFormat,
    capital,
    count,
    listed,
    measure_name,
    number,
    paragraph,
    stated,
    stated_percent,
    value_format,
)
from evenmatch.result.base import grouped
from evenmatch.result.rates import DifferentialRow
from evenmatch.result.verdicts import ConformanceRow, CriterionRule

_KEYS_SHOWN_IN_WORDS = {
    "format",
    "title",
    "laboratory",
    "approved",
    "evaluation",
    "population",
    "objectives",
    "hypotheses",
    "application",
    "data",
    "design",
    "sampling",
    "sample_size",
    "gallery",
    "deviations",
    "conclusions",
    "variables",
    "intersections",
    "analysis",
    "effect",
    "expected",
    "criteria",
    "benchmarks",
    "report",
}
"""The report puts these parts of the plan into words. It lists all other parts as raw settings."""
_ANALYSIS_FIELDS_ALWAYS_SHOWN = ("confidence", "power", "min_subjects", "zero_rule", "interval", "seed")
_SCOPE_WORDS = {"all": "", "overall": "overall rate only", "groups": "groups only"}
_MOST_UNFOLDED_DEPARTURES = 20


# The test plan


def plan_section(view: View, plan: Plan) -> Section:
    """Return the section that states the plan.

    Once there are results, the body keeps what the plan asks and where the study departs from it. The rest is folded.
    """
    other_keys = (view.raw.plan or plan).model_dump(mode="json", exclude_unset=True, exclude=_KEYS_SHOWN_IN_WORDS)
    settings = Facts(list(raw_settings(other_keys)))
    analysis = field_facts(plan.analysis, "analysis", always=_ANALYSIS_FIELDS_ALWAYS_SHOWN)
    design = [field_facts(plan.design, "design"), field_facts(plan.sampling, "sampling")]
    design_topics = [statement_topic("design"), statement_topic("sampling")]
    sample_size = field_facts(plan.sample_size, "sample_size")

    blocks: list[Block] = [_identifying_facts(view, plan), _systems_table(view, plan), _hypotheses_table(view, plan)]
    departures = Section("Departures from the plan", list(_departure_blocks(view, plan)), topics=[topic("departures")])
    if view.results.provenance.kind == "plan":
        blocks += [
            Section("Design and sampling", design, topics=design_topics),
            Section("Effect and sample sizes", [sample_size, _effects_table(plan), _forecast_table(view)]),
            Section("Planned analysis", [analysis, _criteria_table(plan)]),
            Section("Inputs and settings", [settings]),
        ]
    else:
        folds = [
            Fold("The planned sample sizes", [sample_size, _forecast_table(view)]),
            folded(_criteria_table(plan)),  # The section on the criteria has them with their verdicts.
            Fold("The plan’s inputs and settings", [settings]),
        ]
        blocks += [
            Section("Design and sampling", design, topics=design_topics),
            Section("Planned analysis", [analysis, _effects_table(plan), *folds]),
        ]
    return Section("Test plan", [*blocks, departures], clause="7.1")


def _identifying_facts(view: View, plan: Plan) -> Facts:
    """Return who made the plan and to what end, when it was registered, and its hash."""
    fields = plan_fields(
        plan,
        only=["laboratory", "approved", "objectives", "evaluation", "population"],
        always=["objectives", "population"],
    )
    provenance = view.results.provenance
    fields.append(PlanField("registered", "Registered", provenance.registered or "no"))
    if provenance.plan_sha256:
        fields.append(PlanField("sha256", "SHA-256 of the plan", provenance.plan_sha256))
    return as_facts(fields, key="")


def _systems_table(view: View, plan: Plan) -> Table:
    """Return the table of the systems, with each one's vendor and its name in the plan.

    It is empty for a single system that has neither a label nor a vendor.
    """
    # A blank under a vendor means "as above". Where no system has a vendor, the blank column is dropped.
    without_vendor = Mark("none named", "quiet") if any(system.vendor for system in plan.systems.values()) else ""
    rows: list[list[Cell]] = []
    for vendor, labels in grouped(plan.systems, lambda label: plan.systems[label].vendor).items():
        for label in labels:
            name = view.labels.system_key(label)
            vendor_cell = Ditto(vendor) if vendor and label != labels[0] else vendor or without_vendor
            rows.append([vendor_cell, label, "" if name == label else name, _inputs_words(plan.systems[label])])
    if len(rows) == 1 and not rows[0][0] and not rows[0][2]:
        rows = []
    columns: list[Column | str] = ["Vendor", "System", "Name in the plan", Column("Tested on", "prose")]
    return Table("The systems under test", columns, rows, topics=[statement_topic("systems")])


def _inputs_words(system: System) -> str:
    """Say what kinds of data a system is tested on."""
    inputs = {
        "1:1 comparisons": system.comparisons or (system.embeddings and not system.searches),
        "1:N searches": system.searches,
        "a log of transactions": system.transactions,
        "impostors’ trials": system.impostors,
        "presentation attacks": system.attacks,
    }
    return capital(listed([words for words, is_given in inputs.items() if is_given]))


def _hypotheses_table(view: View, plan: Plan) -> Table:
    """Return the table of the hypotheses and how each is judged.

    A hypothesis that has been judged is spelled out among the findings, so its statement is not repeated here.
    """
    judged_ids = {row.id for row in view.results.hypotheses}
    rows: list[list[Cell]] = []
    for hypothesis in plan.hypotheses:
        statement = "" if hypothesis.id in judged_ids else statement_cell(hypothesis.statement)
        judged_by = "the tester"
        if hypothesis.expect:  # Such as "higher". A hypothesis that expects an outcome is judged against the data.
            metric = metric_entry(hypothesis.metric or "").short
            groups = " against ".join(group for group in (hypothesis.group, hypothesis.versus) if group)
            judged_by = f"{metric} by {hypothesis.variable}, {groups or 'all groups'}: {hypothesis.expect}"
        rows.append([hypothesis.id, statement, judged_by, hypothesis.system or ""])
    columns: list[Column | str] = ["Id", *prose_columns("Statement", "Judged by"), "System"]
    return Table("Hypotheses", columns, rows, topics=[statement_topic("hypotheses")])


def _blank_if_none(value: float | None, show: NumberFormat = number) -> str:
    return "" if value is None else show(value)


def _effects_table(plan: Plan) -> Table:
    """Return the table of each metric's expected value, and of the ratio and the difference that would matter."""
    rows = []
    for metric in sorted({*plan.effect, *plan.expected}, key=metric_order):
        effect = plan.effect.get(metric)
        expected = _blank_if_none(plan.expected.get(metric), value_format(metric))
        ratio = stated(effect.ratio) if effect and effect.ratio else ""
        difference = _blank_if_none(effect.difference, value_format(metric, "difference")) if effect else ""
        rows.append([metric_entry(metric).title, expected, ratio, difference])
    columns = number_columns("Expected value", "Ratio that matters", "Difference that matters")
    topics = [statement_topic("effect"), statement_topic("expected")]
    return Table("Expected values, and the gaps that matter in operation", ["Metric", *columns], rows, topics=topics)


def _forecast_table(view: View) -> Table:
    """Return the table of the gaps that the planned numbers of people should be able to detect.

    `half_width` is half the expected width of a difference's interval, and `budget_effect` is the gap that the plan's
    budget of people would detect.
    """
    footnotes = Footnotes()
    parts = []
    for metric, forecasts in grouped(view.results.forecast, lambda row: row.metric).items():
        show_difference = value_format(metric, "difference")
        rows = [
            [
                row.variable,
                count(row.groups),
                count(row.subjects),
                count(row.required_subjects),
                _blank_if_none(row.detectable_difference, show_difference),
                _blank_if_none(row.detectable_ratio),
                _blank_if_none(row.half_width, show_difference),
                _blank_if_none(row.budget_effect),
                footnotes.cite(row.note),
            ]
            for row in forecasts
        ]
        parts.append((metric_entry(metric).title, rows))
    columns = number_columns(
        "Groups",
        "People planned a group",
        "People needed a group",
        "Detectable difference",
        "Detectable ratio",
        "Expected interval, ±",
        "Detectable within budget",
    )
    caption = f"What the planned sizes should show, with {stated_percent(view.analysis.power)} power"
    return Table(caption, ["Variable", *columns, "Note"], banded(parts), footnotes.texts, topics=[topic("forecast")])


def _criteria_table(plan: Plan) -> Table:
    """Return the table of the plan's acceptance criteria and benchmarks, without any results."""
    rows = []
    for criterion in plan.criteria:
        rule = AcceptanceRule(
            criterion.metric, criterion.measure, criterion.limit, criterion.level, versus_system=criterion.versus_system
        )
        sentences = [capital(rule_words(rule) + each_words([criterion.each] if criterion.each else []))]
        if criterion.named_systems:
            sentences.append(f"Only for: {', '.join(criterion.named_systems)}")
        # Besides its limit, a criterion may demand something of the study, such as one threshold for everyone.
        for field in plan_fields(criterion, only=get_args(CriterionRule)):
            sentences.append(f"{field.label}: {field.value}")
        scope = _SCOPE_WORDS[criterion.scope]
        rows.append(["Criterion", ". ".join(sentences), criterion.variable or "", scope, criterion.source or ""])
    for benchmark in plan.benchmarks:
        show = value_format(benchmark.metric)
        description = f"{metric_entry(benchmark.metric).label} of {show(benchmark.value)}"
        rows.append(["Benchmark", description, "", "", benchmark.source or ""])
    columns: list[Column | str] = ["Kind", Column("Level", "prose"), "Variable", "Scope", Column("Source", "prose")]
    topics = [statement_topic("criteria"), statement_topic("benchmarks")]
    return Table("Acceptance criteria and benchmarks", columns, rows, topics=topics)


def _field_words(view: View, field: str) -> str:
    """Name what the tester's remark is about: a requirement of the standard, one of its clauses, or a plan key."""
    for row in view.raw.conformance:
        if row.id == field:
            return f"requirement {row.id}, “{row.requirement}”"
    if any(f"{row.clause}.".startswith(f"{field}.") for row in view.raw.conformance):
        return f"clause {field} of the standard"
    return key_words(parts_of_key(field, view.raw.plan), view.labels)


def _declared_blocks(view: View, deviation: Deviation) -> list[Block]:
    """Return the sentences on a departure that the tester declares and that was not detected."""
    about = f" that concerns {_field_words(view, deviation.field)}" if deviation.field else ""
    opening = f"The tester declares a departure{about}."
    if not is_stated(deviation.reason):
        return [Text(f"{opening} No reason is given.")]
    reason = deviation.reason.strip()
    if "\n" in reason:  # It keeps its paragraphs and lists.
        return [Text(f"{opening} The tester’s reason:"), Prose(reason)]
    return [Text(f"{opening} The tester’s reason: {reason}")]


def _departure_blocks(view: View, plan: Plan) -> Iterator[Block]:
    """Yield the departures that were detected and those that the tester states, or a sentence if there are none."""
    detected = view.raw.departures
    items = [paragraph(departure_sentence(row, view), reason_sentence(row)) for row in detected]
    yield Bullets(items[:_MOST_UNFOLDED_DEPARTURES], topics=[statement_topic("deviations")])
    others = items[_MOST_UNFOLDED_DEPARTURES:]
    yield Fold(f"The other departures ({len(others):,})", [Bullets(others)])
    unexplained = [row.field for row in detected if row.reason is None]
    if unexplained:
        keys = listed(unexplained, most=len(unexplained), joiner="or")
        yield Text(f"For the tester: a reason goes under [[deviations]] in the plan, with the field {keys}.", "aside")

    reasons_shown = {row.reason for row in detected}
    only_stated = [deviation for deviation in plan.deviations or () if deviation.reason not in reasons_shown]
    for deviation in only_stated:
        yield from _declared_blocks(view, deviation)

    if not detected and not only_stated and view.results.provenance.kind == "evaluation":
        if plan.deviations is None:
            text = "The tester has not said whether there were any, and none was detected."
        else:
            text = "The tester states that there were none, and none was detected."
        if not view.results.provenance.registered:
            text += " The plan was not registered, so edits to it cannot show."
        yield Text(text)


# The target application


def application_section(view: View, plan: Plan) -> Section:
    """Return the section on what the system is for, and on what a worse value of each metric would mean there."""
    differentials = grouped(view.results.differentials, lambda row: row.metric)
    consequences = plan.application.consequences
    evaluated_metrics = {metric for metric in differentials if not is_percentile(metric)}
    metrics = sorted({*evaluated_metrics, *consequences}, key=metric_order)
    exploratory = [metric for metric in metrics if metric not in consequences and view.is_exploratory(metric)]
    rows: list[list[Cell]] = []
    for metric in metrics:
        if metric not in exploratory:
            consequence = statement_cell(consequences[metric]) if metric in consequences else NOT_STATED
            rows.append([metric_entry(metric).title, consequence])
    table = Table(
        "What a worse value of each metric means here",
        prose_columns("Metric", "Consequence"),
        rows,
        topics=[statement_topic("application.consequences")],
    )

    required_fields = ["use_case", "component", "differences_from_operation"]
    blocks: list[Block] = [
        field_facts(plan.application, "application", without=["consequences"], always=required_fields),
        table,
    ]
    sentences = _measures_sentences({metric: differentials[metric] for metric in metrics if metric in differentials})
    if exploratory:
        sentences.append(f"Exploratory, since they are not among the plan’s metrics: {_metric_names(exploratory)}.")
    return Section("Target application", [*blocks, Bullets(sentences)], clause="7.2")


def _measures_sentences(differentials: Mapping[str, Sequence[DifferentialRow]]) -> list[str]:
    """Say which differential measures were evaluated, in one sentence for all the metrics that have the same ones."""

    def measures_of(metric: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(measure_name(row.measure) for row in differentials[metric]))

    return [
        f"Differential measures evaluated for {_metric_names(metrics)}: {listed(measures)}."
        for measures, metrics in grouped(differentials, measures_of).items()
    ]


def _metric_names(metrics: Sequence[str]) -> str:
    return listed([metric_entry(metric).short for metric in metrics], most=len(metrics))


# Data that were collected earlier


def historical_section(view: View, plan: Plan) -> Section:
    """Return the section on the requirements that earlier data do not meet, and on how each shortfall could mislead.

    The tester's statements on how a shortfall could mislead are the plan's `inferential_errors`, by requirement. Those
    that the table has no row for are listed after it.
    """
    rows: list[list[Cell]] = []
    if plan.data.origin == "historical":
        for row in view.results.conformance:
            # Clause 7 is about reporting and not about the data, so it is listed only if the tester remarks on it.
            concerns_the_data = not row.clause.startswith("7") or plan.data.inferential_error(row.id)
            if row.falls_short and concerns_the_data:
                rows.append([row.id, row.requirement, mark(row.status), _how_it_could_mislead(plan, row)])
    columns: list[Column | str] = [
        "Id",
        Column("Requirement", "prose"),
        "Status",
        Column("How that could mislead", "prose"),
    ]
    topics = [statement_topic("data.inferential_errors")]
    table = Table("Where data collected earlier fall short of the standard", columns, rows, topics=topics)

    statements_in_table = {cells[-1] for cells in rows}
    other_statements = [
        (capital(_field_words(view, requirement)), statement_cell(text))
        for requirement, text in plan.data.inferential_errors.items()
        if Prose(text) not in statements_in_table
    ]
    if plan.data.other_nonconformities is not None:
        other_statements.append(("Other shortfalls", statement_cell(plan.data.other_nonconformities)))
    facts = Facts(other_statements, topics, {"Other shortfalls": [statement_topic("data.other_nonconformities")]})
    return Section("Previously collected data", [table, facts], clause="7.4.1")


def _how_it_could_mislead(plan: Plan, shortfall: ConformanceRow) -> Cell:
    """Return the tester's statement on an unmet requirement, or why there is none.

    Only a mandatory ("shall") requirement needs one.
    """
    statement = plan.data.inferential_error(shortfall.id)
    if statement:
        return Prose(statement)
    if shortfall.level != "shall":
        return "Not required."
    # Clause 5.2 is about how a demographic variable is established.
    if shortfall.status == "deviation" and shortfall.clause.startswith("5.2"):
        return "Given with the variable."
    return NOT_STATED
