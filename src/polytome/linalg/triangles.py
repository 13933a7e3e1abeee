"""The order in which a symmetric matrix is packed."""

from functools import lru_cache

import numpy as np

from polytome.arrays import Floats, Ints, read_only


@lru_cache(maxsize=16)
def upper_pairs(size: int) -> tuple[Ints, Ints]:
    """The upper triangle, row by row."""
    left, right = np.triu_indices(size)
    return read_only(left), read_only(right)


@lru_cache(maxsize=16)
def pair_numbers(size: int) -> Ints:
    """Where each entry of a symmetric matrix stands among the `upper_pairs`."""
    left, right = upper_pairs(size)
    numbers = np.empty((size, size), np.int32)
    numbers[left, right] = numbers[right, left] = np.arange(len(left))
    return read_only(numbers)


def from_row_sums(packed: Floats, size: int) -> Floats:
    """Packed matrices (pairs, ...), from such as have the sum of each row in the place of its diagonal entry."""
    numbers = pair_numbers(size)
    own = numbers.diagonal()
    whole = packed.copy()
    whole[own] = 0
    whole[own] = packed[own] - whole[numbers].sum(axis=1)
    return whole
