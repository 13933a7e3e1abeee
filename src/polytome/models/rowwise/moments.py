"""What the means and covariances of the columns say about a model with a canonical link, before any pass.

With normal columns, discriminant analysis estimates a logit's coefficients (Cornfield 1962), and its counterpart a
Poisson's. With other columns it is about as close as a first Newton step. Either way it only starts the climb.
"""

import math

import numpy as np
from scipy.linalg import lapack

from polytome.arrays import Floats, largest_size
from polytome.chunks.base import Chunks
from polytome.design.matrix import Sums
from polytome.engine.likelihood import Chunk
from polytome.linalg.arrowhead import submatrix
from polytome.linalg.triangles import pair_numbers
from polytome.models.rowwise.equations import Equations

# A larger slope comes from a rare outcome or level, and may overshoot by far.
_STEEPEST_SLOPE = 5.0


def has_equal_people(equations: Equations, theta: Floats, chunks: Chunks[Chunk]) -> bool:
    """Whether all have the same information at theta, and a dense cross-product of the columns is affordable."""
    if not (equations.family.has_canonical_link and equations.is_direct) or equations.storage.has_wide_factor:
        return False
    has_slopes = bool(np.count_nonzero(theta[equations.layout.features > 0]))
    return not (has_slopes or chunks.reduce(lambda chunk: chunk.offset is not None))


def information_of_equal_people(equations: Equations, theta: Floats, chunks: Chunks[Chunk]) -> Floats:
    """The Kronecker product of one person's information and the columns' cross-product."""
    eta = np.bincount(equations.layout.equations, theta).astype(float)[:, None]
    one_person = equations.family.terms(np.zeros(1), eta).information[pair_numbers(equations.wide_count), 0]
    return (one_person[:, None, :, None] * _gram(equations, chunks)[:, None]).reshape(equations.size, equations.size)


@np.errstate(all="ignore")
def discriminant(equations: Equations, chunks: Chunks[Chunk]) -> Floats | None:
    """The log ratios of normal densities with one covariance: each outcome's against the reference group's.

    None if they are too steep to start from.
    """
    features = equations.layout.wide[0]
    if len(features) < 2 or features[0]:
        return None
    gram, of_events = _gram(equations, chunks), _sums_of_events(equations, chunks).take(features, axis=1)
    # Categories divide the people among them. Counts of events do not, and are compared with all the people.
    is_divided = not equations.family.log_mean
    sums = np.concatenate([gram[:1] - of_events.sum(axis=0) if is_divided else gram[:1], of_events])
    sizes, totals = sums[:, 0], sums[:, 1:]
    means = totals / sizes[:, None]
    groups = slice(None) if is_divided else slice(1)
    within = (gram[1:, 1:] - totals[groups].T @ means[groups]) / gram[0, 0]
    _, slopes, failed = lapack.dposv(within, (means[1:] - means[0]).T)
    if failed or not largest_size(slopes) < _STEEPEST_SLOPE:
        return None
    constants = np.log(sizes[1:] / sizes[0]) - np.vecdot(slopes.T, means[1:] + means[0]) / 2
    theta = np.concatenate([constants[None], slopes]).T.ravel()
    return theta if math.isfinite(largest_size(theta)) else None


def _sums_of_events(equations: Equations, chunks: Chunks[Chunk]) -> Floats:
    def block_sums(block: Chunk) -> Sums:
        events = equations.family.events(block.y)
        return block.matrix.sums(events if block.weights is None else events * block.weights)

    return equations.storage.collect(chunks.reduce(lambda chunk: equations.sum_by_block(block_sums, chunk)))


def _gram(equations: Equations, chunks: Chunks[Chunk]) -> Floats:
    """The cross-product of the first equation's columns, over people."""

    def chunk_sums(chunk: Chunk) -> Sums:
        if not len(chunk) or (chunk.y.ndim == 1 and chunk.weights is None):
            return chunk.matrix.gram_sums
        people = _people_in(chunk)
        if people.min() < people.max():
            return equations.sum_by_block(lambda block: block.matrix.cross_sums(_people_in(block)[None]), chunk)
        return tuple(people[0] * sums for sums in chunk.matrix.gram_sums)

    cross = equations.storage.collect_cross(chunks.reduce(chunk_sums))[0]
    return np.asarray(submatrix(cross, equations.layout.wide[0]))


def _people_in(chunk: Chunk) -> Floats:
    people = np.ones(len(chunk)) if chunk.y.ndim == 1 else chunk.y.sum(axis=0)
    return people if chunk.weights is None else people * chunk.weights
