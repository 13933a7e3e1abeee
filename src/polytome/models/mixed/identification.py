"""Refusing random effects whose variances no outcome could tell apart, before a long climb finds that out."""

from functools import partial

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.design.numbering import INTERCEPT
from polytome.engine.likelihood import Chunk
from polytome.errors import DataError, listing
from polytome.linalg.effects.pattern import bin_sums
from polytome.models.mixed.factors import Factor
from polytome.models.mixed.rows import factor_rows

# An eigenvalue of a matrix of correlations that is below this is rounding.
_SINGULAR = 1e-13
# A smaller element of its eigenvector has no part in the cause.
_INVOLVED = 1e-4


def check_identified(place: int, factor: Factor, chunks: Chunks[Chunk]) -> None:
    """The covariance S of the effects shows only through each group's Z S Z', so no other S may give the same."""
    names = factor.column_names
    if len(set(names) - {INTERCEPT}) < 2:
        # One slope that varies within a group is enough.
        return
    blocks = factor.blocks[: len(names)]
    gram = chunks.reduce(partial(_gram, place))
    # Correlated effects may be any basis of their columns, and an orthonormal one loses no digits.
    basis = np.zeros_like(gram)
    for block in np.unique(blocks):
        own = np.flatnonzero(blocks == block)
        within = np.ix_(own, own)
        _refuse(factor, own[_dependent(gram[within])])
        basis[within] = np.linalg.inv(np.linalg.cholesky(gram[within]))
    first, second = np.nonzero(np.triu(blocks[:, None] == blocks))
    products = chunks.reduce(partial(_group_products, place, basis))
    a, b, c, d = first[:, None], second[:, None], first, second
    unknown = _dependent(products[a, c, b, d] + products[a, d, b, c])
    _refuse(factor, np.flatnonzero(np.isin(blocks, blocks[first[unknown]])))


def _gram(place: int, chunk: Chunk) -> Floats:
    columns = factor_rows(chunk)[place].columns
    return columns @ columns.T


def _group_products(place: int, basis: Floats, chunk: Chunk) -> Floats:
    """(c, c, c, c): the products of each group's Z'Z with itself. As a mean, a huge group's hides no other."""
    codes, groups, columns = factor_rows(chunk)[place]
    columns, sizes = basis @ columns, np.bincount(codes, minlength=groups).clip(1)
    means = np.concatenate([bin_sums(codes, column * columns, groups) for column in columns]) / sizes
    return np.reshape(means @ means.T, (len(basis),) * 4)


def _dependent(gram: Floats) -> Ints:
    """The vectors, of those with these inner products, that some combination takes to zero."""
    scale = np.where(gram.diagonal() > _SINGULAR * gram.max(), gram.diagonal(), np.inf) ** -0.5
    values, vectors = np.linalg.eigh(gram * scale * scale[:, None])
    return np.flatnonzero((np.abs(vectors[:, values < _SINGULAR]) > _INVOLVED).any(axis=1))


def _refuse(factor: Factor, columns: Ints) -> None:
    if len(columns):
        raise DataError(
            f"The random effects of {factor.name!r} for {listing([factor.column_names[each] for each in columns])} "
            "cannot all be told apart: some repeat what the others allow, or never meet in one group. Use fewer."
        )
