"""A mixed logit's coefficients for each person, and the error that simulating them leaves."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from polytome.arrays import Array, Floats
from polytome.data.columns import DataTable
from polytome.design.units import value_in
from polytome.engine.integration.draws import MOST_DRAWS, checked_draws
from polytome.engine.likelihood import Chunk
from polytome.engine.separation.detect import with_divergence
from polytome.errors import OptionError
from polytome.inference.coefficients import estimates
from polytome.inference.intervals import tidy
from polytome.inference.specific.narrowing import narrowed
from polytome.models.base import Model
from polytome.models.choice.climbs.given import given
from polytome.models.choice.climbs.mixed import MixedSearch
from polytome.models.choice.likelihoods.mixed import MixedLikelihood
from polytome.models.choice.model import ChoiceModel
from polytome.models.fitted import Fitted

# Four times the draws at least halve the simulation error, so that the move shows most of it.
_MORE_DRAWS = 4
# One person's moments have nobody else's errors to cancel theirs, and take a single pass.
_DRAWS_FOR_A_PERSON = 2048


def _mixed(fitted: Fitted[Model], purpose: str) -> tuple[ChoiceModel, MixedLikelihood]:
    refusal = fitted.model.refusal(purpose, "mixed logits")
    model = narrowed(fitted, ChoiceModel, refusal).model
    if model.mixing is None:
        raise refusal
    return model, model.mixed


def person_table(fitted: Fitted[Model]) -> pd.DataFrame:
    """The mean and sd of each random coefficient among people who would choose as each person did (Train 2009, 11)."""
    model, likelihood = _mixed(fitted, "individual_coefficients")
    theta, limit, unit = fitted.estimate.theta, fitted.estimate.limit, model.identifiers.unit
    names = model.random_names
    if likelihood.mixing.anchor is not None:
        likelihood = likelihood.anchored(theta, max(likelihood.mixing.draws, _DRAWS_FOR_A_PERSON))

    def moments(block: Chunk) -> Floats:
        means, spreads = likelihood.simulate(theta, block).posterior_moments()
        return np.array([means.T, spreads.T])

    def of_table(table: DataTable) -> tuple[list[str], Array]:
        if not table.rows:
            return [], np.zeros((2, len(names), 0))
        chunks = [c if limit is None else with_divergence(likelihood, theta, limit, c) for c in model.encode(table)]
        leaders = np.concatenate([grid.rows[0, 0] for grid in model.grids(table)])
        order = np.argsort(leaders)
        found = np.concatenate(
            [likelihood.joined(moments, likelihood.with_proposals(chunk)) for chunk in chunks], axis=-1
        )
        return [value_in(table, unit, row) for row in leaders[order]], found[..., order]

    parts = list(fitted.rows("individual_coefficients").tables.results(of_table))
    people = [person for part in parts for person in part[0]]
    means, spreads = np.concatenate([part[1] for part in parts], axis=-1)
    columns = {"person": [person for person in people for _ in names], "term": names * len(people)}
    return tidy({**columns, "estimate": means.T.ravel(), "sd": spreads.T.ravel()})


def draws_table(fitted: Fitted[Model], draws: int | None) -> pd.DataFrame:
    """Refit with more draws, and show how far each estimate moves."""
    model, likelihood = _mixed(fitted, "check_draws")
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
