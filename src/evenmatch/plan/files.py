"""Where the tables are, and which of their columns hold what."""

from typing import Literal

from evenmatch.plan.base import Section

Direction = Literal["similarity", "distance"]


class TableFile(Section):
    """A table, in one file or several."""

    path: str | tuple[str, ...]
    """A file, a glob or a list of them, relative to the plan."""


class Subjects(TableFile):
    """The people and their demographics."""

    subject: str = "subject"
    """The column of subject ids."""


class Samples(TableFile):
    """Which person each sample came from."""

    sample: str = "sample"
    """The column of sample ids."""
    subject: str = "subject"
    """The column of subject ids."""


class Comparisons(TableFile):
    """1:1 trials, one to a row."""

    score: str = "score"
    """The column of scores."""
    decision: str | None = None
    """A column of decisions, where there are no scores."""
    mated: str | None = None
    """A column that says whether a trial is mated. Checked against the ids; needed where there are none."""
    probe_subject: str = "probe_subject"
    """The column of the probe's subject id."""
    reference_subject: str = "reference_subject"
    """The column of the reference's subject id."""
    probe: str = "probe"
    """The column of the probe's sample id."""
    reference: str = "reference"
    """The column of the reference's sample id."""
    subject_pattern: str | None = None
    """A regular expression whose first group takes the subject id out of a sample id."""
    direction: Direction = "similarity"
    """Whether higher scores (`similarity`) or lower ones (`distance`) are more alike."""
    failure_values: tuple[float, ...] = ()
    """Scores that mean that no comparison was made. Blank, NaN and infinite scores always do."""
    failures: Literal["exclude", "non_match"] = "exclude"
    """Whether a failed comparison is left out of FMR and FNMR or counts as a non-match."""
    unknown_subjects: Literal["error", "exclude"] = "error"
    """What to do with a trial whose subject is not in the subject table."""
