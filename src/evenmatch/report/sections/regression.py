"""Regression models, their coefficients and their effect plots (6.8).

Each regression of the plan fits several candidate models to one metric, with one row for each person. The candidate
with the lowest AIC (Akaike's information criterion) is selected.

- `view` holds the result's tables (`view.results`) and look-ups into them.
  `view.confidence_label` is the confidence level as text, such as "95%".
- A *folded* block is collapsed on a screen, and moved to the annex on paper.
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
- A model is named by its terms. An *effect plot* shows its fitted outcome along one variable, beside the observed one.
"""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.metric_kinds import is_duration
from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Cell,
    Column,
    Figure,
    Fold,
    Mark,
    Section,
    Table,
    Text,
    banded,
    number_columns,
)
from evenmatch.report.plots.effects import effect_plot
from evenmatch.report.sections.layout import Footnotes
from evenmatch.report.sections.selection import drawn_systems, has_many_systems
from evenmatch.report.style import MOST_COLOURED_LINES
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import NO_VALUE, capital, count, interval, number, p_value, systems_named, value_format
from evenmatch.result.base import grouped
from evenmatch.result.regression import CoefficientRow, Fitted, ModelRow

_NULL_MODEL = "1"
"""The result's name for the model without terms, in which no variable matters."""
_CLOSE_AIC = 2
"""A model whose AIC is less than this above the best fits about as well."""
_MOST_PLOTS = 6
_MOST_ROWS_IN_THE_BODY = 20
_INTRODUCTION = (
    "Each model has one row per person. It shows what goes with an outcome, not what brings it about. "
    "The model with the lowest AIC is selected; the data hardly tell it from another that lies under 2 "
    "above it. results.json has the coefficients of every model and system."
)

_RowT = TypeVar("_RowT", bound=Fitted)


def regression_section(view: View) -> Section:
    """Return the section with every regression, or an empty one.

    With many systems they are all folded away, and only a few systems get plots.
    """
    if not view.results.regression_models:
        return EMPTY_SECTION
    blocks: list[Block] = []
    rivals: list[Block] = []
    for models in grouped(view.results.regression_models, lambda row: (row.system, row.regression)).values():
        selected, others = _regression_blocks(view, models)
        blocks += selected
        rivals += others
    introduction = _INTRODUCTION
    if drawn_systems(view) != view.systems:
        introduction += f" To save room, only {systems_named(drawn_systems(view))} have plots."
    if has_many_systems(view):
        blocks = [Fold("The selected models", blocks)]
    blocks = [Text(introduction), *blocks, Fold("The candidate models, and those that fit about as well", rivals)]
    return Section("Regression", blocks, clause="6.8", topics=[topic("regression")])


def _regression_blocks(view: View, models: Sequence[ModelRow]) -> tuple[list[Block], list[Block]]:
    """Return the blocks on the selected model, and those on its rivals. `models` go from the lowest AIC up."""
    best = models[0]
    outcome = metric_entry(best.metric).name + view.caption_suffix(best.system)
    unit = _coefficient_unit(best)
    coefficients = grouped(_same_regression(view, view.results.regression_coefficients, best), lambda row: row.model)
    selected = {row.model: coefficients[row.model] for row in models if row.selected and row.model in coefficients}

    blocks: list[Block] = [Text(capital(outcome), "heading")]
    details: list[Block] = [_models_table(models, outcome)]
    if _NULL_MODEL in selected:
        blocks.append(Text("No variable improves on the model without terms."))
    else:
        table = _coefficients_table(view, selected, f"The selected model of {outcome}, in {unit}")
        if len(table.rows) <= _MOST_ROWS_IN_THE_BODY:
            blocks.append(table)
        else:
            details.append(table)
    if best.system in drawn_systems(view):
        place = details if _NULL_MODEL in selected else blocks
        place.append(_effects_figure(view, models, outcome))

    close_models = {row.model for row in models if row.delta_aic is not None and row.delta_aic < _CLOSE_AIC}
    close_models -= {_NULL_MODEL, *selected}
    rivals = {model: rows for model, rows in coefficients.items() if model in close_models}
    details.append(_coefficients_table(view, rivals, f"The models of {outcome} that fit about as well, in {unit}"))
    return blocks, details


def _same_regression(view: View, table: list[_RowT], model: ModelRow) -> list[_RowT]:
    """Return a table's rows of the system and the regression that this model belongs to."""
    return [row for row in view.rows(table, model.system) if row.regression == model.regression]


def _coefficient_unit(model: ModelRow) -> str:
    if model.family == "logistic":
        return "log odds"
    return "seconds" if is_duration(model.metric) else "score units"


def _model_name(model: str) -> str:
    return "no terms" if model == _NULL_MODEL else model


def _one_decimal(value: float | None) -> str:
    return NO_VALUE if value is None else f"{value:,.1f}".replace("-", "−")


def _models_table(models: Sequence[ModelRow], outcome: str) -> Table:
    """Return the table of how well each candidate fits. `outcome` names the metric and the system."""
    footnotes = Footnotes()
    rows: list[list[Cell]] = [
        [
            _model_name(row.model),
            count(row.subjects),
            count(row.parameters),
            _one_decimal(row.aic),
            _one_decimal(row.delta_aic),
            number(row.adjusted_r_squared, digits=2),
            Mark("selected", "good") if row.selected else "",
            footnotes.cite(row.note),
        ]
        for row in models
    ]
    numeric_columns = number_columns("People", "Coefficients", "AIC", "AIC above the best", "Adjusted R²")
    columns: list[Column | str] = [Column("Model", "prose"), *numeric_columns, "", "Note"]
    return Table(f"Candidate models of {outcome}, best first", columns, rows, footnotes.texts)


def _coefficients_table(view: View, by_model: Mapping[str, Sequence[CoefficientRow]], caption: str) -> Table:
    """Return the table of these models' coefficients, with a row across it that titles each model."""
    footnotes = Footnotes()
    parts = []
    for model, coefficients in by_model.items():
        rows = []
        for row in coefficients:
            limits = interval(row.lower, row.upper)
            rows.append([row.term, number(row.estimate), limits, p_value(row.p_value), footnotes.cite(row.note)])
        parts.append((_model_name(model), rows))
    numeric_columns = number_columns("Coefficient", f"{view.confidence_label} interval", "p")
    return Table(caption, ["Term", *numeric_columns, "Note"], banded(parts), footnotes.texts)


def _effects_figure(view: View, models: Sequence[ModelRow], outcome: str) -> Figure:
    """Return the figure with an effect plot for each variable of the best model that has any variables.

    If the model without terms was selected, the caption says that the plotted one does no better.
    """
    model = next((row for row in models if row.model != _NULL_MODEL), models[0])
    effects = [
        row for row in _same_regression(view, view.results.regression_effects, model) if row.model == model.model
    ]
    observations = _same_regression(view, view.results.regression_observed, model)
    # A plot runs along one variable, and may be split by another with which that one interacts.
    fitted_by_plot = grouped(effects, lambda row: (row.variable, row.by))
    observed_by_plot = grouped(observations, lambda row: (row.variable, row.by))

    metric_name = metric_entry(model.metric).name
    title = capital(metric_name)
    if is_duration(model.metric):
        title += ", seconds"
    show = value_format(model.metric)
    pictures = []
    for (variable, by), fitted in list(fitted_by_plot.items())[:_MOST_PLOTS]:
        lowest = show(min(row.estimate for row in fitted))
        highest = show(max(row.estimate for row in fitted))
        alt = f"Fitted {metric_name} along {variable}, which runs between {lowest} and {highest}."
        pictures.append(effect_plot(fitted, observed_by_plot.get((variable, by), []), title, alt))

    caption = f"{capital(outcome)}, as fitted by the model {model.model}, with {view.confidence_label} intervals."
    if not model.selected:
        caption += " That model does no better than one without terms."
    series_counts = [len({row.by_group for row in fitted}) for fitted in fitted_by_plot.values()]
    if max(series_counts, default=0) > MOST_COLOURED_LINES:
        caption += f" A plot has the first {MOST_COLOURED_LINES} groups only."
    if len(fitted_by_plot) > _MOST_PLOTS:
        caption += f" The first {_MOST_PLOTS} of {len(fitted_by_plot)} are shown."
    return Figure(caption, pictures)
