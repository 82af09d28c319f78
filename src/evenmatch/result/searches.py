"""The tables of 1:N searches.

A search compares a probe with a gallery of enrolled references. It is mated if the probe's person is in the gallery.
"""

from evenmatch.result.base import Row, Tables
from evenmatch.result.rates import Counted


class GalleryRow(Row):
    """The size of a system's gallery, or of one group's part of it."""

    key = ("system", "variable", "group")
    system: str
    """The system that searched this gallery."""
    variable: str | None
    """Null in the row for the whole gallery."""
    group: str | None
    """Unlabelled filler is in `(missing)`, so a variable's rows add up to the whole gallery."""
    references: int
    """Enrolled references."""
    subjects: int
    """Enrolled people. A reference that names no subject counts as one."""


class RankRow(Row):
    """The FNIR when only the first few people of each candidate list are looked at."""

    key = ("system", "variable", "group", "rank")
    system: str
    """The system."""
    variable: str | None
    """Null in the overall rows."""
    group: str | None
    """The probe's group. Null in the overall rows."""
    rank: int
    """How many people of each list are looked at."""
    trials: int
    """Mated searches."""
    errors: int
    """Those whose mate is absent, beyond this rank, or short of the threshold where there is one."""
    estimate: float | None
    """FNIR at this rank, as a fraction."""
    errors_without_threshold: int
    """Those whose mate is absent or beyond this rank, whatever its score."""


class FalseAlertRow(Counted):
    """How often a search for someone of one group falsely alerts on someone of the same group or another."""

    key = ("system", "variable", "probe_group", "candidate_group")
    system: str
    """The system."""
    variable: str
    """The variable of both groups."""
    probe_group: str
    """The trials are all of this group's non-mated searches, so its rows add up to its FPIR."""
    candidate_group: str
    """The errors are the searches that alerted with a person of this group at the top of the list."""


class SearchTables(Tables):
    """The tables of 1:N searches."""

    gallery: list[GalleryRow] = []
    """The references and people in the gallery, in all and by group (6.2.3)."""
    ranks: list[RankRow] = []
    """FNIR at each rank."""
    false_alerts: list[FalseAlertRow] = []
    """Who is falsely matched to whom in 1:N searches."""
