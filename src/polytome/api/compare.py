"""A variable's effects in one fit against those in another."""

from typing import Annotated, TypeAlias

from polytome.api.fit import Fit
from polytome.api.result import Result, as_result
from polytome.inference.effects.across_fits.compare import comparison_estimates
from polytome.options import results as asked
from polytome.options.declare import Option, declared

First: TypeAlias = Annotated[Fit, Option("The fit whose effects are subtracted.")]
Second: TypeAlias = Annotated[Fit, Option("Another fit, on the same rows.")]


@declared
def compare(
    first: First,
    second: Second,
    variable: asked.SharedVariables = None,
    *,
    at: asked.At = None,
    by: asked.By = None,
    change: asked.Change = None,
    compare: asked.Compare = "difference",
    separately: asked.Separately = False,
    level: asked.Level = 0.95,
    adjust: asked.Adjust = "none",
) -> Result:
    """Test whether average marginal effects differ between two fits: the second's less the first's.

    The models may differ in their terms, their kind or their outcome, but not in their rows, weights or design.
    Errors allow for the shared rows, and are always of the robust kind.

    Examples
    --------
    >>> data = pt.datasets.anes96()
    >>> crude = pt.binary("vote ~ income", data, event="Dole")
    >>> adjusted = pt.binary("vote ~ income + education", data, event="Dole")
    >>> change = pt.compare(crude, adjusted, "income")
    """
    estimates = comparison_estimates(
        first._fitted, second._fitted, variable, at=at, by=by, change=change, compare=compare, separately=separately
    )
    return as_result(estimates.frame(level), adjust)
