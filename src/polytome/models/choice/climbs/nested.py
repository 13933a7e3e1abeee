"""From the conditional logit to the nested logit, whose likelihood may have several peaks, or none."""

from dataclasses import replace
from functools import partial

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.engine.constrained import Constrained
from polytome.engine.extremes import find_tails
from polytome.engine.likelihood import Chunk, Information
from polytome.engine.optimum import Optimum
from polytome.errors import ConvergenceError, OptionError, listing
from polytome.formula.levels import find_label
from polytome.models.choice.climbs.base import (
    FLAT,
    HUGE_VARIANCE,
    Climb,
    highest_holding,
    marked,
    padded_limit,
    plain_climb,
    reach,
)
from polytome.models.choice.climbs.given import given
from polytome.models.choice.likelihoods.base import row_offsets
from polytome.models.choice.likelihoods.nested import out_of_range
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.sets import sets_of

# In a failed climb, a lambda has run away if it is this many times from 1, and moved outwards over these steps.
_FAR_LAMBDA = 50
_RECENT_STEPS = 20
_SAME_HEIGHT = 1e-6


def _learn_nests(model: ChoiceModel, chunks: Chunks[Chunk]) -> tuple[dict[str, tuple[str, ...]], list[str]]:
    """The nests whose dissimilarity the data can show, and a warning for each other that has several members."""
    nests: dict[str, tuple[str, ...]] = {}
    homes: dict[str, str] = {}
    for nest, members in model.options.nests.items():
        nests[nest] = tuple(find_label(x, model.outcomes, f"In the nest {nest!r}, the alternative") for x in members)
        for label in nests[nest]:
            if homes.setdefault(label, nest) != nest:
                raise OptionError(f"{label!r} is in two nests, {homes[label]!r} and {nest!r}. Put it in one only.")
    if not (nests := {nest: members for nest, members in nests.items() if len(members) > 1}):
        raise OptionError("No nest has two alternatives, so this is the conditional logit. Use `conditional_logit`.")
    insides = [np.isin(model.outcomes, members) for members in nests.values()]

    def tally(chunk: Chunk) -> Floats:
        possible = np.isfinite(row_offsets(chunk))
        counts = np.array([(inside[sets_of(chunk).alternatives] & possible).sum(axis=1) for inside in insides])
        return np.array([counts > 1, (counts > 0) & (counts < possible.sum(axis=1))]).sum(axis=(2, 3))

    paired, rivalled = chunks.reduce(tally)
    if not rivalled.any():
        raise OptionError(
            "Every choice set lies within one nest, so a dissimilarity would only rescale the coefficients. Leave "
            "some alternatives outside the nest."
        )
    lonely = [nest for nest, count in zip(nests, paired, strict=True) if not count]
    warnings = [
        f"No choice set has two alternatives of the nest {nest!r} that could be chosen, so it has no dissimilarity."
        for nest in lonely
    ]
    return {nest: members for nest, members in nests.items() if nest not in lonely}, warnings


def _runs_away(name: str, log_lambda: float) -> ConvergenceError:
    reason = (
        "runs to 0: the nest's alternatives act as perfect substitutes, so no estimate exists. Merge them into one "
        "alternative"
        if log_lambda < 0
        else "grows without limit, so the data do not support this nest. Remove it"
    )
    return ConvergenceError(f"{name} {reason}, or choose other `nests`.")


def _peak(
    model: ChoiceModel, likelihood: Constrained, chunks: Chunks[Chunk], theta: Floats, guess: Information | None
) -> Optimum:
    """Climb to a maximum at which every lambda is finite and identified, or say why there is none."""
    names, split = model.dissimilarities, len(model.features)
    path: list[Floats] = []
    is_estimated = np.isin(split + np.arange(len(names)), likelihood.free)

    def refuse(wrong: Bools) -> None:
        if (wrong := wrong & is_estimated).any():
            raise _runs_away(names[wrong.argmax()], path[-1][wrong.argmax()])

    def watch(theta: Floats) -> None:
        path.append(theta[split:])
        refuse(out_of_range(path[-1]))

    try:
        point = reach(likelihood, chunks, theta, watch, guess)
    except ConvergenceError:
        # Where the coefficients shrink or grow along with a lambda, the climb creeps and never arrives.
        if len(path) > 2 * _RECENT_STEPS:
            distance = np.abs(path[-1])
            refuse((distance > np.log(_FAR_LAMBDA)) & (distance > np.abs(path[-_RECENT_STEPS])))
        raise
    optimum = Optimum(point, limiting=likelihood)
    if point.solver.least_pivot <= FLAT or (optimum.inverse.diagonal()[split:] > HUGE_VARIANCE).any():
        # Once the choices within a nest are all predicted, the likelihood is flat in its lambda from there to 0.
        nearer = optimum.theta - np.eye(len(optimum.theta))[split:]
        values = np.array([model.likelihood.total(each, chunks, False).value for each in nearer])
        refuse((values > optimum.value - _SAME_HEIGHT) & (path[-1] < 0))
        # It is flat too where the coefficients have shrunk along with the lambda.
        refuse(path[-1] < -np.log(_FAR_LAMBDA))
        raise ConvergenceError(
            f"The data do not identify {listing(names)}. Add an attribute that varies within the nests and from set "
            "to set, or choose other `nests`."
        )
    return optimum


def climb_nested(model: ChoiceModel, plain: Optimum, chunks: Chunks[Chunk], pilot: Chunks[Chunk] | None) -> Climb:
    chunks = marked(model, plain, chunks)
    nests, warnings = _learn_nests(model, chunks)
    model = replace(model, nests=nests)
    names, split = model.dissimilarities, len(model.features)
    if not names:
        return plain_climb(model, plain, warnings)

    limit = padded_limit(plain, len(names))
    starting = given(model, np.pad(plain.theta, (0, len(names))))
    start = starting.starts[-1]
    _, best = highest_holding(model.likelihood, limit, starting, chunks, pilot, partial(_peak, model))
    best = replace(best, limit=limit, stalled=start)
    if best.higher_slope is not None:
        # The literature reports a peak that agrees with utility maximisation, but not one that a stray value makes.
        consistent = (best.theta[split:] <= 0).all()
        stray = find_tails(model.conditional.covariates, chunks).stray.any()
        best = replace(best, is_customary=bool(consistent and not stray))

    warnings += [
        f"{name} = {value:.3g} is above 1: the alternatives in the nest are poorer substitutes for each other than "
        "for those outside, and the model does not agree with utility maximisation for all values of the attributes. "
        "See `test_nests`, or choose other `nests`."
        for name, value in zip(names, np.exp(best.theta[split:]), strict=True)
        if value > 1
    ]
    return Climb(replace(model, estimates=best.theta), best, start, starting.held, warnings)
