"""All of a factor's levels are found by shifting the predictors. One pair of levels is found by encoding each."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt

pytestmark = pytest.mark.filterwarnings("ignore:cor")
SURVEY = {"weights": "w", "weight_type": "sampling", "cluster": "g"}
FITS = {
    "linear": lambda rows: pt.linear("y ~ x + f + (1 + x | g)", rows),
    "binary": lambda rows: pt.binary("event ~ x + f + (1 | g)", rows),
    "poisson": lambda rows: pt.poisson("grade ~ x + f + (1 | g)", rows),
    "ordered": lambda rows: pt.ordered("grade ~ x + f + (1 | g)", rows),
    "one group": lambda rows: pt.binary("event ~ x + f + (1 | g)", rows).for_group({"g": 3}),
    "random slopes of the factor": lambda rows: pt.linear("y ~ f + (1 + f | g)", rows),
    "ordered survey": lambda rows: pt.ordered("grade ~ x + f", rows, **SURVEY),
    "poisson survey": lambda rows: pt.poisson("grade ~ x + f", rows, **SURVEY),
}


@pytest.mark.parametrize("name", FITS)
def test_a_level_has_the_same_effect_either_way(name):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=600), "f": rng.choice(list("abc"), 600), "g": np.arange(600) % 40})
    by_group = rng.normal(size=(40, 4))[rows.g]
    y = rows.x + (rows.f == "c") * (1 + by_group[:, 1]) + (rows.f == "b") * by_group[:, 2] + by_group[:, 0]
    y += rows.x * by_group[:, 3] + rng.logistic(size=600)
    fit = FITS[name](rows.assign(y=y, event=y > 0, grade=np.digitize(y, [-1, 1, 3]), w=rng.uniform(1, 3, 600)))
    levels, pair = fit.marginal_effects("f"), fit.marginal_effects("f", change=("a", "c"))
    numbers = ["estimate", "std_error"]
    np.testing.assert_allclose(levels[levels.level == "c"][numbers], pair[numbers], rtol=1e-6)
