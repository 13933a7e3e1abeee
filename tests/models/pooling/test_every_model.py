"""Pooled results against Rubin's rules, applied by hand to a separate fit of each data set."""

import pickle

import catalogue
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import polytome as pt

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
RIGHT = "x + z + g"


def completed(data, count=3):
    """A fifth of x differs between the data sets."""
    rng = np.random.default_rng(1)
    gaps = rng.random(len(data)) < 0.2
    return [data.assign(x=data.x + gaps * rng.normal(0, 0.7, len(data))) for _ in range(count)]


def stacked(sets, name="imp"):
    return pd.concat([each.assign(**{name: number}) for number, each in enumerate(sets, 1)], ignore_index=True)


def assert_pooled(found, tables, complete_df=np.inf, rtol=1e-5):
    m = len(tables)
    values = np.array([table.estimate for table in tables])
    within = np.mean([table.std_error**2 for table in tables], axis=0)
    added = (1 + 1 / m) * values.var(axis=0, ddof=1)
    share = added / (within + added)
    small_sample = 0 if np.isinf(complete_df) else (complete_df + 3) / ((complete_df + 1) * complete_df * (1 - share))
    inverse_df = share**2 / (m - 1) + small_sample
    assert_allclose(found.estimate, values.mean(axis=0), rtol, 1e-7)
    assert_allclose(found.std_error, np.sqrt(within + added), rtol, 1e-9)
    assert_allclose(1 / found.df, inverse_df, 100 * rtol, 1e-7)
    fraction = share + (1 - share) * 2 * inverse_df / (1 + 3 * inverse_df)
    assert_allclose(found.missing_information, fraction, 100 * rtol, 1e-6)


@pytest.mark.parametrize("name", catalogue.MODELS)
def test_coefficients_effects_and_files(name, tmp_path):
    entry = catalogue.MODELS[name]
    sets = completed(entry.data())
    fits = [entry.fit(each, RIGHT) for each in sets]
    fit = entry.fit(stacked(sets), RIGHT, imputation="imp")
    complete_df = fits[0].marginal_effects("x").attrs["df"] or np.inf
    assert fit.nobs == fits[0].nobs
    assert np.isnan(fit.loglik)
    assert_pooled(fit.coef(), [each.coef(intervals="wald") for each in fits], complete_df)
    assert_pooled(fit.marginal_effects("x"), [each.marginal_effects("x") for each in fits], complete_df)
    fit.save(tmp_path / "model.json")
    loaded = pt.load(tmp_path / "model.json")
    assert str(loaded) == str(fit)
    assert_allclose(loaded.predict(sets[0]), np.mean([each.predict(sets[0]) for each in fits], axis=0), 1e-5, 1e-8)


@pytest.mark.parametrize("name", ["multinomial", "stereotype", "location-scale", "mixed"])
def test_wald_is_d1_on_the_reported_coefficients(name):
    entry = catalogue.MODELS[name]
    sets = completed(entry.data(), 4)
    fits = [entry.fit(each, RIGHT) for each in sets]
    rows = np.flatnonzero(fits[0].coef().term.isin(["x", "z"]))
    values = np.array([each.coef().estimate[rows] for each in fits])
    within = np.mean([each.vcov().to_numpy()[np.ix_(rows, rows)] for each in fits], axis=0)
    k, mean = len(rows), values.mean(axis=0)
    r = 1.25 * np.trace(np.linalg.solve(within, np.cov(values.T))) / k
    statistic, t = mean @ np.linalg.solve(within, mean) / (k * (1 + r)), 3 * k
    df = 4 + (t - 4) * (1 + (1 - 2 / t) / r) ** 2
    found = entry.fit(sets, RIGHT).wald(*fits[0].vcov().index[rows]).iloc[0]
    assert_allclose([found.statistic, found.df_denominator], [statistic, df], 1e-4)
    assert_allclose(found.p_value, stats.f.sf(statistic, k, df), 1e-2)


@pytest.mark.parametrize(
    ("function", "formula", "options"),
    [
        (pt.binary, "event ~ x + (1 | school)", {}),
        (pt.linear, "score ~ x + (1 | school)", {}),
        (pt.linear, "score ~ x", {"absorb": "school"}),
    ],
)
def test_models_of_groups(function, formula, options, tmp_path):
    data, rng = catalogue.simulate(), np.random.default_rng(3)
    score = data.score + rng.normal(size=30)[data.school]
    sets = completed(data.assign(score=score, event=score > 0))
    fit, tables = function(formula, sets, **options), [function(formula, each, **options).coef() for each in sets]
    values, errors = (np.array([table[name] for table in tables]) for name in ("estimate", "std_error"))
    assert_allclose(fit.coef().estimate, values.mean(axis=0), 1e-4)
    assert_allclose(fit.coef().std_error ** 2, (errors**2).mean(axis=0) + 4 / 3 * values.var(axis=0, ddof=1), 1e-4)
    fit.save(tmp_path / "model.json")
    assert str(pt.load(tmp_path / "model.json", data=sets)) == str(fit)


DESIGNS = {
    "clusters": ({"cluster": "school"}, np.inf),
    "survey": ({"cluster": "school", "strata": "region", "weights": "weight", "weight_type": "sampling"}, 28),
    "frequencies": ({"weights": "copies", "weight_type": "frequency"}, np.inf),
    "jackknife": ({"cluster": "school", "vcov": "jackknife"}, None),
    "replicates": (
        {"weights": "weight", "weight_type": "sampling", "replicates": "rep*", "replicate_type": "bootstrap"},
        None,
    ),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_designs(design, tmp_path):
    options, df = DESIGNS[design]
    data, rng = catalogue.simulate(), np.random.default_rng(2)
    sets = completed(data.assign(**{f"rep{r}": data.weight * rng.exponential(size=len(data)) for r in range(12)}))
    fits = [pt.binary("event ~ x + f", each, **options) for each in sets]
    df = df or fits[0].coef().attrs["df"] or np.inf
    fit = pt.binary("event ~ x + f", stacked(sets), imputation="imp", **options)
    fit.save(tmp_path / "model.json")
    for same in (fit, pt.load(tmp_path / "model.json", data=stacked(sets)), pickle.loads(pickle.dumps(fit))):
        assert_pooled(same.coef(), [each.coef() for each in fits], df)
        assert_pooled(same.predictions(by="f"), [each.predictions(by="f") for each in fits], df)


@pytest.fixture(scope="module")
def nominal():
    sets = completed(catalogue.simulate())
    formula = "kind ~ x + f"
    return pt.multinomial(formula, stacked(sets), imputation="imp"), [pt.multinomial(formula, s) for s in sets], sets


@pytest.mark.parametrize(
    "table",
    [
        lambda fit: fit.contrasts(),
        lambda fit: fit.rebase("r").coef(),
        lambda fit: fit.linear_combination("2 * x + f[b]"),
        lambda fit: fit.compare_levels("f"),
        lambda fit: fit.marginal_effects("f", compare="ratio"),
        lambda fit: fit.marginal_effects("x", change="sd", by="f", pairwise=True),
        lambda fit: fit.predictions(at={"x": "mean"}),
        lambda fit: fit.predictions(),
        lambda fit: fit.predictions({"x": [0.5], "f": ["b"]}),
    ],
)
def test_each_table_is_pooled_on_its_own_scale(nominal, table):
    fit, fits, _ = nominal
    assert_pooled(table(fit), list(map(table, fits)))


def test_a_ratio_of_coefficients_is_that_of_the_pooled_coefficient(nominal):
    plain, ratios = nominal[0].coef(), nominal[0].coef(exponentiate=True)
    assert_allclose(ratios[["estimate", "conf_low"]], np.exp(plain[["estimate", "conf_low"]]))
    assert_allclose(plain.p_value, 2 * stats.t.sf(abs(plain.statistic), plain.df))
    assert_allclose(np.diag(nominal[0].vcov()), plain.std_error**2)


def test_a_stack_given_as_data_is_split_between_the_fits(nominal):
    fit, fits, sets = nominal
    found = fit.marginal_effects("x", by="g", data=stacked(sets))
    assert_pooled(found, [each.marginal_effects("x", by="g", data=rows) for each, rows in zip(fits, sets, strict=True)])


def test_classes_follow_the_pooled_probabilities(nominal):
    assert nominal[0].classify().tolist() == nominal[0].predict().idxmax(axis=1).tolist()


def test_choice_tables():
    entry = catalogue.MODELS["conditional"]
    sets = completed(entry.data())
    fit, fits = entry.fit(sets, RIGHT), [entry.fit(each, RIGHT) for each in sets]
    chances = sets[0].assign(chance=fit.predict())
    assert fit.classify().tolist() == chances.option[chances.groupby("set").chance.transform("idxmax")].tolist()
    for table in (
        lambda fit: fit.shares(scale={"z": {"p": 1.1}}),
        lambda fit: fit.elasticities("z"),
        lambda fit: fit.willingness_to_pay("z", "x"),
    ):
        assert_pooled(table(fit), list(map(table, fits)))


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.test_terms("lr"),
        lambda fit: fit.coef(intervals="profile"),
        lambda fit: pt.lr_test(fit, fit),
        lambda fit: fit.test_iia(),
        lambda fit: fit.test_fit(),
        lambda fit: fit.confusion(),
        lambda fit: fit.simulate(),
        lambda fit: fit.residuals("deviance"),
    ],
)
def test_what_cannot_be_pooled_names_what_can(nominal, call):
    with pytest.raises(pt.OptionError, match="wald"):
        call(nominal[0])


def test_tables_checks_and_report(nominal, tmp_path):
    fit = nominal[0]
    assert "Missing info." in str(fit)
    assert "pooled over 3 imputations" in str(pt.table(fit))
    assert "Imputations" in fit.diagnose().frame.check.tolist()
    assert np.isnan(fit.stats()[["loglik", "null_loglik", "aic", "bic"]]).all()
    assert_allclose(fit.stats()["model_statistic"], fit.wald("x", "f").statistic[0])
