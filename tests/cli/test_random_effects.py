import io

import numpy as np
import pandas as pd

import polytome as pt


def test_random_effects_from_fit_to_predictions(cli):
    formula = "vote ~ age + (1 | income)"
    fit = pt.binary(formula, "anes.csv", event="Dole", quadrature=3)
    cli(f"fit binary '{formula}' anes.csv --event Dole --quadrature 3 --save mixed.json --save-groups")

    def frame(line):
        return pd.read_csv(io.StringIO(cli(line).out))

    for line, wanted in {
        "effects mixed.json --show random-effects": fit.random_effects(),
        "effects mixed.json --show icc": fit.icc(),
        "effects mixed.json anes.csv --group income=20": fit.for_group({"income": 20}).marginal_effects(),
    }.items():
        np.testing.assert_allclose(frame(f"{line} --format csv").estimate, wanted.estimate, 1e-5)
    tests = frame("test variances mixed.json anes.csv --format csv")
    np.testing.assert_allclose(tests.statistic, fit.test_variances().statistic, 1e-5)
    scored = frame("predict mixed.json anes.csv --group own")
    np.testing.assert_allclose(scored.filter(like="probability").iloc[:, 0], fit.for_group().predict(), 1e-5)
