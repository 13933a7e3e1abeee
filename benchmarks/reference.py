"""Likelihoods written from the textbooks, and a many-start SciPy maximiser. Nothing here uses polytome.

A log-probability takes the outcome (n,) and the predictors (M, ..., n), and gives (..., n). Its derivatives are central
differences in the predictors, so a new family needs no calculus.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

Floats = np.ndarray
LogProbability = Callable[[Floats, Floats], Floats]


def log1mexp(z: Floats) -> Floats:
    """log(1 - exp(z))"""
    return np.log(-np.expm1(z))


def _log_cloglog(z: Floats) -> Floats:
    return np.where(z < -30, z, log1mexp(-np.exp(z)))


def _log_cauchy(z: Floats) -> Floats:
    return np.log(np.arctan2(1, -z) / np.pi)


# For each link, log F(z) and log(1 - F(z)).
LINKS = {
    "logit": (special.log_expit, lambda z: special.log_expit(-z)),
    "probit": (special.log_ndtr, lambda z: special.log_ndtr(-z)),
    "cloglog": (_log_cloglog, lambda z: -np.exp(z)),
    "loglog": (lambda z: -np.exp(-z), lambda z: _log_cloglog(-z)),
    "cauchit": (_log_cauchy, lambda z: _log_cauchy(-z)),
}


def _of_outcome(y: Floats, logs: Floats) -> Floats:
    return np.choose(y.astype(int), logs)


def binomial(link: str, trials: int) -> LogProbability:
    below, above = LINKS[link]

    def log_probability(y: Floats, eta: Floats) -> Floats:
        successes = np.where(y > 0, y * below(eta[0]), 0)
        failures = np.where(y < trials, (trials - y) * above(eta[0]), 0)
        return np.log(special.comb(trials, y)) + successes + failures

    return log_probability


def softmax(y: Floats, utilities: Floats) -> Floats:
    return _of_outcome(y, utilities) - np.logaddexp.reduce(utilities)


def multinomial(y: Floats, eta: Floats) -> Floats:
    return softmax(y, np.concatenate([np.zeros_like(eta[:1]), eta]))


def multinomial_probit(y: Floats, eta: Floats) -> Floats:
    """Three outcomes. The trapezoidal rule over the winner's error, about the place that best closes its gaps."""
    utilities = np.concatenate([np.zeros_like(eta[:1]), eta])
    own = _of_outcome(y, utilities)
    first, second = own - _of_outcome((y + 1) % 3, utilities), own - _of_outcome((y + 2) % 3, utilities)
    centre = np.maximum.reduce([np.zeros_like(own), -first / 2, -second / 2, -(first + second) / 3])
    step = 0.5
    errors = np.add.outer(np.arange(-7, 8, step), centre)
    heights = special.log_ndtr(errors + first) + special.log_ndtr(errors + second) - errors**2 / 2
    return special.logsumexp(heights, axis=0) + np.log(step / np.sqrt(2 * np.pi))


def cumulative(link: str) -> LogProbability:
    """Three levels. The predictors are x'b, the first threshold, and the log of the distance to the second."""
    below, above = LINKS[link]

    def log_probability(y: Floats, eta: Floats) -> Floats:
        low = eta[1] - eta[0]
        high = low + np.exp(eta[2])
        from_left = below(high) + log1mexp(below(low) - below(high))
        from_right = above(low) + log1mexp(above(high) - above(low))
        return _of_outcome(y, [below(low), np.where(low > 0, from_right, from_left), above(high)])

    return log_probability


def location_scale(link: str) -> LogProbability:
    """As `cumulative`, with the log of the spread as a second predictor."""
    plain = cumulative(link)

    def log_probability(y: Floats, eta: Floats) -> Floats:
        location, log_spread, threshold, log_distance = eta
        # Below this a row is certain, and its precision would overflow.
        log_spread = np.maximum(log_spread, -100)
        precision = np.exp(-log_spread)
        # A narrower level has a probability in proportion to its width, which a difference would lose.
        log_width = log_distance - log_spread
        held = np.maximum(log_width, -15)
        return plain(y, np.array([location * precision, threshold * precision, held])) + (y == 1) * (log_width - held)

    return log_probability


def stereotype(y: Floats, eta: Floats) -> Floats:
    """Four levels. The predictors are x'b, three intercepts, and the two inner scores."""
    return multinomial(y, eta[1:4] + np.array([eta[4] * eta[0], eta[5] * eta[0], eta[0]]))


def continuation(link: str) -> LogProbability:
    stop, go_on = LINKS[link]

    def log_probability(y: Floats, eta: Floats) -> Floats:
        first, second = eta[1:] - eta[0]
        return _of_outcome(y, [stop(first), go_on(first) + stop(second), go_on(first) + go_on(second)])

    return log_probability


def adjacent(y: Floats, eta: Floats) -> Floats:
    return multinomial(y, np.cumsum(eta[0] - eta[1:], axis=0))


def normal(y: Floats, eta: Floats) -> Floats:
    """The second predictor is the log of the standard deviation."""
    return -0.5 * ((y - eta[0]) * np.exp(-eta[1])) ** 2 - eta[1] - 0.5 * np.log(2 * np.pi)


def poisson(y: Floats, eta: Floats) -> Floats:
    return y * eta[0] - np.exp(eta[0]) - special.gammaln(y + 1)


def negbin(y: Floats, eta: Floats) -> Floats:
    """The last predictor is the root of alpha, which makes a maximum at alpha = 0 an ordinary one."""
    size = 1 / (eta[-1][..., :1] ** 2 + 1e-14)
    exact = special.gammaln(y + size) - special.gammaln(size) - y * np.log(size)
    stirling = (size + y - 0.5) * np.log1p(y / size) - y - y / (12 * size * (size + y))
    rising = np.where(size > 1000, stirling, exact)
    return rising + y * eta[0] - (size + y) * np.logaddexp(0, eta[0] - np.log(size)) - special.gammaln(y + 1)


def _log_rising(y: Floats, start: Floats, step: Floats) -> Floats:
    """The sum over j < y of log(start + j step)."""
    size = start / step
    exact = special.gammaln(y + size) - special.gammaln(size) + y * np.log(step)
    stirling = (size + y - 0.5) * np.log1p(y / size) - y - y / (12 * size * (size + y)) + y * np.log(start)
    return np.where(y > 0, np.where(size > 1000, stirling, exact), 0)


def nb1(y: Floats, eta: Floats) -> Floats:
    """The last predictor is the root of alpha."""
    held, alpha = np.maximum(eta[0], -200), eta[-1][..., :1] ** 2 + 1e-14
    mean, below_floor = np.exp(held), np.where(y > 0, eta[0] - held, 0)
    return _log_rising(y, mean, alpha) - (y + mean / alpha) * np.log1p(alpha) - special.gammaln(y + 1) + below_floor


def beta_binomial(trials: int) -> LogProbability:
    """The last predictor is the root of rho / (1 - rho)."""

    def log_probability(y: Floats, eta: Floats) -> Floats:
        held, theta = eta[0].clip(-200, 200), eta[-1][..., :1] ** 2 + 1e-14
        both = _log_rising(y, special.expit(held), theta) + _log_rising(trials - y, special.expit(-held), theta)
        beyond = np.where(np.where(held < 0, y > 0, y < trials), np.abs(eta[0] - held), 0)
        return np.log(special.comb(trials, y)) + both - _log_rising(np.array(trials), np.ones(1), theta) - beyond

    return log_probability


def fractional(y: Floats, eta: Floats) -> Floats:
    """A quasi-likelihood."""
    return y * special.log_expit(eta[0]) + (1 - y) * special.log_expit(-eta[0])


def truncated(count: LogProbability) -> LogProbability:
    def log_probability(y: Floats, eta: Floats) -> Floats:
        # Below this a positive count is surely 1, and the difference of logs has no digits left.
        floored = np.concatenate([np.maximum(eta[:1], -200), eta[1:]])
        # With a linear variance it has a logarithmic series instead, which a smaller mean leaves as it is.
        below_floor = 0 if count is nb1 else (y - 1) * (eta[0] - floored[0])
        return count(y, floored) - log1mexp(count(0 * y, floored)) + below_floor

    return log_probability


def hurdle(count: LogProbability) -> LogProbability:
    positive = truncated(count)
    return lambda y, eta: np.where(y > 0, special.log_expit(eta[1]) + positive(y, eta), special.log_expit(-eta[1]))


def zero_inflated(count: LogProbability) -> LogProbability:
    def log_probability(y: Floats, eta: Floats) -> Floats:
        drawn = special.log_expit(-eta[1]) + count(y, eta)
        return np.where(y > 0, drawn, np.logaddexp(drawn, special.log_expit(eta[1])))

    return log_probability


def nested(y: Floats, eta: Floats) -> Floats:
    """Three utilities, of which the last two share a nest, and the log of its dissimilarity.

    The utilities are already divided by it. Otherwise a slope towards a dissimilarity of zero would look like a peak.
    """
    within = eta[1:3]
    inclusive = np.logaddexp.reduce(within)
    log_odds = np.exp(eta[3]) * (inclusive - eta[0])
    return _of_outcome(y, [special.log_expit(-log_odds), *(special.log_expit(log_odds) + (within - inclusive))])


# The information (M, M, ..., n) of a row, for Firth's penalty.


def poisson_information(eta: Floats) -> Floats:
    return np.exp(eta)[None]


def logit_information(eta: Floats) -> Floats:
    shares = special.softmax(np.concatenate([np.zeros_like(eta[:1]), eta]), axis=0)
    information = -shares[1:, None] * shares[1:]
    for index in range(len(eta)):
        information[index, index] = shares[index + 1] * np.delete(shares, index + 1, axis=0).sum(axis=0)
    return information


@dataclass(frozen=True)
class Objective:
    """A weighted log-likelihood whose predictors are `design @ theta + offset`."""

    log_probability: LogProbability
    y: Floats
    design: Floats
    """(M, n, parameters)"""
    offset: Floats
    weights: Floats
    information: Callable[[Floats], Floats] | None = None
    """Given for Firth's penalty only."""

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        eta = self.design @ theta + self.offset
        count = len(eta)
        steps = 1e-5 + 1e-9 * np.abs(eta)
        shifts = np.hstack([np.zeros((count, 1)), np.eye(count), -np.eye(count)])
        around = eta[:, None] + shifts[:, :, None] * steps[:, None]
        rows = self.log_probability(self.y, around) * self.weights
        value = rows[0].sum()
        if self.information is not None:
            by_row = self.information(around) * self.weights
            weighted = np.einsum("abn,bnq->anq", by_row[:, :, 0], self.design)
            matrix = np.tensordot(self.design, weighted, ([0, 1], [0, 1]))
            sign, log_determinant = np.linalg.slogdet(matrix)
            if not sign > 0 or not np.isfinite(log_determinant):
                return -np.inf, np.zeros(len(theta))
            value += log_determinant / 2
            covariance = np.einsum("anp,bnp->abn", self.design @ np.linalg.inv(matrix), self.design)
            rows = rows + np.einsum("abn,abkn->kn", covariance, by_row) / 2
        scores = (rows[1 : count + 1] - rows[count + 1 :]) / (2 * steps)
        return float(value), np.tensordot(scores, self.design, 2)


@dataclass(frozen=True)
class MixedLogit:
    """The first coefficient is normal between people, and the last parameter is its standard deviation."""

    y: Floats
    design: Floats
    """(alternatives, choices, parameters), with a last column of zeros."""
    turns: int
    nodes: int = 61
    """Enough to find a peak. A far value makes the integrand a step, and then its height takes many more."""

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        nodes = np.linspace(-5, 5, self.nodes)
        x = self.design - self.design[self.y, np.arange(len(self.y))]
        utilities = (x @ theta)[..., None] + theta[-1] * x[..., :1] * nodes
        top = utilities.max(axis=0)
        shares = np.exp(utilities - top)
        totals = shares.sum(axis=0)
        by_person = -(top + np.log(totals)).reshape(-1, self.turns, len(nodes)).sum(axis=1)
        by_person += special.log_softmax(-(nodes**2) / 2)
        values = np.logaddexp.reduce(by_person, axis=1)
        shares *= np.repeat(np.exp(by_person - values[:, None]), self.turns, axis=0) / totals
        gradient = -np.tensordot(shares.sum(axis=2), x, 2)
        gradient[-1] = -np.sum(shares @ nodes * x[..., 0])
        return float(values.sum()), gradient


@dataclass(frozen=True)
class RandomEffects:
    """Normal effects for each group, by the trapezoid rule on a fixed grid. Their Cholesky factor ends theta."""

    log_probability: LogProbability
    y: Floats
    fixed_design: Floats
    """(M, n, fixed parameters)"""
    loadings: Floats
    """(M, n, effects)"""
    starts: Floats
    """Each group's first row."""
    step: float

    @property
    def design(self) -> Floats:
        """What each parameter multiplies, for the maximiser's sense of scale."""
        rows, _ = np.tril_indices(self.loadings.shape[2])
        return np.concatenate([self.fixed_design, self.loadings[:, :, rows]], axis=2)

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        count, _, width = self.loadings.shape
        axis = np.arange(-7, 7.01, self.step)
        nodes = np.stack(np.meshgrid(*[axis] * width), axis=-1).reshape(-1, width)
        nodes = nodes[np.linalg.norm(nodes, axis=1) < (7 if width == 1 else 5.5)]
        cholesky, entries = np.zeros((width, width)), np.tril_indices(width)
        fixed, cholesky[entries] = np.split(theta, [self.fixed_design.shape[2]])
        eta = (self.fixed_design @ fixed)[:, None] + (self.loadings @ cholesky @ nodes.T).swapaxes(1, 2)
        logs = np.add.reduceat(self.log_probability(self.y, eta), self.starts, axis=1)
        logs = np.nan_to_num(logs, nan=-np.inf) + special.log_softmax(-(nodes**2).sum(axis=1) / 2)[:, None]
        posterior = np.repeat(special.softmax(logs, axis=0), np.diff(self.starts, append=len(self.y)), axis=1)
        steps = 1e-5 * np.eye(count)[:, :, None, None]
        rises = [self.log_probability(self.y, eta + step) - self.log_probability(self.y, eta - step) for step in steps]
        scores = np.where(posterior > 1e-100, posterior * rises, 0.0) / 2e-5
        of_cholesky = np.einsum("mnb,mna->ab", scores.swapaxes(1, 2) @ nodes, self.loadings)[entries]
        gradient = np.append(np.tensordot(scores.sum(axis=1), self.fixed_design, 2), of_cholesky)
        return float(special.logsumexp(logs, axis=0).sum()), gradient


AnyObjective = Objective | MixedLogit | RandomEffects


class Answer(NamedTuple):
    peak: float
    """The highest clear, finite maximum, or minus infinity."""
    highest: float
    """The highest value met, which may lie on the way to infinity."""
    theta: list[float]


def _climb(objective: AnyObjective, start: Floats, units: Floats) -> tuple[float, Floats]:
    scale = max(abs(objective(0 * start + 1e-3 * units.min())[0]), 1.0)
    scale = scale / 10 if np.isfinite(scale) else 1.0

    def loss(point: Floats) -> tuple[float, Floats]:
        value, gradient = objective(point * units)
        if not np.isfinite(value + gradient.sum()):
            return 1e30, np.zeros(len(point))
        return -value / scale, -gradient * units / scale

    found = optimize.minimize(loss, start / units, jac=True, method="BFGS", options={"maxiter": 150, "gtol": 1e-6})
    return -found.fun * scale, found.x * units


def _polished(objective: AnyObjective, theta: Floats, units: Floats) -> float | None:
    """The height of the maximum near theta, if it is clear: Newton's method settles, and no error is enormous."""
    for _ in range(4):
        value, gradient = objective(theta)
        near = np.abs(objective.design @ theta) < 30
        steps = 1e-3 / np.maximum(np.abs(objective.design[near]).max(axis=0, initial=0.0), 1 / units)
        columns = [objective(theta - step)[1] - objective(theta + step)[1] for step in np.diag(steps)]
        information = np.array(columns) / (2 * steps[:, None])
        information = (information + information.T) / 2
        if not np.isfinite(information).all() or np.linalg.eigvalsh(information * units * units[:, None])[0] < 1e-3:
            return None
        step = np.linalg.solve(information, gradient)
        if gradient @ step < 1e-5 and np.abs(objective.design[near] @ step).max(initial=0.0) < 0.01:
            return value
        theta = theta + step
    return None


def maximum(objective: AnyObjective, truth: Floats, starts: int, rng: np.random.Generator) -> Answer:
    """Climb by BFGS from the true parameters, from no slopes, and from random points near and far."""
    sizes = np.abs(objective.design).max(axis=0)
    typical = 1 / np.array([np.median(column[column > 0]) if column.any() else 1.0 for column in sizes.T])
    # In these units a step moves no predictor far, even in the most extreme row.
    cautious = np.minimum(1 / sizes.max(axis=0).clip(1e-300), typical)
    slopes = sizes.std(axis=0) > 0
    ends = []
    with np.errstate(all="ignore"):
        for index in range(starts):
            units = cautious if index % 3 == 1 else typical
            start = np.where(slopes, 0, truth) if index % 3 == 1 else truth
            if index > 1:
                start = start + rng.normal(size=len(truth)) * rng.choice([0.5, 1, 2]) * units
            for _ in range(12):
                if objective(start)[0] > -1e12:
                    break
                start = np.where(slopes, start / 4, start)
            ends.append(_climb(objective, start, units))
        if isinstance(objective, Objective) and objective.log_probability is nested:
            # No random start comes near a dissimilarity of zero, where stray values do no harm.
            ends.append(_climb(objective, np.append(truth[:-1], -16.0), typical))
        ends.sort(key=lambda end: -end[0])
        tried = np.inf
        for value, theta in ends:
            if value < tried - 1e-3 and (peak := _polished(objective, theta, typical)) is not None:
                return Answer(peak, max(peak, ends[0][0]), theta.tolist())
            tried = value
    return Answer(-np.inf, ends[0][0], ends[0][1].tolist())
