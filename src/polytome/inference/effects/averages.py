"""Averages over rows, with their joint variance. Every averaged prediction, effect and share is computed here."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.inference.effects.scenarios import Scenarios
from polytome.inference.estimates.joint import Joint, Linearised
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


def averaged(*parts: Averaging) -> Joint:
    """The means of all the parts, one after another. Ratios and differences are functions of the result."""
    means = [part.means() for part in parts]
    return Linearised.of_averages(parts[0].plan.fitted, means[0] if len(means) == 1 else np.concatenate(means))


def predictions_of(plan: Scenarios) -> Averaging:
    plan.check_size(len(plan.predictor.quantity.outcomes))
    return Averaging(plan, lambda predictor: EffectSums(predictor.sums))
