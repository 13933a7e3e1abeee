"""The less common families, beside their peers. `run.py` times these cases."""

from functools import partial

import numpy as np
import pandas as pd
from fits import ours
from scipy import optimize, special
from simulation import right_side, table
from timing import python


def scipy_probit(frame, nodes=32):
    """A plain multinomial probit: fixed Gauss-Hermite nodes, and L-BFGS on the exact gradient. It gives no errors."""
    x = pd.get_dummies(frame[right_side(frame).split(" + ")], drop_first=True).to_numpy(float)
    x = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / x.std(axis=0)])
    y, rows, outcomes = frame.y.to_numpy(), np.arange(len(x)), frame.y.nunique()
    rivals = (y + np.arange(1, outcomes)[:, None]) % outcomes
    errors, weights = special.roots_hermitenorm(nodes)

    def loss(theta):
        utilities = np.vstack([np.zeros(len(x)), theta.reshape(outcomes - 1, -1) @ x.T])
        z = (utilities[y, rows] - utilities[rivals, rows])[..., None] + errors
        below = special.ndtr(z)
        heights = below.prod(axis=0) * weights / weights.sum()
        chances = heights.sum(axis=1)
        slopes = (np.exp(-z * z / 2) / below * heights).sum(axis=2) / (chances * np.sqrt(2 * np.pi))
        first = np.zeros_like(utilities)
        first[rivals, rows], first[y, rows] = -slopes, slopes.sum(axis=0)
        return -np.log(chances).mean(), -(first[1:] @ x).ravel() / len(x)

    start = np.zeros((outcomes - 1) * x.shape[1])
    return python(lambda: -len(x) * optimize.minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-9).fun)


def multinomial_probit(rows):
    frame = table("multinomial", rows, outcomes=5)
    return ours("multinomial", frame, link="probit"), {"SciPy": scipy_probit(frame)}


def logit_of_five(rows):
    """The probit's yardstick."""
    return ours("multinomial", table("multinomial", rows, outcomes=5)), {}


CASES = {
    **{f"multinomial probit, {rows:,} rows": partial(multinomial_probit, rows) for rows in (1_000, 50_000)},
    **{f"multinomial logit, 5 outcomes, {rows:,} rows": partial(logit_of_five, rows) for rows in (1_000, 50_000)},
}
