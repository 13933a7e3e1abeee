"""The less common families, beside their peers. `run.py` times these cases."""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from fits import ours
from scipy import optimize, special
from simulation import right_side, table
from timing import python, r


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


def glmm_tmb(frame, left, family):
    return r("glmmTMB", f"glmmTMB({left} ~ {right_side(frame)}, d, {family})", frame)


def nb1(rows):
    frame = table("nb1", rows)
    formula = f"y ~ {right_side(frame)}"
    peer = python(
        lambda: float(smf.negativebinomial(formula, frame, loglike_method="nb1").fit(disp=0, maxiter=500).llf)
    )
    return ours("negbin", frame, variance="linear"), {"statsmodels": peer, "R glmmTMB": glmm_tmb(frame, "y", "nbinom1")}


def beta_binomial(rows):
    frame, left = table("beta-binomial", rows), "cbind(y, 25 - y)"
    return ours("beta_binomial", frame, trials=25), {
        "R glmmTMB": glmm_tmb(frame, left, "betabinomial"),
        "R VGAM": r("VGAM", f"vglm({left} ~ {right_side(frame)}, betabinomial, d)", frame),
    }


def fractional(rows):
    frame = table("beta-binomial", rows).assign(y=lambda frame: frame.y / 25)
    formula = f"y ~ {right_side(frame)}"
    return ours("fractional", frame), {
        "statsmodels": python(lambda: smf.glm(formula, frame, family=sm.families.Binomial()).fit(cov_type="HC0").bse),
        "R glm, sandwich": r("sandwich", f"sandwich(glm({formula}, quasibinomial, d))", frame, check=None),
    }


def location_scale(rows):
    frame = table("ordered", rows)
    call = f"clm(ordered(y) ~ {right_side(frame)}, scale = ~ x0 + f0, data = d)"
    return ours("ordered", frame, scale="x0 + f0"), {"R ordinal": r("ordinal", call, frame)}


def stereotype(rows):
    frame = table("ordered", rows)
    call = f"rrvglm(factor(y) ~ {right_side(frame)}, multinomial, d, Rank = 1)"
    return ours("ordered", frame, family="stereotype"), {"R VGAM": r("VGAM", call, frame)}


CASES = {
    **{f"location-scale, {rows:,} rows": partial(location_scale, rows) for rows in (1_000, 50_000)},
    **{f"stereotype, {rows:,} rows": partial(stereotype, rows) for rows in (1_000, 50_000)},
    **{f"negbin, linear variance, {rows:,} rows": partial(nb1, rows) for rows in (1_000, 50_000)},
    **{f"beta-binomial, {rows:,} rows": partial(beta_binomial, rows) for rows in (1_000, 50_000)},
    **{f"fractional, {rows:,} rows": partial(fractional, rows) for rows in (1_000, 50_000)},
    **{f"multinomial probit, {rows:,} rows": partial(multinomial_probit, rows) for rows in (1_000, 50_000)},
    **{f"multinomial logit, 5 outcomes, {rows:,} rows": partial(logit_of_five, rows) for rows in (1_000, 50_000)},
}
