"""The table of discard curves: what a cut on quality does to each group's FNMR, and how much it turns away."""

from evenmatch.result.base import Tables


class DiscardTables(Tables):
    """The table of discard curves."""
