"""The table of discard curves: what a cut on quality does to each group's FNMR, and how much it turns away."""

from evenmatch.catalogue.reasons import Reason
from evenmatch.result.base import GroupValue, Tables
from evenmatch.result.rates import Counted


class DiscardRow(Counted, GroupValue):
    """The FNMR of the mated attempts that a cut on quality keeps, and the share that it discards."""

    key = ("system", "variable", "group", "share")
    share: float
    """The most that the cut may discard of everyone's mated attempts, from 0 to 0.3."""
    cut: float
    """An attempt is discarded if its quality is below this. It is the same for every group."""
    attempts: int
    """The group's mated attempts before the cut, those without a score included."""
    discarded: float
    """The share of them that is discarded. For everyone it is below `share` where qualities are tied."""
    discarded_lower: float
    """The lower limit of its interval, which counts people and takes the cut as given."""
    discarded_upper: float
    """The upper limit."""
    turned_away: bool = False
    """The group loses over 1.5 times the share that everyone else does, even at a lower limit that allows for the
    number of groups."""
    unscored: int = 0
    """The attempts that are kept and gave no score, where FNMR leaves those out."""
    withheld: bool = False
    """The group is compared with no other."""
    reason: Reason | None = None
    note: str | None = None


class DiscardTables(Tables):
    """The table of discard curves."""

    discard: list[DiscardRow] = []
    """Each group's FNMR as attempts of low quality are discarded, and the share that it loses. Outside the standard."""
