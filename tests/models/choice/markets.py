"""Simulated choices, and likelihoods written plainly from their definitions."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

import polytome as pt

LONG = {"group": "set", "alternative": "alt"}
TRAVEL = {"group": "traveller", "alternative": "mode", "base": "car"}
NESTS = {"near": ["zebra", "mule"], "far": ["yak", "ass"]}
CONSTANTS = {"zebra": 0.0, "mule": 0.6, "yak": -0.5, "ass": 0.3, "ox": -0.2}


def market(people=300, turns=1, seed=0, ragged=True, sd=0.0, lam=1.0):
    """Sets of up to five alternatives, with utility constant - price + (0.8 + sd * taste) * quality."""
    rng = np.random.default_rng(seed)
    shape = (people, turns, len(CONSTANTS))
    price, quality = rng.uniform(1, 4, shape), rng.normal(size=shape)
    utility = np.array(list(CONSTANTS.values())) - price + (0.8 + sd * rng.normal(size=(people, 1, 1))) * quality
    offered = rng.random(shape) < (0.75 if ragged else 2)
    offered[offered.sum(axis=2) < 2] = True
    utility = np.where(offered, utility, -1e4)
    for nest in (slice(0, 2), slice(2, 4)):
        inclusive = logsumexp(utility[..., nest] / lam, axis=2, keepdims=True)
        utility[..., nest] = utility[..., nest] / lam + (lam - 1) * inclusive
    utility += rng.gumbel(size=shape)
    person, turn, place = np.indices(shape)
    columns = {
        "person": person,
        "set": person * turns + turn,
        "alt": np.array(list(CONSTANTS))[place],
        "chosen": utility == utility.max(axis=2, keepdims=True),
        "price": price,
        "quality": quality,
        "colour": rng.choice(["blue", "green", "red"], shape),
        "income": rng.normal(50, 10, people)[person],
        "sex": rng.choice(["f", "m"], people)[person],
        "w": rng.integers(1, 4, people)[person],
        "town": person // 10,
    }
    frame = pd.DataFrame({name: values[offered] for name, values in columns.items()})
    return frame[(frame.set % turns <= frame.person % turns + 1) | (not ragged)].reset_index(drop=True)


def fit_model(kind, data, formula="chosen ~ price + quality", **options):
    own = {"nested": {"nests": NESTS}, "mixed": {"random": {"quality": "normal"}, "panel": "person", "draws": 64}}
    return getattr(pt, f"{kind}_logit")(formula, data, **{**LONG, **own.get(kind, {}), **options})


def values(fit):
    coef = fit.coef()
    names = [t if pd.isna(e) else f"[{e}]{t}" for e, t in zip(coef.equation, coef.term, strict=True)]
    return coef.set_axis(names)


def nested_shares(data, b):
    """Each row's probability, from reported values by name. With no lambda it is the conditional logit."""
    utility = b["price"] * data.price + b["quality"] * data.quality
    utility += data.alt.map(lambda alt: b.get(f"[{alt}]Intercept", 0.0))
    nest = data.alt.map(lambda alt: next((name for name, members in NESTS.items() if alt in members), alt))
    lam = nest.map(lambda name: b.get(f"lambda[{name}]", b.get("lambda", 1.0) if name in NESTS else 1.0))
    top = np.exp(utility / lam)
    top *= top.groupby([data.set, nest]).transform("sum") ** (lam - 1)
    return top / top.groupby(data.set).transform("sum")


def jacobian(function, point, step=1e-5):
    point = np.asarray(point, float)
    moves = step * np.eye(len(point))
    return np.array([(function(point + move) - function(point - move)) / (2 * step) for move in moves]).T


def same_fit(first, second, rtol=1e-6):
    one, other = values(first), values(second).loc[values(first).index]
    assert first.nobs == second.nobs
    np.testing.assert_allclose(first.loglik, second.loglik, rtol=1e-9)
    np.testing.assert_allclose(one.estimate, other.estimate, rtol=rtol, atol=1e-7)
    np.testing.assert_allclose(one.std_error, other.std_error, rtol=10 * rtol)


def segments(people=200, turns=6, seed=0):
    """Three alternatives, and two classes: the second, which is likelier for men, minds the price less."""
    rng = np.random.default_rng(seed)
    shape, is_male = (people, turns, 3), rng.random(people) < 0.5
    is_second = (rng.logistic(size=people) < 1.2 * is_male - 1.2)[:, None, None]
    price, quality = rng.uniform(1, 4, shape), rng.normal(size=shape)
    utility = np.where(is_second, 1.5 * quality - 0.4 * price, 0.3 * quality - 1.6 * price) + rng.gumbel(size=shape)
    person, turn, place = np.indices(shape)
    columns = {
        "person": person,
        "set": person * turns + turn,
        "alt": np.array(list("abc"))[place],
        "chosen": utility == utility.max(axis=2, keepdims=True),
        "price": price,
        "quality": quality,
        "male": is_male[person].astype(int),
    }
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def fit_classes(data, formula="chosen ~ price + quality - 1", **options):
    return pt.latent_class_logit(formula, data, **{**LONG, "panel": "person", **options})
