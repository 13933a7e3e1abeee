"""The probit's answers to the model interface, where they differ from a logit's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import ClassVar, Self

import numpy as np

from polytome.arrays import Floats
from polytome.data.columns import DataTable
from polytome.design.survey import Survey
from polytome.design.units import identity_keys
from polytome.engine.likelihood import Chunk
from polytome.families.roles import Role
from polytome.formula.parse import RightSide
from polytome.models.base import Model
from polytome.models.choice.likelihoods.base import ChoiceLikelihood
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.parameters import DerivedParameter
from polytome.models.choice.probit.errors import FIXED_VARIANCE, Errors
from polytome.models.choice.probit.likelihood import ProbitLikelihood
from polytome.models.choice.sets import sets_of
from polytome.models.choice.utility import extended
from polytome.models.choice.wording import ChoiceWording
from polytome.models.fitted import Fitted
from polytome.models.gather import Gathered
from polytome.models.parameters import Parameters
from polytome.models.sketches import not_nested

# A correlation that is held at zero comes out within this of it, by rounding.
_ROUNDING = 1e-10
_HEADING = "Errors, less the base's"
ERROR_SPREAD = Role(
    "error standard deviation",
    _HEADING,
    "This alternative's error, less the base's, has a standard deviation of {figures}. It is 1.41 if the errors are "
    "independent and alike.",
    lower=0.0,
    linear=False,
    interval_inside=True,
)
ERROR_CORRELATION = Role(
    "error correlation",
    _HEADING,
    "These two errors, each less the base's, have a correlation of {figures}. It is 0.5 if the errors are independent "
    "and alike.",
    lower=-1.0,
    upper=1.0,
    linear=False,
    interval_inside=True,
)


@dataclass(frozen=True)
class ProbitWording(ChoiceWording):
    errors: Errors | None = field(kw_only=True)

    @property
    def facts(self) -> dict[str, str]:
        if (errors := self.errors) is None:
            return super().facts
        first, base = self.outcomes[errors.others[0]], self.outcomes[errors.base]
        return super().facts | {
            "Scale": f"the error of {first} less that of {base} has variance {FIXED_VARIANCE:g}",
            "Integration": f"GHK, {errors.draws:,} draws" if errors.draws else "deterministic",
        }

    @property
    def ratio_name(self) -> None:
        return None


@dataclass(frozen=True)
class ProbitModel(ChoiceModel):
    errors: Errors | None = field(default=None, kw_only=True)
    """Until it has them, it is the conditional logit from which its climb starts."""

    work_per_row: ClassVar[int] = 100

    @property
    def offers(self) -> frozenset[str]:
        """Another base would give the errors another scale."""
        return super().offers - {"test_iia", "rebase"}

    @property
    def needs_labels(self) -> bool:
        return True

    @property
    def draws_per_row(self) -> int:
        return max(self.errors.draws, 1) if self.errors else 1

    @cached_property
    def likelihood(self) -> ChoiceLikelihood:
        if self.errors is None:
            return self.conditional
        return ProbitLikelihood(self.design.storage, self.features, self.errors)

    def encode(self, table: DataTable, weight_unit: float = 1.0, survey: Survey | None = None) -> list[Chunk]:
        """Draws are keyed to each set's identifier."""
        if not (chunks := super().encode(table, weight_unit, survey)):
            return []
        keys = (identity_keys(table, self.unit, grid.rows[0, 0]) for grid in self.grids(table))
        return [replace(chunk, x=replace(sets_of(chunk), keys=own)) for chunk, own in zip(chunks, keys, strict=True)]

    @cached_property
    def coded_parameters(self) -> Parameters:
        slopes = super().coded_parameters
        if self.errors is None or self.estimates is None:
            return slopes
        rows, theta = _covariance_rows(self.errors, self.outcomes, self.estimates), self.estimates
        nothing = [None] * len(rows)
        return Parameters(
            equations=[*slopes.equations, *nothing],
            names=[*slopes.names, *(row.name for row in rows)],
            terms=[*slopes.terms, *nothing],
            roles=[*slopes.roles, *(row.role for row in rows)],
            loadings=np.vstack([slopes.rows(slice(None)), *(row.gradient for row in rows)]),
            aliased=np.append(slopes.aliased, np.zeros(len(rows), bool)),
            shift=np.append(slopes.shift, [row.value - row.gradient @ theta for row in rows]),
        )

    @property
    def refits_null_model(self) -> bool:
        """With no slopes the covariance is not identified, so the likelihood ratio has no chi-squared distribution."""
        return False

    def null_test_df(self, by_ratio: bool) -> int:
        return len(self.free_slopes) + (self.likelihood.size - len(self.features) if by_ratio else 0)

    def with_sides(self, sides: Sequence[RightSide], gathered: Gathered) -> Self:
        return replace(super().with_sides(sides, gathered), errors=None)

    def check_nesting(self, fitted: Fitted[Model], smaller: Fitted[Model]) -> bool:
        if smaller.model.title != self.title:
            raise not_nested(f"one is {smaller.model.title!r} and the other {self.title!r}")
        return super().check_nesting(fitted, smaller)

    def wording(self, labels: Mapping[str, str]) -> ProbitWording:
        return extended(super().wording(labels), ProbitWording, errors=self.errors)


def _covariance_rows(errors: Errors, alternatives: Sequence[str], theta: Floats) -> list[DerivedParameter]:
    """The free standard deviations of the differences, and then their correlations."""
    names = [alternatives[place] for place in errors.others]
    factor, covariance, (rows, columns) = errors.factor(theta), errors.covariance(theta), errors.entries
    deviations, coefficients = np.sqrt(covariance.diagonal()), np.zeros(len(theta) - errors.size)

    def gradient(a: int, b: int) -> Floats:
        return np.append(coefficients, (rows == a) * factor[b, columns] + (rows == b) * factor[a, columns])

    found = [
        DerivedParameter(f"sd[{names[a]}]", ERROR_SPREAD, gradient(a, a) / (2 * deviations[a]), deviations[a])
        for a in range(1, len(names))
    ]
    for a, b in combinations(range(len(names)), 2):
        value = covariance[a, b] / (deviations[a] * deviations[b])
        if abs(value) < _ROUNDING:
            value = 0.0
        slope = gradient(a, b) / (deviations[a] * deviations[b])
        slope -= value * (gradient(a, a) / covariance[a, a] + gradient(b, b) / covariance[b, b]) / 2
        if factor[b, b] == 0:
            # It is on the edge of what is possible. This ties it to the entry of L that is held at zero.
            slope += np.append(coefficients, (rows == b) & (columns == b))
        found.append(DerivedParameter(f"cor[{names[a]},{names[b]}]", ERROR_CORRELATION, slope, value))
    return found
