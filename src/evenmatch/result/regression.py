"""The tables of regression models (6.8).

Each regression in the plan has one outcome and several candidate models, which are ranked by AIC.

An interval "counts people" if it treats people, and not trials, as the independent units.
"""

from typing import Literal

from evenmatch.result.base import Row, Tables


class Fitted(Row):
    """The base of rows that belong to one of the plan's regressions, for one system."""

    system: str
    """The system's name in the plan."""
    regression: int
    """Which of the plan's regressions this is, counting from 1."""
    metric: str
    """The outcome, with one value per person."""


class ModelRow(Fitted):
    """How well one candidate model fits."""

    key = ("system", "regression", "model")
    model: str
    """Every term of the model. `1` is the model in which nothing matters."""
    family: Literal["linear", "logistic"]
    """`linear` for mean scores and durations, `logistic` for rates."""
    subjects: int
    """People in the fit. All candidates of a regression are fitted to the same people."""
    parameters: int | None = None
    """The number of coefficients."""
    aic: float | None = None
    """Lower is better. For rates it allows for errors that cluster in people (QAIC)."""
    delta_aic: float | None = None
    """How far the AIC lies above the best. Under 2, the data hardly tell the two models apart."""
    adjusted_r_squared: float | None = None
    """The share of variance explained (for rates, of deviance), less what chance would explain."""
    selected: bool = False
    """The candidate with the lowest AIC."""
    note: str | None = None
    """Why the model could not be fitted, who was left out, and any warning."""


class CoefficientRow(Fitted):
    """One coefficient of a candidate model."""

    key = ("system", "regression", "model", "term")
    model: str
    """The candidate, as in `regression_models`."""
    term: str
    """Such as `(intercept)`, `age`, `age^2`, `sex[F]` or `age:sex[F]`."""
    estimate: float
    """In the outcome's units for a linear model, and in log odds for a logistic one."""
    lower: float
    """The lower limit of a robust interval that counts people. It makes no allowance for model selection."""
    upper: float
    """The upper limit."""
    p_value: float
    """Against a coefficient of 0, not adjusted for the number of terms."""
    note: str | None = None
    """What the term is measured from: a variable's mean, or its baseline group."""


class Point(Fitted):
    """The base of rows that are a point on a plot of the outcome against a variable."""

    key = ("system", "regression", "variable", "by", "by_group", "value", "group")
    variable: str
    """The variable on the plot's horizontal axis."""
    by: str | None = None
    """A variable that it interacts with. There is then one curve for each of its groups."""
    by_group: str | None = None
    """The group of `by`."""
    value: float | None = None
    """The place on the axis, for a continuous variable."""
    group: str | None = None
    """The place on the axis, for a categorical variable."""
    estimate: float
    """In the outcome's units. A rate is a fraction."""
    lower: float | None
    """The lower limit of the interval at this point."""
    upper: float | None
    """The upper limit."""


class EffectRow(Point):
    """The fitted outcome at one value of a variable."""

    model: str
    """The best candidate that has this variable."""


class ObservedRow(Point):
    """The observed outcome in one bin or group of a variable."""

    subjects: int
    """People behind this point."""


class RegressionTables(Tables):
    """The tables of regression models."""

    regression_models: list[ModelRow] = []
    """The candidate models of each regression, best first (6.8)."""
    regression_coefficients: list[CoefficientRow] = []
    """The coefficients of every candidate that could be fitted."""
    regression_effects: list[EffectRow] = []
    """The fitted outcome along each variable, averaged over the people's other variables."""
    regression_observed: list[ObservedRow] = []
    """The observed outcome in bins of each variable, to draw beside the fitted one."""
