"""From the conditional logit to the mixed logit, whose spreads may be zero."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.engine.extremes import find_tails, within
from polytome.engine.integration.mixing import Mixing
from polytome.engine.likelihood import Chunk, Information
from polytome.engine.maximise import Optimum, highest_peak
from polytome.engine.separation.cone import Limit, project
from polytome.errors import ConvergenceError, OptionError, listing, suggestion
from polytome.models.choice.climbs.base import FLAT, Climb, holding, marked, reach
from polytome.models.choice.likelihoods.mixed import MixedLikelihood
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.sets import sets_of
from polytome.models.choice.utility import features_named

# Enough to tell peaks apart, at a small share of the cost.
_FEW_DRAWS = 64
# Simulation noise ripples the likelihood, so maxima within two standard errors of each other are one peak.
_RIPPLE = 2.0**2
# At a far value the ripples are too sharp for that, but they are still shallow.
_RIPPLE_HEIGHT = 0.5
# A mean this many standard errors on the wrong side of zero rules a log-normal out.
_SURELY_WRONG = 3
# A spread is set to zero only if that costs less log-likelihood than a 5% test would notice.
_NEGLIGIBLE_FALL = 2


def _likelihood(model: ChoiceModel) -> MixedLikelihood:
    assert isinstance(model.likelihood, MixedLikelihood)
    return model.likelihood


def _learn_mixing(model: ChoiceModel, variances: Floats) -> Mixing:
    options, labels = model.options, model.labels
    chosen: dict[int, str] = {}
    for name, distribution in options.random.items():
        found = features_named(name, labels)
        if not found:
            known = dict.fromkeys(text for label in labels.values() for text in (label.term, label.text))
            raise OptionError(
                f"`random` names {name!r}, which is not a term of the model. {suggestion(name, known)}", "random"
            )
        if not (found := [feature for feature in found if feature in model.features]):
            raise OptionError(
                f"`random` names {name!r}, which is not identified: within choice sets it is constant, or repeats "
                "other terms. Remove it, or give a chooser's own variable in `individual`.",
                "random",
            )
        for feature in found:
            if chosen.setdefault(feature, distribution) != distribution:
                raise OptionError(f"`random` gives {labels[feature].text!r} two distributions. Give it one.", "random")
    features = [feature for feature in labels if feature in chosen]
    columns = np.linalg.inv(model.to_user[model.features])[:, np.searchsorted(model.features, features)]
    scales = np.einsum("pk,pq,qk->k", columns, variances, columns) ** -0.5
    distributions = tuple(chosen[feature] for feature in features)
    return Mixing(
        tuple(features), distributions, tuple(scales.tolist()), options.correlated, options.draws, options.seed
    )


def _typical_variances(model: ChoiceModel, chunks: Chunks[Chunk], variances: Floats) -> Floats:
    """The features' covariance within sets, without stray values: by those, any real spread would look boundless."""
    plain = model.conditional
    tails = find_tails(plain.covariates, chunks)
    stray = tails.stray & (tails.core.mean > 0)
    if not stray.any():
        return variances
    typical = chunks.view(partial(within, plain.covariates, tails.fences[-1].only(stray)))
    gram = np.asarray(typical.reduce(partial(plain.index_gram, np.zeros(plain.size))))
    sets = typical.reduce(lambda chunk: sets_of(chunk).shape[0] * len(chunk))
    return gram / sets if (gram.diagonal() > 0).all() else variances


def _wrong_sign(name: str, sign: float) -> ConvergenceError:
    kind, other = ("positive", "negative_lognormal") if sign > 0 else ("negative", "lognormal")
    return ConvergenceError(
        f"The coefficient of {name!r} is {kind} for everyone under its distribution, but the data drive it to zero "
        f"or beyond. Use {other!r} or 'normal' for it."
    )


def _limit(model: ChoiceModel, plain: Limit) -> Limit:
    """The conditional logit's directions of separation, in the mixed logit's parameters."""
    likelihood = _likelihood(model)
    moved = project(model.to_user[list(likelihood.mixing.features)], plain.space).any(axis=1)
    if moved.any():
        raise ConvergenceError(
            f"Separation: {listing(np.array(_random_names(model))[moved])} predicts some choices perfectly, so its "
            "mean is infinite and it has no spread. Remove it from `random`."
        )
    space = np.zeros((likelihood.size, plain.space.shape[1]))
    space[: likelihood.fixed] = project(np.linalg.inv(likelihood.basis), plain.space)[: likelihood.fixed]
    return replace(plain, space=space)


def _start(model: ChoiceModel, plain: Optimum) -> tuple[Floats, Bools]:
    """The conditional logit's estimates with moderate spreads, and which log-normals have the wrong sign."""
    likelihood = _likelihood(model)
    mixing, random = likelihood.mixing, likelihood.random.means
    forms = model.to_user[list(mixing.features)]
    errors = np.sqrt((forms @ plain.inverse * forms).sum(axis=1)) / mixing.scales
    start = likelihood.with_spreads(np.linalg.solve(likelihood.basis, plain.theta))
    sizes = mixing.signs * start[random]
    start[random] = np.where(mixing.signs, np.log(np.maximum(sizes, errors)), start[random])
    return start, sizes < -_SURELY_WRONG * errors


def climb_mixed(model: ChoiceModel, plain: Optimum, chunks: Chunks[Chunk], variances: Floats) -> Climb:
    mixing = _learn_mixing(model, _typical_variances(model, chunks, variances))
    model = replace(model, mixing=mixing)
    limit = plain.limit and _limit(model, plain.limit)
    start, wrong = _start(model, plain)
    for index in np.flatnonzero(wrong):
        raise _wrong_sign(_random_names(model)[index], mixing.signs[index])
    chunks = marked(model, plain, chunks)
    # A few draws may lead astray where many do not.
    with suppress(ConvergenceError):
        return _search_with_few_draws(model, chunks, limit, start)._replace(start=start)
    return settle_mixed(model, chunks, limit, start, None)


def _search_with_few_draws(model: ChoiceModel, chunks: Chunks[Chunk], limit: Limit | None, start: Floats) -> Climb:
    """Look for peaks with few draws, and climb each with all of them."""
    likelihood = _likelihood(model)
    mixing, width = likelihood.mixing, likelihood.width
    few = replace(model, mixing=replace(mixing, draws=min(_FEW_DRAWS, mixing.draws))).likelihood
    rows, columns = mixing.entries
    # Correlations would fit the noise of so few draws, so they wait.
    inner, start = holding(few, limit, start, np.append(np.zeros(width, bool), rows != columns))
    climbs: list[Climb] = []

    def unsigned(theta: Floats) -> Floats:
        return np.append(theta[:width], np.abs(theta[width:]))

    def known_peak(theta: Floats, information: Information) -> Optimum | None:
        gaps = [(climb.optimum, unsigned(theta) - unsigned(climb.optimum.theta)) for climb in climbs]
        return next((optimum for optimum, gap in gaps if abs(gap @ (information @ gap)) < _RIPPLE), None)

    def finish(free: Floats, _: Information | None) -> Optimum:
        theta = unsigned(inner.expand(free))
        information = few.total(theta, chunks, True).information
        if known := known_peak(theta, information):
            return known
        climb = settle_mixed(model, chunks, limit, theta, information)
        if known := known_peak(climb.optimum.theta, information):
            return known
        climbs.append(climb)
        return climb.optimum

    best = highest_peak(inner, chunks, [start[inner.free]], None, finish)
    climb = next(climb for climb in climbs if climb.optimum.point is best.point)
    peaks = tuple(peak for peak in best.other_peaks if best.value - peak.value > _RIPPLE_HEIGHT)
    # A height that few draws gave says nothing against one from all of them.
    return climb._replace(optimum=replace(best, other_peaks=peaks, higher_slope=None))


def _random_names(model: ChoiceModel) -> list[str]:
    assert model.mixing is not None
    return [model.labels[feature].text for feature in model.mixing.features]


def _watch_tastes(model: ChoiceModel, theta: Floats) -> None:
    likelihood, names = _likelihood(model), _random_names(model)
    for index in np.flatnonzero(likelihood.random.vanishing(theta)):
        raise _wrong_sign(names[index], likelihood.mixing.signs[index])
    if (wild := likelihood.random.exploding(theta)).any():
        raise ConvergenceError(
            f"The spread of {listing(np.array(names)[wild])} grows without limit, so no estimate exists. Make fewer "
            "coefficients random, use more `draws`, or give `panel` if people made several choices."
        )


def _spread_parameters(likelihood: MixedLikelihood, coefficients: Bools) -> Bools:
    """The parameters that load on these random coefficients' draws."""
    return np.append(np.zeros(likelihood.width, bool), coefficients[likelihood.mixing.entries[1]])


def _unsupported_spreads(likelihood: MixedLikelihood, chunks: Chunks[Chunk], optimum: Optimum, free: Bools) -> Bools:
    """Which free spreads are within a standard error of zero, and have their maximum there.

    Simulation noise tilts the likelihood at a spread of zero, so its maximum is never exactly there. The curvature
    decides: it is the score for the variance.
    """
    diagonal = likelihood.random.diagonal
    small = free & (optimum.theta[diagonal] ** 2 < optimum.inverse.diagonal()[diagonal])
    unsupported = np.zeros(len(free), bool)
    for index in np.flatnonzero(small):
        own = _spread_parameters(likelihood, np.arange(len(free)) == index)
        value, _, information = likelihood.total(optimum.theta * ~own, chunks, True)
        is_maximum = np.linalg.eigvalsh(np.asarray(information)[np.ix_(own, own)])[0] > 0
        unsupported[index] = is_maximum and value > optimum.value - _NEGLIGIBLE_FALL
    return unsupported


def settle_mixed(
    model: ChoiceModel, chunks: Chunks[Chunk], limit: Limit | None, theta: Floats, guess: Information | None
) -> Climb:
    """Climb to the maximum, holding at zero the spreads that the data do not support. Their signs mean nothing."""
    likelihood, names, start = _likelihood(model), _random_names(model), theta
    zero = np.zeros(len(names), bool)
    while True:
        held = _spread_parameters(likelihood, zero)
        inner, theta = holding(likelihood, limit, theta * ~held, held)
        own_guess = None if guess is None else inner.restrict_matrix(guess)
        point = reach(inner, chunks, theta[inner.free], partial(_watch_tastes, model), own_guess)
        optimum = Optimum(point, limit, inner, start)
        theta = optimum.theta
        unsupported = _unsupported_spreads(likelihood, chunks, optimum, ~zero)
        if not unsupported.any():
            break
        zero |= unsupported
        guess = np.asarray(inner.expand_covariance(np.asarray(point.total.information)))
    if optimum.point.solver.least_pivot <= FLAT:
        raise ConvergenceError(
            f"The data do not identify the distribution of {listing(names)}. Make fewer coefficients random, or give "
            "`panel` if people made several choices."
        )
    warnings = [
        f"{name!r} varies only in step with the other random coefficients: their covariance is singular, on its bound."
        if likelihood.mixing.factor(theta)[index].any()
        else f"sd[{name}] = 0, its lower bound: the coefficient does not vary, and the fit is that with it fixed."
        for index, name in enumerate(names)
        if zero[index]
    ]
    notes = [
        f"The coefficient of {name!r} is {'exp(b)' if sign > 0 else '-exp(b)'}, where b is normal. "
        "Its rows give b's mean and sd."
        for name, sign in zip(names, likelihood.mixing.signs.tolist(), strict=True)
        if sign
    ]
    return Climb(replace(model, estimates=theta), optimum, start, held, warnings, notes)
