"""The log of enrolments and acquisitions."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evenmatch.plan.files import TableFile

Stage = Literal["enrol", "acquire", "liveness"]


class Transactions(TableFile):
    """Enrolments and acquisitions, one transaction or attempt to a row (6.7, 7.6).

    The log needs a subject column and any of outcomes, durations and exceptions.
    """

    subject: str = "subject"
    """The column of subject ids."""
    stage: str = "stage"
    """The column that says `enrol`, `acquire` or `liveness`. A failed liveness check is a genuine person refused."""
    only_stage: Stage | None = None
    """The stage of every row, for a log without a stage column."""
    outcome: str = "outcome"
    """The column that says `success` or `failure`."""
    values: dict[str, Literal["enrol", "acquire", "liveness", "other", "success", "failure"]] = {}
    """The log's own words for stages and outcomes. Rows of an `other` stage count for exceptions only."""
    duration: str = "duration"
    """The column of durations."""
    start: str = "start"
    """The column of start times, as timestamps or numbers. With `end`, it stands in for `duration`."""
    end: str = "end"
    """The column of end times."""
    unit: Literal["seconds", "milliseconds", "minutes", "days"] = "seconds"
    """The unit of durations, and of times that are numbers; `days` for a spreadsheet's day numbers.
    Results are in seconds."""
    exception: str = "exception"
    """The column that is blank, or names the kind of an exception."""
    opt_out: tuple[str, ...] = ("opt_out", "opted_out")
    """The kinds of exception that the funnel counts as opting out, regardless of case and punctuation."""
    missing: tuple[str, ...] = ()
    """Cells that count as blank among outcomes, durations, times and exceptions, such as "NA" or "-1"."""
    roll_up: Literal["any", "all", "first", "last"] | None = None
    """Rows are attempts, and a transaction succeeds if any, all, the first or the last of them does.
    Default: each row is a transaction."""
    transaction: str = "transaction"
    """For `roll_up`: the column that tells a person's transactions of one stage apart."""
    attempt: str = "attempt"
    """For `roll_up`: the column of numbers that order a transaction's attempts. Start times serve too."""
    max_attempts: int | None = Field(None, ge=1)
    """For `roll_up`: later attempts are set aside."""
    unknown_subjects: Literal["error", "exclude"] = "error"
    """What to do with a row whose subject is not in the subject table."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        given = self.model_fields_set
        if self.roll_up is None and (keys := sorted(given & {"transaction", "attempt", "max_attempts"})):
            raise ValueError(f'`{keys[0]}` goes with `roll_up`, such as roll_up = "any"')
        if self.only_stage and "stage" in given:
            raise ValueError("give `stage` or `only_stage`, not both")
        if "duration" in given and "end" in given:
            raise ValueError("give `duration`, or `start` and `end`, not both")
        return self
