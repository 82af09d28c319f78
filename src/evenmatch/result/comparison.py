"""Tables of systems compared with each other."""

from evenmatch.result.base import Tables


class ComparisonTables(Tables):
    pass
