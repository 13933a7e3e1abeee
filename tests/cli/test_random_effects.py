import io

import numpy as np
import pandas as pd
import pytest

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


@pytest.mark.parametrize(
    ("formula", "options", "flags"),
    [("income ~ age + (1 | education)", {}, "--group own"), ("income ~ age", {"absorb": "education"}, "")],
)
def test_predict_finds_the_groups_in_the_rows_that_were_fitted(cli, formula, options, flags):
    fit = pt.linear(formula, "anes.csv", **options)
    fit.save("grouped.json")
    scored = pd.read_csv(io.StringIO(cli(f"predict grouped.json anes.csv {flags}").out))
    np.testing.assert_allclose(scored["mean"], (fit.for_group() if flags else fit).predict(), 1e-5)
    pd.read_csv("anes.csv").drop(columns="income")[:50].to_csv("new.csv", index=False)
    assert "--save-groups" in cli(f"predict grouped.json new.csv {flags}").err


def test_the_help_gives_no_default_group(cli):
    assert "own." not in cli("predict --help").out
