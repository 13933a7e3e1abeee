"""Fitting each unit's draws to its posterior: first by its mode and curvature, then by the moments of a trial."""

from collections.abc import Callable

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.engine.integration.average import DrawAverage, Proposals
from polytome.engine.integration.mixing import RandomCoefficients
from polytome.engine.integration.modes import Conditional, approach_modes

# About six reach most modes. Under an exponential link they only come near, and the trial corrects what is left.
_MODE_STEPS = 12
# For each dimension, the approximation at the mode counts as much as this many effective draws of the trial.
_MODE_WORTH = 4.0


def proposals_at_modes(
    random: RandomCoefficients, theta: Floats, conditional: Callable[[Floats], Conditional], units: int
) -> Proposals:
    """Laplace's approximation. `conditional` takes the deviations L z, as (dimensions, units)."""
    population = Proposals.population(random, units)
    posterior = approach_modes(conditional, random.mixing.factor(theta), units, _MODE_STEPS)
    if posterior is None:
        return population
    root = np.moveaxis(posterior.root, 2, 0) * _widening(np.asarray(posterior.cholesky.any(axis=0)))
    return population._replace(mean=posterior.mode.T, root=root)


def _widening(fitted: Bools) -> Floats:
    """For each dimension, how much wider than the posterior its draws are.

    A few heavy weights in the tails cost far more than wasted draws, but the waste multiplies over the dimensions.
    """
    return np.sqrt(1 + fitted / np.sqrt(max(fitted.sum(), 1)))


def refined_proposals(rough: Proposals, trial: DrawAverage, fitted: Bools) -> Proposals:
    """From the draws that `rough` gave at the anchor. Dimensions that are not `fitted` keep the population's draws.

    The posterior of someone who always chooses alike is cut off on one side, and far wider than its mode suggests.
    """
    weights, identity = trial.posterior[:, None], np.eye(len(fitted))
    effective = 1 / (weights**2).sum(axis=2, keepdims=True)
    trust = effective / (effective + _MODE_WORTH * fitted.sum())

    def centred(values: Floats) -> Floats:
        return np.asarray((values - values @ weights.swapaxes(1, 2)) * np.sqrt(weights))

    mean = rough.mean + (trust * (trial.normal @ weights.swapaxes(1, 2) - rough.mean[:, :, None]))[:, :, 0]
    deviations = centred(trial.normal)
    deviations *= _widening(fitted)[:, None]
    covariance = trust * (deviations @ deviations.swapaxes(1, 2)) + (1 - trust) * rough.root @ rough.root.swapaxes(1, 2)
    covariance = np.where(np.outer(fitted, fitted), covariance, identity)

    # The drift that leaves the draws' scores most alike is the regression of the gradients on the posterior's slopes.
    drifting = fitted & ~trial.random.mixing.triangular
    slopes = centred(trial.posterior_slopes[:, 1:]) * drifting[:, None]
    squares = slopes @ slopes.swapaxes(1, 2)
    # This ridge matters only where few draws count.
    squares += identity * (1 + squares) / effective**2
    drift = np.linalg.solve(squares, slopes @ centred(trial.gradients).swapaxes(1, 2))
    return Proposals(mean * fitted, np.linalg.cholesky(covariance), drift)
