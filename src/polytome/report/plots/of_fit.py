"""Each plot of a fit, from the fitted model to the figure."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from polytome.errors import OptionError
from polytome.inference.effects.results import curves, marginal_effects
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.arrange import check_shown, namer_for
from polytome.report.estimates.of_fit import from_fit
from polytome.report.labels import Namer
from polytome.report.plots.calibration import calibration_plot, rootogram_plot
from polytome.report.plots.grids import prediction_grid
from polytome.report.plots.odds import odds_plot
from polytome.report.plots.of_results import Along, Look, Names, plot_coefficients, plot_frames, slopes_shown

At = Mapping[str, object] | str | None


def plot_coef(fitted: Fitted[Model], look: Look, exponentiate: bool = False) -> Figure:
    return plot_coefficients({"": from_fit(fitted, look.level, exponentiate, look.reference)}, exponentiate, look)


def plot_effects(
    fitted: Fitted[Model], look: Look, variables: Names | pd.DataFrame = None, along: str | None = None, **options: Any
) -> Figure:
    """`options` are those of `marginal_effects`."""
    if isinstance(variables, pd.DataFrame):
        for name in [*options, *(["along"] if along else [])]:
            raise OptionError(f"The effects are already computed, so {name} cannot apply. Leave it out.")
        return plot_frames({"": variables}, look)
    if along is not None:
        along, grid, _ = prediction_grid(fitted, along, None, "along")
        options["at"] = {along: grid, **_fixed(options.get("at"), along)}
    frame = marginal_effects(fitted, variables, level=look.level, **options)
    return plot_frames({"": _reworded(frame, fitted, look)}, _without_outcome(look, fitted))


def plot_predictions(
    fitted: Fitted[Model],
    look: Look,
    x: str,
    by: str | None = None,
    *,
    values: Iterable[object] | None = None,
    at: At = None,
    data: object = None,
    alternative: object = None,
) -> Figure:
    x, grid, discrete = prediction_grid(fitted, x, values, "x")
    fixed = _fixed(at, x)
    if x == by:
        raise OptionError(f"{x!r} runs along the axis, so `by` cannot name it. Choose its `values`.")
    frame, whose = curves(fitted, data, {x: grid, **fixed}, None if by in fixed else by, look.level, alternative)
    return plot_frames({"": _reworded(frame, fitted, look)}, look, Along(frame.attrs["at"][0], x, discrete, whose))


def plot_odds(fitted: Fitted[Model], look: Look, per: Mapping[str, float] | None = None) -> Figure:
    fitted.model.require("plot_odds", "multinomial models with the logit link")
    model = from_fit(fitted, look.level, False)
    lines = slopes_shown([model], look)
    return odds_plot(fitted, model, lines, namer_for([model], look.rename), look.level, per or {}, look.ax)


def plot_fit(
    fitted: Fitted[Model], look: Look, kind: str | None = None, groups: int = 10, top: int | None = None
) -> Figure:
    check_shown("rename", look.rename, {fitted.model.outcome.name, *fitted.model.outcomes})
    namer = Namer.of([fitted.labels], look.rename)
    kind = kind or ("rootogram" if "rootogram" in fitted.model.offers else "calibration")
    if kind == "rootogram":
        return rootogram_plot(fitted, top, namer, look.ax)
    return calibration_plot(fitted, groups, look.level, look.outcomes, namer, look.ax)


def _fixed(at: At, along: str) -> dict[str, object]:
    fixed: dict[str, object] = {".": at} if isinstance(at, str) else dict(at or {})
    if along in fixed:
        raise OptionError(f"{along!r} runs along the axis, so `at` cannot name it too.", "at")
    return fixed


def _reworded(frame: pd.DataFrame, fitted: Fitted[Model], look: Look) -> pd.DataFrame:
    """With the user's name for the outcome in the words for its prediction."""
    wording = fitted.model.wording({**fitted.labels, **look.rename})
    frame.attrs["quantity_in_words"] = wording.quantity(frame.attrs["quantity"])
    return frame


def _without_outcome(look: Look, fitted: Fitted[Model]) -> Look:
    """A forest has no line for the outcome's own name, which `_reworded` has put on the axis."""
    return replace(look, rename={old: new for old, new in look.rename.items() if old != fitted.model.outcome.name})
