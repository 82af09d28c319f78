"""The sections that explain a gap, in their order."""

from functools import partial

from evenmatch.report.document import Section, Text
from evenmatch.report.explain.adjusted import ABOUT_ADJUSTING, adjusted_blocks
from evenmatch.report.explain.levels import ABOUT_LEVELS, level_blocks
from evenmatch.report.explain.monitor import about_monitoring, monitor_blocks
from evenmatch.report.explain.subgroups import ABOUT_SUBGROUPS, subgroup_blocks
from evenmatch.report.sections.parts import drawn_systems, for_systems
from evenmatch.report.view import View

_NEIGHBOUR = "This goes beyond the measures of ISO/IEC 19795-10, and no verdict on a criterion rests on it."


def explain_sections(view: View) -> list[Section]:
    """Those that the result has figures for."""
    parts = (
        ("Gaps in like conditions", ABOUT_ADJUSTING, adjusted_blocks),
        ("Rates by condition", ABOUT_LEVELS, level_blocks),
        ("Search for badly served subgroups", ABOUT_SUBGROUPS, subgroup_blocks),
        ("Change over time", about_monitoring(view), monitor_blocks),
    )
    sections = []
    for title, about, part in parts:
        blocks = for_systems(view, drawn_systems(view), partial(part, view))
        if blocks:
            sections.append(Section(title, [Text(about), Text(_NEIGHBOUR, "aside"), *blocks]))
    return sections
