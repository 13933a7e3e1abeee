import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

import polytome as pt

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")


@pytest.mark.parametrize(
    ("model", "outcome", "options"),
    [
        (pt.multinomial, "party", {}),
        (pt.ordered, "party_id", {"link": "probit"}),
        (pt.binary, "y", {"weights": "w", "weight_type": "frequency"}),
        (pt.negbin, "tv_news", {}),
        (pt.hurdle, "tv_news", {"dist": "poisson"}),
        (pt.zero_inflated, "tv_news", {"dist": "poisson"}),
    ],
)
def test_terms_are_type_two_refits(anes, model, outcome, options):
    def loglik(terms):
        return model(f"{outcome} ~ {terms}", anes, **options).loglik

    main = loglik("age + income")
    expected = [main - loglik("income"), main - loglik("age"), loglik("age * income") - main]
    found = model(f"{outcome} ~ age * income", anes, **options).test_terms()
    np.testing.assert_allclose(found.statistic, 2 * np.array(expected), atol=1e-6)


def test_linear_terms_match_anova(anes):
    formula = "age ~ party * income + tv_news"
    found = pt.linear(formula, anes).test_terms().set_index("term")
    expected = sm.stats.anova_lm(smf.ols(formula, anes).fit(), typ=2).loc[found.index]
    np.testing.assert_allclose(found[["statistic", "df", "p_value"]], expected[["F", "df", "PR(>F)"]])


@pytest.mark.parametrize(("model", "outcome"), [(pt.binary, "y"), (pt.multinomial, "k")])
def test_terms_under_separation(separated, model, outcome):
    full = model(f"{outcome} ~ x + z", separated)
    expected = [2 * (full.loglik - model(f"{outcome} ~ {kept}", separated).loglik) for kept in "zx"]
    np.testing.assert_allclose(full.test_terms().statistic, expected, atol=1e-6)
    assert full.test_terms("wald").statistic.isna().tolist() == [False, True]


def test_terms_on_many_rows_and_on_streamed_files(tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(40_000, 2)), columns=["x", "z"])
    data["k"] = (np.outer(data.x, [0, 2, -1]) + rng.gumbel(size=(len(data), 3))).argmax(axis=1)
    data.to_parquet(path := tmp_path / "rows.parquet", row_group_size=7000)
    full, smaller = pt.multinomial("k ~ x + z", data), [pt.multinomial(f"k ~ {kept}", data) for kept in "zx"]
    expected = [2 * (full.loglik - fit.loglik) for fit in smaller]
    streamed = pt.multinomial("k ~ x + z", path, memory=200_000)
    for fit in (full, streamed):
        np.testing.assert_allclose(fit.test_terms().statistic, expected, atol=1e-6)
        assert pt.lr_test(fit, smaller[1]).statistic[0] == pytest.approx(expected[1], abs=1e-6)
    np.testing.assert_allclose(streamed.test_iia().statistic, full.test_iia("wald").statistic, rtol=1e-4)
    with pytest.raises(pt.OptionError, match="in memory"):
        streamed.test_iia("bootstrap")


@pytest.mark.parametrize("options", [{"cluster": "c"}, {"weights": "w", "weight_type": "sampling"}, {"vcov": "HC1"}])
def test_invalid_ratios_are_refused(anes, options):
    fit = pt.multinomial("party ~ age", anes, **options)
    assert fit.test_terms().method[0] == fit.test_combine().method[0] == fit.test_iia().method[0] == "wald"
    for refused in (
        lambda: fit.test_terms("lr"),
        lambda: fit.test_iia("hausman"),
        lambda: fit.coef(intervals="profile"),
        lambda: pt.lr_test(fit, pt.multinomial("party ~ 1", anes, **options)),
    ):
        with pytest.raises(pt.OptionError, match="wald"):
            refused()


def test_combine_matches_cramer_and_ridder(anes, party):
    pooled = pt.multinomial(party.formula, anes, recode={"party": {"Independent": "Republican"}})
    counts = anes.party.value_counts()[["Independent", "Republican"]]
    expected = 2 * (party.loglik - pooled.loglik - counts @ np.log(counts / counts.sum()))
    assert party.test_combine().iloc[2].tolist()[:4] == ["Republican", "Independent", pytest.approx(expected), 3]
    assert party.test_combine("wald").statistic[2] == pytest.approx(
        party.wald("[Republican] = [Independent]").statistic[0]
    )


def test_nesting_is_by_column_space(anes, party):
    data = anes.assign(total=anes.age + 3 * anes.income)
    smaller = pt.multinomial("party ~ total", data, levels={"party": ["Republican", "Democrat", "Independent"]})
    for pair in ((smaller, party), (party, smaller)):
        result = pt.lr_test(*pair).iloc[0]
        assert (result.statistic, result.df) == (pytest.approx(2 * (party.loglik - smaller.loglik)), 4)
    with pytest.raises(pt.OptionError, match="not nested"):
        pt.lr_test(party, pt.multinomial("party ~ age", anes.assign(age=anes.age**2)))


def test_ratios_match_r(anes):
    # MASS::glm.nb, and stats::anova of two lm fits.
    assert pt.lr_test(*(pt.negbin(f"tv_news ~ age{more}", anes) for more in ("", "+ party"))).statistic[
        0
    ] == pytest.approx(2.132242932)
    assert pt.lr_test(*(pt.linear(f"age ~ income{more}", anes) for more in ("", "+ party"))).statistic[
        0
    ] == pytest.approx(0.4038708913)


def test_poisson_against_negbin_is_on_a_boundary(anes):
    larger = pt.negbin("tv_news ~ income + few", anes)
    same = pt.lr_test(larger, pt.poisson("tv_news ~ income + few", anes)).iloc[0]
    assert same.p_value == pytest.approx(stats.chi2.sf(same.statistic, 1) / 2, abs=0)
    fewer = pt.lr_test(larger, pt.poisson("tv_news ~ income", anes)).iloc[0]
    assert fewer.p_value == pytest.approx(stats.chi2.sf(fewer.statistic, [1, 2]).mean(), abs=0)
    assert pt.lr_test(pt.negbin("y ~ age", anes), pt.poisson("y ~ age", anes)).p_value[0] == 1


def test_other_nestings(anes):
    parallel, free = (pt.ordered("party_id ~ age + income", anes, nonparallel=terms) for terms in (None, "income"))
    assert pt.lr_test(parallel, free).statistic[0] == pytest.approx(parallel.test_parallel("lr").statistic[2])
    adjacent = pt.ordered("party_id ~ age", anes, family="adjacent")
    assert pt.lr_test(adjacent, pt.multinomial("party_id ~ age", anes)).df[0] == 5
    rate = pt.poisson("tv_news ~ income", anes, exposure="age")
    assert pt.lr_test(rate, pt.poisson("tv_news ~ income + log(age)", anes)).df[0] == 1
    with pytest.raises(pt.OptionError, match="offsets"):
        pt.lr_test(rate, pt.poisson("tv_news ~ income + age", anes))
    with pytest.raises(pt.OptionError, match="not nested"):
        pt.lr_test(free, pt.ordered("party_id ~ age + income + tv_news", anes, nonparallel="age"))


def test_incomparable_fits_are_refused(anes):
    larger = pt.binary("y ~ age + income", anes, subset="s != 0")
    for smaller, message in [
        (pt.binary("y ~ age", anes), "observations"),
        (pt.binary("y ~ age", anes, subset="s != 1"), "rows or their outcome"),
        (pt.binary("y ~ age", anes, subset="s != 0", event=0), "rows or their outcome"),
        (pt.binary("y ~ age", anes, subset="s != 0", link="probit"), "not nested"),
        (pt.binary("y ~ income + I(age + 1)", anes, subset="s != 0"), "same model"),
        ("y ~ age", "must be a Fit"),
    ]:
        with pytest.raises(pt.PolytomeError, match=message):
            pt.lr_test(smaller, larger)
    assert pt.lr_test(pt.binary("y ~ age", anes[anes.s != 0]), larger).df[0] == 1
    weighted = {"weights": "w", "weight_type": "frequency"}
    with pytest.raises(pt.DataError, match="weights"):
        shuffled = anes.assign(w=anes.w.to_numpy()[::-1])
        pt.lr_test(pt.binary("y ~ age", anes, **weighted), pt.binary("y ~ 1", shuffled, **weighted))


def test_choice_models_inherit_the_tests():
    data, options = pt.datasets.travel_mode(), {"group": "traveller", "alternative": "mode"}
    plain, smaller = (pt.conditional_logit(f"chosen ~ wait{more}", data, **options) for more in (" + cost", ""))
    nested = pt.nested_logit(plain.formula, data, nests={"ground": ["train", "bus", "car"]}, **options)
    assert plain.test_terms().statistic[1] == pytest.approx(2 * (plain.loglik - smaller.loglik))
    assert plain.wald("[bus]Intercept = [air]Intercept").statistic[0] == pytest.approx(plain.coef().statistic[3] ** 2)
    assert pt.lr_test(nested, plain).p_value[0] == pytest.approx(stats.chi2.sf(2 * (nested.loglik - plain.loglik), 1))
    assert nested.coef(intervals="profile").interval.tolist() == ["profile"] * 5 + ["wald"]
    with pytest.raises(pt.OptionError, match="only the smaller one has 'travel_time'"):
        pt.lr_test(nested, pt.conditional_logit("chosen ~ travel_time", data, **options))
    with pytest.raises(pt.DataError, match="'wait'"):
        pt.lr_test(nested, pt.conditional_logit("chosen ~ wait", data.assign(wait=data.wait**2), **options))
