"""Random effects beside R, which `run.py` times. `python benchmarks/grouped.py [ROWS]` shows how costs grow."""

import sys
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
from timing import python, r

import polytome as pt

FIXED = "y ~ x0 + x1 + x2"
ROWS_PER_GROUP, GROUPS_PER_SCHOOL, ITEMS = 10, 8, 100
R_FAMILIES = {"binary": "binomial", "poisson": "poisson"}


def table(model, rows):
    """Uneven groups within schools, crossed with items. Rows are in no order."""
    rng = np.random.default_rng(0)
    shares = rng.lognormal(0, 0.5, rows // ROWS_PER_GROUP)
    group = rng.choice(len(shares), rows, p=shares / shares.sum())
    codes = {
        "group": group,
        "school": group // GROUPS_PER_SCHOOL,
        "item": rng.integers(0, min(ITEMS, rows // 20), rows),
    }
    x = rng.normal(size=(rows, 3))
    eta = x @ [0.4, -0.3, 0.2] + 0.4 * rng.normal(size=len(shares))[group] * x[:, 0]
    for spread, own in zip((0.8, 0.6, 0.4), codes.values(), strict=True):
        eta += spread * rng.normal(size=own.max() + 1)[own]
    outcomes = {
        "binary": lambda: (eta + rng.logistic(size=rows) > 0).astype(int),
        "ordered": lambda: np.searchsorted([-1.5, 0, 1.5], eta + rng.logistic(size=rows)),
        "poisson": lambda: rng.poisson(np.exp(0.6 * eta)),
        "linear": lambda: eta + rng.normal(size=rows),
    }
    return pd.DataFrame(x).add_prefix("x").assign(y=outcomes[model](), **codes)


def fit(model, formula, frame, **options):
    result = getattr(pt, model)(formula, frame, **options)
    result.coef()
    return float(result.loglik)


def lmer(formula, frame, before):
    """With its summary, since our time includes the table."""
    return {"R lme4": r("lme4", f"summary(lmer({formula}, d))", frame, before, check="result$logLik")}


def growth_curves(people, days):
    """The shape of lme4's sleepstudy. With so few people the correlation is in doubt, and other peaks are sought."""
    rng = np.random.default_rng(0)
    person, day = np.divmod(np.arange(people * days), days)
    levels, slopes = rng.normal(251, 25, people), rng.normal(10, 6, people)
    y = levels[person] + slopes[person] * day + rng.normal(0, 25, len(day))
    frame, formula = pd.DataFrame({"y": y, "day": day, "person": person}), "y ~ day + (1 + day | person)"
    return python(partial(fit, "linear", formula, frame)), lmer(formula, frame, "d$person <- factor(d$person)")


def countries(rows, count, spread):
    """A few large groups that differ little, as in a survey of several countries."""
    rng = np.random.default_rng(0)
    x, country = rng.normal(size=(rows, 3)), rng.integers(count, size=rows)
    y = x @ [0.4, -0.3, 0.2] + rng.normal(0, spread, count)[country] + rng.logistic(size=rows) > 0
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y.astype(int), country=country)
    formula = f"{FIXED} + (1 | country)"
    peer = r("glmmTMB", f"glmmTMB({formula}, d, family = binomial)", frame, "d$country <- factor(d$country)")
    return python(partial(fit, "binary", formula, frame, quadrature=1)), {"R glmmTMB": peer}


def beside_r(model, rows, random, **options):
    """Both sides maximise the same function: REML, or Laplace's approximation."""
    frame, formula = table(model, rows), f"{FIXED} + {random}"
    factors = "for (name in c('group', 'school', 'item')) d[[name]] <- factor(d[[name]])"
    if model == "linear":
        peers = lmer(formula, frame, factors)
    elif model == "ordered":
        peers = {"R ordinal": r("ordinal", f"clmm({formula}, data = d)", frame, f"{factors}; d$y <- factor(d$y)")}
    else:
        arguments = f"({formula}, d, family = {R_FAMILIES[model]})"
        peers = {
            "R lme4": r("lme4", f"glmer{arguments}", frame, factors),
            "R glmmTMB": r("glmmTMB", f"glmmTMB{arguments}", frame, factors),
        }
    return python(partial(fit, model, formula, frame, **options)), peers


CASES = {
    "random slopes, growth curves, 180 rows": partial(growth_curves, 18, 10),
    "random intercepts, linear, 200 rows": partial(beside_r, "linear", 200, "(1 | group)"),
    "random effects, crossed, linear, 200 rows": partial(beside_r, "linear", 200, "(1 | group) + (1 | item)"),
    "random slopes, linear, 200 rows": partial(beside_r, "linear", 200, "(1 + x0 | group)"),
    "random slopes, linear, 50,000 rows": partial(beside_r, "linear", 50_000, "(1 + x0 | group)"),
    "random effects, crossed, linear, 50,000 rows": partial(beside_r, "linear", 50_000, "(1 | group) + (1 | item)"),
    "random intercepts, logit, 500 rows": partial(beside_r, "binary", 500, "(1 | group)", quadrature=1),
    "random effects, crossed, logit, 1,000 rows": partial(beside_r, "binary", 1_000, "(1 | group) + (1 | item)"),
    "random effects, nested, linear, 1,000 rows": partial(beside_r, "linear", 1_000, "(1 | school/group)"),
    "random intercepts, logit, 20,000 rows": partial(beside_r, "binary", 20_000, "(1 | group)", quadrature=1),
    "random intercepts, logit, 30 countries, 60,000 rows": partial(countries, 60_000, 30, 0.1),
    "random intercepts, ordered, 2,000 rows": partial(beside_r, "ordered", 2_000, "(1 | group)", quadrature=1),
    "random effects, crossed, logit, 20,000 rows": partial(beside_r, "binary", 20_000, "(1 | group) + (1 | item)"),
    "random effects, nested, Poisson, 20,000 rows": partial(beside_r, "poisson", 20_000, "(1 | school/group)"),
}
SHAPES = {
    "logit, one factor": ("binary", " + (1 | group)", {}),
    "linear, one factor with slopes": ("linear", " + (1 + x0 | group)", {}),
    "logit, nested": ("binary", " + (1 | school/group)", {}),
    "logit, nested, quadrature=3": ("binary", " + (1 | school/group)", {"quadrature": 3}),
    "linear, nested": ("linear", " + (1 | school/group)", {}),
    "linear, two absorbed factors": ("linear", "", {"absorb": ["group", "item"]}),
    "Poisson, two absorbed factors": ("poisson", "", {"absorb": ["group", "item"]}),
}


def cost(model, random, options, rows):
    """Seconds, and the most bytes in use beside the data."""
    run = partial(fit, model, FIXED + random, table(model, rows), **options)
    seconds = python(run)()[0]
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    fit("linear", FIXED, table("linear", 100))  # The first fit imports the library.
    print(f"| Model, {rows:,} rows | Fit, s | MB | Time, 10× rows and groups | Memory, 10× |\n|---|--:|--:|--:|--:|")
    for name, shape in SHAPES.items():
        small, large = (cost(*shape, size) for size in (rows, 10 * rows))
        time, memory = large / small
        print(f"| {name} | {small[0]:.2f} | {small[1] / 1e6:.0f} | {time:.1f} | {memory:.1f} |", flush=True)
