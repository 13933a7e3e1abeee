"""The order in which a symmetric matrix is packed."""

import numpy as np

from polytome.arrays import Ints


def upper_pairs(size: int) -> tuple[Ints, Ints]:
    """The upper triangle row by row, as `np.triu_indices` gives it but at a fifth of the overhead."""
    index = np.arange(size)
    left, right = np.nonzero(index[:, None] <= index)
    return left, right


def pair_numbers(size: int) -> Ints:
    """Where each entry of a symmetric matrix stands among the `upper_pairs`."""
    left, right = upper_pairs(size)
    numbers = np.empty((size, size), np.int32)
    numbers[left, right] = numbers[right, left] = np.arange(len(left))
    return numbers
