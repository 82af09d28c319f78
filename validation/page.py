"""Findings as the tables of docs/validation.md."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, median

from validation.measure import Finding

_HEADINGS = {
    "coverage": "Coverage in %, mean / worst scenario",
    "false alarms": "False alarms in %, mean / worst scenario",
    "power": "Power in %, mean / worst scenario",
    "wrong advice": "Advice that leaves a group above the limit, in %, mean / worst scenario",
    "extra people": "People needed for 80% power beyond an exactly calibrated test, in %, mean / worst scenario",
    "established": "Studies that establish a true gap, in %",
    "listed": "Planted suspects that are listed, in %",
    "innocents": "Innocent suspects in 100 studies",
    "misled": "Fair studies with an established finding, in %",
    "lost": "Studies whose real gap is lost to the check, in %",
    "described": "Without a target, in %",
}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def section(findings: Sequence[Finding]) -> str:
    blocks = []
    for kind, heading in _HEADINGS.items():
        if chosen := [found for found in findings if found.kind == kind]:
            across = "pairs" if all("pairs" in found.scenario.labels for found in chosen) else "clustering"
            blocks.append(_grid(heading, chosen, across, _shares))
    measured = [f for f in findings if f.judged and f.scenario.alpha == 0.05 and not math.isnan(f.relative_width)]
    if measured and all("size" in found.scenario.labels for found in measured):
        blocks.append(_grid("Median width over the ideal", measured, "size", _widths))
    return "\n\n".join([*blocks, _shortfalls(findings)])


def _grid(heading: str, findings: Sequence[Finding], across: str, cell: Callable[[list[Finding]], str]) -> str:
    columns = list(dict.fromkeys(found.scenario.labels.get(across, "result") for found in findings))
    quantities = list(dict.fromkeys(found.quantity for found in findings))
    rows: dict[tuple[float, str, str], dict[str, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    for found in sorted(findings, key=lambda found: (found.scenario.alpha, quantities.index(found.quantity))):
        # The other methods are shown at 95% only, which is enough to compare them.
        if found.scenario.alpha == 0.05 or found.method == "evenmatch":
            column = found.scenario.labels.get(across, "result")
            rows[found.scenario.alpha, found.quantity, found.method][column].append(found)
    return table(
        [heading, "Method", *(_title(column) for column in columns)],
        (
            [quantity + ("" if alpha == 0.05 else f", at {1 - alpha:.0%}"), method]
            + [cell(cells[column]) if column in cells else "" for column in columns]
            for (alpha, quantity, method), cells in rows.items()
        ),
    )


def _title(label: str) -> str:
    return "None" if label == "no clustering" else label.removesuffix(" clustering").capitalize()


def _shares(findings: list[Finding]) -> str:
    worst = min(findings, key=lambda found: found.margin)
    text = f"{100 * worst.share:.1f} ± {100 * worst.error:.1f}"
    text = f"**{text}**" if worst.missed else text
    return text if len(findings) == 1 else f"{100 * fmean(found.share for found in findings):.1f} / {text}"


def _widths(findings: list[Finding]) -> str:
    width = median(found.relative_width for found in findings)
    return f"{width:.2f}" if math.isfinite(width) else "unbounded"


def _shortfalls(findings: Sequence[Finding]) -> str:
    judged = [found for found in findings if found.judged]
    missed = [found for found in judged if found.missed]
    if not missed:
        return f"All {len(judged):,} results that have a target meet it."
    rows = (
        [
            f"{found.quantity}, {found.kind}", found.scenario.name,
            f"{100 * found.share:.1f} ± {100 * found.error:.1f}", f"{100 * found.target:.1f}",
        ]
        for found in missed
    )  # fmt: skip
    header = ["Short of the target", "Scenario", "Measured", "Target"]
    return f"Of {len(judged):,} results that have a target, {len(missed)} fall short.\n\n{table(header, rows)}"


def with_section(page: str, name: str, text: str) -> str:
    """The page with new text between a section's two markers."""
    start, end = f"<!-- {name}: written by python -m validation -->", f"<!-- end of {name} -->"
    page, found = re.subn(f"{start}.*?{end}", lambda _: f"{start}\n\n{text}\n\n{end}", page, flags=re.DOTALL)
    if found != 1:
        raise ValueError(f"The page needs one {start} and one {end}.")
    return page
