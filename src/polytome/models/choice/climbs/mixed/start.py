"""The conditional logit's estimates and its separation, in the mixed logit's parameters."""

from dataclasses import replace

import numpy as np

from polytome.arrays import Floats
from polytome.engine.optimum import Optimum
from polytome.engine.separation.cone import Limit, project
from polytome.errors import ConvergenceError, listing
from polytome.models.choice.likelihoods.mixed import MixedLikelihood
from polytome.models.choice.model import ChoiceModel

# A climb starts from spreads of the size that studies find: this much, and the same share of the mean's size.
_MODERATE_SPREAD = 0.3
_MODERATE_LOG_SPREAD = 0.5
# A mean this many standard errors on the wrong side of zero rules a log-normal out.
_SURELY_WRONG = 3


def _own_features(likelihood: MixedLikelihood) -> list[int]:
    """The features of the coefficients that follow the plain ones: a price that does not vary, then the random ones."""
    money, features = likelihood.mixing.money, likelihood.mixing.features
    return [*features] if money is None or money in features else [money, *features]


def wrong_sign(model: ChoiceModel, coefficient: int) -> ConvergenceError:
    likelihood = model.mixed
    name = model.labels[_own_features(likelihood)[coefficient - likelihood.fixed]].text
    if coefficient == likelihood.random.money:
        return ConvergenceError(
            f"With `wtp`, everyone dislikes a higher {name!r}, but the data drive its coefficient to zero or beyond. "
            "Name a cost in `wtp`, or leave it out."
        )
    is_positive = likelihood.random.signs[coefficient] > 0
    kind, other = ("positive", "negative_lognormal") if is_positive else ("negative", "lognormal")
    return ConvergenceError(
        f"The coefficient of {name!r} is {kind} for everyone under its distribution, but the data drive it to zero "
        f"or beyond. Use {other!r} or 'normal' for it."
    )


def mixed_limit(model: ChoiceModel, plain: Limit) -> Limit:
    """The conditional logit's directions of separation, in the mixed logit's parameters."""
    likelihood = model.mixed
    features = np.array(_own_features(likelihood), np.intp)
    if names := [
        model.labels[each].text for each in features[project(model.to_user[features], plain.space).any(axis=1)]
    ]:
        raise ConvergenceError(
            f"Separation: {listing(names)} predicts some choices perfectly, so its mean is infinite and it has no "
            f"spread. Remove it from `random`{'' if model.options.wtp is None else ' and `wtp`'}."
        )
    space = np.zeros((likelihood.size, plain.space.shape[1]))
    space[: likelihood.fixed] = project(np.linalg.inv(likelihood.basis), plain.space)[: likelihood.fixed]
    return replace(plain, space=space)


def safe_start(model: ChoiceModel, plain: Optimum) -> Floats:
    """The conditional logit's estimates, with moderate spreads."""
    likelihood = model.mixed
    random, inverse = likelihood.random, np.linalg.inv(likelihood.basis)
    means, errors = inverse @ plain.theta, np.sqrt(np.abs((inverse @ plain.inverse * inverse).sum(axis=1)))
    logs = random.exponentials
    sizes = random.signs[logs] * means[logs]
    for coefficient in logs[sizes < -_SURELY_WRONG * errors[logs]]:
        raise wrong_sign(model, coefficient)
    means[logs] = np.maximum(sizes, errors[logs])
    if random.money is not None:
        means[np.arange(len(means)) != random.money] /= means[random.money]
    means[logs] = np.log(means[logs])
    return _with_spreads(likelihood, np.pad(means, (0, likelihood.size - len(means))))


def _with_spreads(likelihood: MixedLikelihood, theta: Floats, multiple: float = 1.0) -> Floats:
    """Theta's means, with independent spreads that are a multiple of a moderate size."""
    random = likelihood.random
    of_normals = _MODERATE_SPREAD * (1 + np.abs(random.matrix(theta)[random.fixed :, 0]))
    theta = theta * (random.columns == 0)
    theta[random.diagonal] = multiple * np.where(likelihood.mixing.signs, _MODERATE_LOG_SPREAD, of_normals)
    return theta


def wide_tastes(likelihood: MixedLikelihood, theta: Floats) -> Floats:
    """Tastes that vary widely. Larger coefficients go with them, since the logit's own noise then explains less."""
    random, scaled = likelihood.random, theta.copy()
    if random.money is None:
        scaled[random.signs[random.owners] == 0] *= 2
    else:
        scaled[random.money] += np.log(2)
    return _with_spreads(likelihood, scaled, 3.0)
