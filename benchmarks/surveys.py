"""Replicates beside R, which `run.py` times. `python benchmarks/surveys.py [SAMPLES]` is the study of coverage."""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from timing import python, r

import polytome as pt

FORMULA = "y ~ " + " + ".join(f"x{place}" for place in range(10))
SAMPLING = {"weights": "w", "weight_type": "sampling"}
R_DESIGN = 'svrepdesign(data = d, weights = ~w, repweights = "rep[0-9]+", type = "Fay", rho = 0.5, mse = TRUE)'
R_REPLICATED = f"svyglm({FORMULA}, {R_DESIGN}, family = quasibinomial)"
STRATA, ROWS_PER_PSU = 30, 25


def logit_rows(rows, rng):
    x = rng.normal(size=(rows, 10))
    frame = pd.DataFrame(x).add_prefix("x")
    return frame.assign(y=(0.2 * x.sum(axis=1) + rng.logistic(size=rows) > 1).astype(int))


def replicated_rows(rows):
    rng = np.random.default_rng(0)
    frame = logit_rows(rows, rng).assign(w=rng.uniform(50, 150, rows))
    factors = rng.choice([0.5, 1.5], (160, 80))[np.arange(rows) % 160]
    return frame.join(pd.DataFrame(frame[["w"]].to_numpy() * factors).add_prefix("rep"))


def replicate_weights(rows):
    frame = replicated_rows(rows)
    peer = r("survey", R_REPLICATED, frame, check="SE(result)[2]")
    options = {**SAMPLING, "replicates": "rep*", "replicate_type": "fay", "fay": 0.5}
    return python(lambda: float(pt.binary(FORMULA, frame, **options).coef()["std_error"][1])), {"R survey": peer}


def resampled(rows, kind, argument):
    frame = logit_rows(rows, np.random.default_rng(0))
    peer = r("sandwich", f"vcovBS(glm({FORMULA}, binomial, d), {argument})", frame, check=None)
    return python(lambda: pt.binary(FORMULA, frame, vcov=kind).coef()), {"R sandwich": peer}


CASES = {
    "80 replicate weights, 1,000 rows": partial(replicate_weights, 1_000),
    "80 replicate weights, 30,000 rows": partial(replicate_weights, 30_000),
    "999 bootstrap samples, 2,000 rows": partial(resampled, 2_000, "bootstrap", "R = 999"),
    "jackknife, 2,000 rows": partial(resampled, 2_000, "jackknife", 'type = "jackknife"'),
}


def survey(rng):
    """Two PSUs in each stratum. They differ much in x, which has a strong effect."""
    psu = np.arange(2 * STRATA).repeat(ROWS_PER_PSU)
    x = rng.normal(size=2 * STRATA)[psu] + rng.normal(size=len(psu))
    y = rng.random(len(psu)) < expit(x)
    return pd.DataFrame({"y": y, "x": x, "w": rng.uniform(1, 3, len(psu)), "psu": psu, "stratum": psu // 2})


def coverage(samples):
    """How often the 95% interval of the average prediction holds the population's, which is a half by symmetry."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(samples):
        frame = survey(rng)
        options = {**SAMPLING, "strata": "stratum", "cluster": "psu"}
        linearised, jackknife = (pt.binary("y ~ x", frame, **options, vcov=vcov) for vcov in (None, "jackknife"))
        margins = {
            "rows fixed": linearised.predictions(frame[["x", "w"]], at={}),
            "linearised": linearised.predictions(at={}),
            "jackknife": jackknife.predictions(at={}),
        }
        covered.append({name: row["conf_low"][0] < 0.5 < row["conf_high"][0] for name, row in margins.items()})
    print((100 * pd.DataFrame(covered).mean()).round(1).to_string())


if __name__ == "__main__":
    coverage(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
