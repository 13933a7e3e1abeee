"""Simulated panels, and their mixed logit's likelihood by a dense grid."""

import numpy as np
import pandas as pd
from models.choice.markets import LONG
from scipy.special import log_softmax, logsumexp

import polytome as pt

_LINE = np.linspace(-5, 5, 31)
GRID = np.array(np.meshgrid(_LINE, _LINE)).reshape(2, -1)
"""Two standard normal variables, for the trapezoid rule."""
WEIGHTS = np.exp(log_softmax(-(GRID**2).sum(axis=0) / 2))


def panel(tastes, turns=8, seed=0, shared=()):
    """Choices among three alternatives by people with these coefficients (people, k) of x0, x1...

    With `shared`, the last column marks those alternatives.
    """
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(len(tastes), turns, 3, tastes.shape[1]))
    if shared:
        x[..., -1] = np.isin(np.arange(3), shared)
    utility = (x * tastes[:, None, None]).sum(axis=3) + rng.gumbel(size=x.shape[:3])
    rows, chosen = np.arange(utility.size), (utility == utility.max(axis=2, keepdims=True)).ravel()
    names = {"person": rows // (3 * turns), "set": rows // 3 % turns, "alt": rows % 3, "chosen": chosen}
    return pd.DataFrame({**names, **{f"x{k}": x[..., k].ravel() for k in range(x.shape[3])}})


def fit_panel(data, random, **options):
    options = {"panel": "person", "constants": False, "draws": 200, **options}
    return pt.mixed_logit("chosen ~ .", data, random=random, **LONG, **options)


def log_shares(data, utility, point):
    """(sets, 3, grid). `utility` takes the parameters, the columns by name as (rows, 1), and GRID."""
    columns = {name: values.to_numpy()[:, None] for name, values in data.items()}
    return log_softmax(utility(point, columns, GRID).reshape(-1, 3, len(WEIGHTS)), axis=1)


def person_logliks(data, utility, point):
    chosen = log_shares(data, utility, point).reshape(len(data), -1)[data.chosen]
    return logsumexp(chosen.reshape(data.person.nunique(), -1, len(WEIGHTS)).sum(axis=1), axis=1, b=WEIGHTS)
