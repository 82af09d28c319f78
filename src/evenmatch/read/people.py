"""From rows of the subject table, of which a person may have several, to one value for each person (7.3)."""

from collections.abc import Callable

import polars as pl

from evenmatch.plan.files import Subjects
from evenmatch.read.batch import Batch
from evenmatch.read.cells import first, shown


class People:
    def __init__(
        self, rows: Batch, subjects: pl.Series, column: Callable[[str, str | None], str], spec: Subjects | None
    ) -> None:
        """`subjects` holds each row's id, and `column` finds a column, given its name and its key in the plan."""
        self.rows, self.column, self.spec = rows, column, spec
        self.ids = subjects.unique().sort().alias("subject")
        self.repeated = len(self.ids) < len(rows)
        self.changed: dict[str, int] = {}
        self.notes: list[str] = []
        self._rule = spec.rule if spec else None
        self._keys = pl.DataFrame({"subject": subjects}).with_row_index("row").with_columns(date=pl.lit(0))
        if spec and spec.date:
            dates = rows.dates(column(spec.date, "date"), spec.date_order)
            if self._rule and (row := first(dates.is_null() & subjects.is_duplicated())) is not None:
                raise rows.error(
                    row, f"column {spec.date!r} is blank, so this person's rows have no order. Fill it in."
                )
            self._keys = self._keys.with_columns(date=dates)
        self._keys = self._keys.sort("subject", "date", "row")

    def each(self, values: pl.Series, summary: pl.Expr) -> pl.Series:
        """A summary of each person's column `value`."""
        ordered = self._keys.with_columns(value=values.gather(self._keys["row"]))
        return ordered.group_by("subject", maintain_order=True).agg(result=summary)["result"]

    def one(self, name: str, values: pl.Series, may_change: bool = True) -> pl.Series:
        """Each person's value. A blank agrees with anything."""
        if not self.repeated:
            return values.gather(self._keys["row"])
        given = self._keys.with_columns(value=values.gather(self._keys["row"])).drop_nulls("value")
        self.changed[name] = given.filter(pl.col("value").n_unique().over("subject") > 1)["subject"].n_unique()
        if self._rule and may_change:
            day = pl.col("date").min() if self._rule == "first" else pl.col("date").max()
            given = given.filter(pl.col("date").eq_missing(day.over("subject")))
        clashes = given.with_columns(earlier=pl.col("value").first().over("subject")).filter(
            pl.col("value") != pl.col("earlier")
        )
        if len(clashes):
            clash = clashes.sort("row").row(0, named=True)
            remedy = "Correct one of them"
            if self.spec and may_change and not self._rule:
                remedy += ', or say which counts with subjects.date and subjects.rule = "first" or "last"'
            raise self.rows.error(
                clash["row"],
                f"subject {shown(clash['subject'])} has {name} {shown(clash['value'])} here and "
                f"{shown(clash['earlier'])} on another row{' of that date' if self._rule and may_change else ''}. {remedy}.",
            )
        chosen = given.unique("subject").select("subject", "value")
        return self.ids.to_frame().join(chosen, on="subject", how="left", maintain_order="left")["value"]

    def columns(self) -> pl.DataFrame:
        """Every plain column as text. Where a person's rows disagree and no rule picks one, it is blank."""
        value = pl.col("value").drop_nulls()
        pick = pl.when(value.n_unique() == 1).then(value.first())
        chosen = {"first": value.first(), "last": value.last()}.get(self._rule or "", pick)
        plain = [
            name
            for name, dtype in self.rows.frame.schema.items()
            if not (dtype.is_nested() or dtype in (pl.Object, pl.Binary))
        ]
        text = {name: self.rows.text(name) for name in plain}
        return pl.DataFrame(
            {
                name: self.each(column, chosen) if self.repeated else column.gather(self._keys["row"])
                for name, column in text.items()
            }
        )
