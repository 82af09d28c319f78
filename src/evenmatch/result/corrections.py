"""The tables that disclose the tester's corrections. They name nobody."""

from evenmatch.result.base import Tables


class CorrectionTables(Tables):
    """The tables of corrections."""
