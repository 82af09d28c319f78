"""The log of enrolments and acquisitions."""

from evenmatch.plan.files import TableFile


class Transactions(TableFile):
    """Enrolment and acquisition attempts."""
