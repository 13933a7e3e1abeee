"""Errors that come from how the outermost groups differ: those of `auc` and `compare`."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt
from polytome.models import influence

FREQUENCIES = {"weights": "copies", "weight_type": "frequency"}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    school, room, x, z = rng.integers(40, size=500), rng.integers(2, size=500), *rng.normal(size=(2, 500))
    index = 0.7 * x + 0.5 * z + rng.normal(size=40)[school] + rng.normal(size=(40, 2))[school, room]
    columns = {"school": school, "room": room, "x": x, "z": z + x, "copies": rng.integers(1, 4, 500)}
    return pd.DataFrame(columns).assign(y=(index + rng.logistic(size=500) > 0).astype(int), item=np.arange(500) % 7)


@pytest.mark.parametrize(
    ("random", "options"),
    [("(1 | school)", {}), ("(1 | room:school) + (1 | school)", {}), ("(1 | room:school)", {"cluster": "school"})],
)
def test_the_area_has_the_error_of_clusters(data, random, options):
    """With one predictor, every model ranks the rows alike."""
    found = pt.binary(f"y ~ x + {random}", data, **FREQUENCIES, **options).auc()
    wanted = pt.binary("y ~ x", data, cluster="school", **FREQUENCIES).auc()
    np.testing.assert_allclose(found[["estimate", "std_error"]], wanted[["estimate", "std_error"]])


@pytest.mark.parametrize("random", ["(1 | school)", "(1 | room:school) + (1 | school)"])
def test_compared_effects_have_the_errors_of_clusters(data, random, monkeypatch):
    formulas = [f"y ~ {terms} + {random}" for terms in ("x", "x + z")]
    clustered = [pt.binary(each, data, cluster="school", **FREQUENCIES).marginal_effects("x") for each in formulas]
    fits = [pt.binary(each, data, **FREQUENCIES) for each in formulas]
    # Blocks of a few rows still have to hold whole groups.
    monkeypatch.setattr(influence, "LIKELIHOOD_NUMBERS", 600)
    found = pt.compare(*fits, "x", separately=True)
    np.testing.assert_allclose(found.std_error, [each.std_error[0] for each in clustered], 1e-4)
    assert pt.compare(*fits, "x").std_error[0] < found.std_error.min()


def test_crossed_factors_have_an_area_with_no_error_and_no_clusters(data):
    formula = "y ~ x + (1 | school) + (1 | item)"
    fit = pt.binary(formula, data.assign(item=(data.z - data.x).round()))
    assert fit.auc().estimate[0] == pytest.approx(pt.binary("y ~ x", data).auc().estimate[0])
    assert fit.auc().std_error.isna().all()
    with pytest.raises(pt.OptionError, match="no independent groups"):
        pt.compare(fit, fit)
    with pytest.raises(pt.OptionError, match="With crossed factors, leave out"):
        pt.binary(formula, data, cluster="school")


def test_what_cannot_be_compared(data):
    fit = pt.binary("y ~ x + (1 | school)", data)
    with pytest.raises(pt.OptionError, match="Give both cluster='school'"):
        pt.compare(pt.binary("y ~ x", data), fit)
    with pytest.raises(pt.OptionError, match="Leave out `for_group`"):
        pt.compare(fit.for_group({"school": 1}), fit.for_group({"school": 1}))
    few = pt.binary("y ~ x + (1 | school)", data[data.school < 20])
    with pytest.raises(pt.OptionError, match=r"has only 20\. Add cluster='school'"):
        pt.compare(few, few)
