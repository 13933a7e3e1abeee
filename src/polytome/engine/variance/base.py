"""What every kind of variance answers: covariance, degrees of freedom, valid tests and its own description."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from polytome.arrays import Floats
from polytome.design.specification import Specification
from polytome.design.survey import Survey
from polytome.engine.variance.residual import ResidualVariance
from polytome.engine.variance.scores import Scores
from polytome.errors import OptionError
from polytome.linalg.arrowhead import LowRank, variances

Covariance = Floats | LowRank
Forms: TypeAlias = Floats | csr_array
"""Linear forms of the parameters, or gradients: one in each row."""


class Procedure(Enum):
    """What some kinds of variance make invalid."""

    LIKELIHOOD_RATIO = auto()
    """Tests and intervals that trust the likelihood: profiles, Brant's and Hausman's tests too."""
    ANOVA_F = auto()
    """The F test from two residual sums of squares."""
    MODEL_BOOTSTRAP = auto()
    """Drawing new outcomes from the fitted model."""
    GOODNESS_OF_FIT = auto()
    """Tests and intervals that take the rows for a simple random sample."""
    INFORMATION_CRITERIA = auto()


class Uncertainty(NamedTuple):
    errors: Floats
    df: float | None
    """The degrees of freedom of these quantities' t statistics, or None for z."""


class WaldReference(NamedTuple):
    """A Wald chi-squared, times `scale` and over its number of restrictions, is an F on `df` denominator degrees."""

    df: float
    scale: float = 1.0


@dataclass(frozen=True)
class Variance(ABC):
    """The sampling variance of a fit's internal parameters."""

    specification: Specification
    compact_covariance: Covariance
    df: float | None = None
    """The fit's own degrees of freedom, or None for z and chi-squared. Those of a quantity are in `uncertainty`."""
    psus: int | None = None
    """The number of clusters or primary sampling units, if the sample has them."""
    strata: int | None = None
    unestimable: Covariance | None = None
    """The part of the covariance that the sample's units cannot reveal, if there is one."""

    holds_under_misfit: ClassVar[bool] = True
    """Whether the errors stay valid where the model's own variance is wrong, as under overdispersion."""
    subset_name: ClassVar[str] = "Subset"
    """What the rows that `subset` chooses are called."""

    # Estimating

    @classmethod
    def estimate(cls, specification: Specification, scores: Scores, residual: ResidualVariance | None) -> Self:
        """`residual` is given for a linear model."""
        covariance = _sandwich(scores.inverse, cls._score_variance(specification, scores))
        df = cls._degrees_of_freedom(scores.survey, residual)
        if scores.survey is None:
            return cls(specification, covariance, df)
        return cls(specification, covariance, df, int(scores.survey.psus.sum()), len(scores.survey.psus))

    def sandwich(self, scores: Scores) -> Floats:
        """The covariance of any likelihood's estimate on the fit's rows, without trusting that likelihood."""
        return _sandwich(scores.inverse, self._score_variance(self.specification, scores))

    @classmethod
    def _score_variance(cls, specification: Specification, scores: Scores) -> Floats:
        """The variance of the total score, which is the middle of the sandwich."""
        return scores.products()

    @classmethod
    def _degrees_of_freedom(cls, survey: Survey | None, residual: ResidualVariance | None) -> float | None:
        return None if residual is None else residual.df

    # The uncertainty of given quantities

    @cached_property
    def covariance(self) -> Floats:
        """The whole matrix, which a wide factor makes large."""
        return np.asarray(self.compact_covariance)

    @property
    def parts(self) -> tuple[Covariance, ...]:
        """The matrices from which a quantity's error and degrees of freedom follow."""
        return (self.compact_covariance,)

    def uncertainty(self, by_part: Sequence[Floats]) -> Uncertainty:
        """The standard errors and degrees of freedom of some quantities, from their variances under each of `parts`."""
        return Uncertainty(np.sqrt(np.maximum(by_part[0], 0.0)), self.df)

    def of_forms(self, forms: Forms) -> Uncertainty:
        return self.uncertainty([variances(forms, part) for part in self.parts])

    def wald_reference(self, restrictions: int) -> WaldReference | None:
        """The F distribution of a joint test, or None where it is a chi-squared."""
        return None if self.df is None else WaldReference(self.df)

    def too_many(self, restrictions: int) -> str | None:
        """The reason why the sample cannot support a joint test of so many restrictions, if it cannot."""
        return None

    # Which procedures are valid

    @abstractmethod
    def obstacle(self, procedure: Procedure) -> str | None:
        """What makes the procedure invalid, such as "clusters", or None where it is valid."""

    def allows(self, procedure: Procedure) -> bool:
        return self.obstacle(procedure) is None

    def require(self, procedure: Procedure, test: str, instead: str) -> None:
        """Refuse an invalid test, naming the valid one."""
        if obstacle := self.obstacle(procedure):
            raise OptionError(f"{test} is not valid with {obstacle}. Use {instead}.")

    # In words

    @property
    @abstractmethod
    def name(self) -> str:
        """As in "standard errors are ...": "model-based", "clustered by school"."""

    @property
    def description(self) -> str:
        """The name, with the design and the degrees of freedom."""
        details = ", ".join(self._details())
        return f"{self.name}; {details}" if details else self.name

    def _details(self) -> list[str]:
        return [] if self.df is None else [f"t tests on {self.df:,.0f} degrees of freedom"]

    @property
    def clusters(self) -> int | None:
        """The number of clusters, if a column names them."""
        return self.psus if self.specification.cluster else None

    @property
    def caution(self) -> str | None:
        """Why the errors may be too small in a sample like this one, if they may."""
        return None


def _sandwich(bread: Covariance, middle: Floats) -> Floats:
    return bread @ (bread @ middle).T
