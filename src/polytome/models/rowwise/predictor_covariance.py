"""From the covariance of the parameters to that of each row's predictors."""

from collections.abc import Callable

import numpy as np

from polytome.arrays import Floats
from polytome.design.matrix import Matrix
from polytome.linalg.arrowhead import Covariance, LowRank
from polytome.linalg.roots import root_of
from polytome.linalg.triangles import upper_pairs
from polytome.models.rowwise.equations import Equations, stacked_rows

# Each shared direction of a `LowRank` costs a product with every row. With more than these, or than one for so many
# parameters, the whole matrix is quicker.
_MOST_SHARED = 100
_PARAMETERS_PER_SHARED = 25


def predictor_covariance(equations: Equations, covariance: Covariance) -> Callable[[Matrix], Floats]:
    """A function that gives the covariance (M, M, n) of the predictors of a block's rows."""
    most_shared = max(_MOST_SHARED, equations.size / _PARAMETERS_PER_SHARED)
    if isinstance(covariance, LowRank) and len(covariance.shared) <= most_shared:
        return _of_low_rank(equations, covariance)
    equation_of, features = equations.layout.equations, equations.layout.features
    count, width = equations.layout.loadings.shape[1], equations.storage.size + 1
    blocks = np.zeros((count, count, width, width))
    blocks[equation_of[:, None], equation_of, features[:, None], features] = np.asarray(covariance)
    left, right = upper_pairs(count)
    matrices = (blocks[left, right] + blocks[right, left]) / 2

    def of_rows(x: Matrix) -> Floats:
        by_equation = np.empty((count, count, len(x)))
        by_equation[left, right] = by_equation[right, left] = x.quadratic(matrices)
        if equations.is_direct:
            return by_equation
        return equations.layout.loadings @ (equations.layout.loadings @ by_equation).swapaxes(0, 1)

    return of_rows


def delta_variances(equations: Equations, covariance: Covariance) -> Callable[[Matrix, Floats], Floats]:
    """A function from rows, and the derivatives (K, M, n) of quantities in their predictors, to variances (K, n)."""
    if (root := root_of(covariance)) is None:
        covariance_of = predictor_covariance(equations, covariance)
        return lambda x, jacobian: (np.einsum("kan,abn->kbn", jacobian, covariance_of(x)) * jacobian).sum(axis=1)
    directions = [equations.prepare(direction) for direction in root]

    def by_root(x: Matrix, jacobian: Floats) -> Floats:
        # A stray row's predictors have vast variances, which cancel. So nothing is squared until they have.
        variances = np.zeros((len(jacobian), len(x)))
        for direction in directions:
            variances += np.einsum("kan,an->kn", jacobian, equations.linear(direction, x)) ** 2
        return variances

    return by_root


def _of_low_rank(equations: Equations, covariance: LowRank) -> Callable[[Matrix], Floats]:
    """Its sparse part joins only the parameters that one feature has in the wide equations."""
    equation_of, features, entries = equations.layout.equations, equations.layout.features, covariance.own.tocoo()
    by_feature = np.zeros((equations.wide_count, equations.wide_count, equations.storage.size))
    by_feature[equation_of[entries.row], equation_of[entries.col], features[entries.row]] = entries.data
    own = equations.storage.spread(stacked_rows(by_feature))
    shared = [equations.prepare(direction) for direction in covariance.shared]

    def of_rows(x: Matrix) -> Floats:
        by_equation = x.squared().times(own).reshape(equations.wide_count, equations.wide_count, len(x))
        total: Floats = equations.wide_loadings @ (equations.wide_loadings @ by_equation).swapaxes(0, 1)
        for direction in shared:
            moves = equations.linear(direction, x)
            total += moves[:, None] * moves
        return total

    return of_rows
