"""What a comparison of systems found, in sentences."""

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
    """The finest split that ranks the most systems, since a coarse one can hide a badly served group."""
    groups = grouped({(r.variable, r.group) for r in results.rates if r.metric == metric and r.group}, lambda g: g[0])
    ranked = grouped(
        (r for r in results.systems if r.metric == metric and (r.gini is not None or r.pareto)), lambda r: r.variable
    )
    return max(ranked, key=lambda variable: (len(ranked[variable]), len(groups.get(variable, ()))), default=None)


def short_lists(results: Results) -> Iterator[str]:
    tables = fronts(results)
    for metric in MAIN_METRICS:
        variable = headline_variable(results, metric)
        if variable is None or len(rows := tables[variable][metric]) < 2:
            continue
        front = [row for row in rows if row.pareto]
        lead = f"On {metric_words(metric).name} by {variable}"
        if len(front) == 1:
            yield f"{lead}, {_placed(front[0])} is the only one of {len(rows)} systems on the short list."
        elif (front[0].estimate, front[0].gini) == (front[-1].estimate, front[-1].gini):
            yield f"{lead}, {listed([row.system for row in front])} tie for the short list of {len(rows)} systems."
        else:
            between = [row.system for row in front[1:-1]]
            yield (
                f"{lead}, the short list holds {len(front)} of {len(rows)} systems: from {_placed(front[0])}, "
                f"the most accurate, {f'through {listed(between, 8)} ' if between else ''}to {_placed(front[-1])}, "
                "the most even."
            )


def _placed(row: SystemRow) -> str:
    return f"{row.system} ({percent(row.estimate)}, {'no errors' if row.gini is None else f'Gini {row.gini:.2f}'})"


def flagged(results: Results) -> Iterator[str]:
    kinds = {row.system: row.degenerate for row in results.systems if row.degenerate}
    if kinds:
        each = listed([f"{system} {DEGENERACIES[kind]}" for system, kind in kinds.items()], 6)
        yield f"Left off every short list, however even: {each}."


def paired_findings(results: Results) -> Iterator[str]:
    by_metric = grouped(results.system_differences, lambda row: row.metric)
    degenerate = {row.system for row in results.systems if row.degenerate}
    for metric in sorted(by_metric, key=metric_order):
        if metric not in (*MAIN_METRICS, "fter", "ftar"):
            continue
        rows = [row for row in by_metric[metric] if not degenerate & {row.system, row.versus}]
        overall = [row for row in rows if row.variable is None and row.measure == "difference"]
        ginis = [row for row in rows if row.measure == "gini_difference" and row.estimate is not None]
        name = metric_words(metric).short
        sentences = []
        if overall and (any(row.better for row in overall) or not set_to_target(results, metric)):
            wins = _wins(overall, "is lower than")
            sentences.append(
                f"In overall {name}, {wins}." if wins else f"No system is shown to have a lower {name} than another."
            )
        by_variable = {v: _wins(each, "is more even than") for v, each in grouped(ginis, lambda r: r.variable).items()}
        shown = [f"In {name} by {variable}, {wins}." for variable, wins in by_variable.items() if wins]
        sentences += shown[:2]
        if ginis and not shown:
            sentences.append(f"These data cannot say that any system is more even in {name} than another.")
        if sentences:
            yield " ".join(sentences)


def _wins(rows: Sequence[SystemDifferenceRow], verb: str) -> str:
    beaten = grouped((row for row in rows if row.better), lambda row: row.better)
    phrases = [
        f"{winner} {verb} {listed([row.versus if row.system == winner else row.system for row in won], 5)}"
        for winner, won in sorted(beaten.items(), key=lambda item: -len(item[1]))
    ]
    return "; ".join(phrases[:3]) + ("; and more" if len(phrases) > 3 else "") + (", beyond chance" if phrases else "")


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
