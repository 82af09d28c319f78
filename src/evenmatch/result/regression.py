"""Tables of regression models (6.8)."""

from evenmatch.result.base import Tables


class RegressionTables(Tables):
    pass
