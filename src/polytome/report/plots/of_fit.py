"""Each plot of a fit, from the fitted model to the figure."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from polytome.errors import OptionError
from polytome.inference.coefficients import multinomial_model
from polytome.inference.effects.results import curves, marginal_effects
from polytome.models.fitted import Fitted
from polytome.report.estimates import Estimates, Line, arrange, from_fit, from_frame, namer_for
from polytome.report.plots.estimates import forest_plot
from polytome.report.plots.fit import calibration_plot, rootogram_plot
from polytome.report.plots.grids import prediction_grid
from polytome.report.plots.odds import odds_plot
from polytome.report.plots.predictions import prediction_plot
from polytome.report.tables.numbers import percent
from polytome.report.words import wording

Names = str | Sequence[str] | None
Outcomes = str | Sequence[object] | None


def plot_coef(
    fitted: Fitted[Any],
    terms: Names = None,
    *,
    omit: Names = None,
    rename: Mapping[str, str] | None = None,
    outcomes: Outcomes = None,
    exponentiate: bool = False,
    level: float = 0.95,
) -> Figure:
    model = from_fit(fitted, level, exponentiate)
    lines = _plotted(model, terms, omit, rename)
    if exponentiate and any(line.ancillary for line in lines):
        raise OptionError(
            "Cut points and dispersions are not ratios. Leave them out of `terms`, or do not exponentiate."
        )
    against = f" against {fitted.model.base}" if wording.reading(fitted) == "nominal" else ""
    scale = f"{wording.estimate_name(fitted, exponentiate)}{against}, with {percent(level)} interval"
    return forest_plot(model, lines, namer_for([model], rename), scale, exponentiate, outcomes)


def plot_effects(
    fitted: Fitted[Any],
    variables: Any = None,
    *,
    rename: Mapping[str, str] | None = None,
    outcomes: Outcomes = None,
    level: float = 0.95,
    **options: Any,
) -> Figure:
    if not isinstance(variables, pd.DataFrame):
        variables = marginal_effects(fitted, variables, level=level, **options)
    elif options:
        raise OptionError(f"The effects are already computed, so {next(iter(options))} cannot apply. Leave it out.")
    model = from_frame(variables, level)
    quantity = wording.quantity_name(fitted, model.about.get("quantity"))
    scale = f"{model.title} on the {quantity}, with {percent(level)} interval"
    return forest_plot(model, arrange([model], rename=rename), namer_for([model], rename), scale, False, outcomes)


def plot_predictions(
    fitted: Fitted[Any],
    x: str,
    by: str | None = None,
    *,
    values: Iterable[object] | None = None,
    at: Mapping[str, Any] | str | None = None,
    outcomes: Outcomes = None,
    data: object = None,
    level: float = 0.95,
    alternative: object = None,
) -> Figure:
    x, grid, discrete = prediction_grid(fitted, x, values)
    fixed = {".": at} if isinstance(at, str) else dict(at or {})
    if x in fixed or x == by:
        raise OptionError(f"{x!r} runs along the axis, so `at` and `by` cannot name it. Choose its `values`.")
    grouped = None if by in fixed else by
    frame, whose = curves(fitted, data, {x: grid, **fixed}, grouped, level, alternative)
    along, *others = frame.attrs["at"]
    splits = [name for name in others if name == by or frame[name].nunique() > 1] + frame.attrs["by"]
    if len(splits) > 1:
        raise OptionError(f"Curves can differ in one column, not both {splits[0]!r} and {splits[1]!r}. Fix one.")
    frame = frame.assign(value=frame[along], group=frame[splits[0]] if splits else "")
    return prediction_plot(fitted, frame, x, by or next(iter(splits), None), discrete, level, outcomes, whose)


def plot_odds(
    fitted: Fitted[Any],
    terms: Names = None,
    *,
    omit: Names = None,
    rename: Mapping[str, str] | None = None,
    per: Mapping[str, float] | None = None,
    level: float = 0.95,
) -> Figure:
    multinomial_model(fitted, "plot_odds")
    model = from_fit(fitted, level, False)
    return odds_plot(model, _plotted(model, terms, omit, rename), namer_for([model], rename), level, per or {})


def plot_fit(
    fitted: Fitted[Any],
    kind: str | None = None,
    *,
    groups: int = 10,
    top: int | None = None,
    outcomes: Outcomes = None,
    level: float = 0.95,
) -> Figure:
    kind = kind or ("rootogram" if wording.is_count(fitted) else "calibration")
    if kind == "rootogram":
        return rootogram_plot(fitted, top)
    return calibration_plot(fitted, groups, level, outcomes)


def _plotted(model: Estimates, terms: Names, omit: Names, rename: Mapping[str, str] | None) -> list[Line]:

    lines = arrange([model], terms, omit, rename)
    slopes = [line for line in lines if not line.ancillary and line.term != "Intercept"]
    return slopes if terms is None and slopes else lines
