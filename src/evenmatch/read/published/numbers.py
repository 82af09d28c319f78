"""The rates and counts of a table of published figures."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from evenmatch.read.formats.batch import Batch
from evenmatch.read.published.columns import Values

_NOT_GIVEN = ("NA", "N/A", "n/a", "na", "-", "--", "–", "—", "#N/A", "null", "NULL", "None")


def numbers_of(
    batch: Batch, values: Values, successes: Sequence[bool]
) -> Iterator[tuple[float, int | None, int | None, int | None] | None]:
    """Each row's rate, errors, trials and subjects. None where it gives no rate.

    `successes` says which rows give a success rate, which is turned into its error rate.
    """
    counts = (_counts(batch, column) for column in (values.errors, values.trials, values.subjects))
    for row, (rate, errors, trials, subjects) in enumerate(zip(_rates(batch, values, successes), *counts, strict=True)):
        if errors is not None and trials is not None:
            if errors > trials:
                raise batch.error(row, f"{errors:,} errors in {trials:,} trials. Are the columns swapped?")
            if trials and rate is not None and abs(rate - errors / trials) > _last_digit(rate):
                raise batch.error(
                    row,
                    f"the rate {rate:g} is not {errors:,} errors in {trials:,} trials. Correct it, or if it is a "
                    f"percentage name its column '{values.rate} (%)'.",
                )
            yield (errors / trials, errors, trials, subjects) if trials else None
        elif rate is None and errors is not None:
            raise batch.error(row, "gives errors without trials or a rate. Add one of them.")
        else:
            yield None if rate is None or trials == 0 else (rate, None, trials, subjects)


def _rates(batch: Batch, values: Values, successes: Sequence[bool]) -> list[float | None]:
    if values.rate is None:
        return [None] * len(batch)
    texts = batch.text(values.rate).to_list()
    if any("," in (text or "") for text in texts):  # No rate runs to thousands.
        batch = replace(batch, decimal=",")
    rates: list[float | None] = []
    numbers = batch.numbers(values.rate, missing=_NOT_GIVEN, percent=True).tolist()
    # Papers print a success rate as 95.0. No system succeeds once in a hundred, so this is not in doubt.
    hundreds = not any(number <= 1 for number, success in zip(numbers, successes, strict=True) if success)
    for row, number in enumerate(numbers):
        percent = values.percent or (hundreds and successes[row])
        rate = number / 100 if percent and "%" not in (texts[row] or "") else number
        if rate < 0 or rate > 1:
            raise batch.error(
                row,
                f"{values.rate!r} holds {texts[row]!r}, which is not a rate from 0 to 1. Write a percentage as "
                "1.5%, or end the column's name with (%).",
            )
        # Dividing by 100 leaves noise in the last digit, and 0.7% would not tie with 0.007.
        exact = Decimal(f"{rate:.15g}")
        rates.append(None if math.isnan(rate) else abs(float(1 - exact if successes[row] else exact)))
    return rates


def _counts(batch: Batch, column: str | None) -> list[int | None]:
    if column is None:
        return [None] * len(batch)
    numbers = replace(batch, decimal=_mark_in_counts(batch, column)).numbers(column, missing=_NOT_GIVEN).tolist()
    for row, number in enumerate(numbers):
        if not math.isnan(number) and not (0 <= number <= 1e15 and number.is_integer()):
            raise batch.error(row, f"{column!r} holds {number:g}, which is not a count. Give a whole number.")
    return [None if math.isnan(number) else int(number) for number in numbers]


def _mark_in_counts(batch: Batch, column: str) -> str | None:
    """Counts are whole, so 22,350 and 22.350 are both thousands. Only 22.000 can be in doubt."""
    texts = [text or "" for text in batch.text(column).to_list()]
    for mark, other in (",.", ".,"):
        marked = [(row, text) for row, text in enumerate(texts) if mark in text]
        if marked and all(re.fullmatch(rf"[1-9]\d{{0,2}}([{mark}]\d{{3}})+", text) for _, text in marked):
            doubtful = all(text.partition(mark)[2] == "000" for _, text in marked)
            if doubtful and mark == (batch.likely_decimal or "."):
                row, text = marked[0]
                raise batch.error(row, f"{column!r} holds {text!r}, which may be thousands. Write plain digits.")
            return other
    return None


def _last_digit(rate: float) -> float:
    return 10.0 ** int(Decimal(f"{rate:.9g}").as_tuple().exponent)
