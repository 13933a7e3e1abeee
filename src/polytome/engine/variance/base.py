"""What every kind of variance answers: covariance, degrees of freedom, valid tests and its own description."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.design.specification import Specification
from polytome.design.survey import Survey
from polytome.engine.variance.refits import Refits
from polytome.engine.variance.residual import ResidualVariance
from polytome.engine.variance.scores import Scores
from polytome.engine.variance.unestimable import unestimable_part
from polytome.errors import OptionError
from polytome.linalg.arrowhead import LowRank, variances
from polytome.linalg.forms import Forms

# So many rows of a large matrix are transposed within the cache.
_ROWS_AT_ONCE = 16

Covariance = Floats | LowRank
DegreesOfFreedom = float | Floats | None
"""Those of some quantities' t statistics: one for all, or one for each where they differ. None is for z."""


# A quantity has no standard error if the variance that the sandwich cannot see exceeds this share of what it can.
# Any real dependence is too much, since the effect of the unit in question is then confounded with the quantity.
_LOST_SHARE = 1e-3
# An average over rows depends a little on every unit. It keeps its error unless that is about a tenth too small.
_LOST_SHARE_OF_AVERAGE = 0.2


class Procedure(Enum):
    """What some kinds of variance make invalid."""

    LIKELIHOOD_RATIO = auto()
    """Tests and intervals that trust the likelihood: profiles, Brant's and Hausman's tests too."""
    RESTRICTED_RATIO = auto()
    """Comparing the restricted likelihoods (REML) of two models with the same fixed terms."""
    ANOVA_F = auto()
    """The F test from two residual sums of squares."""
    MODEL_BOOTSTRAP = auto()
    """Drawing new outcomes from the fitted model."""
    GOODNESS_OF_FIT = auto()
    """Tests and intervals that take the rows for a simple random sample."""
    INFORMATION_CRITERIA = auto()


class Uncertainty(NamedTuple):
    errors: Floats
    """NaN where the sample cannot estimate one."""
    df: DegreesOfFreedom


class WaldReference(NamedTuple):
    """A Wald chi-squared, times `scale` and over its number of restrictions, is an F on `df` denominator degrees."""

    df: float
    scale: float = 1.0

    @classmethod
    def of_design(cls, df: float, restrictions: int) -> "WaldReference":
        """Korn and Graubard's adjustment allows for a covariance that rests on few PSUs."""
        left = df - restrictions + 1
        return cls(left, left / df)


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
    quasi_likelihood: bool = False
    """Whether the model gives only a mean, so that nothing may trust its likelihood."""
    refits: Refits | None = None
    """The replicates' estimates, if the variance comes from them. A model file may lack them."""
    notes: tuple[str, ...] = ()
    """What went wrong in finding it, for the fit's own notes."""
    cluster_counts: tuple[int, ...] = ()
    """With two-way clusters, the number of each kind. `psus` then counts the pairs."""

    holds_under_misfit: ClassVar[bool] = True
    """Whether the errors stay valid where the model's own variance is wrong, as under overdispersion."""
    df_differ: ClassVar[bool] = False
    """Whether each quantity has degrees of freedom of its own, even in one data set."""
    subset_name: ClassVar[str] = "Subset"
    """What the rows that `subset` chooses are called."""

    # Estimating

    @classmethod
    def estimate(cls, specification: Specification, scores: Scores, residual: ResidualVariance | None) -> Self:
        """`residual` is given for a linear model."""
        middle = cls._score_variance(specification, scores)
        covariance = _sandwich(scores.inverse, middle)
        unestimable = unestimable_part(scores, middle, covariance, 1.0 if residual is None else residual.dispersion)
        survey, psus, strata = scores.survey, None, None
        if survey is not None:
            psus, strata = int(survey.psus.sum()), len(survey.psus)
        df = cls._degrees_of_freedom(survey, residual)
        return cls(specification, covariance, df, psus, strata, unestimable, scores.likelihood.quasi_likelihood)

    def with_covariance(self, covariance: Floats) -> Self:
        """The same kind of variance and the same degrees of freedom, for the parameters of another model."""
        return replace(self, compact_covariance=covariance, unestimable=None, refits=None)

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
        if self.unestimable is None:
            return (self.compact_covariance,)
        return self.compact_covariance, self.unestimable

    def uncertainty(self, by_part: Sequence[Floats], averages: bool = False) -> Uncertainty:
        """The standard errors and degrees of freedom of some quantities, from their variances under each of `parts`.

        `averages` says that the quantities are means over rows.
        """
        seen = np.maximum(by_part[0], 0.0)
        if self.unestimable is not None:
            seen[by_part[1] > seen * (_LOST_SHARE_OF_AVERAGE if averages else _LOST_SHARE)] = np.nan
        return Uncertainty(np.sqrt(seen), self.df)

    def of_forms(self, forms: Forms, averages: bool = False) -> Uncertainty:
        return self.uncertainty([variances(forms, part) for part in self.parts], averages)

    def cannot_estimate(self, forms: Forms) -> Bools:
        """Which forms have no standard error, for the reason in `why_unestimable`."""
        if self.unestimable is None:
            return np.zeros(forms.shape[0], bool)
        return np.isnan(self.of_forms(forms).errors)

    def why_untestable(self, forms: Forms) -> str | None:
        """The reason why the sample cannot support a joint test of these independent forms, if it cannot."""
        if reason := self.why_no_tests or self.too_many(forms.shape[0]):
            return reason
        return self.why_unestimable if self.cannot_estimate(forms).any() else None

    def wald_reference(self, restrictions: int) -> WaldReference | None:
        """The F distribution of a joint test, or None where it is a chi-squared."""
        return None if self.df is None else WaldReference(self.df)

    @property
    def wald_covariance(self) -> Covariance:
        """The matrix that a Wald statistic inverts."""
        return self.compact_covariance

    def joint_df(self, forms: Forms, restrictions: int) -> float | None:
        """`df` for a joint test of the last so many of these forms, supposing that the others are zero."""
        return self.df

    def for_test_of(self, forms: Forms, restrictions: int) -> Self:
        """This variance, with the degrees of freedom of that test as its own."""
        df = self.joint_df(forms, restrictions)
        return self if df == self.df else replace(self, df=df)

    def reference_of(
        self, forms: Forms, restrictions: int, wald_size: Callable[[Floats], float]
    ) -> WaldReference | None:
        """`wald_reference` for given restrictions, as in `joint_df`. `wald_size` is their statistic for any step."""
        return self.for_test_of(forms, restrictions).wald_reference(restrictions)

    def too_many(self, restrictions: int) -> str | None:
        """The reason why the sample cannot support a joint test of so many restrictions, if it cannot."""
        return None

    # Which procedures are valid

    @abstractmethod
    def obstacle(self, procedure: Procedure) -> str | None:
        """What in this kind of variance makes the procedure invalid, such as "clusters", or None."""

    def _any_obstacle(self, procedure: Procedure) -> str | None:
        if self.quasi_likelihood and procedure is not Procedure.GOODNESS_OF_FIT:
            return "a quasi-likelihood"
        return self.obstacle(procedure)

    def allows(self, procedure: Procedure) -> bool:
        return self._any_obstacle(procedure) is None

    def require(self, procedure: Procedure, test: str, instead: str) -> None:
        """Refuse an invalid test, naming the valid one."""
        if obstacle := self._any_obstacle(procedure):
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
        """The number of clusters, if a column names them. Of two kinds, the smaller number."""
        return min(self.cluster_counts, default=self.psus) if self.specification.cluster else None

    @property
    def why_unestimable(self) -> str:
        """Why some quantities have no standard error, where that is so."""
        return (
            "Robust errors cannot be estimated for what rests on a single observation or on residuals that are all "
            "zero, as when a row is alone in its level."
        )

    @property
    def why_no_tests(self) -> str | None:
        """Why the fit has no tests or intervals at all, if it has none."""
        return None

    @property
    def caution(self) -> str | None:
        """Why the errors may be too small in a sample like this one, if they may."""
        return None


def _sandwich(bread: Covariance, middle: Floats) -> Floats:
    if not isinstance(bread, LowRank):
        return bread @ middle @ bread
    # Multiplied out, so that the large matrix is never transposed.
    own, shared = bread.own, bread.shared
    through = shared @ middle
    cross = through @ own + (through @ shared.T) @ shared / 2
    covariance = own @ middle
    for start in range(0, len(middle), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        covariance[rows] = covariance[rows] @ own
    covariance += np.vstack([shared, cross]).T @ np.vstack([cross, shared])
    return covariance
