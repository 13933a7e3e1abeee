"""The one list of models for the tests, with seeded data. A new model function or family needs an entry here.

Every data set has the predictors x, z, f and g, and the columns copies, weight, school and region.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import polytome as pt


def simulate(rows=400, seed=0):
    """Independent rows, with an outcome for every row-wise model."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=rows), rng.uniform(1, 4, rows)
    f, g = rng.choice(list("abc"), rows), rng.choice(["u", "v"], rows)
    index = 0.6 * x - 0.2 * z + 0.4 * (f == "b") - 0.3 * (g == "v") + 0.4
    trials = rng.integers(1, 9, rows)
    spread = rng.poisson(np.exp(0.5 * index + 1) * rng.gamma(2, 0.5, rows))
    frame = pd.DataFrame(
        {
            "x": x,
            "z": z,
            "f": f,
            "g": g,
            "kind": np.array(list("pqr"))[(np.outer(index, [0, 1, -0.5]) + rng.gumbel(size=(rows, 3))).argmax(1)],
            "rank": np.searchsorted([-1, 0, 1.2], index + rng.logistic(size=rows)) + 1,
            "event": (index + rng.logistic(size=rows) > 0).astype(int),
            "trials": trials,
            "wins": rng.binomial(trials, 1 / (1 + np.exp(-index))),
            "count": spread,
            "padded": spread * (rng.uniform(size=rows) > 0.35),
            "score": index + rng.normal(size=rows),
            "copies": rng.integers(1, 4, rows),
            "weight": rng.uniform(0.5, 3, rows),
            "school": rng.integers(0, 30, rows),
        }
    )
    frame[["n0", "n1", "n2"]] = rng.multinomial(trials, softmax(np.outer(index, [0, 1, -0.5]), axis=1))
    return frame.assign(
        positive=np.where(spread > 0, spread, rng.choice(spread[spread > 0], rows)),
        duration=rng.exponential(np.exp(index)),
        region=np.where(frame.school % 2, "north", "south"),
        clumped=rng.binomial(trials, rng.beta(3 * expit(index), 3 * expit(-index))),
        share=frame.wins / trials,
        rare=frame.event * (trials >= 7),
    )


def simulate_choices(sets=400, seed=0, tastes=None, likeness=3.0, without=None, times=1):
    """A row for each alternative on offer. Tastes for x differ, p and q are alike, and a fifth of the sets lack s.

    `tastes` are those of classes of people. `without` is an alternative that no set has. `times` multiplies
    the sets, since one choice each says little about classes.
    """
    rng, sets = np.random.default_rng(seed), times * sets
    shape = (sets, 4)
    x, z = rng.normal(size=shape), rng.uniform(1, 4, shape)
    f, g = rng.choice(list("abc"), shape), rng.choice(["u", "v"], shape)
    slopes = rng.normal(1.2, 1.2, (sets, 1)) if tastes is None else rng.choice(tastes, (sets, 1))
    utility = slopes * x - 0.2 * z + 0.4 * (f == "b") - 0.3 * (g == "v")
    utility += [0, 0.3, -0.2, 0.1] + rng.normal(size=(sets, 1)) * [likeness, likeness, 0, 0] + rng.gumbel(size=shape)
    utility[:, [label == without for label in "pqrs"]] = -np.inf
    utility[::5, 3] = -np.inf
    number, place = np.indices(shape)
    school = rng.integers(0, 30, sets)[number]
    columns = {
        "set": number,
        "option": np.array(list("pqrs"))[place],
        "chosen": (utility == utility.max(axis=1, keepdims=True)).astype(int),
        "place": (-utility).argsort(axis=1).argsort(axis=1) + 1,
        "x": x,
        "z": z,
        "f": f,
        "g": g,
        "copies": rng.integers(1, 4, sets)[number],
        "weight": rng.uniform(0.5, 3, sets)[number],
        "school": school,
        "region": np.where(school % 2, "north", "south"),
    }
    return pd.DataFrame({name: values[np.isfinite(utility)] for name, values in columns.items()})


def repeated(data):
    """Each row or choice set as many times as its `copies`."""
    rows = data.loc[data.index.repeat(data.copies)]
    if "set" in data:
        rows = rows.assign(set=rows.set * data.copies.max() + rows.groupby(level=0).cumcount().to_numpy())
    return rows.reset_index(drop=True)


@dataclass(frozen=True)
class Entry:
    function: Callable
    outcome: str
    observes: Literal["category", "category counts", "event", "successes", "count", "share", "amount", "choice"]
    options: Mapping = field(default_factory=dict)
    world: Mapping = field(default_factory=dict)
    """Options of the simulation, for a model that the usual data would not identify."""

    @property
    def penalised(self):
        return "penalty" in self.options

    @property
    def simulated(self):
        """Whether the likelihood rests on draws, which differ between the copies of a person."""
        return "draws" in self.options

    def data(self, size=400, seed=0):
        return (simulate_choices if self.observes == "choice" else simulate)(size, seed, **self.world)

    def fit(self, data, right="x + z + f + g", **options):
        """Of several binary fits, the last."""
        fitted = self.function(f"{self.outcome} ~ {right}", data, **{**self.options, **options})
        return list(fitted.values())[-1] if isinstance(fitted, dict) else fitted


_LONG = {"group": "set", "alternative": "option"}
_NB1 = {"dist": "negbin", "variance": "linear"}
MODELS = {
    "multinomial": Entry(pt.multinomial, "kind", "category"),
    "multinomial-firth": Entry(pt.multinomial, "kind", "category", {"penalty": "firth", "base": "q"}),
    "multinomial-counts": Entry(pt.multinomial, "n0 + n1 + n2", "category counts"),
    "multinomial-probit": Entry(pt.multinomial, "kind", "category", {"link": "probit"}),
    "logit": Entry(pt.binary, "event", "event"),
    "logit-firth": Entry(pt.binary, "event", "event", {"penalty": "firth"}),
    "cloglog": Entry(pt.binary, "event", "event", {"link": "cloglog"}),
    "pairwise": Entry(pt.pairwise_logits, "kind", "event"),
    "one-vs-rest": Entry(pt.one_vs_rest, "kind", "event", {"link": "probit"}),
    "binomial": Entry(pt.binomial, "wins", "successes", {"trials": "trials", "link": "probit"}),
    "beta-binomial": Entry(pt.beta_binomial, "clumped", "successes", {"trials": "trials"}),
    "fractional": Entry(pt.fractional, "share", "share"),
    "ordered": Entry(pt.ordered, "rank", "category"),
    "partial": Entry(pt.ordered, "rank", "category", {"nonparallel": ["g"], "link": "probit"}),
    "adjacent": Entry(pt.ordered, "rank", "category", {"family": "adjacent"}),
    "continuation": Entry(pt.ordered, "rank", "category", {"family": "continuation", "link": "loglog"}),
    "location-scale": Entry(pt.ordered, "rank", "category", {"scale": "center(z) + g"}),
    "stereotype": Entry(pt.ordered, "rank", "category", {"family": "stereotype"}),
    "poisson": Entry(pt.poisson, "count", "count", {"exposure": "trials"}),
    "negbin": Entry(pt.negbin, "count", "count"),
    "nb1": Entry(pt.negbin, "count", "count", {"variance": "linear"}),
    "zero-inflated-nb1": Entry(pt.zero_inflated, "padded", "count", {**_NB1, "zero": "1"}),
    "hurdle-nb1": Entry(pt.hurdle, "padded", "count", {**_NB1, "zero": "g"}),
    "truncated-nb1": Entry(pt.zero_truncated, "positive", "count", _NB1),
    "zero-inflated": Entry(pt.zero_inflated, "padded", "count", {"dist": "poisson", "zero": "g"}),
    "zero-inflated-negbin": Entry(pt.zero_inflated, "padded", "count", {"dist": "negbin", "zero": "1"}),
    "hurdle": Entry(pt.hurdle, "padded", "count", {"dist": "negbin", "zero": "g"}),
    "truncated": Entry(pt.zero_truncated, "positive", "count", {"dist": "poisson"}),
    "truncated-negbin": Entry(pt.zero_truncated, "positive", "count", {"dist": "negbin"}),
    "linear": Entry(pt.linear, "score", "amount"),
    "conditional": Entry(pt.conditional_logit, "chosen", "choice", _LONG),
    "nested": Entry(pt.nested_logit, "chosen", "choice", {**_LONG, "nests": {"alike": ["p", "q"]}}),
    "mixed": Entry(pt.mixed_logit, "chosen", "choice", {**_LONG, "random": {"x": "normal"}, "draws": 32}),
    "choice-probit": Entry(
        pt.multinomial_probit, "chosen", "choice", _LONG, {"tastes": [1.5], "likeness": 0, "without": "r"}
    ),
    "latent": Entry(
        pt.latent_class_logit, "chosen", "choice", _LONG, {"tastes": [1.7, 1.7, -1.7], "likeness": 0, "times": 4}
    ),
    # With one rank, its likelihood follows from its predictions, as that of any other choice does.
    "ranked": Entry(pt.ranked_logit, "place", "choice", {**_LONG, "depth": 1}),
}
ROW_MODELS = [name for name, entry in MODELS.items() if entry.observes != "choice"]


def fit(name, data, right="x + z + f + g", **options):
    return MODELS[name].fit(data, right, **options)
