"""Choices drawn from a fitted choice model."""

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.design.units import grouping
from polytome.models.choice.likelihoods.mixed import MixedLikelihood
from polytome.models.choice.prediction.probabilities import ChoiceProbabilities, ChoiceSets, SetBlock

# A triangular distribution with this half-width has a variance of one.
_HALF_WIDTH = np.sqrt(6)


def simulated_choices(probabilities: ChoiceProbabilities, sets: ChoiceSets, rng: np.random.Generator) -> Floats:
    """1 in one row of each set, and 0 in the others. In a mixed logit a person keeps their tastes for all sets.

    The largest of log-probability plus independent Gumbel noise is a draw from any probabilities, nested ones too.
    """
    model = probabilities.model
    noise = rng.gumbel(size=sets.table.rows)
    coefficients = None
    people = grouping(sets.table, model.identifiers.unit)
    if isinstance(model.likelihood, MixedLikelihood):
        coefficients = _personal_coefficients(model.likelihood, probabilities.estimate.theta, len(people.first), rng)

    def winners(block: SetBlock) -> Ints:
        if coefficients is None:
            with np.errstate(divide="ignore"):
                utilities = np.log(probabilities.respond(block, False)[0])
        else:
            own = coefficients[:, people.codes[block.rows[0]]]
            utilities = np.einsum("pjn,pn->jn", block.padded.x, own) + block.padded.offset
        return block.rows[(utilities + noise[block.rows]).argmax(axis=0), np.arange(block.rows.shape[1])]

    chosen = np.zeros(sets.table.rows)
    for rows in probabilities.blocks(sets, winners, False):
        chosen[rows] = 1
    return chosen


def _personal_coefficients(likelihood: MixedLikelihood, theta: Floats, people: int, rng: np.random.Generator) -> Floats:
    """(P, people)"""
    shape = (len(likelihood.mixing.features), people)
    triangular = rng.triangular(-_HALF_WIDTH, 0, _HALF_WIDTH, shape)
    draws = np.where(likelihood.mixing.triangular[:, None], triangular, rng.normal(size=shape))
    fixed = np.repeat(theta[: likelihood.fixed, None], people, axis=1)
    return likelihood.basis @ np.vstack([fixed, likelihood.random.values(theta, draws)])
