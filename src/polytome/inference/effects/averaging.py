"""Something to average over rows, before any error is found for it."""

from collections.abc import Callable
from typing import NamedTuple

from polytome.arrays import Floats
from polytome.inference.effects.scenarios import Scenarios
from polytome.models.prediction.base import EffectSums, Predictor


class Averaging(NamedTuple):
    """Something to average in each of a plan's scenarios and groups."""

    plan: Scenarios
    sums: Callable[[Predictor], EffectSums]
    """What to sum over rows, given the plan's predictor or the same one at another estimate."""

    def means(self) -> Floats:
        """A mean and its gradient in theta for each scenario, group, sum and outcome, in that order."""
        means = self.plan.average(*self.sums(self.plan.predictor))
        return means.reshape(-1, means.shape[-1])


def predictions_of(plan: Scenarios) -> Averaging:
    plan.check_size(len(plan.predictor.quantity.outcomes))
    return Averaging(plan, lambda predictor: EffectSums(predictor.sums))
