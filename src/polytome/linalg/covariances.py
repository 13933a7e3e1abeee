"""Work with a covariance matrix, without filling in one that is kept as a `LowRank`."""

import numpy as np
from scipy.linalg import lapack

from polytome.arrays import Floats, Ints
from polytome.chunks.threads import blas_for
from polytome.linalg.arrowhead import Covariance, LowRank, variances
from polytome.linalg.forms import Forms
from polytome.linalg.small_blocks import inverted

# A variance that is a smaller share of the model's largest is what rounding left of a zero.
_NEGLIGIBLE_VARIANCE = 1e-24
# The matrix counts as singular if the earlier quantities leave no more than this share of one's variance.
_LEAST_PIVOT = 1e-10
# Sparse forms times a covariance are dense, so no more of that product is held than this.
_BLOCK_NUMBERS = 8_000_000
# BLAS wakes no thread for fewer multiplications.
_SMALL_PRODUCT = 250_000


def covariance_among(covariance: Covariance, places: Ints) -> Covariance:
    if isinstance(covariance, LowRank):
        return LowRank(covariance.own[places][:, places], covariance.shared[:, places])
    return np.asarray(covariance[places[:, None], places])


def variances_in_blocks(forms: Forms, covariance: Covariance) -> Floats:
    count, size = forms.shape
    if count * size**2 < _SMALL_PRODUCT:
        return variances(forms, covariance)
    step = max(_BLOCK_NUMBERS // size, 1)
    blocks = [forms] if count <= step else (forms[start : start + step] for start in range(0, count, step))
    with blas_for(len(covariance.shared) if isinstance(covariance, LowRank) else size, count):
        return np.concatenate([variances(block, covariance) for block in blocks])


def largest_variance(covariance: Covariance) -> float:
    return float(covariance.diagonal().max())


def inverse_quadratic(vector: Floats, covariance: Covariance, scale: float) -> float:
    """v' C⁻¹ v, or NaN where C is singular. `scale` is the size of variance that rounding is judged against."""
    diagonal = covariance.diagonal()
    if not diagonal.min() > _NEGLIGIBLE_VARIANCE * scale:
        return np.nan
    if isinstance(covariance, LowRank):
        shared, (precision, pivots) = covariance.shared, inverted(covariance.own)
        if (pivots * covariance.own.diagonal() > _LEAST_PIVOT * diagonal).all():
            # By Woodbury's identity it is the least sum of squares of a ridge regression on the shared directions.
            weighted = shared @ precision
            weights = np.linalg.solve(np.eye(len(shared)) + weighted @ shared.T, weighted @ vector)
            residual = vector - weights @ shared
            return float(residual @ precision @ residual + weights @ weights)
    factor, failed = lapack.dpotrf(np.asarray(covariance), lower=True)
    if failed or (factor.diagonal() ** 2 <= _LEAST_PIVOT * diagonal).any():
        return np.nan
    return float(vector @ lapack.dpotrs(factor, vector, lower=True)[0])
