"""The first page, which is written for the buyer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from evenmatch.plan.statements_text import is_stated
from evenmatch.report.caveats import notices, small_print, warnings
from evenmatch.report.document import (
    Block,
    Card,
    Cell,
    Column,
    Document,
    Notice,
    Table,
    Text,
    Tile,
    Tiles,
    Tone,
    banded,
    numbers,
)
from evenmatch.report.findings import Findings, all_findings
from evenmatch.report.sentences import blind_spot, card, lay_format, lay_unit
from evenmatch.report.verdicts import criteria_by_rule, mark, shall_counts, worst_verdict
from evenmatch.report.view import View, grouped
from evenmatch.report.wording import (
    capital,
    count,
    counted,
    listed,
    metric_order,
    metric_words,
    stated_percent,
    system_name,
)

MOST_CARDS = 3
MOST_SYSTEMS_ACROSS = 6

_KINDS = {"evaluation": "Evaluation report", "comparison": "Comparison of systems", "plan": "Test plan"}


def title_of(view: View) -> str:
    if view.plan and is_stated(view.plan.title):
        return view.plan.title
    return "Demographic differentials of " + ("a biometric system" if len(view.systems) < 2 else "biometric systems")


def _subtitle(view: View) -> str:
    plan = view.plan
    parts = [plan.laboratory] if plan and is_stated(plan.laboratory) else []
    parts += [f"{capital(plan.evaluation)} evaluation"] if plan and plan.evaluation else []
    if view.systems not in ([], ["system"]):
        parts.append(
            capital(system_name(view.systems[0])) if len(view.systems) == 1 else counted(len(view.systems), "system")
        )
    return " · ".join([*parts, view.results.provenance.created[:10]])


def lead_sentence(view: View, found: Sequence[Findings]) -> str:
    compared = [one for one in found if one.compared]
    uneven = [one for one in compared if one.significant]
    if not compared:
        reason = "no variable has two groups that are large enough" if any(one.by_variable for one in found) else ""
        return f"No groups were compared: {reason or 'there is no demographic variable'}."
    if not uneven:
        return "No gap between groups stood out from chance. That does not show that all are served equally."
    names = list(dict.fromkeys(metric_words(one.outcome.metric).name for one in ranked(view, uneven)))
    names = names if len(names) < 5 else [*names[:3], f"{len(names) - 3} other outcomes"]
    systems = list(dict.fromkeys(one.outcome.system for one in uneven))
    share = "any" if len(systems) == len(view.systems) else len(systems)
    where = system_name(systems[0]) if len(systems) == 1 else f"{share} of the {len(view.systems)} systems"
    where = f" by {where}" * (len(view.systems) > 1)
    return f"Groups were not served equally{where}. Gaps too large for chance were found in the {listed(names)}."


def ranked(view: View, found: Sequence[Findings]) -> list[Findings]:
    """The outcomes with a significant gap, most pressing first. Each metric's worst system precedes any second."""
    primary = view.plan.application.primary_error if view.plan else None

    def urgency(one: Findings) -> tuple[object, ...]:
        top, metric = one.significant[0], one.outcome.metric
        repeats = metric == "false_reject" or metric.endswith((":median", ":p95"))
        return (
            top.worst is None,
            metric != primary,
            repeats,
            not top.exceeds,
            metric_order(metric),
            -(top.value(top.worst) or 0),
        )

    by_metric = grouped(sorted((one for one in found if one.significant), key=urgency), lambda one: one.outcome.metric)
    return [one for turn in zip_longest(*by_metric.values()) for one in turn if one]


def also_by(one: Findings) -> str:
    others = [finding.variable for finding in one.significant[1:]]
    return f"Groups also differ by {listed(others, 5)}." if others else ""


def _cards(view: View, found: Sequence[Findings]) -> Iterator[Card]:
    for one in ranked(view, found)[:MOST_CARDS]:
        yield card(view, one.significant[0], also_by(one), name_system=len(view.systems) > 1)


def head_count(view: View) -> int:
    everyone = [row for row in view.results.population if row.system is None and row.variable is None]
    counts = [value.subjects or 0 for outcome in view.outcomes if (value := view.overall(outcome))]
    return max([row.subjects for row in everyone] or counts, default=0)


def conformance_tile(view: View) -> Tile:
    counts = shall_counts(view)
    gaps = counts["unmet"] + counts["deviation"]
    detail = f"“shall” requirements met ({counts['met']}) or declared ({counts['declared']})"
    return Tile("Conformance", f"{counts.total() - gaps} of {counts.total()}", detail, "unsure" if gaps else "good")


def _tiles(view: View, found: Sequence[Findings]) -> Iterator[Tile]:
    variables = {variable for outcome in view.outcomes for variable in view.variables(outcome)}
    who = "the whole population" if view.census else "a sample"
    if view.anonymous:
        yield Tile("People tested", "not known", "the trials name nobody", "unsure")
    else:
        ways = f", grouped in {counted(len(variables), 'way')}" * bool(variables)
        yield Tile("People tested", count(head_count(view)), who + ways)
    if compared := [one for one in found if one.compared]:
        uneven = sum(bool(one.significant) for one in compared)
        detail = "outcomes differ significantly between groups"
        yield Tile("Gaps found", f"{uneven} of {len(compared)}", detail, "bad" if uneven else "quiet")
    if rules := criteria_by_rule(view):
        verdicts = Counter(worst_verdict(row.verdict for row in rows) for rows in rules.values())
        tone: Tone = "bad" if verdicts["fail"] else "unsure" if verdicts["inconclusive"] else "good"
        detail = f"{verdicts['fail']} fail, {verdicts['inconclusive']} inconclusive"
        yield Tile("Acceptance criteria", f"{verdicts['pass']} of {len(rules)} pass", detail, tone)
    if view.results.conformance:
        yield conformance_tile(view)


def _glance_row(view: View, one: Findings) -> list[Cell]:
    metric, overall = one.outcome.metric, view.overall(one.outcome)
    show = lay_format(metric)
    top = next(iter(one.significant), None)
    who: Cell = "no gap found" if one.compared else "not compared"
    if top:
        who = f"{top.worst} ({top.variable})" if top.worst else f"differs by {top.variable}"
    return [
        metric_words(metric).title,
        show(overall.estimate if overall else None),
        who,
        show(top.value(top.worst)) if top and top.worst else "",
        blind_spot(one.detectable),
    ]


def _glance(view: View, found: Sequence[Findings]) -> Table:
    by_system = grouped(found, lambda one: one.outcome.system)
    rows = banded(
        (view.named(system) and capital(system_name(system)), (_glance_row(view, one) for one in some))
        for system, some in by_system.items()
    )
    note = "“No gap found” does not mean that there is none." * any(
        not one.significant and one.compared for one in found
    )
    if any(one.detectable for one in found):
        note += (
            " The last column gives the smallest gap between two groups that this study would detect "
            f"{stated_percent(view.analysis.power)} of the time, from its best sampled pair of groups to its worst."
        )
    columns = [
        Column("Outcome"),
        Column("Everyone", "number"),
        Column("Served worst"),
        Column("Their figure", "number"),
        Column("Could have missed gaps below"),
    ]
    per = "Rates are per 10,000 attempts, searches or people." if any(lay_unit(o.outcome.metric) for o in found) else ""
    return Table(f"Every outcome at a glance. {per}".strip(), columns, rows, [note.strip()] * bool(note))


def _criteria(view: View) -> Table:
    verdicts = {key: worst_verdict(row.verdict for row in rows) for key, rows in criteria_by_rule(view).items()}
    systems = list(dict.fromkeys(system for system, _ in verdicts))
    rules = list(dict.fromkeys(rule for _, rule in verdicts))
    columns: list[Column | str]
    if len(systems) <= MOST_SYSTEMS_ACROSS:
        columns = [view.named(system) or "Verdict" for system in systems]
        cells = [[mark(verdicts.get((system, rule))) for system in systems] for rule in rules]
    else:
        names = ("pass", "inconclusive", "fail")
        columns = [*numbers(*(f"Systems: {name}" for name in names))]
        tallies = [Counter(verdicts.get((system, rule)) for system in systems) for rule in rules]
        cells = [[count(tally[name]) for name in names] for tally in tallies]
    rows = [[capital(rule), *row] for rule, row in zip(rules, cells, strict=True)]
    return Table("The plan’s acceptance criteria", [Column("Criterion", "prose"), *columns], rows)


def _evaluation(view: View) -> Iterator[Block]:
    found = all_findings(view)
    yield Text(lead_sentence(view, found), "lead")
    yield from (Notice(text, "notice") for text in notices(view))
    yield Tiles(list(_tiles(view, found)))
    if cards := list(_cards(view, found)):
        yield Text("Who is served worst", "heading")
        yield from cards
    yield _glance(view, found)
    yield _criteria(view)
    if len(view.systems) > 1:
        from evenmatch.report.comparison.section import comparison_summary

        yield from comparison_summary(view.results)
    yield Text(small_print(view, found), "aside")


def _comparison(view: View) -> Iterator[Block]:
    from evenmatch.report.comparison.section import comparison_summary

    yield from (Notice(text, "notice") for text in notices(view))
    yield from comparison_summary(view.results)
    yield from map(Notice, warnings(view))


def _test_plan(view: View) -> Iterator[Block]:
    assert view.plan is not None
    plan = view.plan
    if is_stated(plan.objectives):
        yield Text(plan.objectives, "lead")
    yield from (Notice(text, "notice") for text in notices(view))
    tiles = [
        Tile("Systems", count(len(plan.systems)), listed(list(plan.systems), 3)),
        Tile("Variables", count(len(plan.variable_names)), listed(plan.variable_names, 4)),
        Tile(
            "Hypotheses",
            count(len(plan.hypotheses)),
            f"and {counted(len(plan.criteria), 'acceptance criterion', 'acceptance criteria')}",
        ),
    ]
    yield Tiles([*tiles, conformance_tile(view)] if view.results.conformance else tiles)
    yield from map(Notice, warnings(view))
    yield Text("This plan holds no results. Requirements that need data are judged in the evaluation.", "aside")


def first_page(view: View) -> Document:
    kind = view.results.provenance.kind
    blocks = {"evaluation": _evaluation, "comparison": _comparison, "plan": _test_plan}[kind](view)
    name = _KINDS[kind] + ", public edition" * view.public + " · ISO/IEC 19795-10:2024" * (kind != "comparison")
    return Document(name, title_of(view), _subtitle(view), list(blocks), [])
