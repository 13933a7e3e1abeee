"""Each plot of a fit, from the fitted model to the figure."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from polytome.design.schema import INTERCEPT
from polytome.errors import OptionError
from polytome.inference.effects.results import curves, marginal_effects
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.arrange import arrange, namer_for
from polytome.report.estimates import Estimates, Line, from_fit, from_frame
from polytome.report.plots.calibration import calibration_plot, rootogram_plot
from polytome.report.plots.forest import forest_plot
from polytome.report.plots.grids import prediction_grid
from polytome.report.plots.odds import odds_plot
from polytome.report.plots.predictions import prediction_plot

Names = str | Sequence[str] | None
Outcomes = Sequence[Hashable] | Hashable


def plot_coef(
    fitted: Fitted[Model],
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
    against = f" against {fitted.model.base}" if fitted.wording.side_by_side and fitted.model.base else ""
    scale = f"{fitted.wording.estimate_name(exponentiate)}{against}"
    return forest_plot(model, lines, namer_for([model], rename), scale, level, exponentiate, outcomes)


def plot_effects(
    fitted: Fitted[Model],
    variables: Names | pd.DataFrame = None,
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
    quantity = fitted.wording.quantity(model.about.get("quantity"))
    scale = f"{model.title} on the {quantity}"
    lines = arrange([model], rename=rename)
    return forest_plot(model, lines, namer_for([model], rename), scale, level, outcomes=outcomes)


def plot_predictions(
    fitted: Fitted[Model],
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
    fitted: Fitted[Model],
    terms: Names = None,
    *,
    omit: Names = None,
    rename: Mapping[str, str] | None = None,
    per: Mapping[str, float] | None = None,
    level: float = 0.95,
) -> Figure:
    fitted.model.require("plot_odds", "multinomial models with the logit link")
    model = from_fit(fitted, level, False)
    lines = _plotted(model, terms, omit, rename)
    return odds_plot(fitted, model, lines, namer_for([model], rename), level, per or {})


def plot_fit(
    fitted: Fitted[Model],
    kind: str | None = None,
    *,
    groups: int = 10,
    top: int | None = None,
    outcomes: Outcomes = None,
    level: float = 0.95,
) -> Figure:
    kind = kind or ("rootogram" if "rootogram" in fitted.model.offers else "calibration")
    if kind == "rootogram":
        return rootogram_plot(fitted, top)
    return calibration_plot(fitted, groups, level, outcomes)


def _plotted(model: Estimates, terms: Names, omit: Names, rename: Mapping[str, str] | None) -> list[Line]:
    lines = arrange([model], terms, omit, rename)
    slopes = [line for line in lines if not line.ancillary and line.term != INTERCEPT]
    return slopes if terms is None and slopes else lines
