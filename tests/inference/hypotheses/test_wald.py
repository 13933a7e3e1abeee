import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import polytome as pt


def by_hand(fit, rows, values=0):
    covariance = fit.vcov()
    forms = pd.DataFrame(rows, columns=covariance.columns).fillna(0).to_numpy(float)
    gap = forms @ fit.coef().estimate.to_numpy() - values
    return gap @ np.linalg.solve(forms @ covariance.to_numpy() @ forms.T, gap)


def both(name):
    return [{f"[Independent]{name}": 1}, {f"[Republican]{name}": 1}]


@pytest.mark.parametrize(
    ("text", "rows", "values"),
    [
        ("[Republican]age = [Independent]age", [{"[Republican]age": 1, "[Independent]age": -1}], 0),
        ("[Republican]age == [Democrat]age", [{"[Republican]age": 1}], 0),
        ("2*[Republican]age - [Independent]income/4 = 1", [{"[Republican]age": 2, "[Independent]income": -0.25}], 1),
        ("-(2 * [Republican] age + 1e-2)", [{"[Republican]age": 1}], -0.005),
        ("age", both("age"), 0),
        ("age = income = 0", both("age") + both("income"), 0),
        ("age = 0.01, [Republican]age = [Independent]age; 3 * age = 0.03", both("age"), 0.01),
        ("[Republican] = [Democrat]", [{f"[Republican]{name}": 1} for name in ("age", "income", "tv_news")], 0),
    ],
)
def test_restrictions_match_the_quadratic_form(party, text, rows, values):
    result, expected = party.wald(text).iloc[0], by_hand(party, rows, values)
    assert (result.statistic, result.df) == (pytest.approx(expected), len(rows))
    assert result.p_value == pytest.approx(stats.chi2.sf(expected, len(rows)))


def test_names_with_operators_spaces_and_pipes(anes):
    data = anes.rename(columns={"income": "age - 1"})
    fit = pt.ordered("party_id ~ age + I(age**2) + `age - 1` + education * tv_news", data)
    table = fit.coef()
    for name, statistic in zip(table.term, table.statistic, strict=True):
        assert fit.wald(f"{name} = 0").statistic[0] == pytest.approx(statistic**2)
    assert fit.wald("I(age ** 2)").statistic[0] == fit.wald("I(age**2)").statistic[0]
    assert fit.wald(["education", "education:tv_news"]).df[0] == 12


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age = 0, age = 1", "contradict"),
        ("[Democrat]age = 1", "contradict"),
        ("age = age", "nothing to test"),
        ("agee = 0", "Did you mean 'age'"),
        ("[Republican]agee = 0", "Did you mean 'age'"),
        ("[Republicans]age", "Did you mean 'Republican'"),
        ("age * income", "not linear"),
        ("age / 0", "division by zero"),
        ("age > 0", "not understood"),
        ("(age", "not closed"),
        ("", "missing"),
        ("age = 1e999", "too large"),
        ("age = [Republican]", "cannot be paired"),
        ("abs(age)", "not a coefficient"),
        ("(" * 100 + "age", "deep"),
        (3, "must be text"),
    ],
)
def test_bad_restrictions(party, text, message):
    with pytest.raises(pt.PolytomeError, match=message):
        party.wald(text)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*"+-*/()=,[] 02", "age", "income", "[Republican]", "[Democrat]"]), max_size=8))
def test_any_text_gives_a_test_or_a_clear_error(party, pieces):
    try:
        result = party.wald("".join(pieces))
    except pt.FormulaError as error:
        assert repr("".join(pieces)) in str(error)
    else:
        assert 0 <= result.p_value[0] <= 1


@pytest.mark.parametrize("origin", [2000, 1.7e9])
def test_ill_conditioned_designs_keep_their_rank(origin):
    rng = np.random.default_rng(0)
    t = rng.integers(-10, 10, 500).astype(float)
    data = {"t": t, "raw": t + origin, "y": (rng.random(500) < 0.5 + t / 40) * 1}
    powers = ["{0}", "I({0}**2)", "I({0}**3)"][: 3 if origin < 1e4 else 1]
    raw, centred = ([power.format(name) for power in powers] for name in ("raw", "t"))
    fits = [pt.binary(f"y ~ {' + '.join(terms)}", data) for terms in (raw, centred)]
    for extra in ([], ["Intercept"]):
        found, expected = fits[0].wald(*raw, *extra), fits[1].wald(*centred, *extra)
        assert found.df[0] == len(powers + extra)
        assert found.statistic[0] == pytest.approx(expected.statistic[0], rel=1e-6)
    assert fits[0].test_terms().statistic.iloc[-1] == pytest.approx(fits[1].test_terms().statistic.iloc[-1], rel=1e-5)


def test_linear_models_use_f_and_t(anes):
    fit, peer = pt.linear("age ~ income + tv_news", anes), smf.ols("age ~ income + tv_news", anes).fit()
    found, expected = fit.wald("income = 0", "tv_news = 2").iloc[0], peer.f_test("income = 0, tv_news = 2")
    assert [found.statistic, found.p_value, found.df_denominator] == pytest.approx(
        [expected.fvalue, expected.pvalue, 941]
    )
    found = fit.linear_combination("Intercept + 10 * income", level=0.9).iloc[0]
    assert [found.conf_low, found.conf_high] == pytest.approx(peer.t_test([1, 10, 0]).conf_int(0.1)[0])


def test_exponentiated_combination_is_a_contrast(party):
    found = party.linear_combination("[Republican]income - [Independent]income", exponentiate=True)
    expected = party.contrasts(exponentiate=True).query("versus == 'Independent' and term == 'income'")
    columns = ["estimate", "std_error", "p_value", "conf_low", "conf_high"]
    np.testing.assert_allclose(found[columns], expected[columns])


def test_survey_f_is_adjusted(anes):
    fit = pt.binary("y ~ age + party", anes, weights="w", weight_type="sampling", strata="s", cluster="c")
    found = fit.wald("party").iloc[0]
    # R's survey::regTermTest gives the unadjusted F, on 36 design degrees of freedom.
    assert (found.statistic, found.df_denominator) == (pytest.approx(143.4265263 * 35 / 36), 35)


def test_too_few_clusters(anes):
    fit = pt.binary("y ~ age + education", anes, cluster="few")
    with pytest.raises(pt.OptionError, match="3 clusters support at most 2"):
        fit.wald("education")
    assert fit.test_terms().statistic.isna().tolist() == [False, True]


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
def test_infinite_and_aliased_coefficients(separated):
    fit = pt.binary("y ~ x + z + I(2 * x)", separated)
    assert fit.wald("x").statistic[0] == pytest.approx(fit.coef().statistic[1] ** 2)
    assert fit.linear_combination("x + z").status[0] == "infinite"
    with pytest.raises(pt.OptionError, match="Separation"):
        fit.wald("z")
    with pytest.raises(pt.FormulaError, match="aliased"):
        fit.wald("I(2 * x)")
