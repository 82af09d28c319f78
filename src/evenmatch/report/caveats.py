"""What a reader must know beside the findings."""

from collections.abc import Sequence

from evenmatch.report.findings import Findings
from evenmatch.report.view import View, grouped
from evenmatch.report.wording import capital, counted, listed, people, quoted, system_name, systems_named
from evenmatch.result.public.edition import public_notices


def notices(view: View) -> list[str]:
    """What no report may leave off its first page."""
    notes = [note for note in view.results.notes if note.level == "notice"]
    texts = [
        f"{capital(system_name(note.system))}: {note.text}" if note.system and view.named(note.system) else note.text
        for note in notes
    ]
    if view.public:
        texts += public_notices(view.results)
    return texts


def warnings(view: View, level: str = "warning") -> list[str]:
    """Each text once, with the systems that it is about unless that is all of them."""
    texts = []
    for text, notes in grouped((n for n in view.results.notes if n.level == level), lambda n: n.text).items():
        systems = [note.system for note in notes if note.system and view.named(note.system)]
        some = 0 < len(systems) < len(view.systems)
        texts.append(f"{capital(systems_named(systems))}: {text}" if some else text)
    return texts


def withheld_sentence(view: View, found: Sequence[Findings]) -> str:
    names = {
        (finding.variable, group): None
        for one in found
        for finding in one.by_variable
        for group in view.withheld(one.outcome, finding.variable)
    }
    if not names:
        return ""
    groups = list(dict.fromkeys(group for _, group in names))
    return (
        f"Too few people to compare, in some or all outcomes: {quoted(groups, 8)}. Nothing is known of gaps for them."
    )


def false_alarm_sentence(view: View, found: Sequence[Findings]) -> str:
    """For a study that asks so many questions that some will get a false yes."""
    asked = sum(finding.compared for one in found for finding in one.by_variable)
    expected = round(asked * view.analysis.alpha)
    if asked * view.analysis.alpha < 1 or not any(one.significant for one in found):
        return ""
    return f"Of {asked:,} tests of an outcome by a variable, about {expected:,} could show a gap by chance alone."


def gallery_sentence(view: View, system: str, variables: int = 3) -> str:
    """What must stand beside every 1:N result."""
    by_variable = grouped((row for row in view.results.gallery if row.system == system), lambda row: row.variable)
    if None not in by_variable:
        return ""
    whole = by_variable.pop(None)[0]
    parts = [
        f" By {variable}: {listed([f'{row.references:,} “{row.group}”' for row in rows], 10)}."
        for variable, rows in list(by_variable.items())[:variables]
    ]
    size = f"{counted(whole.references, 'reference')} of {people(whole.subjects)}"
    return f"Search results hold for this gallery only: {size}.{''.join(parts)}"


def small_print(view: View, found: Sequence[Findings]) -> str:
    scope = (
        "Everyone who uses the system was tested, so the rates are exact for these attempts, and the "
        "intervals are about future attempts."
        if view.census
        else "Intervals count people, not attempts." * (not view.anonymous)
    )
    raised = warnings(view)
    cautions = f"Read the {counted(len(raised), 'warning')} under Findings." if raised else ""
    galleries = dict.fromkeys(filter(None, (gallery_sentence(view, system, 0) for system in view.systems)))
    searched = any(outcome.metric in ("fpir", "fnir") for outcome in view.outcomes)
    gallery = (
        next(iter(galleries)) if len(galleries) == 1 else "Search results hold for the tested gallery only." * searched
    )
    limits = "This report shows where outcomes differ, not why, and it certifies nothing."
    return " ".join(
        filter(
            None, [withheld_sentence(view, found), false_alarm_sentence(view, found), scope, gallery, cautions, limits]
        )
    )
