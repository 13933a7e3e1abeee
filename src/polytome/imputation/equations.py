"""What all chains share: the encoded columns, and which of them predict which."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.errors import LimitError, listing, warn
from polytome.imputation.variables import Method, Variable

MOST_PARAMETERS = 2_000
"""Of one multinomial logit, which is fitted again in every iteration of every chain."""
# Two columns hold each other at their starting values if they are this alike, or mostly missing in the same rows.
_CLOSE_CORRELATION = 0.9
_SHARED_GAPS = 0.8
_FEWEST_ROWS_PER_FEATURE = 2


class Equation(NamedTuple):
    """The regression that imputes one variable."""

    variable: Variable
    own: slice
    """The variable's features in the matrix."""
    features: Ints
    """Those that predict it, the constant first."""
    opening_features: Ints
    """The same without its close partners that come later, whose random starts it would only copy."""


@dataclass(frozen=True)
class Equations:
    matrix: Floats
    """(features, rows), with zeros in the gaps."""
    equations: Sequence[Equation]
    """In the order of their visits: the fewest gaps first."""


def plan_equations(variables: Sequence[Variable], predictors: Collection[str], rows: int) -> Equations:
    edges = np.cumsum([1, *(variable.width for variable in variables)]).tolist()
    places = {variable: slice(*edges[index : index + 2]) for index, variable in enumerate(variables)}
    matrix = np.zeros((edges[-1], rows))
    matrix[0] = 1.0
    for variable, own in places.items():
        matrix[own, variable.observed] = variable.features(variable.observed)

    def features_of(chosen: Sequence[Variable]) -> Ints:
        return np.concatenate([[0], *(np.arange(places[each].start, places[each].stop) for each in chosen)])

    incomplete = sorted((each for each in variables if len(each.gaps)), key=lambda each: len(each.gaps))
    equations = []
    for turn, variable in enumerate(incomplete):
        others = [each for each in variables if each.name in predictors and each is not variable]
        close = _close_partners(variable, incomplete[turn + 1 :], matrix, places)
        distant = [each for each in others if each not in close]
        equations.append(Equation(variable, places[variable], features_of(others), features_of(distant)))
    _check_sizes(equations)
    return Equations(matrix, equations)


def _close_partners(
    variable: Variable, later: Sequence[Variable], matrix: Floats, places: dict[Variable, slice]
) -> list[Variable]:
    """Such as a total and its parts, or an age and its band."""
    is_seen = np.zeros(matrix.shape[1])
    is_seen[variable.observed] = 1.0
    own = matrix[places[variable]]

    def is_close(other: Variable) -> bool:
        if np.count_nonzero(is_seen[other.gaps] == 0) > _SHARED_GAPS * len(variable.gaps):
            return True
        theirs = matrix[places[other]]
        # Gaps are zeros, so these sums run over the rows that have both.
        own_squares = (own**2).sum(axis=1) - (own[:, other.gaps] ** 2).sum(axis=1)
        their_squares = theirs**2 @ is_seen
        return bool(((own @ theirs.T) ** 2 > _CLOSE_CORRELATION**2 * np.outer(own_squares, their_squares)).any())

    return list(filter(is_close, later))


def _check_sizes(equations: Sequence[Equation]) -> None:
    thin = []
    for variable, _, features, _ in equations:
        if variable.method is Method.MULTINOMIAL and (count := variable.width * len(features)) > MOST_PARAMETERS:
            raise LimitError(
                f"Imputing {variable.name!r} would take {count:,} parameters, and the limit is {MOST_PARAMETERS:,}. "
                "Merge its categories with `recode`, choose fewer `predictors`, or name it in `omit`."
            )
        if len(variable.observed) < _FEWEST_ROWS_PER_FEATURE * len(features):
            thin.append(variable.name)
    if thin:
        warn(
            f"There are under {_FEWEST_ROWS_PER_FEATURE} observed values for each predictor of {listing(thin)}, so "
            "the imputed values are mostly noise. Choose fewer `predictors`."
        )
