"""What casts doubt on a fit shows in every table of it, and nothing is tested against a value that means nothing."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")


def crossing_fit():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(-1, 1, 400), np.linspace(2, 3, 20))
    latent = rng.logistic(size=len(x))
    level = np.where(latent < -1 + x, 0, np.where(latent < 1 - x, 1, 2))
    return pt.ordered("y ~ x", {"y": level, "x": x}, nonparallel=["x"])


def words(table):
    return " ".join(str(table).split())


def test_a_table_tells_of_crossing_curves_and_other_peaks(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = 1.5 * x + rng.standard_cauchy(200) > 0
    peaked = pt.binary("y ~ x", {"y": [*y, False], "x": [*x, 999]}, link="cauchit")
    for fit, said in ((peaked, "another, lower maximum"), (crossing_fit(), "curves cross")):
        fit.save(tmp_path / "fit.json")
        assert said in words(pt.table(fit))
        assert said in words(pt.table(pt.load(tmp_path / "fit.json")))


@pytest.mark.parametrize(
    ("model", "options"),
    [(pt.nested_logit, {"nests": {"ab": ["a", "b"]}}), (pt.mixed_logit, {"random": {"price": "normal"}, "draws": 50})],
)
def test_lambdas_and_spreads_are_not_tested_against_zero(model, options):
    rng, sets = np.random.default_rng(1), 400
    frame = pd.DataFrame({"set": np.repeat(np.arange(sets), 3), "mode": np.tile(["a", "b", "c"], sets)})
    frame["price"] = rng.normal(size=len(frame))
    utility = rng.gumbel(size=len(frame)) - frame.price * rng.normal(1, 1, sets)[frame["set"]]
    frame["chosen"] = utility == utility.groupby(frame["set"]).transform("max")
    table = model("chosen ~ price", frame, group="set", alternative="mode", **options).coef()
    bounded = table.term.str.match(r"lambda|sd\[")
    assert bounded.sum() == 1
    assert table.p_value.isna().equals(bounded)
    assert (table[bounded].std_error > 0).all()
    assert (table[bounded].conf_low >= 0).all()
