"""`impute`: what it keeps, what it recovers, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import polytome as pt
from polytome.cli import run
from polytome.imputation.matching import match

RANKS = ["poor", "fair", "good"]


def complete(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    z = 0.7 * rng.normal(size=(rows, 1)) + 0.7 * rng.normal(size=(rows, 6))
    return pd.DataFrame(
        {
            "always": z[:, 0],
            "amount": np.exp(z[:, 1] / 2),
            "visits": pd.array(rng.poisson(np.exp(z[:, 2] / 2)), "Int64"),
            "smokes": pd.array(z[:, 3] > 0.3, "boolean"),
            "place": np.array(["town", "city", "farm"])[np.searchsorted([-0.5, 0.5], z[:, 4])],
            "health": pd.Categorical.from_codes(np.searchsorted([-0.6, 0.4], z[:, 5]), RANKS, ordered=True),
        }
    )


def with_gaps(data, seed=1):
    gaps = np.random.default_rng(seed).random(data.shape) < expit(-1.2 + 1.2 * data[["always"]].to_numpy())
    gaps[:, 0] = False
    return data.mask(gaps)


def as_numbers(data):
    places = data.place.map({"town": 0, "city": 1, "farm": 2})
    return data.assign(place=places, health=data.health.cat.codes.replace(-1, np.nan)).astype(float)


DATA = with_gaps(complete())


def test_gaps_are_filled_and_all_else_is_kept():
    given = DATA.copy()
    result = pt.impute(given, m=3, iterations=2, original=True)
    pd.testing.assert_frame_equal(given, DATA)
    for number, rows in result.groupby("imputation"):
        rows = rows.drop(columns="imputation").reset_index(drop=True)
        assert rows.isna().any(axis=None) == (number == 0)
        pd.testing.assert_frame_equal(rows.mask(DATA.isna()), DATA)
        assert set(rows.amount.dropna()) == set(DATA.amount.dropna())
    assert pt.ordered("health ~ amount + place", result, imputation="imputation").nobs == len(DATA)


def test_means_and_correlations_are_recovered():
    whole = complete(6000)
    gappy = with_gaps(whole)
    truth, found = as_numbers(whole), as_numbers(pt.impute(gappy, m=2, iterations=5)[whole.columns])
    assert (abs(as_numbers(gappy).mean() - truth.mean()) / truth.std())[1:].min() > 0.06
    assert (abs(found.mean() - truth.mean()) / truth.std()).max() < 0.035
    assert_allclose(found.corr(), truth.corr(), atol=0.04)


@pytest.mark.parametrize("kind", ["number", "binary", "nominal", "ordered"])
def test_imputations_are_proper(kind):
    """With no predictor they add no information, so the pooled variance is that of the observed values alone."""
    codes = np.arange(100) % (2 if kind == "binary" else 4)
    column = pd.Series(pd.Categorical(codes, ordered=kind == "ordered") if kind != "number" else codes * 1.0)
    result = pt.impute(column.reindex(range(400)).to_frame("y"), m=200, iterations=1)
    shares = (result.y == 1).groupby(result.imputation).mean()
    share = np.mean(codes == 1)
    total = (shares * (1 - shares)).mean() / 400 + shares.var()
    assert total == pytest.approx(share * (1 - share) / 100, rel=0.25)


def test_matches_are_the_nearest_five():
    rng = np.random.default_rng(0)
    offered, wanted = rng.normal(size=50), np.repeat([-9.0, 0.1, 0.8], 200)
    for value, chosen in zip(wanted[::200], match(offered, wanted, rng).reshape(3, -1), strict=True):
        assert set(chosen) == set(np.argsort(abs(offered - value))[:5])


def test_the_seed_decides_whatever_the_threads(monkeypatch):
    data, results = with_gaps(complete(14_000)), []
    for threads, seed in [("1", 3), ("3", 3), ("3", 4)]:
        monkeypatch.setenv("POLYTOME_THREADS", threads)
        results.append(pt.impute(data, m=2, iterations=1, seed=seed))
    assert results[0].equals(results[1])
    assert not results[1].equals(results[2])


def test_separation_and_collinearity():
    whole = complete(1500)
    whole = whole.assign(twin=2 * whole.amount + 1, high=np.where(whole.always > 0.2, "yes", "no"), same=1.0)
    lost = whole.index % 3 == 0
    hidden = {name: whole[name].mask(lost) for name in ("amount", "twin", "high", "same")}
    found = pt.impute(whole.assign(**hidden), m=2)[np.tile(lost, 2)]
    assert ((found.always > 0.2) == (found.high == "yes")).mean() > 0.93
    assert found.amount.corr(found.twin) > 0.98
    # Twins that only copied each other would stay at their random starts.
    assert found.amount.corr(found.always) == pytest.approx(whole.amount.corr(whole.always), abs=0.1)
    assert (found.same == 1).all()


@pytest.mark.parametrize("unit", [2.0**-700, 2.0**700])
def test_units_do_not_matter(unit):
    found = pt.impute(DATA.assign(amount=DATA.amount * unit), m=2, iterations=2)
    assert found.assign(amount=found.amount / unit).equals(pt.impute(DATA, m=2, iterations=2))


def test_choosing_columns_and_predictors():
    data = with_gaps(complete(1500))
    result = pt.impute(data, m=2, columns="amount", predictors=["visits"], iterations=2)
    assert result.isna().sum().tolist() == [0, 0, 0, *(2 * data.isna().sum()[2:])]
    unrelated = pt.impute(data, m=2, columns="amount", predictors=[], iterations=1)[np.tile(data.amount.isna(), 2)]
    assert abs(unrelated.amount.corr(unrelated.always)) < 0.1


def test_identifiers_and_free_text_are_left_alone():
    data = DATA.assign(id=np.arange(300), remark=[None, *(f"note {row}" for row in range(299))])
    with pytest.warns(pt.PolytomeWarning, match="'id'.*'remark'"):
        result = pt.impute(data, m=2, iterations=1)
    assert result.drop(columns=["id", "remark"]).equals(pt.impute(DATA, m=2, iterations=1))
    assert result.remark.isna().sum() == 2
    with pytest.raises(pt.DataError, match="'remark' has 299 different values"):
        pt.impute(data, columns="remark")


def test_a_surveys_households_and_replicate_weights_are_left_alone():
    weights = pd.DataFrame(np.random.default_rng(0).random((300, 160))).add_prefix("REPWT")
    data = DATA.assign(hhid=[np.nan, *np.arange(299) // 3]).join(weights)
    with pytest.warns(pt.PolytomeWarning) as caught:
        result = pt.impute(data, m=2, iterations=1)
    households, replicates = (str(warning.message) for warning in caught)
    assert "'hhid'" in households
    assert "160 columns look like replicate weights" in replicates
    assert result.drop(columns=["hhid", *weights]).equals(pt.impute(DATA, m=2, iterations=1))
    assert result.hhid.isna().sum() == 2


def test_a_refusal_in_words_is_noticed():
    data = DATA.assign(drinks=["Yes", "No", "Yes", "No", "Refused"] * 60)
    with pytest.warns(pt.PolytomeWarning, match="'drinks' has 'Refused'"):
        pt.impute(data, m=2, iterations=1)
    result = pt.impute(data, m=2, iterations=1, recode={"drinks": {"Refused": None}})
    assert set(result.drinks) == {"Yes", "No"}
    pt.impute(data, m=2, iterations=1, recode={"drinks": {"Refused": "Refused"}})


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA.assign(empty=np.nan), {}, "'empty' has no observed value"),
        (DATA.assign(empty=None), {}, "'empty' has no observed value"),
        (DATA.assign(always=np.inf), {}, "'always' is inf in row 1"),
        (DATA.assign(_mi_m=0), {}, "numbers imputed data sets"),
        (DATA, {"order": {"place": ["town", "city"]}}, "leaves out 'farm'"),
        (DATA, {"columns": "amout"}, "amount"),
        (DATA[:0], {}, "empty"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(pt.PolytomeError, match=message):
        pt.impute(data, **options)


def test_recode_and_order():
    data = DATA.assign(place=DATA.place.fillna("Refused"))
    ranks = ["farm", "town", "city"]
    result = pt.impute(data, m=2, iterations=1, recode={"place": {"Refused": None}}, order={"place": ranks})
    assert result.place.dtype == pd.CategoricalDtype(ranks, ordered=True)
    assert result.place.notna().all()


@pytest.mark.parametrize("ending", ["parquet", "dta", "csv"])
def test_from_file_to_file(ending, tmp_path, capfd):
    DATA.to_parquet(given := tmp_path / "gaps.parquet")
    output = tmp_path / f"completed.{ending}"
    assert not run(["impute", str(given), "--m", "3", "--iterations", "2", "-o", str(output)])
    formula = "amount ~ always + health"
    wanted = pt.linear(formula, pt.impute(DATA, m=3, iterations=2), imputation="imputation").coef()
    levels = {"health": RANKS} if ending == "csv" else None
    found = pt.linear(formula, output, imputation="imputation", levels=levels).coef()
    assert found.term.tolist() == wanted.term.tolist()
    assert_allclose(found.std_error, wanted.std_error)
    assert ("order of the categories" in capfd.readouterr().err) == (ending == "csv")
    assert not run(["fit", "linear", formula, str(output), "--imputation", "imputation"])
    assert "Rubin" in capfd.readouterr().out


def test_the_plot_follows_the_chains():
    result = pt.impute(DATA, m=2, iterations=3)
    chains = pt.plot_imputation(result, "amount").axes[0].lines
    means = result.amount[np.tile(DATA.amount.isna(), 2)].groupby(result.imputation).mean()
    assert_allclose([line.get_ydata()[-1] for line in chains], means)
    with pytest.raises(pt.DataError, match="no record"):
        pt.plot_imputation(DATA)
