"""Checking the tester's corrections against the ids of all the inputs.

A *survey* says which people and which of the corrected samples one table names, as they were recorded.
"""

from collections.abc import Collection

from evenmatch.errors import nearest_word
from evenmatch.plan.model import Plan
from evenmatch.read.demographics.discovery import tables_of_people
from evenmatch.read.formats.cells import quote_cell
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.corrected_table import surveys
from evenmatch.read.people.corrections import Correction, Corrections
from evenmatch.read.people.sample_table import open_sample_table
from evenmatch.read.searches.sources import open_gallery

_MOST_IDS_TO_SUGGEST_FROM = 20_000


def check_corrections(plan: Plan, inputs: Inputs, corrections: Corrections) -> None:
    """Refuse a correction of an id that no input has, or of a sample that is not its subject's.

    Any subject table must have been opened. Add a note for each table of trials that names no samples to correct.
    """
    # Opening a table puts it among those that are surveyed.
    tables = tables_of_people(plan, inputs)
    if plan.samples is not None:
        open_sample_table(plan, inputs)
    for name, system in plan.systems.items():
        if system.identification and system.identification.gallery:
            open_gallery(plan, name, inputs)
    if not any(table.namings for table in tables) and not surveys(inputs):
        raise corrections.rows[0].error(
            "the trials name nobody, so no correction can apply.", "Give them subject ids, or remove the corrections."
        )

    subjects: set[str] = set()
    for table, survey in surveys(inputs):
        subjects |= survey.subjects
        names_samples = any(side.sample_column for side in table.sides)
        if len(corrections.samples) and not names_samples and table.key.endswith((".comparisons", ".impostors")):
            inputs.note(f"{table.key} names no samples, so the corrections of single samples do not apply to it.")
    owners = sample_owners(inputs)
    for row in corrections.rows:
        for column, subject in (("subject", row.subject), ("other", row.other)):
            if subject is not None and subject not in subjects:
                raise row.error(
                    f"`{column}` is {quote_cell(subject)}, and no input has that subject.", _remedy(subject, subjects)
                )
        if row.sample is not None:
            _check_sample(row, row.sample, owners.get(row.sample))


def sample_owners(inputs: Inputs) -> dict[str, set[str]]:
    """Return whose each corrected sample was recorded to be. One that no input has is left out."""
    owners: dict[str, set[str]] = {}
    for _, survey in surveys(inputs):
        for sample, subject in survey.owners:
            owners.setdefault(sample, set()).update([subject] if subject else [])
    return owners


def _check_sample(row: Correction, sample: str, owners: set[str] | None) -> None:
    """Refuse the correction of a sample that is unknown, is not the row's subject's, or may be several people's."""
    if owners is None:
        raise row.error(
            f"no input has the sample {quote_cell(sample)}.",
            "Write its id as the inputs do, with any folder and ending, or remove the row.",
        )
    if row.subject is not None and row.subject not in owners:
        owner = quote_cell(min(owners)) if owners else "nobody"
        raise row.error(
            f"the sample {quote_cell(sample)} is not of subject {quote_cell(row.subject)}, but of {owner}.",
            "Put the id under which the inputs have the sample in `subject`, or leave that blank.",
        )
    if row.subject is None and len(owners) > 1:
        raise row.error(
            f"{len(owners):,} people have a sample called {quote_cell(sample)}.", "Say whose is meant in `subject`."
        )
    if row.subject is None and row.other in owners:
        raise row.error(
            f"the sample {quote_cell(sample)} is of {quote_cell(min(owners))} already.",
            "Put the right person in `other`, or remove the row.",
        )


def _remedy(subject: str, subjects: Collection[str]) -> str:
    """Return what to do about an unknown subject id, which may be a known one in another spelling."""
    for known in sorted(subjects):
        if subject.isdigit() and known.lstrip("0") == subject.lstrip("0"):
            return f"If it is {quote_cell(known)}, write it so, or set subjects.numeric_ids = true."
        if known.lower() == subject.lower():
            return f"If it is {quote_cell(known)}, write it so."
    nearest = nearest_word(subject, sorted(subjects)[:_MOST_IDS_TO_SUGGEST_FROM])
    example = "" if nearest is None else f", such as {quote_cell(nearest)}"
    return f"Write the id as the inputs do{example}, or remove the row."
