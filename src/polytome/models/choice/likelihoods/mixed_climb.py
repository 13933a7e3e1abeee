"""From the conditional logit to the mixed logit, whose spreads may be zero."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import Optimum
from polytome.engine.separation.cone import Limit, project
from polytome.errors import ConvergenceError, OptionError, listing, suggestion
from polytome.models.choice.likelihoods.climb import FLAT, Climb, holding, marked, reach
from polytome.models.choice.likelihoods.mixed import Mixing
from polytome.models.choice.model import ChoiceModel

_FEW_DRAWS = 64


def _learn_mixing(model: ChoiceModel, variances: Floats) -> Mixing:
    own, labels = model.specification.own, model.labels
    chosen: dict[int, str] = {}
    for name, distribution in own["random"].items():
        wanted = "".join(name.replace("`", "").split())
        found = [f for f, label in labels.items() if wanted in ("".join(x.split()) for x in (label.text, label.term))]
        if not found:
            known = dict.fromkeys(text for label in labels.values() for text in (label.term, label.text))
            raise OptionError(f"`random` names {name!r}, which is not a term of the model. {suggestion(name, known)}")
        if not (found := [feature for feature in found if feature in model.features]):
            raise OptionError(
                f"`random` names {name!r}, which is not identified: within choice sets it is constant, or repeats "
                "other terms. Remove it, or give a chooser's own variable in `individual`."
            )
        for feature in found:
            if chosen.setdefault(feature, distribution) != distribution:
                raise OptionError(f"`random` gives {labels[feature].text!r} two distributions. Give it one.")
    features = [feature for feature in labels if feature in chosen]
    columns = np.linalg.inv(model.to_user[model.features])[:, np.searchsorted(model.features, features)]
    scales = np.einsum("pk,pq,qk->k", columns, variances, columns) ** -0.5
    distributions = tuple(chosen[feature] for feature in features)
    return Mixing(tuple(features), distributions, tuple(scales.tolist()), own["correlated"], own["draws"], own["seed"])


def _wrong_sign(name: str, sign: float) -> ConvergenceError:
    kind, other = ("positive", "negative_lognormal") if sign > 0 else ("negative", "lognormal")
    return ConvergenceError(
        f"The coefficient of {name!r} is {kind} for everyone under its distribution, but the data drive it to zero "
        f"or beyond. Use {other!r} or 'normal' for it."
    )


def climb_mixed(model: ChoiceModel, plain: Optimum, chunks: Chunks[Chunk], variances: Floats) -> Climb:
    mixing = _learn_mixing(model, variances)
    model = replace(model, mixing=mixing)
    likelihood: Any = model.likelihood
    names, forms = _random_names(model), model.to_user[list(mixing.features)]
    means, limit = slice(likelihood.fixed, likelihood.width), None
    if plain.limit is not None:
        if (moved := project(forms, plain.limit.space).any(axis=1)).any():
            raise ConvergenceError(
                f"Separation: {listing(np.array(names)[moved])} predicts some choices perfectly, so its mean is "
                "infinite and it has no spread. Remove it from `random`."
            )
        space = np.zeros((likelihood.size, plain.limit.space.shape[1]))
        space[: likelihood.fixed] = project(np.linalg.inv(likelihood.basis), plain.limit.space)[: likelihood.fixed]
        limit = replace(plain.limit, space=space)

    start = np.pad(np.linalg.solve(likelihood.basis, plain.theta), (0, likelihood.size - likelihood.width))
    errors = np.sqrt((forms @ plain.inverse * forms).sum(axis=1)) / mixing.scales
    for index in np.flatnonzero(mixing.signs * start[means] < -3 * errors):
        raise _wrong_sign(names[index], mixing.signs[index])
    rows, columns = mixing.entries
    start[likelihood.width :][rows == columns] = np.where(mixing.signs, 0.5, 0.3 + 0.3 * np.abs(start[means]))
    start[means] = np.where(mixing.signs, np.log(np.maximum(mixing.signs * start[means], errors)), start[means])

    chunks, theta, guess = marked(model, plain, chunks), start, None
    few = replace(model, mixing=replace(mixing, draws=min(_FEW_DRAWS, mixing.draws))).likelihood
    try:
        # Correlations would fit the noise of so few draws, so they wait.
        inner, theta = holding(few, limit, start, np.append(np.zeros(likelihood.width, bool), rows != columns))
        first = reach(inner, chunks, theta, partial(_watch_tastes, model), rough=True)
        theta = inner.expand(first.theta + first.step) if first.solver.least_pivot > FLAT else start
        theta = np.append(theta[: likelihood.width], np.abs(theta[likelihood.width :]))
        guess = few.total(theta, chunks, True).information
    except ConvergenceError:
        theta = start  # A few draws may lead astray where many do not.
    return settle_mixed(model, chunks, limit, theta, guess)._replace(start=start)


def _random_names(model: ChoiceModel) -> list[str]:
    assert model.mixing is not None
    return [model.labels[feature].text for feature in model.mixing.features]


def _watch_tastes(model: ChoiceModel, theta: Floats) -> None:
    likelihood: Any = model.likelihood
    mixing, names = likelihood.mixing, _random_names(model)
    means, spreads = theta[likelihood.fixed : likelihood.width], np.linalg.norm(mixing.factor(theta), axis=1)
    for index in np.flatnonzero((mixing.signs != 0) & (means + 3 * spreads < -12)):
        raise _wrong_sign(names[index], mixing.signs[index])
    if (wild := spreads > np.where(mixing.signs, 20, 500)).any():
        raise ConvergenceError(
            f"The spread of {listing(np.array(names)[wild])} grows without limit, so no estimate exists. Make fewer "
            "coefficients random, use more `draws`, or give `panel` if people made several choices."
        )


def settle_mixed(
    model: ChoiceModel, chunks: Chunks[Chunk], limit: Limit | None, theta: Floats, guess: Floats | None
) -> Climb:
    """Climb to the maximum, holding at zero the spreads that the data do not support. Their signs mean nothing.

    Simulation noise tilts the likelihood at a spread of zero, so its maximum is never exactly there. The curvature
    decides: it is the score for the variance.
    """
    likelihood: Any = model.likelihood
    rows, columns = likelihood.mixing.entries
    names, width, start = _random_names(model), likelihood.width, theta
    diagonal = width + np.flatnonzero(rows == columns)
    zero = np.zeros(len(names), bool)
    while True:
        held = np.append(np.zeros(width, bool), zero[columns])
        inner, theta = holding(likelihood, limit, theta * ~held, held)
        optimum = Optimum(reach(inner, chunks, theta, partial(_watch_tastes, model), guess), limit, inner, start)
        theta, found = optimum.theta, np.zeros(len(names), bool)
        for index in np.flatnonzero(~zero & (theta[diagonal] ** 2 < optimum.inverse.diagonal()[diagonal])):
            column = np.append(np.zeros(width, bool), columns == index)
            value, _, information = likelihood.total(theta * ~column, chunks, True)
            found[index] = value > optimum.value - 2 and np.linalg.eigvalsh(information[np.ix_(column, column)])[0] > 0
        if not found.any():
            break
        zero, guess = zero | found, inner.expand_covariance(optimum.point.total.information)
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
        f"The coefficient of {name!r} is {'-' * (sign < 0)}exp(b), where b is normal. Its rows give b's mean and sd."
        for name, sign in zip(names, likelihood.mixing.signs.tolist(), strict=True)
        if sign
    ]
    return Climb(replace(model, estimates=theta), optimum, start, held, warnings, notes)
