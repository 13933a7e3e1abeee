"""Pairs of a factor's levels, adjusted p-values, and trends."""

import numpy as np
import pandas as pd
import pytest
from catalogue import simulate
from numpy.testing import assert_allclose
from scipy import stats

import polytome as pt
from polytome.inference.estimates.adjustment import adjusted

DATA = simulate().assign(dose=lambda data: np.array([1, 2, 10, 20])[np.arange(len(data)) % 4])
NUMBERS = ["estimate", "std_error", "p_value", "conf_low", "conf_high"]


def test_a_pair_is_the_coefficient_under_another_reference():
    pairs = pt.binary("event ~ x + f", DATA).compare_levels("f", exponentiate=True)
    wanted = pt.binary("event ~ x + f", DATA, reference={"f": "b"}).coef(exponentiate=True).query("term == 'f[c]'")
    assert_allclose(pairs.query("versus == 'b'")[NUMBERS], wanted[NUMBERS], 1e-6)


def test_a_pair_stays_finite_where_the_reference_is_separated():
    with pytest.warns(pt.SeparationWarning):
        fit = pt.binary("event ~ f", DATA.assign(event=DATA.event.mask(DATA.f == "a", 0)))
    pairs = fit.compare_levels("f")
    assert list(pairs.status) == ["infinite", "infinite", "ok"]
    wanted = pt.binary("event ~ f", DATA[DATA.f != "a"]).coef()
    assert_allclose(pairs[NUMBERS].iloc[2], wanted[NUMBERS].iloc[1], 1e-6)


def test_pairs_of_predictions_are_differences_of_shares():
    pairs = pt.binary("event ~ f", DATA).compare_levels("f", of="predictions")
    shares = DATA.groupby("f", observed=True).event.agg(["mean", "size"])
    variances = shares["mean"] * (1 - shares["mean"]) / shares["size"]
    assert_allclose(pairs.estimate, shares["mean"][pairs.f].to_numpy() - shares["mean"][pairs.versus].to_numpy(), 1e-6)
    assert_allclose(pairs.std_error**2, variances[pairs.f].to_numpy() + variances[pairs.versus].to_numpy(), 1e-6)


@pytest.mark.parametrize(
    ("method", "wanted"),
    [
        ("holm", [0.09, 0.04, np.nan, 0.6, 0.09]),
        ("bonferroni", [0.16, 0.04, np.nan, 1, 0.12]),
        ("sidak", 1 - np.array([0.96, 0.99, np.nan, 0.4, 0.97]) ** 4),
        ("fdr", np.insert(stats.false_discovery_control([0.04, 0.01, 0.6, 0.03]), 2, np.nan)),
    ],
)
def test_adjustments(method, wanted):
    assert_allclose(adjusted(pd.DataFrame({"p_value": [0.04, 0.01, np.nan, 0.6, 0.03]}), method).p_adjusted, wanted)


def test_predictions_have_no_tests_to_adjust():
    with pytest.raises(pt.OptionError, match="pairwise=True"):
        pt.binary("event ~ f", DATA).predictions(by="f", adjust="holm")


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("C(dose)", DATA.dose),
        ("dose", DATA.dose.map({1: "d", 2: "c", 10: "b", 20: "a"}).astype(pd.CategoricalDtype(list("dcba")))),
        ("dose", DATA.dose.map({1: "a", 2: "b", 10: "c", 20: "d"})),
    ],
)
def test_a_trend_follows_the_levels_own_order_whatever_the_reference(term, column, tmp_path):
    wanted = pt.binary("event ~ C(dose)", DATA).wald("-C(dose)[2] + C(dose)[10] + 3 * C(dose)[20]").statistic
    fit = pt.binary(f"event ~ {term}", DATA.assign(dose=column), reference={"dose": column[2]})
    fit.save(tmp_path / "model.json")
    for each in (fit, pt.load(tmp_path / "model.json")):
        assert_allclose(each.test_trend("dose").statistic, wanted, 1e-6)


def test_a_number_has_no_levels():
    with pytest.raises(pt.OptionError, match=r"Write C\(dose\)"):
        pt.binary("event ~ dose", DATA).test_trend("dose")
