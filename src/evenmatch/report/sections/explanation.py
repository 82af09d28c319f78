"""What the sections that help to explain a gap have in common: their opening, and how they name a system.

`view` is a result with look-ups into its tables. A *block* is a piece of a document, such as a paragraph or a table.
"""

from collections.abc import Sequence

from evenmatch.report.document import EMPTY_SECTION, Block, Section, Text
from evenmatch.report.sections.selection import MOST_SYSTEMS_TABLED, left_out_note
from evenmatch.report.topics import Subject, topic
from evenmatch.report.view import View
from evenmatch.report.wording import capital, system_name


def explaining_section(
    title: str, subject: Subject, introduction: str, blocks: Sequence[Block], *, has_verdicts: bool = False
) -> Section:
    """Return a section with a remark that it goes beyond the standard, or an empty section if there are no blocks.

    `has_verdicts` says that a criterion is judged on the section's figures.
    """
    if not blocks:
        return EMPTY_SECTION
    remark = "This goes beyond the measures of ISO/IEC 19795-10"
    remark += "." if has_verdicts else ", and no verdict on a criterion rests on it."
    return Section(title, [Text(introduction), Text(remark, "aside"), *blocks], topics=[topic(subject)])


def of_system(view: View, system: str, text: str) -> str:
    """Return a paragraph or a title that is about one system, after that system's name if there are several."""
    if len(view.systems) <= 1:
        return text
    return f"{capital(system_name(system))}: {text}"


def system_band(view: View, system: str) -> str:
    """Return the title of one system's rows in a table of all systems. It is "" if there is only one."""
    return capital(system_name(system)) if len(view.systems) > 1 else ""


def tabled_systems(view: View) -> list[str]:
    """Return the systems that a table of all systems has room for."""
    return view.systems[:MOST_SYSTEMS_TABLED]


def untabled_note(view: View, result_table: str) -> list[str]:
    """Return a list with the note on the systems that `tabled_systems` leaves out, or an empty list."""
    return left_out_note(len(view.systems) - MOST_SYSTEMS_TABLED, what="systems", result_table=result_table)


def undrawn_systems_remark(count: int, result_table: str) -> list[Text]:
    """Return a remark that this many systems get no chart, or an empty list if that is none."""
    return [Text(note, "aside") for note in left_out_note(count, what="systems’ charts", result_table=result_table)]
