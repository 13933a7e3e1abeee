"""Choices drawn from a fitted choice model."""

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.design.units import grouping
from polytome.models.choice.prediction.probabilities import ChoiceProbabilities, ChoiceSets, SetBlock


def simulated_choices(probabilities: ChoiceProbabilities, sets: ChoiceSets, rng: np.random.Generator) -> Floats:
    """1 in one row of each set, and 0 in the others. In a mixed logit a person keeps their tastes for all sets.

    The largest of log-probability plus independent Gumbel noise is a draw from any probabilities, nested ones too.
    """
    model = probabilities.model
    noise = rng.gumbel(size=sets.table.rows)
    coefficients = None
    people = grouping(sets.table, model.identifiers.unit)
    if model.mixing is not None:
        coefficients = model.mixed.drawn_coefficients(probabilities.estimate.theta, len(people.first), rng)

    def winners(block: SetBlock) -> Ints:
        if coefficients is None:
            with np.errstate(divide="ignore"):
                utilities = np.log(probabilities.respond(block, False)[0])
        else:
            x = model.mixed.columns(block.padded.x.T, block.padded.alternatives.T)
            utilities = np.einsum("njp,pn->jn", x, coefficients[:, people.codes[block.rows[0]]]) + block.padded.offset
        return block.rows[(utilities + noise[block.rows]).argmax(axis=0), np.arange(block.rows.shape[1])]

    chosen = np.zeros(sets.table.rows)
    for rows in probabilities.blocks(sets, winners, False):
        chosen[rows] = 1
    return chosen
