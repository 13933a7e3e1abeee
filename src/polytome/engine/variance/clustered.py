"""Errors for samples of clusters, and for survey designs."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from polytome.arrays import Floats
from polytome.design.specification import Specification
from polytome.design.survey import Survey, add_by_code
from polytome.engine.variance.base import Procedure, Variance, WaldReference
from polytome.engine.variance.residual import ResidualVariance
from polytome.engine.variance.scores import Scores, cross_product

# With fewer clusters than this, the sandwich is known to be too small.
_FEWEST_CLUSTERS = 30
# With fewer, the customary z test is untenable: at 5% it rejects a truth 12% of the time with five clusters, and 30%
# with two. Every model then has the t tests of least squares.
FEWEST_FOR_Z = 10


@dataclass(frozen=True)
class Clustered(Variance):
    """The sandwich of the clusters' total scores, with Stata's corrections for small samples."""

    @classmethod
    def _score_variance(cls, specification: Specification, scores: Scores) -> Floats:
        factor = scores.design.factors[0]
        if scores.likelihood.quadratic or scores.likelihood.eliminated:
            factor *= scores.cluster_correction
        # The scores sum to zero, so the totals need no centring.
        return factor * scores.unit_products()

    @classmethod
    def _degrees_of_freedom(cls, survey: Survey | None, residual: ResidualVariance | None) -> float | None:
        if survey is None or (residual is None and survey.psus.sum() >= FEWEST_FOR_Z):
            return None
        return survey.df

    def too_many(self, restrictions: int) -> str | None:
        clusters = self.clusters or 0
        if restrictions < clusters:
            return None
        most = clusters - 1
        return f"{clusters:,} clusters support at most {most:,} restrictions, and this test needs {restrictions:,}."

    def obstacle(self, procedure: Procedure) -> str | None:
        return None if procedure is Procedure.INFORMATION_CRITERIA else "clusters"

    @property
    def name(self) -> str:
        return f"clustered by {self.specification.cluster}"

    @property
    def why_unestimable(self) -> str:
        return (
            "Clustered errors cannot be estimated for what rests on a single cluster, as when a level lies "
            f"within one cluster of {' or '.join(map(repr, self.specification.cluster_columns))}."
        )

    def _details(self) -> list[str]:
        return [f"{self.psus:,} clusters", *super()._details()]

    @property
    def caution(self) -> str | None:
        if (self.clusters or 0) >= _FEWEST_CLUSTERS:
            return None
        return f"With {self.clusters} clusters, under {_FEWEST_CLUSTERS}, errors tend to be too small."


@dataclass(frozen=True)
class DesignBased(Variance):
    """Taylor linearisation: the variance between the total scores of PSUs, within strata."""

    subset_name: ClassVar[str] = "Subpopulation"

    @classmethod
    def _score_variance(cls, specification: Specification, scores: Scores) -> Floats:
        survey, size = scores.design, scores.likelihood.size
        factors = survey.factors[survey.strata]
        if specification.cluster:
            squares: Floats = np.zeros((size, size))
        else:
            # Each row is a PSU, and the units are the strata.
            squares = scores.products(lambda chunk: factors[chunk.units])

        def with_squares(units: slice, totals: Floats) -> tuple[slice, Floats, Floats | float]:
            own = cross_product(totals * np.sqrt(factors[units, None])) if specification.cluster else 0.0
            return units, totals, own

        stratum_totals = np.zeros((len(survey.psus), size))
        for units, totals, own_squares in scores.of_unit_totals(with_squares):
            add_by_code(stratum_totals, totals, survey.strata[units])
            squares += own_squares
        return squares - stratum_totals.T @ (stratum_totals * survey.centring[:, None])

    @classmethod
    def _degrees_of_freedom(cls, survey: Survey | None, residual: ResidualVariance | None) -> float | None:
        return None if survey is None else survey.df

    def wald_reference(self, restrictions: int) -> WaldReference:
        return WaldReference.of_design(self.df or 0, restrictions)

    def too_many(self, restrictions: int) -> str | None:
        most = int(self.df or 0)
        if restrictions <= most:
            return None
        units = f"{self.psus:,} clusters"
        if most < (self.psus or 0) - (self.strata or 0):
            units = "The PSUs with a row in the analysis"
        return f"{units} support at most {most:,} restrictions, and this test needs {restrictions:,}."

    def obstacle(self, procedure: Procedure) -> str | None:
        if self.specification.weighting.by_sampling:
            return "sampling weights"
        return None if procedure is Procedure.INFORMATION_CRITERIA else "a survey design"

    @property
    def name(self) -> str:
        return "design-based"

    @property
    def why_unestimable(self) -> str:
        return (
            "Design-based errors cannot be estimated for what rests on a single PSU, as when a level lies "
            "within one PSU."
        )

    @property
    def why_no_tests(self) -> str | None:
        if self.df:
            return None
        return (
            "No stratum has rows in the analysis from two PSUs, so the design leaves no degrees of freedom for tests "
            "or intervals."
        )

    def _details(self) -> list[str]:
        specification, details = self.specification, []
        if specification.strata:
            details.append(f"{self.strata:,} strata ({specification.strata})")
        details.append(f"{self.psus:,} PSUs ({specification.cluster or 'rows'})")
        if specification.fpc:
            details.append(f"finite-population correction ({specification.fpc})")
        if specification.single_psu:
            details.append(f"single PSUs by the rule {specification.single_psu!r}")
        if not self.df:
            return [*details, "no design degrees of freedom"]
        return [*details, f"t tests on {self.df:,.0f} design degrees of freedom"]
