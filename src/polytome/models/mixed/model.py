"""The answers of a model with random effects to the model interface. Each is worked out in a module beside this one."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from polytome.arrays import Floats
from polytome.engine.likelihood import Likelihood
from polytome.errors import OptionError
from polytome.formula.parse import RightSide
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.gather import Gathered
from polytome.models.mixed.analyses.diagnostics import MixedDiagnostics
from polytome.models.mixed.analyses.effects import group_effects
from polytome.models.mixed.analyses.nesting import check_nesting
from polytome.models.mixed.climb import NEARBY, with_enough_points
from polytome.models.mixed.prediction.predictor import MixedPredictor, mixed_predictor
from polytome.models.mixed.structure import MixedStructure
from polytome.models.mixed.wording import MixedWording
from polytome.models.parameters import Parameters

_OWN_METHODS = frozenset({"random_effects", "icc", "test_variances"})
_FROM_THE_FAMILY = frozenset({"contrasts", "rebase", "test_combine", "plot_odds", "rootogram"})


@dataclass(frozen=True)
class MixedModel(MixedStructure):
    """Rows from one family, which are independent given their groups' random effects."""

    work_per_row: ClassVar[int] = 100

    @property
    def offers(self) -> frozenset[str]:
        return _OWN_METHODS | (self.family.offers & _FROM_THE_FAMILY)

    def refusal(self, method: str, whose: str) -> OptionError:
        if method not in self.family.offers:
            return super().refusal(method, whose)
        return OptionError(
            f"{method} is not available with random effects. Run it on the model that has "
            f"cluster={self.unit!r} in their place."
        )

    @property
    def refits_null_model(self) -> bool:
        return False

    def with_sides(self, sides: Sequence[RightSide], gathered: Gathered) -> Self:
        return self.unsolved().with_fixed(self.fixed.with_sides(sides, gathered))

    def unsolved(self) -> Self:
        points = self.specification.quadrature or 1
        return replace(self, points=points, error=None, estimates=None, known_groups=None, given=None)

    def keeping_groups(self, fitted: Fitted[Self], purpose: str) -> Self:
        return replace(self, known_groups=group_effects(fitted, purpose, with_slopes=True))

    def for_file(self, fitted: Fitted[Self], groups: bool) -> Self:
        if groups:
            return self.keeping_groups(fitted, "groups=True")
        if self.given is not None:
            raise OptionError(
                "The predictions of this fit are for given groups, which a model file holds only if asked. Save it "
                "with groups=True, or save the fit from before `for_group`.",
                "groups",
            )
        return replace(self, known_groups=None)

    def rebased(self, base: Hashable) -> Self:
        label = self.fixed.rebased(base).base
        return replace(self, specification=replace(self.specification, base=label), base=label)

    def contrasts(self, outcomes: Sequence[str], versus: str) -> Parameters:
        """Standard deviations have no such differences."""
        fixed = self.fixed.contrasts(outcomes, versus)
        return replace(fixed, loadings=fixed.loadings @ self._widening)

    @property
    def _widening(self) -> Floats:
        """Takes forms in the fixed parameters to forms in all."""
        return np.eye(self.fixed.likelihood.size, self.likelihood.size)

    def slope_differences(self, outcome: str, versus: str) -> Floats:
        return self.fixed.slope_differences(outcome, versus) @ self._widening

    def finer_likelihood(self, fitted: Fitted[Model], theta: Floats) -> Likelihood | None:
        """Without a term the groups may differ far more, and need more points."""
        moves = (theta - fitted.estimate.theta)[self.likelihood.places[0]]
        if self.error is None or np.abs(moves).max() <= NEARBY:
            return None
        finer = with_enough_points(self, fitted.rows("a refit").compact, theta, fitted.variance.covariance)
        return finer.likelihood if finer.points > self.points else None

    def check_nesting(self, fitted: Fitted[Model], smaller: Fitted[Model]) -> bool:
        return check_nesting(self, fitted, smaller)

    def diagnostics(self, fitted: Fitted[Self]) -> MixedDiagnostics:
        return MixedDiagnostics(fitted)

    def wording(self, labels: Mapping[str, str]) -> MixedWording:
        return MixedWording(self.outcome, self.outcomes, labels, self.fixed, self)

    def predictor(
        self, fitted: Fitted[Self], kind: str = "response", counts: int | Iterable[int] | None = None
    ) -> MixedPredictor:
        return mixed_predictor(fitted, kind, counts)
