"""From the conditional logit to the probit's highest peak, with as many draws as it needs."""

from dataclasses import replace
from functools import partial

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Information
from polytome.engine.optimum import Optimum
from polytome.engine.orthants.quadrature import MOST_DIMENSIONS
from polytome.errors import ConvergenceError, DataError, listing
from polytome.models.choice.climbs.base import (
    FLAT,
    HUGE_VARIANCE,
    Climb,
    highest_holding,
    holding,
    marked,
    padded_limit,
    reach,
)
from polytome.models.choice.climbs.given import given
from polytome.models.choice.likelihoods.base import row_offsets
from polytome.models.choice.probit.errors import Errors
from polytome.models.choice.probit.model import ProbitModel
from polytome.models.choice.sets import sets_of

# The standard deviation of a difference of errors in the probit, over that in the logit.
_PROBIT_SCALE = np.sqrt(6) / np.pi
# The variance of each alternative's own noise. Draws need more of it than quadrature does to see a smooth likelihood.
_NOISE = 1e-5
_SIMULATED_NOISE = 5e-3
_DRAWS_TO_SEARCH = 64
_FEWEST_DRAWS = 256
_MOST_DRAWS = 4096
# The check uses so many times the fit's draws, and so does the next fit if the check fails.
_MORE_DRAWS = 4
# Simulation errors, in standard errors: the aim, and what earns a warning.
_SMALL_ERROR = 0.05
_LARGE_ERROR = 0.1


def climb_probit(
    model: ProbitModel, base: str, plain: Optimum, chunks: Chunks[Chunk], pilot: Chunks[Chunk] | None
) -> Climb:
    chunks, options = marked(model, plain, chunks), model.options
    errors = Errors(
        len(model.outcomes), model.outcomes.index(base), _NOISE, seed=options.seed, guide=tuple(plain.theta.tolist())
    )
    if _largest_set(model, chunks) > MOST_DIMENSIONS + 1:
        errors = replace(errors, noise=_SIMULATED_NOISE, draws=min(options.draws or _DRAWS_TO_SEARCH, _DRAWS_TO_SEARCH))
    model = replace(model, errors=errors)
    limit = padded_limit(plain, errors.size)
    start = np.append(_PROBIT_SCALE * plain.theta, errors.parameters_for(np.eye(errors.count - 1) + 1))
    starting = given(model, start)
    inner, found = highest_holding(model.likelihood, limit, starting, chunks, pilot, partial(_peak, model))
    if found.higher_slope is not None:
        _refuse_runaway(model, found.higher_slope.theta)

    best, warnings, notes = found, [], []
    if errors.draws:
        model, best, moved = _with_enough_draws(model, inner, chunks, found)
        text = f"With {_MORE_DRAWS} times as many draws, no estimate moves by more than {moved:.2g} standard errors."
        if moved > _LARGE_ERROR:
            warnings.append(f"{text} Give more `draws`.")
        else:
            notes.append(text)
    theta, empty = errors.without_empty_columns(best.theta)
    held = starting.held | np.append(np.zeros(len(model.features), bool), empty[errors.entries[1]])
    if empty.any():
        singular, theta = holding(model.likelihood, limit, theta, held)
        best = _peak(model, singular, chunks, theta[singular.free], None)
        warnings.append(_singular_warning(model, errors, empty))
    if best.point.solver.least_pivot <= FLAT or (best.inverse.diagonal() > HUGE_VARIANCE).any():
        raise ConvergenceError(f"The data do not identify the covariance of the errors. {model.likelihood.advice}")
    # Heights from fewer draws cannot be compared with the last one.
    others = () if errors.draws else found.other_peaks
    best = replace(best, limit=limit, stalled=starting.starts[-1], higher_slope=found.higher_slope, other_peaks=others)
    return Climb(replace(model, estimates=best.theta), best, starting.starts[-1], held, warnings, notes)


def _largest_set(model: ProbitModel, chunks: Chunks[Chunk]) -> int:
    """After refusing a pair of alternatives that never compete, since the variance of their difference is unknown."""
    count = len(model.outcomes)

    def tally(chunk: Chunk) -> tuple[Floats, Floats]:
        possible = np.isfinite(row_offsets(chunk)[0])
        offered = ((sets_of(chunk).alternatives[0] == np.arange(count)[:, None, None]) & possible).any(axis=1)
        return offered.astype(float) @ offered.T, np.bincount(possible.sum(axis=0), minlength=count + 1).astype(float)

    together, sizes = chunks.reduce(tally)
    if len(never := np.flatnonzero((together - np.diag(together.diagonal())).sum(axis=1) == 0)):
        raise DataError(
            f"{listing(model.outcomes[place] for place in never)} is never chosen, or never has a rival, so the data "
            "say nothing of its error. Leave it out with `subset`."
        )
    if len(apart := np.argwhere(together == 0)):
        raise DataError(
            f"No choice set offers both {' and '.join(repr(model.outcomes[place]) for place in apart[0])}, so the "
            "correlation of their errors is not identified. Merge them with `recode`, or use `nested_logit`."
        )
    return int(np.flatnonzero(sizes)[-1])


def _peak(
    model: ProbitModel, likelihood: Constrained, chunks: Chunks[Chunk], theta: Floats, guess: Information | None
) -> Optimum:
    return Optimum(reach(likelihood, chunks, theta, partial(_refuse_runaway, model), guess), limiting=likelihood)


def _refuse_runaway(model: ProbitModel, theta: Floats) -> None:
    if model.errors is not None and model.likelihood.runs_away(theta):
        first, base = model.outcomes[model.errors.others[0]], model.outcomes[model.errors.base]
        raise ConvergenceError(
            f"The covariance of the errors is singular at the maximum: beside the other errors, those of {first!r} and "
            f"{base!r} do not differ, so their difference cannot set the scale. Choose another `base`, or merge them."
        )


def _with_draws(model: ProbitModel, held: Constrained, draws: int, reseed: int = 0) -> tuple[ProbitModel, Constrained]:
    """The model with other draws, and its likelihood with the same parameters held."""
    assert model.errors is not None
    model = replace(model, errors=replace(model.errors, draws=draws, seed=model.options.seed + reseed))
    return model, Constrained(model.likelihood, held.tied, held.origin)


def _with_enough_draws(
    model: ProbitModel, held: Constrained, chunks: Chunks[Chunk], best: Optimum
) -> tuple[ProbitModel, Optimum, float]:
    """Also gives the simulation error: the Newton step under more and independent draws, in standard errors."""
    draws = model.options.draws or _FEWEST_DRAWS
    while True:
        model, likelihood = _with_draws(model, held, draws)
        best = _peak(model, likelihood, chunks, best.theta[held.free], best.point.total.information)
        finer = _with_draws(model, held, _MORE_DRAWS * draws, reseed=1)[1]
        step = best.point.solver.solve(finer.total(best.theta[held.free], chunks, False).gradient)
        moved = float(np.max(np.abs(step) / np.sqrt(best.inverse.diagonal()[held.free])))
        if model.options.draws or moved <= _SMALL_ERROR or draws >= _MOST_DRAWS:
            return model, best, moved
        draws *= _MORE_DRAWS


def _singular_warning(model: ProbitModel, errors: Errors, empty: Bools) -> str:
    names = [model.outcomes[place] for place in errors.others[empty]]
    return (
        f"The covariance of the errors is singular at the maximum, with rank {np.count_nonzero(~empty)} of "
        f"{len(empty)}: the other errors determine that of {listing(names)}. Its correlations have no standard errors, "
        "and the other standard errors take that rank as known. The data may be too few for a free covariance: "
        "compare `nested_logit`."
    )
