"""Errors that are clustered in two ways at once, as by firm and by year (Cameron, Gelbach and Miller 2011).

The sample's units are the pairs of clusters. The scores' variance is that between the first clusters, plus that
between the second, less that between the pairs, which both have counted.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from polytome.arrays import Floats, Ints
from polytome.design.specification import Specification
from polytome.design.survey import add_by_code
from polytome.engine.likelihood import Chunk
from polytome.engine.variance.base import Procedure
from polytome.engine.variance.clustered import FEWEST_FOR_Z, Clustered
from polytome.engine.variance.residual import ResidualVariance
from polytome.engine.variance.scores import Scores, cross_product
from polytome.engine.variance.unestimable import unestimable_part
from polytome.linalg.cholesky import covariance_root

# An eigenvalue within this share of the largest is zero but for rounding.
_ROUNDING = 1e-10
# Directions that rest on one cluster lose their whole variance, and so stand far above this share of the largest.
_LOST = 1e-6

_REPAIRED = (
    "The two-way covariance gave some combinations of the coefficients a negative variance, as happens with few "
    "clusters. Each was given the larger of its two one-way variances, which makes the errors larger."
)


class ScoreVariances(NamedTuple):
    """Between the first clusters, between the second, and two-way."""

    first: Floats
    second: Floats
    both: Floats

    @classmethod
    def of(cls, scores: Scores) -> Self:
        """With fixest's correction for small samples: G / (G - 1) (n - 1) / (n - K), for the fewer clusters G."""
        margins, size = scores.design.margins, scores.likelihood.size
        totals = [np.zeros((count, size)) for count in scores.design.cluster_counts]
        pairs = np.zeros((size, size))
        for units, batch, products in scores.of_unit_totals(lambda units, batch: (units, batch, cross_product(batch))):
            pairs += products
            for own, codes in zip(totals, margins, strict=True):
                add_by_code(own, batch, codes[units])
        fewer = min(scores.design.cluster_counts)
        factor = fewer / (fewer - 1) * scores.cluster_correction
        first, second = (factor * cross_product(own) for own in totals)
        return cls(first, second, first + second - factor * pairs)

    def repaired(self, basis: Floats) -> tuple[Floats, bool]:
        """The two-way variance in these directions (rows), with no negative eigenvalue, and whether it had one.

        Setting one to zero, as is customary, would claim that the combination is known exactly.
        """
        first, second, both = (basis @ matrix @ basis.T for matrix in self)
        values, axes = np.linalg.eigh(both)
        negative = values < -_ROUNDING * np.abs(values).max(initial=0.0)
        if not negative.any():
            return both, False
        one_way = np.maximum(*((axes * (matrix @ axes)).sum(axis=0) for matrix in (first, second)))
        return (axes * np.where(negative, one_way, values)) @ axes.T, True

    def repaired_in_own_units(self) -> Floats:
        """For quantities that have no information matrix: each is measured by its one-way variances."""
        sizes = np.sqrt(self.first.diagonal() + self.second.diagonal())
        sizes[sizes == 0] = 1.0
        return self.repaired(np.diag(1 / sizes))[0] * np.outer(sizes, sizes)

    def sandwich(self, inverse: Floats, unestimable: Floats | None = None) -> tuple[Floats, bool]:
        """The covariance, and whether it was repaired.

        Directions are orthonormal in the information, so units and reference levels do not change the repair. Those
        that have no standard error anyway, such as dummies for the clusters, are kept from disturbing the others.
        """
        root = covariance_root(inverse)
        lost = root[:0]
        if unestimable is not None:
            back = linalg.pinv(root)
            shares, axes = np.linalg.eigh(back.T @ unestimable @ back)
            is_lost = shares > _LOST * shares.max()
            lost, root = axes[:, is_lost].T @ root, axes[:, ~is_lost].T @ root
        middle, was_repaired = self.repaired(root)
        rest = lost.T @ (lost @ (self.first + self.second) @ lost.T) @ lost
        return root.T @ middle @ root + rest, was_repaired


@dataclass(frozen=True)
class TwoWay(Clustered):
    @classmethod
    def estimate(cls, specification: Specification, scores: Scores, residual: ResidualVariance | None) -> Self:
        variances, inverse, survey = ScoreVariances.of(scores), np.asarray(scores.inverse), scores.design
        dispersion = 1.0 if residual is None else residual.dispersion
        parts = [
            unestimable_part(_one_way(scores, codes), middle, inverse @ middle @ inverse, dispersion)
            for codes, middle in zip(survey.margins, variances, strict=False)
        ]
        lost = [np.asarray(part) for part in parts if part is not None]
        unestimable = np.sum(lost, axis=0) if lost else None
        covariance, was_repaired = variances.sandwich(inverse, unestimable)
        fewer = min(survey.cluster_counts)
        return cls(
            specification,
            covariance,
            df=None if residual is None and fewer >= FEWEST_FOR_Z else fewer - 1,
            psus=len(survey.strata),
            strata=1,
            unestimable=unestimable,
            quasi_likelihood=scores.likelihood.quasi_likelihood,
            notes=(_REPAIRED,) if was_repaired else (),
            cluster_counts=survey.cluster_counts,
        )

    def sandwich(self, scores: Scores) -> Floats:
        return ScoreVariances.of(scores).sandwich(np.asarray(scores.inverse))[0]

    def obstacle(self, procedure: Procedure) -> str | None:
        return "sampling weights" if self.specification.weighting.by_sampling else super().obstacle(procedure)

    @property
    def name(self) -> str:
        return f"clustered by {' and '.join(self.specification.cluster_columns)}"

    def _details(self) -> list[str]:
        first, second = self.cluster_counts
        return [f"{first:,} and {second:,} clusters", *super()._details()[1:]]


def _one_way(scores: Scores, codes: Ints) -> Scores:
    """The same scores, with one kind of cluster for their units."""

    def regrouped(chunk: Chunk) -> Chunk:
        return replace(chunk, units=codes[chunk.units])

    survey = replace(scores.design, strata=np.zeros(int(codes.max()) + 1, np.intp))
    return replace(scores, chunks=scores.chunks.view(regrouped), survey=survey)
