"""Absorbed effects, two-way clusters and matched sets beside R, which `run.py` times."""

from functools import partial

import numpy as np
import pandas as pd
from timing import python, r

import polytome as pt

FORMULA = "y ~ x0 + x1 + x2"
ROWS_PER_WORKER, WORKERS_PER_FIRM, YEARS = 12, 20, 20
FIXEST = {
    "linear": "feols({})",
    "poisson": "fepois({})",
    "negbin": "fenegbin({})",
    "binary": "feglm({}, family = 'logit')",
}


def panel(model, rows, chained=False):
    """Workers who spend a quarter of their rows in another firm: any, or with `chained` the next one."""
    rng = np.random.default_rng(0)
    workers = rows // ROWS_PER_WORKER
    firms, worker = workers // WORKERS_PER_FIRM, rng.integers(0, workers, rows)
    home = worker % firms
    other = np.minimum(home + 1, firms - 1) if chained else rng.integers(0, firms, rows)
    firm = np.where(rng.random(rows) < 0.25, other, home)
    effects = 0.7 * rng.normal(size=workers)[worker] + 0.4 * rng.normal(size=firms)[firm]
    x = rng.normal(size=(rows, 3)) + effects[:, None] / 2
    eta = x @ [0.4, -0.3, 0.2] + effects
    outcomes = {
        "linear": lambda: eta + rng.normal(size=rows),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negbin": lambda: rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, rows)),
        "binary": lambda: (eta + rng.logistic(size=rows) > 0).astype(int),
    }
    frame = pd.DataFrame(x).add_prefix("x")
    return frame.assign(y=outcomes[model](), worker=worker, firm=firm, year=rng.integers(0, YEARS, rows))


def absorbed(model, rows, absorb, cluster, chained=False):
    frame = panel(model, rows, chained)
    effects = f" | {' + '.join(absorb)}" if absorb else ""
    peer = r("fixest", FIXEST[model].format(f"{FORMULA}{effects}, d, cluster = ~{' + '.join(cluster)}"), frame)
    return python(lambda: getattr(pt, model)(FORMULA, frame, absorb=absorb, cluster=cluster).loglik), {"R fixest": peer}


def matched(rows):
    frame = panel("binary", rows)
    peer = r("survival", f"clogit({FORMULA} + strata(worker), d)", frame)
    return python(lambda: pt.conditional_logit(FORMULA, frame, group="worker").loglik), {"R survival": peer}


BOTH = ["worker", "firm"]
CASES = {
    "linear, 3 absorbed factors, 1,000,000 rows": partial(absorbed, "linear", 1_000_000, [*BOTH, "year"], ["firm"]),
    "linear, absorbed firms in a chain, 100,000 rows": partial(absorbed, "linear", 100_000, BOTH, ["firm"], True),
    "poisson, 2 absorbed factors, 500,000 rows": partial(absorbed, "poisson", 500_000, BOTH, ["firm"]),
    "negbin, 2 absorbed factors, 100,000 rows": partial(absorbed, "negbin", 100_000, BOTH, ["firm"]),
    "binary, 2 absorbed factors, 200,000 rows": partial(absorbed, "binary", 200_000, BOTH, ["firm"]),
    "linear, two-way clusters, 1,000,000 rows": partial(absorbed, "linear", 1_000_000, [], BOTH),
    "linear, 2 absorbed factors, 2,000 rows": partial(absorbed, "linear", 2_000, BOTH, ["firm"]),
    "poisson, 2 absorbed factors, 2,000 rows": partial(absorbed, "poisson", 2_000, BOTH, ["firm"]),
    "linear, two-way clusters, 2,000 rows": partial(absorbed, "linear", 2_000, [], BOTH),
    "matched sets, 2,000 rows": partial(matched, 2_000),
    "matched sets, 200,000 rows": partial(matched, 200_000),
}
