"""What a comparison of systems found, in sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evenmatch.report.view import grouped
from evenmatch.report.wording import counted, listed, metric_order, metric_words, number, percent
from evenmatch.result.comparison import SystemDifferenceRow, SystemRow
from evenmatch.result.results import Results

MAIN_METRICS = ("fnmr", "fmr", "fnir", "fpir")
AGGREGATES = {"fdr": "FDR", "ir": "Inequity Rate", "garbe": "GARBE"}
DEGENERACIES = {
    "accepts_everyone": "accepts nearly everyone",
    "rejects_everyone": "rejects nearly everyone",
    "no_better_than_chance": "is hardly better than chance",
}


def fronts(results: Results) -> dict[str, dict[str, list[SystemRow]]]:
    """By variable and metric, the systems from the most accurate on."""
    rows = sorted(
        results.systems,
        key=lambda row: (metric_order(row.metric), row.estimate is None, row.estimate or 0, row.gini or 0, row.system),
    )
    by_variable = grouped(rows, lambda row: row.variable)
    order = dict.fromkeys(row.variable for row in results.systems)
    return {variable: grouped(by_variable[variable], lambda row: row.metric) for variable in order}


def headline_variable(results: Results, metric: str) -> str | None:
    """The variable with the largest significant Gini, or else the finest: another could hide a badly served group."""
    rows = [row for row in results.systems if row.metric == metric and (row.gini is not None or row.pareto)]
    ranked = Counter(row.variable for row in rows)
    groups = Counter(v for v, _ in {(r.variable, r.group) for r in results.rates if r.metric == metric and r.group})
    gaps: dict[str | None, float] = {}
    for row in results.differentials:
        if row.significant and row.measure == "gini" and row.metric == metric:
            gaps[row.variable] = max(gaps.get(row.variable, 0.0), row.estimate or 0.0)
    return max(ranked, key=lambda name: (ranked[name], gaps.get(name, 0.0), groups[name]), default=None)


def short_lists(results: Results) -> Iterator[str]:
    tables = fronts(results)
    for metric in MAIN_METRICS:
        variable = headline_variable(results, metric)
        if variable is None or len(rows := tables[variable][metric]) < 2:
            continue
        front = [row for row in rows if row.pareto]
        lead = f"Short list on {metric_words(metric).short} by {variable}, {len(front)} of {len(rows)} systems:"
        if len(front) == 1:
            yield f"{lead} {_placed(front[0])}."
        elif (front[0].estimate, front[0].gini) == (front[-1].estimate, front[-1].gini):
            yield f"{lead} {listed([row.system for row in front], 6)}, which tie."
        else:
            between = listed([row.system for row in front[1:-1]], 4)
            through = f"through {between} " if between else ""
            first, last = _placed(front[0]), _placed(front[-1])
            yield f"{lead} from {first}, the most accurate, {through}to {last}, the most even."


def _placed(row: SystemRow) -> str:
    return f"{row.system} ({percent(row.estimate)}, {'no errors' if row.gini is None else f'Gini {row.gini:.2f}'})"


def flagged(results: Results) -> Iterator[str]:
    kinds = {row.system: row.degenerate for row in results.systems if row.degenerate}
    if kinds:
        each = listed([f"{system} {DEGENERACIES[kind]}" for system, kind in kinds.items()], 6)
        yield f"Left off every short list, however even: {each}."


def unranked(results: Results) -> Iterator[str]:
    headlines = {metric: headline_variable(results, metric) for metric in MAIN_METRICS}
    rows = (r for r in results.systems if r.metric in headlines and headlines[r.metric] in (r.variable, None))
    if names := list(dict.fromkeys(r.system for r in rows if r.gini is None and not r.pareto and not r.degenerate)):
        yield f"Missing from a short list for lack of the groups that the others have: {listed(names, 6)}."


def paired_findings(results: Results) -> Iterator[str]:
    """What the paired tests found: a sentence on accuracy, and one on evenness."""
    degenerate = {row.system for row in results.systems if row.degenerate}
    by_metric = grouped(
        (r for r in results.system_differences if not degenerate & {r.system, r.versus}), lambda r: r.metric
    )
    metrics = [m for m in MAIN_METRICS if m in by_metric] or [m for m in ("fter", "ftar") if m in by_metric]
    lower, evener = [], []
    for metric in metrics:
        name, rows = metric_words(metric).short, by_metric[metric]
        if wins := _wins(
            [r for r in rows if r.variable is None and r.measure == "difference"], "is significantly lower than"
        ):
            lower.append(f"In {name}, {wins}.")
        ginis = grouped((r for r in rows if r.measure == "gini_difference" and r.better), lambda r: r.variable)
        headline = headline_variable(results, metric)
        for variable in sorted(ginis, key=lambda each: each != headline)[:1]:
            evener.append(f"In {name} by {variable}, {_wins(ginis[variable], 'is significantly more even than')}.")
    if metrics:
        names = " or ".join(metric_words(metric).short for metric in metrics)
        yield " ".join(lower) if lower else f"No system is shown to have a lower {names} than another."
    if evener:
        yield " ".join(evener)
    elif any(row.measure == "gini_difference" for metric in metrics for row in by_metric[metric]):
        yield "No system is shown to be more even than another."


def _wins(rows: Sequence[SystemDifferenceRow], verb: str) -> str:
    beaten = grouped((row for row in rows if row.better), lambda row: row.better)
    phrases = [
        f"{winner} {verb} {listed([row.versus if row.system == winner else row.system for row in won], 5)}"
        for winner, won in sorted(beaten.items(), key=lambda item: -len(item[1]))
    ]
    return "; ".join(phrases[:2]) + ("; and more" if len(phrases) > 2 else "")


def set_to_target(results: Results, metric: str) -> bool:
    """Whether every threshold was chosen to give one value of this rate."""
    targets = {row.target for row in results.thresholds if row.metric == metric}
    return len(targets) == 1 and None not in targets


def audit_findings(results: Results, variable: str) -> Iterator[str]:
    """What the audit says of each aggregate on these systems."""
    weight = results.aggregates[0].weight
    audits = {r.measure: r for r in results.aggregate_audit if r.variable == variable and r.weight == weight}
    for measure, row in audits.items():
        name = AGGREGATES[measure]
        if not row.systems:
            yield f"{name} is undefined for every system."
            continue
        sentences = [f"{name} runs from {aggregate(measure, row.minimum)} to {aggregate(measure, row.maximum)}."]
        if (share := row.false_match_share) is not None:
            sentences.append(
                f"For the median system, false matches make up {percent(share)} of its departure from even."
            )
            if weight >= 0.25 and share < 0.1:
                sentences.append(f"So {name} hardly responds to FMR, though FMR has {weight:.0%} of the weight.")
            elif weight <= 0.75 and share > 0.9:
                sentences.append(f"So {name} hardly responds to FNMR, though FNMR has {1 - weight:.0%} of the weight.")
        if row.undefined:
            sentences.append(f"It is undefined for {counted(row.undefined, 'system')}.")
        yield " ".join(sentences)


def aggregate(measure: str, value: float | None) -> str:
    """FDR crowds under 1, so it gets the digits that tell its values apart."""
    if measure != "fdr" or value is None:
        return number(value)
    return f"{value:.4f}" if value < 0.999 or value == 1 else f"{value:.6f}"
