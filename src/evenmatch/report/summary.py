"""The first page of a report, which is written for the buyer of a system.

The page of an evaluation opens by saying whether the groups were served equally. Then it has a row of *tiles* (boxes
with one headline number), a *card* (a box of text) for each leading gap, the acceptance criteria and a table of every
metric at a glance. A comparison of systems and a test plan have shorter pages.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A *gap* is a differential between groups, such as the ratio of their FNMRs.
- A metric is *exploratory* if the plan lists its metrics and names this one nowhere.
- A *public edition* is a copy of a result made for publishing, from which small groups are *suppressed* (removed).
- A finding's *standing* is `established`, `confounded` or `lead`, by the rule in `findings/standing.py`.
- A *notice* is a statement that no report may leave off its first page, such as that thresholds differ by group.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.criteria import CriterionVerdict
from evenmatch.findings.metric_kinds import is_rate
from evenmatch.findings.metrics import MetricFindings
from evenmatch.plan.statements import is_stated
from evenmatch.report.document import (
    Block,
    Bullets,
    Cell,
    Column,
    Document,
    Notice,
    Prose,
    Stacked,
    Table,
    Text,
    Tile,
    Tiles,
    Tone,
    banded,
    number_columns,
)
from evenmatch.report.sentences.criteria import rule_and_scope, verdict_grounds
from evenmatch.report.sentences.gaps import detection_limit_phrase, low_power_sentence
from evenmatch.report.sentences.page import page_text, served_worst_phrase
from evenmatch.report.sentences.study import MOST_NOTICES, notes_at_level, notices, small_print
from evenmatch.report.sentences.systems import SHORT_LIST_MEANING, which_system
from evenmatch.report.verdicts import mark
from evenmatch.report.view import View
from evenmatch.report.wording import (
    capital,
    count,
    counted,
    first_few,
    lay_format,
    lay_unit,
    listed,
    paragraph,
    stated_percent,
    system_name,
)
from evenmatch.result.base import Verdict, grouped

_MOST_METRICS = 14
_MOST_CRITERIA = 10
_MOST_GROUNDS = 30
"""The number of notes that say what a verdict rests on. There may be one for each criterion and system."""
_MOST_SYSTEMS_ACROSS = 6
"""With more systems than this, the table of criteria counts their verdicts and has no column for each."""
_MOST_WARNINGS = 3
_MOST_WARNINGS_OF_COMPARISON = 12
_MOST_LOW_POWER_NOTES = 2
_MOST_SPECIES_NOTES = 3

_KIND_NAMES = {"evaluation": "Evaluation report", "comparison": "Comparison of systems", "plan": "Test plan"}


def first_page(view: View) -> Document:
    """Return a document that has its titles and its first page, and no sections."""
    kind = view.results.provenance.kind
    if kind == "evaluation":
        blocks = _evaluation_page(view)
    elif kind == "comparison":
        blocks = _comparison_page(view)
    else:
        blocks = _test_plan_page(view)

    kind_name = _KIND_NAMES[kind]
    if view.public:
        kind_name += ", public edition"
    if kind != "comparison":
        kind_name += " · ISO/IEC 19795-10:2024"
    return Document(kind_name, report_title(view), _subtitle(view), list(blocks), sections=[])


def report_title(view: View) -> str:
    """Return the plan's title, or a general one if it has none or only a placeholder such as "TODO"."""
    if view.plan and is_stated(view.plan.title):
        return view.plan.title
    if len(view.systems) > 1:
        return "Demographic differentials of biometric systems"
    return "Demographic differentials of a biometric system"


def _subtitle(view: View) -> str:
    """Return the laboratory, the type of evaluation, the systems and the date, as far as they are known."""
    plan = view.plan
    parts = []
    if plan and is_stated(plan.laboratory):
        parts.append(plan.laboratory)
    if plan and plan.evaluation:
        parts.append(f"{capital(plan.evaluation)} evaluation")
    if len(view.systems) > 1:
        parts.append(counted(len(view.systems), "system"))
    elif view.systems and view.systems[0] != "system":  # That is the default name, which tells nothing.
        parts.append(capital(system_name(view.systems[0])))
    date = view.results.provenance.created[: len("YYYY-MM-DD")]
    return " · ".join([*parts, date])


def _evaluation_page(view: View) -> Iterator[Block]:
    """Yield the blocks of an evaluation's first page."""
    page = page_text(view)
    # The grave warnings are signs that the input was misread, so they come before any finding.
    for warning in page.grave_warnings:
        yield Notice(warning)
    yield Text(page.lead, "lead")
    yield from _notice_blocks(first_few(notices(view), MOST_NOTICES))
    yield _evaluation_tiles(view)
    if view.plan and is_stated(view.plan.conclusions):
        yield Text("The tester’s conclusions", "heading")
        yield Prose(view.plan.conclusions)
    for heading, cards in page.cards.items():
        yield Text(heading, "heading")
        yield from (card for _, card in cards)
    yield from _headed_lists(page.remarks)  # Such as the other gaps, the leads, and since when errors rose.
    yield _criteria_table(view)
    yield _glance_table(view)
    yield from _headed_lists(page.decisions)  # Such as which threshold or system to choose.
    # The limits are sentences on what the study cannot show.
    yield from _headed_lists({"Read with care": [*page.limits, *first_few(page.warnings, _MOST_WARNINGS)]})
    yield Text(paragraph(_short_list_meaning(view), small_print(view)), "aside")


def _comparison_page(view: View) -> Iterator[Block]:
    """Yield the blocks of the first page of a comparison of systems."""
    yield from _notice_blocks(first_few(notices(view), MOST_NOTICES))
    yield from _headed_lists({"Which system?": which_system(view)})
    if meaning := _short_list_meaning(view):
        yield Text(meaning, "aside")
    for warning in first_few(notes_at_level(view, "warning"), _MOST_WARNINGS_OF_COMPARISON, where="results.json"):
        yield Notice(warning)


def _test_plan_page(view: View) -> Iterator[Block]:
    """Yield the blocks of the first page of a test plan, which has no results."""
    plan = view.plan
    assert plan is not None
    if is_stated(plan.objectives):
        yield Prose(plan.objectives)
    yield from _notice_blocks(notices(view))
    criteria = counted(len(plan.criteria), "acceptance criterion", "acceptance criteria")
    tiles = [
        Tile("Systems", count(len(plan.systems)), listed(list(plan.systems), most=3)),
        Tile("Variables", count(len(plan.variable_names)), listed(plan.variable_names, most=4)),
        Tile("Hypotheses", count(len(plan.hypotheses)), f"and {criteria}"),
    ]
    if conformance := _conformance_tile(view):
        tiles.append(conformance)
    yield Tiles(tiles)
    for warning in notes_at_level(view, "warning"):
        yield Notice(warning)
    yield Text("This plan holds no results. Requirements that need data are judged in the evaluation.", "aside")


def _notice_blocks(texts: Sequence[str]) -> list[Notice]:
    return [Notice(text, "notice") for text in texts]


def _headed_lists(lists: Mapping[str, Sequence[str]]) -> Iterator[Block]:
    """Yield each list that is not empty, under its heading."""
    for heading, items in lists.items():
        if items:
            yield Text(heading, "heading")
            yield Bullets(items)


def _short_list_meaning(view: View) -> str:
    """Explain what a short list is (the Pareto front of the systems), or return "" if the page has none."""
    if len(view.systems) > 1 and any(row.pareto for row in view.results.systems):
        return SHORT_LIST_MEANING
    return ""


def _evaluation_tiles(view: View) -> Tiles:
    """Return the row of headline figures, without those that the study has nothing for."""
    tiles = [_people_tile(view), _gaps_tile(view), _criteria_tile(view.findings.criteria), _conformance_tile(view)]
    return Tiles([tile for tile in tiles if tile is not None])


def _people_tile(view: View) -> Tile | None:
    """Return the tile that says how many people were tested, and by how many variables they were grouped.

    It is None if the result has no count of people. `view.anonymous` means that the trials do not say whose they are.
    """
    if view.anonymous:
        return Tile("People tested", "not known", "the trials name nobody", "unsure")
    if not view.findings.head_count:
        return None
    detail = "the whole population" if view.census else "a sample"
    if view.public:  # A public edition has only the number of people behind each rate, so the count is a lower bound.
        detail = f"or more: {detail}"
    variables = {variable for system_metric in view.system_metrics for variable in view.variables(system_metric)}
    if variables:
        detail += f", grouped in {counted(len(variables), 'way')}"
    return Tile("People tested", count(view.findings.head_count), detail)


def _gaps_tile(view: View) -> Tile | None:
    """Return the tile that says how many of the tested metrics have an established gap, and what the others have."""
    tested = [metric for metric in view.findings.metrics if metric.compared or metric.significant]
    if not tested:
        return None
    # The table is in the order of its ranks, so a metric's first row has its firmest standing.
    by_metric = grouped(view.findings.table, lambda row: (row.system, row.metric))
    standings = Counter(rows[0].standing for rows in by_metric.values())
    detail = "outcomes differ between groups"
    if standings["confounded"]:
        detail += f"; {standings['confounded']} confounded"
    if standings["lead"]:
        detail += f"; {standings['lead']} with only a lead"
    tone: Tone = "quiet"
    if standings["established"]:
        tone = "bad"
    elif standings["confounded"]:
        tone = "unsure"
    return Tile("Gaps established", f"{standings['established']} of {len(tested)}", detail, tone)


def _criteria_tile(criteria: Sequence[CriterionVerdict]) -> Tile | None:
    """Return the tile that counts the verdicts on the required ("shall") criteria, or None if there are no criteria.

    If no criterion is required, the tile counts the verdicts on the recommended ones.
    """
    if not criteria:
        return None
    required = [criterion for criterion in criteria if criterion.rule.level == "shall"]
    counted_criteria = required or criteria
    verdicts = Counter(criterion.verdict for criterion in counted_criteria)

    tone: Tone = "unsure"
    if required and verdicts["fail"]:
        tone = "bad"
    elif verdicts["pass"] == len(counted_criteria):
        tone = "good"
    detail = f"{verdicts['fail']} fail, {verdicts['inconclusive']} inconclusive"
    if len(criteria) > len(counted_criteria):
        detail += f"; {len(criteria) - len(counted_criteria)} more are recommended"
    label = "Acceptance criteria" if required else "Recommended criteria"
    return Tile(label, f"{verdicts['pass']} of {len(counted_criteria)} pass", detail, tone)


def _conformance_tile(view: View) -> Tile | None:
    """Return the tile that counts the standard's mandatory requirements that are met or declared.

    "Met" was checked by evenmatch, "declared" is the tester's word, and a "deviation" is a shortfall that the tester
    disclosed. The tile is None if the result was not judged against the standard.
    """
    if not view.results.conformance:
        return None
    counts = view.findings.requirement_counts
    shortfalls = counts["unmet"] + counts["deviation"]
    detail = f"“shall” requirements met ({counts['met']}) or declared ({counts['declared']})"
    if shortfalls:
        detail += f"; {counted(counts['deviation'], 'deviation')}, {counts['unmet']} unmet"
    value = f"{counts.total() - shortfalls} of {counts.total()}"
    return Tile("Conformance", value, detail, "unsure" if shortfalls else "good")


def _criteria_table(view: View) -> Table:
    """Return the table of the verdicts on the acceptance criteria, with the reasons for the verdicts as its notes.

    Failed criteria come first, and then inconclusive ones. Each system has a column of verdicts, unless there are too
    many systems. The columns then count the systems that have each verdict.
    """
    by_rule = grouped(view.findings.criteria_gravest_first, lambda criterion: capital(rule_and_scope(criterion)))
    shown = list(by_rule.items())[:_MOST_CRITERIA]
    systems = list(dict.fromkeys(criterion.system for criterion in view.findings.criteria))
    column_for_each_system = len(systems) <= _MOST_SYSTEMS_ACROSS
    counted_verdicts: tuple[Verdict, ...] = ("pass", "inconclusive", "fail")

    columns: list[Column | str] = [Column("Criterion", "prose")]
    if column_for_each_system:
        # The label is empty if there is only one system.
        columns += [view.system_label(system) or "Verdict" for system in systems]
    else:
        columns += number_columns(*(f"Systems: {verdict}" for verdict in counted_verdicts))

    rows: list[list[Cell]] = []
    notes = []
    for rule, criteria in shown:
        verdicts = {criterion.system: criterion.verdict for criterion in criteria}
        if column_for_each_system:
            rows.append([rule, *(mark(verdicts.get(system)) for system in systems)])
        else:
            totals = Counter(verdicts.values())
            rows.append([rule, *(count(totals[verdict]) for verdict in counted_verdicts)])
        for criterion in criteria:
            if grounds := verdict_grounds(view, criterion):
                # The verdict comes first, since a limit alone would read as a statement of fact.
                verdict = criterion.verdict.capitalize()
                notes.append(f"{verdict}{view.caption_suffix(criterion.system)}, on the limit “{rule}”. {grounds}")

    caption = "The plan’s acceptance criteria"
    if len(shown) < len(by_rule):
        caption += f": {len(shown)} of {len(by_rule)}, the gravest first"
    return Table(caption, columns, rows, first_few(notes, _MOST_GROUNDS), name="criteria")


def _glance_table(view: View) -> Table:
    """Return the table with a row for each metric, by system. If there are too many, those with gaps are kept first."""
    metrics = view.findings.metrics
    without_gap = [metric for metric in metrics if not metric.gaps]
    kept = {metric.system_metric for metric in [*view.findings.metrics_with_gap, *without_gap][:_MOST_METRICS]}
    shown = [metric for metric in metrics if metric.system_metric in kept]

    bands = []
    for system, system_metrics in grouped(shown, lambda metric: metric.system_metric.system).items():
        is_one_of_several = bool(view.system_label(system))
        title = capital(system_name(system)) if is_one_of_several else ""
        bands.append((title, [_glance_row(view, metric) for metric in system_metrics]))

    if len(shown) < len(metrics):
        caption = f"{len(shown)} of the {len(metrics):,} outcomes, those with gaps first."
    else:
        caption = "Every outcome at a glance."
    columns: list[Column | str] = [
        "Outcome",
        Column("Everyone", "number"),
        "Served worst",
        Column("Their figure", "number"),
        "Could have missed a gap of",
    ]
    note = _glance_note(view, shown)
    return Table(caption, columns, banded(bands), [note] if note else [], name="at a glance")


def _glance_row(view: View, metric_findings: MetricFindings) -> list[Cell]:
    """Return a metric's name and unit, everyone's figure, the worst served group, its figure and the detection limit.

    The detection limit is the smallest gap that the study would detect with the planned power.
    """
    metric = metric_findings.system_metric.metric
    show = lay_format(metric)
    title = metric_entry(metric).heading
    if metric_findings.exploratory:
        title += ", exploratory"
    overall = metric_findings.overall
    gaps = metric_findings.gaps
    worst_figure = show(gaps[0].estimate_of(gaps[0].worst)) if gaps and gaps[0].worst else ""
    return [
        Stacked(title, lay_unit(metric)) if is_rate(metric) else title,
        show(overall.estimate if overall else None),
        served_worst_phrase(view, metric_findings),
        worst_figure,
        detection_limit_phrase(metric_findings.detection_limit),
    ]


def _glance_note(view: View, shown: Sequence[MetricFindings]) -> str:
    """Explain what the table of metrics does not show, and name the metrics for which the study was too small."""
    without_gap = [metric for metric in shown if not metric.gaps]
    sentences = []
    if any(metric.compared for metric in without_gap):
        sentences.append("“No gap established” does not mean that there is none.")
    if any(metric.detection_limit for metric in shown):
        sentences.append(
            "The last column gives the smallest gap between two groups that this study would detect "
            f"{stated_percent(view.analysis.power)} of the time, from its best sampled pair of groups to its worst."
        )
    sentences += first_few(_pooled_species_sentences(view, shown), _MOST_SPECIES_NOTES)
    low_power = []
    for metric_findings in without_gap:
        system, metric = metric_findings.system_metric
        if sentence := low_power_sentence(metric_findings):
            low_power.append(f"{metric_entry(metric).short}{view.caption_suffix(system)}: {sentence}")
    return paragraph(*sentences, *first_few(low_power, _MOST_LOW_POWER_NOTES))


def _pooled_species_sentences(view: View, shown: Sequence[MetricFindings]) -> list[str]:
    """Name the species of attack that was accepted most often, wherever a rate of the table pools several."""
    sentences = []
    for metric_findings in shown:
        system, metric = metric_findings.system_metric
        species = view.by_species(metric_findings.system_metric)
        if len(species) > 1 and species[0].errors:
            highest = species[0]
            sentences.append(
                f"{metric_entry(metric).short}{view.caption_suffix(system)}: of {len(species):,} species of attack, "
                f"none did better than “{highest.level}”, with {highest.errors:,} of {highest.trials:,} accepted."
            )
    return sentences
