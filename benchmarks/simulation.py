"""Seeded tables with correlated numbers x0, x1, ..., unevenly filled factors f0, f1, ... and an outcome y."""

from functools import lru_cache

import numpy as np
import pandas as pd


@lru_cache(maxsize=1)
def table(kind, rows, numbers=5, factors=(4, 8), outcomes=4):
    rng = np.random.default_rng(7)
    width = outcomes if kind == "multinomial" else 1
    z = rng.normal(size=(numbers, rows)) + 0.5 * rng.normal(size=rows)
    eta = rng.normal(0, 0.5 / np.sqrt(max(numbers, 1)), (width, numbers)) @ z
    columns = {f"x{i}": (values + 3) * (1 + 4 * (i % 3)) for i, values in enumerate(z)}
    for i, levels in enumerate(factors):
        codes = (levels * rng.random(rows) ** 1.5).astype(int)
        eta += rng.normal(0, 0.25, (width, levels))[:, codes]
        columns[f"f{i}"] = pd.Categorical.from_codes(codes, [f"level{code:04}" for code in range(levels)])
    index = eta[0]
    draw = {
        "multinomial": lambda: (eta + rng.gumbel(size=eta.shape)).argmax(axis=0),
        "ordered": lambda: np.searchsorted(np.linspace(-1.5, 1.5, outcomes - 1), index + rng.logistic(size=rows)),
        "binary": lambda: (index + rng.logistic(size=rows) > 0.5).astype(int),
        "binomial": lambda: rng.binomial(10, 1 / (1 + np.exp(-index))),
        "poisson": lambda: rng.poisson(np.exp(index + 0.5)),
        "negbin": lambda: rng.poisson(np.exp(index + 1) * rng.gamma(2, 0.5, rows)),
        "nb1": lambda: rng.poisson(rng.gamma(np.exp(index + 1) / 1.5, 1.5)),
        "beta-binomial": lambda: rng.binomial(25, rng.beta(4 / (1 + np.exp(-index)), 4 / (1 + np.exp(index)))),
        "zeros": lambda: rng.poisson(np.exp(index + 1)) * (rng.random(rows) > 0.3),
        "negbin zeros": lambda: rng.poisson(np.exp(index + 1) * rng.gamma(2, 0.5, rows)) * (rng.random(rows) > 0.3),
        "linear": lambda: index + rng.normal(size=rows),
    }[kind]
    extras = {"w": rng.integers(1, 5, rows), "psu": rng.integers(0, max(rows // 200, 40), rows)}
    return pd.DataFrame({"y": draw(), **columns, **extras}).assign(stratum=lambda frame: frame.psu % 10)


def right_side(frame):
    return " + ".join(name for name in frame if name[0] in "xf" and name[1:].isdecimal())
