"""The part of an estimate's variance that no sandwich can see.

A sandwich learns from how the scores of independent units differ. Where one unit alone informs a direction in the
parameters, the estimate makes that unit's score zero in it, and every other unit's is zero already. The unit has a
leverage of 1: a row alone in its level, or a cluster that holds a whole level. The sandwich then gives the direction
no variance, whatever the truth.

Such directions lie in the null space of the scores' variance. So do harmless ones, whenever there are fewer clusters
than parameters. To tell them apart, each unit gets a random mark. Among the units that inform a direction, weighted
by their information, the marks have no variance if and only if there is one unit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from zlib import crc32

import numpy as np
from scipy.linalg import lapack

from polytome.arrays import Bools, Floats
from polytome.data.columns import ReplicateWeights
from polytome.engine.likelihood import Chunk
from polytome.engine.variance.scores import Scores
from polytome.linalg.arrowhead import Covariance, Information, LowRank
from polytome.linalg.cholesky import covariance_root
from polytome.linalg.small_blocks import diagonal_matrix

# A direction is examined if the sandwich gives it less than this share of its expected variance.
_SUSPECT = 1e-3
# A share of the expected variance, or a variance of the marks, that is zero but for rounding.
_ROUNDING = 1e-10
# The variance of the marks at a leverage of about 0.9999, where the sandwich is a hundredth of the true error.
_ONE_UNIT = 1e-5
# Where several units inform a direction and all of their scores are zero, only this share of its expected variance
# counts as lost. That is enough to blank an error that is pure rounding, and no other.
_TRACE = 1e-12


def unestimable_part(scores: Scores, middle: Floats, covariance: Floats, dispersion: float) -> Covariance | None:
    """Roughly the covariance that the sandwich lacks, or None if it lacks nothing.

    `middle` is the variance of the total score, and `dispersion` the model's own ratio of that to the information.
    """
    if not scores.likelihood.size or not np.isfinite(middle.diagonal()).all():
        return None
    lost = _lost_by_units(scores, middle, covariance, dispersion)
    if (lone := scores.likelihood.lone_information(scores.theta, scores.inverse, scores.chunks)) is None:
        return lost
    inverse = np.asarray(scores.inverse)
    return dispersion * inverse @ lone @ inverse + (0.0 if lost is None else np.asarray(lost))


def _lost_by_units(scores: Scores, middle: Floats, covariance: Floats, dispersion: float) -> Covariance | None:
    inverse = scores.inverse
    if isinstance(inverse, LowRank):
        head_trace = np.vdot(inverse.shared @ middle, inverse.shared)
        mean_ratio = float((inverse.own * middle).sum() + head_trace) / len(middle)
        return _Search(scores, middle, max(dispersion, mean_ratio)).with_wide_factor(inverse)
    scale = max(dispersion, float(np.vdot(inverse, middle)) / len(middle))
    # A parameter that is held has a row of zeros in both matrices.
    held = np.diag(inverse.diagonal() == 0)
    if _is_positive_definite(covariance - _SUSPECT * scale * inverse + held):
        return None
    return _Search(scores, middle, scale).in_dense(inverse)


class _Search:
    """Directions are rows, scaled to an information of 1."""

    def __init__(self, scores: Scores, middle: Floats, scale: float) -> None:
        self.scores, self.middle, self.scale = scores, middle, scale
        self.information = cache(self._marked_information)
        # A stratum that was taken whole really has no variance.
        has_row_counts = scores.survey is not None and not scores.survey.factors.all()
        self.trace = 0.0 if has_row_counts else _TRACE

    def in_dense(self, inverse: Floats) -> Floats | None:
        lost = self._lost_among(covariance_root(inverse))
        return lost.T @ lost if len(lost) else None

    def with_wide_factor(self, inverse: LowRank) -> LowRank | None:
        """Each level is examined by itself. The other parameters are examined with the levels refitted, and without."""
        own, shared = inverse.own.diagonal(), inverse.shared
        in_head = own == 0
        suspect = ~in_head & (own * self.middle.diagonal() < _SUSPECT * self.scale)
        if not (suspect.any() or self._has_suspect(shared) or self._has_suspect(shared * in_head)):
            return None
        whole = self.information(0, 0).diagonal()[suspect]
        lonely = self._from_one_unit(lambda information: information.diagonal()[suspect] / whole)
        shares = np.zeros(len(own))
        shares[suspect] = np.where(lonely, 1.0, self.trace)
        candidates = np.vstack([shared, shared * (in_head | (shares == 1))])
        lost = self._lost_among(_orthonormal(candidates, self.information(0, 0)))
        roots = diagonal_matrix(np.sqrt(self.scale * shares))
        return LowRank(roots @ inverse.own @ roots, lost) if len(lost) or shares.any() else None

    def _has_suspect(self, directions: Floats) -> bool:
        seen = directions @ self.middle @ directions.T
        return not _is_positive_definite(seen - _SUSPECT * self.scale * np.eye(len(seen)))

    def _lost_among(self, basis: Floats) -> Floats:
        """A square root of the lost covariance, within the span of these orthonormal directions."""
        seen, axes = np.linalg.eigh(basis @ self.middle @ basis.T)
        suspects = axes[:, seen < _SUSPECT * self.scale].T @ basis
        if not len(suspects):
            return suspects
        # A direction that one unit informs is an eigenvector here, with that unit's mark for its eigenvalue.
        _, axes = np.linalg.eigh(suspects @ (self.information(0, 1) @ suspects.T))
        suspects = axes.T @ suspects
        lonely = self._from_one_unit(lambda information: (suspects.T * (information @ suspects.T)).sum(axis=0))
        if not lonely.any() and not (self.trace and seen[0] < _ROUNDING * self.scale):
            return suspects[:0]
        return suspects * np.sqrt(self.scale * np.where(lonely, 1.0, self.trace))[:, None]

    def _from_one_unit(self, along: Callable[[Information], Floats]) -> Bools:
        """Which of some directions one unit informs. `along` gives an information matrix's value in each."""

        def variance_of_marks(draw: int) -> Floats:
            return along(self.information(draw, 2)) - along(self.information(draw, 1)) ** 2

        spread = variance_of_marks(0)
        # Two units may have drawn nearly the same mark.
        if ((spread > _ROUNDING) & (spread < _ONE_UNIT)).any():
            spread = np.maximum(spread, variance_of_marks(1))
        return spread < _ONE_UNIT

    def _marked_information(self, draw: int, power: int) -> Information:
        """The information, with each observation's weight multiplied by a power of its unit's mark."""
        scores = self.scores
        chunks = scores.chunks.view(partial(_Marks.drawn(scores, draw).applied, power))
        return scores.likelihood.weighted_information(scores.theta, chunks)


@dataclass(frozen=True)
class _Marks:
    """A number between 0 and 1 for each independent unit. Picklable, so that Dask can send it to workers."""

    draw: int
    of_clusters: Floats | None
    """None where each observation is a unit."""
    in_row_counts: Bools | None
    """Whether each of a survey's units is in a stratum that was taken whole."""
    frequencies: bool
    weight_unit: float
    replicate_scales: Floats | None

    @classmethod
    def drawn(cls, scores: Scores, draw: int) -> "_Marks":
        survey, of_clusters = scores.survey, None
        if survey is not None and survey.specification.cluster:
            # Spaced out, so that no two are alike, and jittered, so that none is the mean of others.
            rng, count = np.random.default_rng(draw), len(survey.strata)
            of_clusters = (rng.permutation(count) + rng.random(count) / 2) / count
        in_row_counts = None if survey is None else survey.factors[survey.strata] == 0
        return cls(draw, of_clusters, in_row_counts, scores.frequencies, scores.weight_unit, scores.replicate_scales)

    def applied(self, power: int, chunk: Chunk) -> Chunk:
        weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
        if self.of_clusters is not None:
            marks = self.of_clusters[chunk.units]
        elif chunk.replicates is not None and self.replicate_scales is not None:
            marks = self._of_replicates(chunk.replicates, self.replicate_scales, weights)
        else:
            marks = np.random.default_rng([self.draw, crc32(chunk.y.tobytes())]).random(len(chunk))
        moments = marks**power
        if power == 2:
            # Marks of their own would vary among the copies that a frequency stands for. A census loses nothing.
            if self.frequencies and self.of_clusters is None:
                moments += weights > 1
            if self.in_row_counts is not None:
                moments += self.in_row_counts[chunk.units]
        return replace(chunk, weights=weights * moments)

    def _of_replicates(self, replicates: ReplicateWeights, scales: Floats, weights: Floats) -> Floats:
        """Replicates do not name the PSUs, but they multiply the weights of a PSU's rows by the same factors."""
        # In any scheme a row's factors have a variance near 1 under these multipliers, and so then has the mixture.
        shares = np.random.default_rng(self.draw).normal(0.0, np.sqrt(scales))
        mixture = sum(replicates.values(np.array([place]), share)[0] for place, share in enumerate(shares))
        return (1 + np.sin(mixture / (weights * self.weight_unit) - shares.sum())) / 2


def _is_positive_definite(matrix: Floats) -> bool:
    return not len(matrix) or not lapack.dpotrf(matrix, lower=True, overwrite_a=True)[1]


def _orthonormal(directions: Floats, information: Information) -> Floats:
    """A basis of the directions' span that is orthonormal in the information."""
    gram = directions @ (information @ directions.T)
    sizes = np.sqrt(gram.diagonal())
    lengths, axes = np.linalg.eigh(gram / np.outer(sizes, sizes))
    independent = lengths > _ROUNDING
    return (axes[:, independent] / np.sqrt(lengths[independent])).T @ (directions / sizes[:, None])
