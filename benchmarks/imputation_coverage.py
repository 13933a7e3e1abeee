"""How often 95% intervals hold the truth when predictors are missing at random: dropping rows, against imputing.

    python benchmarks/imputation_coverage.py [SAMPLES [MODEL ...]]

A number and a category have gaps, whose chance depends on the outcome and on a complete predictor together.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import polytome as pt

ROWS = 600
IMPUTATIONS = 10
SLOPES = {"x": 0.6, "z": -0.5, "g[b]": 0.5}
# The multinomial's third outcome has these multiples of the second's slopes.
THIRD = -0.5


def complete_sample(model: str, rng: np.random.Generator) -> pd.DataFrame:
    z = rng.normal(size=ROWS)
    x = 0.4 * z + rng.normal(size=ROWS)
    g = rng.random(ROWS) < expit(0.5 * z)
    index = SLOPES["x"] * x + SLOPES["z"] * z + SLOPES["g[b]"] * g
    if model == "multinomial":
        y = pd.Categorical((np.outer(index, [0, 1, THIRD]) + rng.gumbel(size=(ROWS, 3))).argmax(axis=1))
    else:
        cuts = [0.0] if model == "binary" else [-1.0, 0.2, 1.3]
        y = pd.Categorical(np.searchsorted(cuts, index + rng.logistic(size=ROWS)), ordered=True)
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": np.where(g, "b", "a")})


def with_gaps(data: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    high = data.y.cat.codes >= (2 if len(data.y.cat.categories) == 4 else 1)
    chance = expit(-1.5 + np.where(high, 0.8, -0.4) * data.z)
    return data.assign(x=data.x.mask(rng.random(ROWS) < chance), g=data.g.mask(rng.random(ROWS) < chance))


def study(model: str, samples: int) -> None:
    rng, fit = np.random.default_rng(1), getattr(pt, model)
    options = {"event": 1} if model == "binary" else {}
    tables, incomplete = [], []
    for sample in range(samples):
        data = with_gaps(complete_sample(model, rng), rng)
        incomplete.append(data.isna().any(axis=1).mean())
        completed = pt.impute(data, m=IMPUTATIONS, seed=sample)
        dropped = fit("y ~ x + z + g", data, **options).coef()
        pooled = fit("y ~ x + z + g", completed, imputation="imputation", **options).coef()
        tables += [pd.DataFrame(dropped).assign(method="dropped"), pd.DataFrame(pooled).assign(method="imputed")]
    found = pd.concat(tables).query("term in @SLOPES").fillna({"equation": ""})
    truth = found.term.map(SLOPES) * np.where(found.equation == "2", THIRD, 1.0)
    found = found.assign(bias=found.estimate - truth, covered=(found.conf_low < truth) & (truth < found.conf_high))
    summary = found.pivot_table(["bias", "covered"], ["equation", "term"], "method")
    print(f"\n{model}: {np.mean(incomplete):.0%} of rows incomplete\n{summary.round(3)}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", pt.PolytomeWarning)
    for name in sys.argv[2:] or ("binary", "ordered", "multinomial"):
        study(name, int(sys.argv[1]) if sys.argv[1:] else 1000)
