"""Encoded rows with absorbed factors, and their sums.

Adding any combination of the dummies to a column or to the offset changes nothing, since the effects take it up.
So a chunk can keep the work done on it: its columns become their residuals, and its offset takes in the effects.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Floats, last_axis
from polytome.chunks.block_sizes import LIKELIHOOD_NUMBERS
from polytome.engine.likelihood import Chunk
from polytome.families.base import Family
from polytome.families.records import Terms
from polytome.linalg.products import cross_of_weighted, inner_products
from polytome.models.fixed_effects.absorbed.dummies import Dummies

_ROW_TEMPORARIES = 8
_FEWEST_BLOCK_ROWS = 4096


class Settled(NamedTuple):
    """Where the effects in a chunk's offset are at their maximum, and its columns are orthogonal to the dummies."""

    theta: Floats | None
    """None for everywhere, as in least squares."""
    weights: Floats | None
    limiting: bool
    """Whether the separated rows were set aside."""
    responses: Floats
    """(S, n): how far each row's effects fall as a further parameter, such as a dispersion, rises."""
    whole: bool = True
    """A part of the rows keeps its scores, but would have other effects on its own."""


@dataclass(frozen=True)
class Rows:
    x: Floats
    """(P, n)"""
    dummies: Dummies
    squares: Floats
    """The weighted sum of squares of each column as it was encoded."""
    settled: Settled | None = None
    separated: Array | None = None
    """Under separation, the sign with which each row's predictor is infinite in the limiting model, or 0."""

    def __len__(self) -> int:
        return self.x.shape[1]

    @property
    def block_rows(self) -> int:
        """For sums of products, which read the columns and make a weighted copy."""
        return max(LIKELIHOOD_NUMBERS // (2 * len(self.x) + _ROW_TEMPORARIES), _FEWEST_BLOCK_ROWS)

    def take(self, rows: Array | slice) -> "Rows":
        settled = self.settled
        if settled is not None:
            weights, responses = last_axis(settled.weights, rows), settled.responses[:, rows]
            settled = settled._replace(weights=weights, responses=responses, whole=False)
        return Rows(self.x[:, rows], self.dummies.take(rows), self.squares, settled, last_axis(self.separated, rows))


def rows_of(chunk: Chunk) -> Rows:
    assert isinstance(chunk.x, Rows)
    return chunk.x


def settlement(chunk: Chunk) -> Settled:
    settled = rows_of(chunk).settled
    assert settled is not None
    return settled


def predictor(chunk: Chunk, theta: Floats, rows: slice = slice(None)) -> Floats:
    x = rows_of(chunk).x
    return theta[: len(x)] @ x[:, rows] + np.asarray(chunk.offset)[rows]


def active_weights(chunk: Chunk) -> Floats | None:
    """The weights, with none for a row that has diverged."""
    if chunk.divergence is None:
        return chunk.weights
    active = np.equal(chunk.divergence, 0)
    return active.astype(float) if chunk.weights is None else active * chunk.weights


def row_terms(family: Family, chunk: Chunk, rows: slice, eta: Floats, further: Floats, information: bool) -> Terms:
    """Those of some rows, without their weights. `further` are the family's single parameters."""
    if chunk.divergence is not None:
        active = chunk.divergence[rows] == 0
        eta = np.where(active, eta, 0.0)
    predictors = np.vstack([eta, np.repeat(further[:, None], len(eta), axis=1)]) if len(further) else eta[None]
    with np.errstate(all="ignore"):
        terms = family.terms(chunk.y[rows], predictors, information)
    return terms if chunk.divergence is None else _scaled(terms, active)


def weighted(terms: Terms, chunk: Chunk, rows: slice) -> Terms:
    return terms if chunk.weights is None else _scaled(terms, chunk.weights[rows])


def _scaled(terms: Terms, factors: Array) -> Terms:
    information = terms.information if terms.information is None else terms.information * factors
    return Terms(terms.value * factors, terms.first * factors, information)


def row_scores(x: Floats, first: Floats, responses: Floats) -> Floats:
    """Each row's gradient (size, n), with the effects following the parameters."""
    slopes = x * first[0]
    return np.vstack([slopes, first[1:] - responses * first[0]]) if len(responses) else slopes


def gradient_sum(x: Floats, first: Floats, responses: Floats) -> Floats:
    return np.append(inner_products(x, first[:1]), first[1:].sum(axis=1) - responses @ first[0])


def information_sum(x: Floats, information: Floats, responses: Floats) -> Floats:
    """A family with a further parameter has the pairs (eta, eta), (eta, it) and (it, it)."""
    slopes = cross_of_weighted(x * information[0], x)
    if not len(responses):
        return slopes
    left = information[1] - information[0] * responses[0]
    border = x @ left
    corner = information[2].sum() - (information[1] + left) @ responses[0]
    return np.block([[slopes, border[:, None]], [border, corner]])
