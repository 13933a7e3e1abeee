"""Linear forms of the parameters, one in each row. With thousands of levels they are sparse, and else dense."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import linalg, sparse

from polytome.arrays import Floats, Ints
from polytome.errors import LimitError

Forms: TypeAlias = Floats | sparse.csr_array

# A test works on a few dense copies of its restrictions, each of 8 bytes a number.
_MOST_NUMBERS = 50_000_000


def dense(forms: Forms) -> Floats:
    return forms if isinstance(forms, np.ndarray) else forms.toarray()


def transposed(forms: Forms) -> Forms:
    return forms.T if isinstance(forms, np.ndarray) else forms.T.tocsr()


def stacked(parts: Sequence[Forms]) -> Forms:
    """One below the other. The result is sparse if any part is."""
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.concatenate(parts)


def scaled_rows(forms: Forms, factors: Floats) -> Forms:
    return forms * factors[:, None] if isinstance(forms, np.ndarray) else sparse.csr_array(forms * factors[:, None])


def row_lengths(forms: Forms) -> Floats:
    return np.sqrt((forms * forms).sum(axis=1))


def unit_rows(forms: Forms) -> Forms:
    return scaled_rows(forms, 1 / row_lengths(forms))


def count_nonzero(forms: Forms, axis: int) -> Ints:
    return np.asarray((forms != 0).sum(axis=axis))


def touched_columns(forms: Forms) -> Ints:
    return np.flatnonzero(count_nonzero(forms, axis=0))


def zeroed_parameters(forms: Forms, values: Floats | None) -> Ints | None:
    """The parameters that independent restrictions set to zero, if that is all they do. No dense matrix is needed."""
    touched = touched_columns(forms)
    return touched if len(touched) == forms.shape[0] and (values is None or not values.any()) else None


def orthonormal(forms: Forms, values: Floats | None = None) -> tuple[Floats, Floats]:
    """Independent restrictions `forms @ theta = values`, rewritten with orthonormal rows.

    No rank is decided here: the rows of a raw cubic or a timestamp are nearly parallel, and independent all the same.
    Rows that fix every parameter that they touch come out as exact coordinates.
    """
    count, size = forms.shape
    if count * size > _MOST_NUMBERS:
        raise LimitError(
            f"That would test {count:,} restrictions on {size:,} parameters, and the limit on their product is "
            f"{_MOST_NUMBERS:,}. Merge levels with `recode`, or test chosen coefficients with `wald`."
        )
    forms = dense(forms)
    values = np.zeros(len(forms)) if values is None else values
    touched = np.flatnonzero(forms.any(axis=0))
    rows = np.zeros(forms.shape)
    if len(touched) == len(forms):
        rows[np.arange(len(forms)), touched] = 1.0
        return rows, np.linalg.solve(forms[:, touched], values) if values.any() else values
    if len(touched) == np.count_nonzero(forms):
        # Rows that share no parameter are orthogonal already.
        lengths = np.hypot.reduce(forms[:, touched], axis=1)
        return forms / lengths[:, None], values / lengths
    rotation, triangle = linalg.qr(forms[:, touched].T, mode="economic")
    rows[:, touched] = rotation.T
    return rows, linalg.solve_triangular(triangle, values, trans="T")


def general_position(size: int) -> Floats:
    """Fixed numbers that satisfy no linear relation by accident."""
    return np.random.default_rng(0).uniform(0.5, 1.5, size)
