"""The forms that imputed data come in, and the faults that they can have."""

import catalogue
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import polytome as pt

FORMULA = "event ~ x + f"
DATA = catalogue.simulate(200)[["event", "x", "z", "f", "score"]]
GAPS = DATA.index % 4 == 0
SETS = [DATA.assign(x=DATA.x + GAPS * np.random.default_rng(seed).normal(size=200)) for seed in range(3)]
ORIGINAL = DATA.assign(x=DATA.x.mask(GAPS))
NUMBERS = ["estimate", "std_error", "df"]


def stack(sets, name="imp", start=1):
    return pd.concat([each.assign(**{name: number}) for number, each in enumerate(sets, start)], ignore_index=True)


def assert_usual(fit):
    assert fit.nobs == 200
    assert_allclose(fit.coef()[NUMBERS], pt.binary(FORMULA, SETS).coef()[NUMBERS], 1e-6)


@pytest.mark.parametrize("name", ["_mi_m", "Imputation_", ".imp", "imputation", "mine"])
def test_original_rows_are_set_aside(name):
    assert_usual(pt.binary(FORMULA, stack([ORIGINAL, *SETS], name, 0), imputation=name))


def test_other_numberings_and_orders():
    assert_usual(pt.binary(FORMULA, stack(SETS, start=0), imputation="imp"))
    assert_usual(pt.binary(FORMULA, stack(SETS).assign(imp=lambda d: "set " + d.imp.astype(str)), imputation="imp"))
    assert_usual(pt.binary(FORMULA, stack([*SETS, DATA]), imputation="imp", subset="imp <= 3"))
    assert_usual(pt.binary("event ~ .", stack(SETS)[["event", "x", "f", "imp"]], imputation="imp"))
    shuffled = pt.binary(FORMULA, stack(SETS).sample(frac=1, random_state=0), imputation="imp")
    assert_usual(shuffled)
    with pytest.raises(pt.DataError, match="different orders"):
        shuffled.predict()


def test_files_of_other_programs_and_streaming(tmp_path):
    labels = {"Imputation_": {0: "Original data"}}
    pyreadstat.write_sav(stack([ORIGINAL, *SETS], "Imputation_", 0), tmp_path / "a.sav", variable_value_labels=labels)
    assert_usual(pt.binary(FORMULA, tmp_path / "a.sav", imputation="Imputation_"))
    stack([ORIGINAL, *SETS], "_mi_m", 0).to_parquet(tmp_path / "a.parquet")
    streamed = pt.binary(FORMULA, tmp_path / "a.parquet", imputation="_mi_m", memory="2KB")
    assert_usual(streamed)
    assert_allclose(streamed.marginal_effects()[NUMBERS], pt.binary(FORMULA, SETS).marginal_effects()[NUMBERS], 1e-5)


def test_equal_data_sets_give_the_plain_fit():
    formula = "event ~ poly(x, 2) + bs(z, df=5) + scale(score)"
    pooled, plain = pt.binary(formula, [DATA] * 3), pt.binary(formula, DATA)
    columns = ["estimate", "std_error", "p_value", "conf_low"]
    assert_allclose(pooled.coef()[columns], plain.coef()[columns], 1e-7)
    assert (pooled.coef().missing_information == 0).all()
    assert_allclose(pooled.test_terms().p_value, plain.test_terms("wald").p_value, 1e-7)


def test_centres_are_shared():
    centre = stack(SETS).x.mean()
    by_hand = [each.assign(x=each.x - centre) for each in SETS]
    found = pt.binary("event ~ center(x)", SETS).coef()
    assert_allclose(found[NUMBERS], pt.binary("event ~ x", by_hand).coef()[NUMBERS], 1e-6)


@pytest.mark.parametrize("name", ["_mi_m", "Imputation_", ".imp", "imputation"])
def test_a_stack_is_never_fitted_as_one_data_set(name):
    data = stack([ORIGINAL, *SETS], name, 0)
    with pytest.raises(pt.OptionError, match=f"imputation='{name}'"):
        pt.binary(FORMULA, data)
    assert pt.binary(FORMULA, data, subset=f"`{name}` == 1").loglik == pytest.approx(pt.binary(FORMULA, SETS[0]).loglik)


def test_a_flag_called_imputation_is_no_stack():
    assert pt.binary(FORMULA, DATA.assign(imputation=GAPS.astype(int))).nobs == 200


RARE = [each.assign(f=each.f.mask(each.index < number, "d")) for number, each in zip((0, 9, 9), SETS, strict=True)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (stack([SETS[0], SETS[1][1:], SETS[2]]), "199 rows in data set 2; 200 rows in data sets 1 and 3"),
        (stack([ORIGINAL, *(each[GAPS] for each in SETS)], start=0), "mlong.*mi convert flong"),
        (stack([ORIGINAL, SETS[0]], start=0), "only data set 1"),
        (stack([ORIGINAL, *SETS]), "Data set 1 has 50 rows with missing values"),
        (stack(SETS).assign(imp=lambda d: d.imp.mask(d.index == 4)), "missing in row 5"),
        (stack(RARE), "f = 'd' in data set 1"),
        (stack([SETS[0], SETS[1].assign(x=DATA.f.eq("b") * 1.0)]), r"'f\[b\]' has no coefficient in data set 2"),
        (stack([SETS[0], SETS[1].assign(x=np.inf)]), "In data set 2: 'x' is inf in row 201"),
    ],
)
def test_faults_name_the_data_sets(data, message):
    with pytest.raises(pt.DataError, match=message):
        pt.binary(FORMULA, data, imputation="imp")


def test_a_subset_may_rest_on_imputed_values():
    with pytest.warns(pt.PolytomeWarning, match="depend on imputed values"):
        fit = pt.binary(FORMULA, SETS, subset="x > -0.5")
    alone = [pt.binary(FORMULA, each, subset="x > -0.5").coef().estimate for each in SETS]
    assert_allclose(fit.coef().estimate, np.mean(alone, axis=0), 1e-6)


def test_separation_in_one_data_set(tmp_path):
    sets = [SETS[0], SETS[1].assign(event=DATA.event.mask(DATA.f == "c", 1)), SETS[2]]
    with pytest.warns(pt.SeparationWarning, match="In data set 2"):
        fit = pt.binary(FORMULA, sets)
    fit.save(tmp_path / "model.json")
    for same in (fit, pt.load(tmp_path / "model.json")):
        assert same.coef().status.tolist() == ["ok", "ok", "ok", "infinite"]
        assert same.test_terms().statistic.isna().tolist() == [False, True]


def test_diagnose_says_what_dropped_rows_cost():
    found = pt.binary(FORMULA, ORIGINAL).diagnose().frame.set_index("check").loc["Missing values"]
    assert "50 of 200 rows (25%)" in found.finding
    assert "15% larger" in found.finding
    assert "`impute`" in found.advice
