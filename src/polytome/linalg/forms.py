"""Linear forms of the parameters, one in each row. With thousands of levels they are sparse, and else dense."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

from polytome.arrays import Floats, Ints

Forms: TypeAlias = Floats | sparse.csr_array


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
