"""The inputs of a 1:N system."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evenmatch.plan.base import Section
from evenmatch.plan.files import Direction, ScoreFile, TableFile, path_or_table


class SearchList(TableFile):
    """Every search that was made, whether or not it returned anyone."""

    search: str = "search"
    """The column of search ids."""
    subject: str = "subject"
    """The column of the probe's subject id. The searches of enrolled people are the mated ones."""
    instance: str | None = None
    """The column that says which eye or finger it is of. Default: any that is plainly named so; "" for none."""


class CandidateLists(TableFile):
    """What the searches returned, a row to a candidate, in any order."""

    layout: Literal["frte_1ton"] | None = None
    """The log of NIST's FRTE 1:N validation program, in place of the keys that name columns."""
    search: str = "search"
    """The column of search ids."""
    reference: str = "reference"
    """The column of the candidate's reference id."""
    score: str = "score"
    """The column of scores."""


class Manifest(TableFile):
    """Every enrolled reference (6.2.3)."""

    reference: str = "reference"
    """The column of reference ids."""
    subject: str = "subject"
    """The column of subject ids. A blank, or an id that the subject table lacks, is unlabelled filler."""
    instance: str | None = None
    """The column that says which eye or finger it is of. Default: any that is plainly named so; "" for none."""


class CompleteScores(ScoreFile):
    """Every probe against every reference, read as one search to a probe."""

    score: str = "score"
    """The column of scores."""
    probe: str = "probe"
    """The column of the probe's sample id."""
    reference: str = "reference"
    """The column of the reference's sample id."""
    probe_subject: str = "probe_subject"
    """The column of the probe's subject id."""
    reference_subject: str = "reference_subject"
    """The column of the reference's subject id."""
    subject_pattern: str | None = None
    """A regular expression that takes the subject id out of a sample id: its group `subject`, or else its first."""
    true_pairs: str | None = None
    """pyeer's file of each query and its true template. If nothing else names people, a person's id is the
    first by name of their templates."""

    @model_validator(mode="after")
    def _names_probes(self) -> Self:
        if self.layout == "frte_1ton":
            raise ValueError("frte_1ton holds candidate lists. Give it as `candidates`, with `searches` and `gallery`")
        if self.layout == "bob2":
            raise ValueError("bob2 names no probes, so its scores cannot be gathered into searches")
        return self


class Identification(Section):
    """1:N searches. Give `searches`, `candidates` and `gallery`, or else `scores`."""

    searches: Annotated[SearchList, path_or_table(SearchList)] | None = None
    """The searches: a path, or a table with `path` and other keys."""
    candidates: Annotated[CandidateLists, path_or_table(CandidateLists)] | None = None
    """The candidate lists, likewise. A search that returned nobody needs no row."""
    gallery: Annotated[Manifest, path_or_table(Manifest)] | None = None
    """The gallery's manifest, likewise."""
    scores: Annotated[CompleteScores, path_or_table(CompleteScores)] | None = None
    """A complete list of scores, in place of those three."""
    rank: int | None = Field(None, ge=1)
    """A mate that is ranked lower than this, among people, is a miss. A tie counts against the mate."""
    direction: Direction = "similarity"
    """Whether higher scores (`similarity`) or lower ones (`distance`) are more alike."""
    failure_values: tuple[float | str, ...] = ()
    """Scores or words that mean that a row holds no candidate. Blank, NaN and infinite scores always do."""
    unknown_subjects: Literal["error", "exclude"] = "error"
    """What to do with a search whose subject is not in the subject table."""

    @model_validator(mode="after")
    def _tables_or_scores(self) -> Self:
        lacking = [name for name in ("searches", "candidates", "gallery") if getattr(self, name) is None]
        if self.scores is not None and len(lacking) < 3:
            raise ValueError("give `scores` in place of `searches`, `candidates` and `gallery`, not beside them")
        if self.scores is None and lacking:
            raise ValueError(
                f"`{lacking[0]}` is missing. Give `searches`, `candidates` and `gallery`, or a complete list "
                "of `scores`"
            )
        return self
