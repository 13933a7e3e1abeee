"""Imputing and pooling, beside mice. `run.py` times these cases."""

from functools import partial

import numpy as np
import pandas as pd
from timing import python, r

import polytome as pt

_AS_IN_PYTHON = "d[d == ''] <- NA; d <- droplevels(d); d$rank <- as.ordered(d$rank)"


def table_with_gaps(rows):
    """Six numbers, an event, a nominal and a ranked column. All but the first lack 15% of their values."""
    rng = np.random.default_rng(0)
    z = 0.6 * rng.normal(size=(rows, 1)) + 0.8 * rng.normal(size=(rows, 9))
    frame = pd.DataFrame({f"x{place}": z[:, place] for place in range(6)})
    for place, (name, levels) in enumerate({"event": 2, "kind": 4, "rank": 4}.items(), 6):
        codes = pd.qcut(z[:, place], levels, labels=False)
        frame[name] = pd.Categorical.from_codes(codes, list("abcd")[:levels], ordered=name == "rank")
    gaps = rng.random(frame.shape) < 0.15
    gaps[:, 0] = False
    return frame.mask(gaps)


def impute(rows):
    frame = table_with_gaps(rows)
    peer = r("mice", "mice(d, m = 5, maxit = 5, printFlag = FALSE)", frame, _AS_IN_PYTHON, check=None)
    return python(lambda: pt.impute(frame, m=5, iterations=5)), {"mice": peer}


def pool(rows):
    stacked, formula = pt.impute(table_with_gaps(rows), m=20), "event ~ x0 + x1 + x2 + x3 + x4 + x5 + kind"
    call = f"pool(lapply(split(d, d$imputation), function(set) glm({formula}, binomial, set)))"
    ours = python(lambda: pt.binary(formula, stacked, event="b", imputation="imputation").coef())
    return ours, {"glm and mice": r("mice", call, stacked, check=None)}


CASES = {
    "5 imputations of 300 rows": partial(impute, 300),
    "logit pooled over 20 imputations of 500 rows": partial(pool, 500),
    "5 imputations of 5,000 rows": partial(impute, 5_000),
    "logit pooled over 20 imputations of 20,000 rows": partial(pool, 20_000),
}
