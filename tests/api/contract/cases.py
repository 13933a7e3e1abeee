"""A model under some circumstances, with answers worked out from its data and its `predict` alone."""

import warnings
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from catalogue import MODELS, Entry
from made_up import MADE_UP
from scipy import stats
from scipy.special import xlogy

import polytome as pt

# The log link is not in the catalogue, since the other tests' common events put its maximum on the boundary.
ENTRIES = MODELS | MADE_UP | {"log-binomial": Entry(pt.binary, "rare", "event", {"link": "log"})}
RIGHT = "x + f + g"
SIZE = 240
MOVED = "q"
"""The alternative whose attributes change in a choice model's effects."""
STEP = 1e-3
"""Of differences, in standard errors or in units of x."""
LARGEST_COUNT = 150
OPTIONS = {"weighted": {"weights": "copies", "weight_type": "frequency"}, "clustered": {"cluster": "school"}}


def separated(data, name):
    """Where f is 'c', every outcome is at its least, one category never occurs, and no alternative is chosen."""
    if "chosen" in data:
        return data.assign(f=data.f.mask((data.f == "c") & (data.chosen == 1), "a"))
    least = {
        "event": 0,
        "rare": 0,
        "wins": 0,
        "clumped": 0,
        "share": 0,
        "rank": 1,
        "count": 0,
        "padded": 0,
        "positive": 1,
        "n2": 0,
    }
    if name.startswith("hurdle"):
        least["padded"] = data.padded.clip(upper=1)
    data = data.assign(n0=data.n0 + data.n2 * (data.f == "c"), kind=data.kind.mask(data.f + data.kind == "cr", "q"))
    return data.assign(**{column: data[column].mask(data.f == "c", value) for column, value in least.items()})


class Case:
    """An observation is a row or a choice set. Arrays are (observations, outcomes), after any axis for theta."""

    def __init__(self, name, variant, folder=None):
        self.folder = folder
        self.name, self.variant, self.entry = name, variant, ENTRIES[name]
        self.observes = self.entry.observes
        self.chooses = self.observes == "choice"
        data = self.entry.data(SIZE)
        if name == "pairwise":
            data = data[data.kind != "p"].reset_index(drop=True)
        self.data = separated(data, name) if variant == "separated" else data
        self.observations = self.data.drop_duplicates("set") if self.chooses else self.data
        self.weights = self.observations.copies.to_numpy() if variant == "weighted" else np.ones(len(self.observations))
        self.trials = self.data.trials.to_numpy() if self.observes in ("successes", "category counts") else 1
        self.people = self.weights * self.trials
        self.fit = self.refit()

    def refit(self, right=RIGHT, data=None, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pt.PolytomeWarning)
            return self.entry.fit(self.data if data is None else data, right, **OPTIONS.get(self.variant, {}) | options)

    @cached_property
    def coef(self):
        return self.fit.coef(intervals="wald").set_axis(self.fit.vcov().index)

    @cached_property
    def slope(self):
        """The label of the first coefficient of x."""
        return self.coef.index[self.coef.term == "x"][0]

    def by_observation(self, values):
        """From a value for each row, or each row and outcome. An alternative that is not on offer gets zero."""
        values = np.asarray(values, float)
        if not self.chooses:
            return values.reshape(len(self.data), -1)
        wide = np.zeros((len(self.observations), len(self.fit.outcomes)))
        wide[self.data.set, pd.Index(self.fit.outcomes).get_indexer(self.data.option)] = values
        return wide

    def as_numbers(self, outcome):
        """Outcomes on the scale of the predictions."""
        if self.observes == "category":
            return (outcome.astype(str).to_numpy()[:, None] == np.array(self.fit.outcomes)).astype(float)
        if self.entry.outcome == "place":
            outcome = outcome == 1
        if self.entry.outcome == "kind":
            outcome = outcome == "r"
        return self.by_observation(outcome) / np.reshape(self.trials, (-1, 1))

    @cached_property
    def observed(self):
        return self.as_numbers(self.data[self.entry.outcome.split(" + ")].squeeze(axis=1))

    @cached_property
    def predicted(self):
        return self.by_observation(self.fit.predict())

    def average(self, values, among=True):
        return np.average(values, axis=-2, weights=self.people * among)

    @cached_property
    def count_chances(self):
        return self.fit.predict(counts=range(LARGEST_COUNT)).to_numpy()

    def correlation(self, fit):
        """That between the trials of a row."""
        return fit.coef().estimate.iloc[-1] if self.name == "beta-binomial" else 0

    def success_chances(self, fit):
        """Of each number of successes."""
        successes, trials, mean = np.arange(9), np.reshape(self.trials, (-1, 1)), self.by_observation(fit.predict())
        if not (rho := self.correlation(fit)):
            return stats.binom.pmf(successes, trials, mean)
        return stats.betabinom.pmf(successes, trials, mean.clip(1e-200) * (1 / rho - 1), (1 - mean) * (1 / rho - 1))

    def log_chances(self, fit, variance=None):
        """Each observation's log-likelihood. `variance` is that of a linear model's errors."""
        y, mean = self.observed, self.by_observation(fit.predict())
        if self.observes == "count":
            chances = fit.predict(counts=range(int(y.max()) + 1)).to_numpy()
            return np.log(np.take_along_axis(chances, y.astype(int), axis=1))[:, 0]
        if self.observes in ("event", "successes"):
            return np.log(self.success_chances(fit)[np.arange(len(y)), np.rint(y[:, 0] * self.trials).astype(int)])
        if self.observes == "share":
            return (xlogy(y, mean) + xlogy(1 - y, 1 - mean))[:, 0]
        if self.observes == "category counts":
            return stats.multinomial.logpmf(np.rint(y * self.trials[:, None]), self.trials, mean)
        if self.observes != "amount":
            return np.log((y * mean).sum(axis=1))
        if self.name == "made-up-family":
            return stats.expon.logpdf(y, scale=mean)[:, 0]
        if self.name == "made-up-model":
            x = pd.get_dummies(self.data[["x", "f", "g"]], drop_first=True).to_numpy(float)
            c = fit.coef().query("equation == 'log sd'").estimate.to_numpy()
            return stats.norm.logpdf(y[:, 0], mean[:, 0], np.exp(c[0] + x @ c[1:]))
        return stats.norm.logpdf(y, mean, np.sqrt(variance or self.residual_variance))[:, 0]

    @cached_property
    def residual_variance(self):
        return self.weights @ (self.observed - self.predicted)[:, 0] ** 2 / (self.weights.sum() - len(self.coef))

    @cached_property
    def moved(self):
        """The fit, then the fit with theta moved up each axis of its covariance, then down each."""
        inner = self.fit._fitted
        values, vectors = np.linalg.eigh(inner.variance.covariance)
        steps = (vectors * np.sqrt(values.clip(0))).T[values > 1e-12] * STEP
        estimates = [replace(inner.estimate, theta=inner.estimate.theta + step) for step in (*steps, *-steps)]
        return [self.fit, *(pt.Fit(replace(inner, estimate=estimate)) for estimate in estimates)]

    @cached_property
    def moved_coefficients(self):
        parameters = [(fit._fitted.model.parameters, fit._fitted) for fit in self.moved]
        values = [inner.values(each.loadings, each.shift) for each, inner in parameters]
        return pd.DataFrame(values, columns=self.coef.index)

    @cached_property
    def scenarios(self):
        """The predictions of each of the `moved` fits, by what has been changed in the data."""
        data = self.data
        changed = data.option == MOVED if self.chooses else np.ones(len(data), bool)
        frames = {
            "nothing": data,
            "x at 1": data.assign(x=1.0),
            "x + 1": data.assign(x=data.x + changed),
            **{f"x {sign:+}": data.assign(x=data.x + sign * STEP * changed) for sign in (1, -1)},
            **{f"x scaled {sign:+}": data.assign(x=data.x * (1 + sign * STEP * changed)) for sign in (1, -1)},
            **{level: data.assign(f=data.f.mask(changed, level)) for level in "ab"},
        }
        stacked = pd.concat(frames.values(), ignore_index=True)
        if self.chooses:
            stacked["set"] += np.repeat(np.arange(len(frames)), len(data)) * len(self.observations)
        pieces = [np.split(fit.predict(stacked).to_numpy(), len(frames)) for fit in self.moved]
        return {key: np.array([self.by_observation(each[k]) for each in pieces]) for k, key in enumerate(frames)}


def differences(values):
    """From values at the `moved` fits, their derivatives along each axis."""
    up, down = np.split(np.asarray(values)[1:], 2)
    return (up - down) / (2 * STEP)


def close(found, wanted, rtol=1e-6, atol=1e-8):
    np.testing.assert_allclose(np.asarray(found, float), wanted, rtol=rtol, atol=atol)


def assert_delta(table, values):
    """The table holds the first of `values`, with the errors that the others give by the delta method."""
    values = np.reshape(values, (len(values), -1))
    close(table.estimate, values[0], 1e-5, 1e-6)
    # What is certain under separation has no error.
    close(table.std_error.fillna(0), np.linalg.norm(differences(values), axis=0), 1e-4, 1e-6)
    assert not ((table.conf_low > table.estimate) | (table.conf_high < table.estimate)).any()
