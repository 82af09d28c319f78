"""What the measured rates would mean for the people and the gallery of a deployment."""

from collections.abc import Iterator, Sequence

from evenmatch.catalogue.metrics import metric_entry, metric_order
from evenmatch.plan.decide import Deployment
from evenmatch.report.document import Block, Cell, Section, Table, Text, banded, folded_if_long, numbers
from evenmatch.report.sections.parts import EVERYONE, Footnotes, each_system
from evenmatch.report.view import View, grouped
from evenmatch.report.wording import count, interval, listed, number, paragraph, people, percent, points, stated_percent
from evenmatch.result.decide import ProjectionRow


def _assumptions(view: View, deployment: Deployment) -> str:
    mix = listed([f"“{group}” ({stated_percent(share)})" for group, share in deployment.shares.items() if share], 8)
    gallery = listed([f"“{group}” ({size:,})" for group, size in deployment.gallery.items() if size], 8)
    of_gallery = "No system is 1:1, so nothing is projected for the gallery."
    if any(row.from_gallery for row in view.results.projections):
        of_gallery = (
            f"The gallery holds {people(sum(deployment.gallery.values()))}: {gallery}. Its FPIR is worked out from the "
            "FMRs between groups, as if a search’s comparisons were independent. That does not hold for an engine that "
            "normalises its scores, and is no measured FPIR (6.6)."
        )
    return paragraph(
        "These are projections, not measurements. They hold if each group’s users fare like its tested people, with "
        "the same equipment and threshold.",
        f"By {deployment.variable}, the users are {mix}." if mix else "",
        of_gallery if gallery else "",
    )


def _sample(view: View, system: str) -> Iterator[Block]:
    departing = [row for row in view.rows(view.results.representation, system) if row.departs]
    shares = [
        f"“{row.group}” is {percent(row.sample_share)} of the sample and {percent(row.stated_share)} of the users"
        for row in departing
    ]
    if shares:
        yield Text(
            f"The tested people are not the users’ mix (6.10.2): {'; '.join(shares[:6])}. "
            "So the measured rates for everyone may not carry over."
        )


def _lines(rows: Sequence[ProjectionRow], notes: Footnotes) -> Iterator[list[Cell]]:
    """Groups are listed for the standard's main rates. For the others, everyone's row says enough."""
    entry = metric_entry(rows[0].metric)
    title = f"{entry.short} in the gallery" if rows[0].from_gallery else entry.short
    for row in rows if entry.error else rows[:1]:
        expected = row.expected_errors
        yield [
            title if row is rows[0] else "",
            EVERYONE if row.group is None else row.group,
            "" if row.share is None else points(row.share),
            points(row.estimate),
            interval(row.lower, row.upper, points),
            "" if expected is None else count(round(expected)) if expected >= 10 else number(expected, 2),
            notes(row.note),
        ]


def _of_system(view: View, deployment: Deployment, system: str) -> Iterator[Block]:
    by_metric, notes = grouped(view.rows(view.results.projections, system), lambda row: row.metric), Footnotes()
    lines = banded(("", _lines(by_metric[metric], notes)) for metric in sorted(by_metric, key=metric_order))
    figures = numbers("Share, %", "Projected, %", f"{view.level} interval", "Expected errors")
    attempts = f"Errors are expected in {count(deployment.attempts)} attempts of each metric’s own kind."
    remarks = [attempts, *notes.texts] if deployment.attempts and deployment.shares else notes.texts
    yield from _sample(view, system)
    caption, name = f"Projected rates{view.of(system)}", f"projections {view.named(system)}"
    yield folded_if_long(Table(caption, ["Metric", "Group", *figures, "Note"], lines, remarks, name=name))


def projections_section(view: View) -> Section:
    deployment = view.plan.deployment if view.plan and not view.public else None
    if deployment is None:
        return Section("", [])
    parts = ((system, list(_of_system(view, deployment, system))) for system in view.systems)
    return Section("Projections to the deployment", [Text(_assumptions(view, deployment)), *each_system(view, parts)])
