"""Several fits, or frames of results, in one plot."""

from typing import TYPE_CHECKING

import pandas as pd

from polytome.api.table import estimates_of, named_results
from polytome.errors import OptionError
from polytome.inference.unadjusted import unadjusted_behind
from polytome.options import output as shown
from polytome.options import results as asked
from polytome.options.declare import declared

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@declared
def plot(
    fits: shown.Fits,
    *,
    names: shown.Names = None,
    terms: shown.Terms = None,
    omit: shown.Omit = None,
    rename: shown.Rename = None,
    outcomes: shown.Outcomes = None,
    exponentiate: asked.Exponentiate = False,
    level: asked.Level = 0.95,
    numbers: shown.Numbers = False,
    reference: shown.ShowReference = False,
    ax: shown.Axes = None,
) -> "Figure":
    """Models together in one plot: their coefficients, or their frames of effects or predictions.

    Frames whose `at` gives a number three or more values are drawn as curves.

    Examples
    --------
    >>> data = pt.datasets.anes96()
    >>> fits = {link: pt.binary("vote ~ age + income", data, event="Dole", link=link) for link in ("logit", "probit")}
    >>> figure = pt.plot(fits, numbers=True)
    >>> figure = pt.plot({name: fit.predictions(at={"income": range(1, 25)}) for name, fit in fits.items()})
    """
    from polytome.report.plots.of_results import Look, plot_coefficients, plot_frames

    found = named_results(fits, names)
    named = {f"Model {number}" if name is None else name: item for number, (name, item) in enumerate(found, 1)}
    if len(named) < len(found):
        raise OptionError("Two models have the same name, so the legend could not tell them apart. Give `names`.")
    look = Look(level, terms, omit, rename or {}, outcomes, numbers, reference, ax)
    # Unadjusted coefficients know their fits, and are drawn as a fit is.
    frames = {
        name: item for name, item in named.items() if isinstance(item, pd.DataFrame) and not unadjusted_behind(item)
    }
    if not frames:
        models = {name: estimates_of(item, level, exponentiate, reference) for name, item in named.items()}
        ratios = {model.ratio for model in models.values()}
        if len(ratios) > 1:
            raise OptionError("Ratios and coefficients cannot share an axis. Give exponentiate=True.", "exponentiate")
        return plot_coefficients(models, ratios.pop(), look)
    if len(frames) < len(named):
        raise OptionError("Fits and frames have different scales, so they cannot share an axis. Plot them apart.")
    if exponentiate:
        raise OptionError("A frame is plotted as it is. Give `exponentiate` where it is computed.", "exponentiate")
    return plot_frames(frames, look)
