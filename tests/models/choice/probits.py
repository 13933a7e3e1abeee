"""Simulated probit choices, and their probabilities from SciPy's multivariate normal distribution."""

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal

NAMES = {"group": "set", "alternative": "alt"}
FORMULA = "chosen ~ price + quality"


def probit_market(sets, count, seed=0, offered=1.0, noise=0.8):
    """Errors have one common factor, and `noise` of their own. Each alternative is `offered` with that chance."""
    rng = np.random.default_rng(seed)
    price, quality = rng.uniform(1, 4, (sets, count)), rng.normal(size=(sets, count))
    errors = rng.normal(size=(sets, 1)) * np.linspace(-0.8, 0.8, count) + noise * rng.normal(size=(sets, count))
    present = rng.random((sets, count)) < offered
    present[present.sum(axis=1) < 2] = True
    utility = np.where(present, 0.1 * np.arange(count) - price + 0.8 * quality + errors, -np.inf)
    number, place = np.indices((sets, count))
    columns = {
        "set": number,
        "alt": np.array(list("abcdefghijklmnopqrstuvwxyz"))[place],
        "chosen": utility == utility.max(axis=1, keepdims=True),
        "price": price,
        "quality": quality,
        "w": 1 + number % 3,
    }
    return pd.DataFrame({name: values[present] for name, values in columns.items()})


def utilities_and_covariance(data, b):
    """From reported values by name, with the first alternative as the base."""
    labels = sorted(data.alt.unique())
    utility = b["price"] * data.price + b["quality"] * data.quality
    utility += data.alt.map(lambda alt: b.get(f"[{alt}]Intercept", 0.0))
    deviations = np.array([0.0, np.sqrt(2), *(b[f"sd[{label}]"] for label in labels[2:])])
    correlations = [[b.get(f"cor[{min(i, j)},{max(i, j)}]", 1.0) for i in labels] for j in labels]
    return utility, pd.DataFrame(np.outer(deviations, deviations) * correlations, labels, labels)


def chance(data, utility, covariance, row, points=20_000):
    own = data[data.set == data.set[row]]
    contrasts = np.eye(len(own))[own.index != row] - (own.index == row)
    differences = contrasts @ covariance.loc[own.alt, own.alt].to_numpy() @ contrasts.T
    leads = -contrasts @ utility[own.index]
    return multivariate_normal.cdf(leads, cov=differences, maxpts=points, abseps=1e-9, rng=np.random.default_rng(0))
