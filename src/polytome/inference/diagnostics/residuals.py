"""Observed outcomes against their fitted distributions, and draws from those distributions."""

import numpy as np
from scipy.special import betainc, ndtri, xlogy

from polytome.arrays import Array, Floats
from polytome.errors import OptionError, require_choice
from polytome.families.counts import Count
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel

KINDS = ("response", "pearson", "deviance", "quantile")


def check_kind(model: RowModel, kind: str) -> None:
    require_choice("kind", kind, KINDS)
    if kind == "quantile" and len(model.outcome.variables) > 1:
        raise OptionError("Counts of several categories have no quantile residual. Use kind='pearson' or 'deviance'.")


def residual_labels(model: RowModel, kind: str) -> tuple[str, ...]:
    """The outcomes that each have a residual of this kind, or nothing where a row has a single one."""
    return model.outcomes if kind in ("response", "pearson") else ()


def residual_values(
    fitted: Fitted[RowModel], kind: str, y: Array, eta: Floats, mean: Floats, precision: Floats, uniform: Floats
) -> Floats:
    """Residuals (K, n) or (1, n). `mean` is the family's response, and `precision` the analytic weights."""
    family = fitted.model.family
    if isinstance(family, Count):
        return _of_counts(family, kind, y, eta, mean[0], uniform)[None]
    if family.quadratic:
        scaled = (y - mean) * (1.0 if kind == "response" else np.sqrt(precision))
        return scaled / fitted.residual_variance.sigma if kind == "quantile" else scaled
    if family.outcomes:
        return _of_categories(kind, y, mean, uniform)
    # The chance of no event comes from the likelihood, since one less the mean would round to zero.
    chances = np.concatenate([np.exp(family.terms(np.zeros(mean.shape[1]), eta, False).value)[None], mean])
    if kind == "quantile":
        return _of_categories(kind, y, chances, uniform) if y.ndim == 1 else _of_successes(y, chances, uniform)[None]
    observed = _indicators(y, 2)
    gap = observed[1:] * chances[0] - observed[0] * chances[1]
    people = observed.sum(axis=0)
    if kind == "deviance":
        return np.sign(gap) * _of_categories(kind, y, chances, uniform)
    return gap / people if kind == "response" else _standardised(gap, people * chances.prod(axis=0))


def _indicators(y: Array, categories: int) -> Floats:
    return (np.arange(categories)[:, None] == y).astype(float) if y.ndim == 1 else y


def _standardised(gap: Floats, variance: Floats) -> Floats:
    """An outcome that was certain, and happened, has no residual."""
    return np.where((np.abs(gap) < 1e-12) & (variance < 1e-12), 0.0, gap / np.sqrt(variance))


def _normal_score(below: Floats, mass: Floats, above: Floats, uniform: Floats) -> Floats:
    """The randomised quantile residual of Dunn and Smyth (1996), found in the smaller tail."""
    lower, upper = below + uniform * mass, above + (1 - uniform) * mass
    return np.where(lower < upper, ndtri(lower), -ndtri(upper))


def _of_categories(kind: str, y: Array, chances: Floats, uniform: Floats) -> Floats:
    observed = _indicators(y, len(chances))
    people = observed.sum(axis=0)
    if kind == "response":
        return observed / people - chances
    if kind == "pearson":
        return _standardised(observed - people * chances, people * chances)
    if kind == "deviance":
        terms = np.where(observed > 0, xlogy(observed, observed / (people * chances)), 0.0)
        return np.sqrt(2 * np.maximum(terms.sum(axis=0, keepdims=True), 0.0))
    side = np.sign(np.arange(len(chances))[:, None] - y)
    below, mass, above = (chances.sum(axis=0, where=side == sign) for sign in (-1, 0, 1))
    return _normal_score(below, mass, above, uniform)[None]


def _between_tails(strict: tuple[Floats, Floats], loose: tuple[Floats, Floats], uniform: Floats) -> Floats:
    """From P(Y <= k) and P(Y > k), at one less than the count observed and at that count."""
    mass = np.where(strict[0] < 0.5, loose[0] - strict[0], strict[1] - loose[1])
    return _normal_score(strict[0], np.maximum(mass, 0.0), loose[1], uniform)


def _of_successes(y: Array, chances: Floats, uniform: Floats) -> Floats:
    def tails(failures: Floats, successes: Floats) -> tuple[Floats, Floats]:
        inside = (successes >= 0) & (failures > 0)
        below, above = betainc(failures, successes + 1, chances[0]), betainc(successes + 1, failures, chances[1])
        return np.where(inside, below, successes >= 0), np.where(inside, above, successes < 0)

    return _between_tails(tails(y[0] + 1, y[1] - 1), tails(y[0], y[1]), uniform)


def _of_counts(family: Count, kind: str, y: Floats, eta: Floats, mean: Floats, uniform: Floats) -> Floats:
    if kind == "response":
        return y - mean
    if kind == "pearson":
        return _standardised(y - mean, family.variance(eta))
    if kind == "deviance":
        gap = family.saturated(y, eta) - family.terms(y, eta, False).value
        return np.sign(y - mean) * np.sqrt(2 * np.maximum(gap, 0.0))
    below, above = family.tails(np.maximum(y - 1, 0), eta)
    return _between_tails((np.where(y > 0, below, 0.0), np.where(y > 0, above, 1.0)), family.tails(y, eta), uniform)


def draw_outcomes(
    fitted: Fitted[RowModel], y: Array, eta: Floats, mean: Floats, precision: Floats, rng: np.random.Generator
) -> Array:
    """New outcomes, encoded like `y`, which gives each grouped row its number of people."""
    family = fitted.model.family
    if isinstance(family, Count):
        return family.draw(eta, rng)
    if family.quadratic:
        return rng.normal(mean[0], fitted.residual_variance.sigma / np.sqrt(precision))
    chances = mean if family.outcomes else np.concatenate([1 - mean, mean])
    if y.ndim > 1:
        return rng.multinomial(y.sum(axis=0).astype(np.int64), (chances / chances.sum(axis=0)).T).T.astype(float)
    cumulative = np.cumsum(chances, axis=0)
    return (cumulative[:-1] <= rng.random(len(y)) * cumulative[-1]).sum(axis=0)
