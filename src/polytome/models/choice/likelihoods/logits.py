"""The logit of each person's choices at each draw of their coefficients. People are the first axis, draws the last."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats

IMPOSSIBLE = -1e30
"""A utility that stands for minus infinity in a matrix product."""


class Rejected(NamedTuple):
    """Each person's rejected alternatives, less the chosen ones."""

    x: Floats
    """(n, T, J - 1, P)"""
    offset: Floats | None
    """(n, T, J - 1, 1)"""

    def take(self, people: slice) -> "Rejected":
        return Rejected(self.x[people], None if self.offset is None else self.offset[people])

    def in_single_precision(self) -> "Rejected":
        """Its logits take a third of the time, nearly all of which goes on exponentials."""
        return Rejected(self.x.astype(np.float32), None if self.offset is None else self.offset.astype(np.float32))


class Logits:
    """An `Integrand` at coefficients (n, P, R). It works in the precision of `rejected`."""

    def __init__(self, rejected: Rejected, coefficients: Floats) -> None:
        self.x = rejected.x
        people, turns, places, width = self.x.shape
        self.all_x = self.x.reshape(people, turns * places, width).swapaxes(1, 2)

        shares = self._utilities(rejected, coefficients.astype(self.x.dtype, copy=False))
        totals = np.exp(shares, out=shares).sum(axis=2)
        totals += 1
        logs = np.log(totals.prod(axis=1, dtype=float))
        if (large := ~np.isfinite(logs)).any():
            # A long panel overflows the product.
            logs[large] = np.log(totals.swapaxes(1, 2)[large]).sum(axis=1, dtype=float)
        shares *= np.reciprocal(totals, out=totals)[:, :, None]
        for person in np.flatnonzero(~np.isfinite(logs).all(axis=1)):
            # A wild draw overflows the exponential.
            own, wild = slice(person, person + 1), np.flatnonzero(~np.isfinite(logs[person]))
            utilities = self._utilities(rejected.take(own), coefficients[own, :, wild])[0]
            top = utilities.max(axis=1, initial=0.0, keepdims=True)
            powers = np.exp(utilities - top)
            sums = powers.sum(axis=1, keepdims=True) + np.exp(-top)
            shares[person][..., wild] = powers / sums
            logs[person, wild] = (top + np.log(sums)).sum(axis=(0, 1))
        self.logliks: Floats = -logs
        self.shares, self.all_shares = shares, shares.reshape(people, turns * places, coefficients.shape[2])

    @staticmethod
    def _utilities(rejected: Rejected, coefficients: Floats) -> Floats:
        """(n, T, J - 1, R)"""
        (people, turns, places, width), count = rejected.x.shape, coefficients.shape[2]
        x = rejected.x.reshape(people, turns * places, width)
        if rejected.offset is not None:
            x = np.concatenate([x, rejected.offset.reshape(people, turns * places, 1)], axis=2)
            coefficients = np.concatenate([coefficients, np.ones((people, 1, count), coefficients.dtype)], axis=1)
        return np.asarray(x @ coefficients).reshape(people, turns, places, count)

    def gradients(self) -> Floats:
        return np.asarray(-self.all_x @ self.all_shares, float)

    @cached_property
    def means(self) -> Floats:
        """(n, T, P, R): those of x within each set."""
        return np.asarray(self.x.swapaxes(2, 3) @ self.shares)

    def information_row(self, first: int) -> Floats:
        """A logit's information is the covariance of x within a set, summed over the person's sets."""
        products = (self.all_x[:, first:] * self.all_x[:, first, None]) @ self.all_shares
        products -= np.einsum("ntr,ntqr->nqr", self.means[:, :, first], self.means[:, :, first:])
        return np.asarray(products, float)
