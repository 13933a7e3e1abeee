"""A mixed logit's coefficients for each person, and the error that simulating them leaves."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from polytome.arrays import Floats
from polytome.engine.integration.draws import MOST_DRAWS, checked_draws
from polytome.engine.likelihood import Chunk
from polytome.engine.separation.detect import with_divergence
from polytome.errors import OptionError
from polytome.inference.coefficients import estimates
from polytome.inference.intervals import tidy
from polytome.inference.specific.narrowing import narrowed
from polytome.inference.specific.people import by_person, coefficients_by_person
from polytome.models.base import Model
from polytome.models.choice.climbs.given import given
from polytome.models.choice.climbs.mixed.search import MixedSearch
from polytome.models.choice.model import ChoiceModel
from polytome.models.fitted import Fitted, sparing_blas

# Four times the draws at least halve the simulation error, so that the move shows most of it.
_MORE_DRAWS = 4
# One person's moments have nobody else's errors to cancel theirs, and take a single pass.
_DRAWS_FOR_A_PERSON = 2048


def _mixed(fitted: Fitted[Model], purpose: str) -> Fitted[ChoiceModel]:
    refusal = fitted.model.refusal(purpose, "mixed logits")
    choices = narrowed(fitted, ChoiceModel, refusal)
    if choices.model.mixing is None:
        raise refusal
    return choices


@sparing_blas
def person_table(fitted: Fitted[Model]) -> pd.DataFrame:
    """The mean and sd of each random coefficient among people who would choose as each person did (Train 2009, 11)."""
    mixed = _mixed(fitted, "individual_coefficients")
    theta, limit = fitted.estimate.theta, fitted.estimate.limit
    likelihood = mixed.model.mixed
    if likelihood.mixing.anchor is not None:
        likelihood = likelihood.anchored(theta, max(likelihood.mixing.draws, _DRAWS_FOR_A_PERSON))

    def moments(block: Chunk) -> Floats:
        means, spreads = likelihood.simulate(theta, block).posterior_moments()
        return np.array([means.T, spreads.T])

    def of_chunk(chunk: Chunk) -> Floats:
        if limit is not None:
            chunk = with_divergence(likelihood, theta, limit, chunk)
        return likelihood.joined(moments, likelihood.with_proposals(chunk))

    people, (means, spreads) = by_person(mixed, "individual_coefficients", of_chunk)
    return coefficients_by_person(people, mixed.model.random_names, means, spreads)


@sparing_blas
def draws_table(fitted: Fitted[Model], draws: int | None) -> pd.DataFrame:
    """Refit with more draws, and show how far each estimate moves."""
    model = _mixed(fitted, "check_draws").model
    likelihood = model.mixed
    estimate, own = fitted.estimate, likelihood.mixing.draws
    draws = checked_draws(min(_MORE_DRAWS * own, MOST_DRAWS) if draws is None else draws)
    if draws <= own:
        raise OptionError(f"The fit has {own:,} draws, so the check needs more than that.")
    chunks = fitted.rows("check_draws").chunks
    if estimate.limit is not None:
        chunks = chunks.map(partial(with_divergence, likelihood, estimate.theta, estimate.limit))
    # A spread that is held at zero has to start away from there to be free again.
    starts, fixed = given(model, np.where(estimate.at_bound, fitted.rows("check_draws").start, estimate.theta))
    search = MixedSearch(model, chunks, estimate.limit, fixed, draws)
    climb = search.settled(search.approached(starts[-1]))
    after = estimates(replace(fitted, model=climb.model, estimate=replace(estimate, theta=climb.optimum.theta))).values
    before, errors, _ = estimates(fitted)
    parameters = model.parameters
    with np.errstate(invalid="ignore"):
        columns = {"estimate": before, "std_error": errors, "refitted": after, "moved": (after - before) / errors}
    table = tidy({"equation": parameters.equations, "term": parameters.names, **columns})
    return table.assign(draws=draws)
