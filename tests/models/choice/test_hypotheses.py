import numpy as np
import pytest
from models.choice.markets import fit_model, market, values

import polytome as pt

DATA = market(200, turns=4, sd=1.0, lam=0.6)


@pytest.mark.parametrize("dropped", ["ass", "yak"])
def test_hausman_compares_with_the_fit_on_the_other_alternatives(dropped):
    fit = fit_model("conditional", DATA)
    full = fit_model("conditional", DATA, base="ox")
    part = fit_model("conditional", DATA, base="ox", subset=f"alt != '{dropped}'")
    names = values(part).index
    gap = values(part).estimate - values(full).estimate[names]
    row = fit.test_iia().set_index("dropped").loc[dropped]
    assert (row.df, row.method) == (len(names), "hausman")
    assert row.statistic == pytest.approx(gap @ np.linalg.solve(part.vcov() - full.vcov().loc[names, names], gap), 1e-4)


def test_walds_iia_test_is_the_multinomials_where_the_models_coincide():
    data = market(400, ragged=False)
    wide = pt.multinomial("alt ~ income", data[data.chosen], cluster="town").test_iia()
    long = fit_model("conditional", data, "chosen ~ 1", individual="income", cluster="town").test_iia()
    np.testing.assert_allclose(long[["statistic", "df"]], wide[["statistic", "df"]], rtol=1e-4)


@pytest.mark.parametrize("method", ["wald", "small-hsiao"])
def test_iia_is_rejected_for_close_substitutes(method):
    table = fit_model("conditional", market(3000, lam=0.2)).test_iia(method)
    assert table.p_value.min() < 1e-3


@pytest.mark.parametrize("kind", ["conditional", "nested", "mixed"])
def test_terms_and_the_null_model_are_refits(kind):
    fit, fewer = (fit_model(kind, DATA, individual=names) for names in (["income"], None))
    row = fit.test_terms().set_index("term").loc["income"]
    assert (row.statistic, row.df) == pytest.approx((2 * (fit.loglik - fewer.loglik), 4))
    assert pt.lr_test(fewer, fit).statistic[0] == pytest.approx(row.statistic)
    assert fit.wald("price").statistic[0] == pytest.approx(values(fit).statistic["price"] ** 2)
    null = fit_model("conditional", DATA, "chosen ~ 1")
    assert fit.stats()["null_loglik"] == pytest.approx(null.loglik)
    assert fit.bic == pytest.approx(-2 * fit.loglik + len(fit.coef()) * np.log(DATA.set.nunique()))


def test_diagnose_runs_the_check_that_suits_the_model():
    data = market(1500, lam=0.2)
    assert fit_model("conditional", data).diagnose().warnings.check.tolist() == ["Irrelevant alternatives"]
    assert fit_model("nested", data).diagnose().frame.set_index("check").verdict["Nests"] == "ok"
    assert fit_model("mixed", DATA, draws=4).diagnose().warnings.check.tolist() == ["Simulation error"]


def test_without_constants_the_null_model_is_equal_shares():
    found = fit_model("conditional", DATA, constants=False).stats()["null_loglik"]
    assert found == pytest.approx(-np.log(DATA.groupby("set").size()).sum())


@pytest.mark.filterwarnings("ignore::polytome.SeparationWarning")
@pytest.mark.parametrize("kind", ["nested", "mixed"])
def test_terms_are_tested_where_an_alternative_is_never_chosen(kind):
    data = DATA[~DATA.set.isin(DATA.set[DATA.chosen & (DATA.alt == "ox")])]
    separated, without = (fit_model(kind, rows).test_terms() for rows in (data, data[data.alt != "ox"]))
    np.testing.assert_allclose(separated.statistic, without.statistic, rtol=1e-6, equal_nan=False)


@pytest.mark.filterwarnings("ignore::polytome.SeparationWarning")
@pytest.mark.parametrize("kind", ["nested", "mixed"])
def test_terms_are_tested_where_an_attribute_separates(kind):
    data = DATA.assign(gift=1.0 * (DATA.chosen & (DATA.set < 30)))
    fit, fewer = (fit_model(kind, data, f"chosen ~ quality + gift{more}") for more in (" + price", ""))
    row = fit.test_terms().set_index("term").loc["price"]
    assert row.statistic == pytest.approx(2 * (fit.loglik - fewer.loglik))
