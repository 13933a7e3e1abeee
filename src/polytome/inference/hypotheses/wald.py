"""Wald tests and linear combinations of coefficients, written as text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import linalg

from polytome.arrays import Floats
from polytome.engine.variance.base import Procedure
from polytome.errors import FormulaError, OptionError
from polytome.inference.estimates.joint import Linearised
from polytome.inference.estimates.pooled import over_imputations
from polytome.inference.estimates.table import EstimateTable
from polytome.inference.hypotheses.restrictions import Reader
from polytome.inference.hypotheses.result import results_table, wald_test
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.parameters import Parameters

# The user's own weights, scaled to length one, are exact but for rounding. These are its sizes: in a pivot, in the
# share of one restriction in another, and in the constants that they imply.
_NO_PIVOT = 1e-11
_NO_SHARE = 1e-12
_SAME_CONSTANT = 1e-9


def _internal(parameters: Parameters, weights: Floats) -> tuple[Floats, Floats]:
    """Expressions in the reported rows as `forms @ theta + shift`."""
    used = np.flatnonzero(weights[:, :-1].any(axis=0))
    shifts = (weights[:, :-1] * parameters.shift).sum(axis=1)
    return weights[:, used] @ parameters.rows(used), shifts + weights[:, -1]


def _independent(weights: Floats, hypothesis: str) -> Floats:
    """Drop the restrictions that others imply.

    This is decided on the user's own numbers, which are exact, so the conditioning of the design plays no part.
    """
    uses = weights[:, :-1] != 0
    if (uses @ (uses.sum(axis=0) == 1)).all():
        # Each has a coefficient to itself.
        return weights
    forms, constants = weights[:, np.flatnonzero(uses.any(axis=0))], weights[:, -1]
    forms = forms / np.abs(forms).max(axis=0)
    sizes = np.where(forms.any(axis=1), np.linalg.norm(forms, axis=1), 1.0)
    forms, constants = forms / sizes[:, None], constants / sizes
    triangle, order = linalg.qr(forms.T, mode="r", pivoting=True)
    rank = int(np.count_nonzero(np.abs(triangle.diagonal()) > _NO_PIVOT))
    shares = linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:]).T
    shares[np.abs(shares) < _NO_SHARE] = 0
    kept, implied = constants[order[:rank]], constants[order[rank:]]
    if (np.abs(shares @ kept - implied) > _SAME_CONSTANT * (np.abs(shares) @ np.abs(kept))).any():
        raise FormulaError(f"The restrictions in {hypothesis!r} contradict each other. Leave one out.")
    if not rank:
        raise FormulaError(f"{hypothesis!r} holds whatever the coefficients are, so there is nothing to test.")
    return weights[np.sort(order[:rank])]


def wald_table(fitted: Fitted[Model], restrictions: Sequence[str]) -> pd.DataFrame:
    if not restrictions:
        raise OptionError("wald needs at least one restriction, such as 'x = 0'.")
    reader = Reader(fitted.model)
    weights = np.concatenate([reader.restrictions(text) for text in restrictions])
    hypothesis = ", ".join(restrictions)
    forms, shift = _internal(fitted.model.parameters, _independent(weights, hypothesis))
    result = wald_test(fitted, forms, -shift)
    if result.note:
        has_ratio = fitted.variance.allows(Procedure.LIKELIHOOD_RATIO)
        advice = "Use test_terms(method='lr') or lr_test" if has_ratio else "Test fewer coefficients"
        advice = "Fit it without `fixed`" if fitted.is_fixed(forms).any() else advice
        raise OptionError(f"{hypothesis!r} cannot be tested. {result.note} {advice}.")
    return results_table("Wald test", {"hypothesis": [hypothesis]}, [result], "wald")


def combination_table(fitted: Fitted[Model], text: str, level: float, exponentiate: bool) -> pd.DataFrame:
    return combination_estimates(fitted, text, exponentiate).frame(level)


@over_imputations
def combination_estimates(fitted: Fitted[Model], text: str, exponentiate: bool) -> EstimateTable:
    linear = Reader(fitted.model).expression(text)
    joint = Linearised.of_forms(fitted, *_internal(fitted.model.parameters, linear.weights))
    count = len(joint.values)
    labels: dict[str, Sequence[str | None]] = {"combination": [text] * count}
    if count > 1:
        for column, own in (("equation", linear.equations), ("term", linear.names)):
            labels |= {column: own} if len(set(own)) > 1 else {}
    return EstimateTable(
        labels,
        joint,
        "combinations",
        "Exponentiated linear combination" if exponentiate else "Linear combination",
        about={"df": fitted.variance.df},
        exponentiate=exponentiate,
        aliased=np.zeros(count, bool),
    )
