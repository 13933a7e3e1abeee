"""The error that simulation leaves in a mixed logit, and the number of draws that makes it negligible."""

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.constrained import Constrained
from polytome.engine.integration.mixing import SimulationError
from polytome.engine.likelihood import Chunk
from polytome.models.choice.anchoring import FEW_DRAWS, mixed_of
from polytome.models.choice.model import ChoiceModel

# With this simulation error, in standard errors, two seeds differ by 0.1 about once in 2,000 estimates.
_WANTED_ERROR = 0.02
# An error that this many would not reach is reported instead.
_MOST_CHOSEN_DRAWS = 2**14
# With fewer, the standard errors themselves move by several percent.
FEWEST_CHOSEN_DRAWS = 256
# The log-likelihood's error grows with the number of people, so it alone calls for no more draws than these.
_WANTED_LOGLIK_ERROR, _MOST_DRAWS_FOR_LOGLIK = 0.15, 2048
# The error of Sobol' draws falls about as their number to this power. That of independent draws has 0.5.
_CONVERGENCE_RATE = 0.85


def simulation_error(
    model: ChoiceModel, inner: Constrained, chunks: Chunks[Chunk], theta: Floats, inverse: Floats
) -> SimulationError:
    """An error in the gradient moves the estimates by the inverse information times it."""
    covariance = mixed_of(inner).simulation_covariance(theta, chunks)
    forms = model.parameters_at(theta).rows(slice(None))
    moves = forms @ inverse
    simulated, sampled = (moves @ covariance[1:, 1:] * moves).sum(axis=1), (moves * forms).sum(axis=1)
    ratios = simulated[sampled > 0] / sampled[sampled > 0]
    return SimulationError(float(np.sqrt(ratios.max(initial=0.0))), float(np.sqrt(covariance[0, 0])))


def first_draws(error: SimulationError) -> int:
    """The number to begin with, from the error of a rough climb's few."""
    return min(max(draws_needed(FEW_DRAWS, error), FEWEST_CHOSEN_DRAWS), _MOST_DRAWS_FOR_LOGLIK)


def draws_needed(draws: int, error: SimulationError) -> int:
    """The power of two, at which Sobol' points are balanced, that is expected to bring the error down far enough."""
    shortfalls = np.array([error.estimates / _WANTED_ERROR, error.loglik / _WANTED_LOGLIK_ERROR])
    needed = np.fmin(draws * shortfalls ** (1 / _CONVERGENCE_RATE), [_MOST_CHOSEN_DRAWS, _MOST_DRAWS_FOR_LOGLIK])
    return int(2 ** np.ceil(np.log2(max(needed.max(), 1.0))))
