"""No row can be rebuilt from a model file, and a pickle holds only the rows used."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from storage.saved_cases import CASES, SINCE_VERSION_2, VERSION_1, data_of

import polytome as pt


def quietly(model, formula, data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pt.PolytomeWarning)
        return getattr(pt, model)(formula, data, **options)


def saved(fit, path):
    fit.save(path)
    return json.loads(path.read_text(encoding="utf-8"))


def numbers_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [number for item in value for number in numbers_in(item)]
    return [value] if isinstance(value, float) else []


def patients(seed=0, n=80):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.uniform(20, 80, n), "bmi": rng.uniform(18, 40, n), "g": rng.choice([*"abc"], n)})
    score = frame["age"] / 15 + frame["bmi"] / 5
    frame["ill"], frame["stage"] = score > 9, np.digitize(score, [8, 10])
    frame["only"] = np.where(np.arange(n) == np.argmax(score), 3, 0)
    frame["visits"] = rng.poisson(3, n) * (frame["g"] != "b")
    frame["maybe"] = rng.integers(0, 2, n)
    frame["set"], frame["place"] = np.arange(n) // 4, np.tile([*"wxyz"], n // 4)
    frame["best"] = score == score.groupby(frame["set"]).transform("max")
    return frame


BY_QUANTITIES = [
    ("binary", "ill ~ age + bmi", {}),
    ("multinomial", "stage ~ age + bmi + g", {}),
    ("binary", "ill ~ age + bmi + I(age / 3 + bmi)", {}),
    ("hurdle", "visits ~ I(age + 1e5) * g", {"dist": "poisson", "zero": "I(age + 1e5)"}),
    ("ordered", "stage ~ age + bmi", {}),
    ("poisson", "only ~ age + bmi", {}),
    ("poisson", "visits ~ g * age", {"vcov": "HC0"}),
    ("conditional_logit", "best ~ age + bmi", {"group": "set", "alternative": "place", "constants": False}),
]


@pytest.mark.parametrize(("model", "formula", "options"), BY_QUANTITIES)
def test_separation_by_quantities_saves_only_the_tables(model, formula, options, tmp_path):
    data, path = patients(), tmp_path / "model.json"
    fit = quietly(model, formula, data, **options)
    assert list(saved(fit, path)["estimate"]["limit"]) == ["signs"]
    loaded = pt.load(path)
    assert repr(loaded) == repr(fit)
    assert_frame_equal(loaded.coef(), fit.coef())
    assert_frame_equal(loaded.vcov(), fit.vcov())
    if model == "multinomial":
        assert_frame_equal(loaded.contrasts(), fit.contrasts())
        assert_frame_equal(loaded.rebase(2).coef(), fit.rebase(2).coef())
    with pytest.raises(pt.OptionError, match="data="):
        loaded.predict(data)
    new = patients(seed=1)
    np.testing.assert_allclose(pt.load(path, data=data[::-1]).predict(new), fit.predict(new), rtol=1e-6)
    with pytest.raises(pt.DataError, match="not the rows"):
        pt.load(path, data=data.assign(age=data["age"] + 1e-3))
    assert saved(loaded, tmp_path / "again.json") == saved(fit, path)


def test_the_finite_part_does_not_give_away_the_one_row_with_a_count(tmp_path):
    facts = saved(quietly("poisson", "only ~ age + bmi", patients()), tmp_path / "model.json")
    assert not any(facts["estimate"]["theta"]["values"] + facts["variance"]["covariance"]["matrix"]["values"])


def test_rows_that_separation_leaves_alone_are_predicted_from_the_file(tmp_path):
    data = patients()
    fit, others = quietly("poisson", "visits ~ g * age", data), data[data["g"] != "b"]
    fit.save(tmp_path / "model.json")
    assert pt.load(tmp_path / "model.json").predict(others).equals(fit.predict(others))


@pytest.mark.parametrize("seed", range(5))
def test_separation_by_factors_predicts_from_the_file(seed, tmp_path):
    rng, n = np.random.default_rng(seed), 40 if seed else 600
    data = pd.DataFrame({"x": rng.normal(size=n), "g": rng.choice([*"abcd"], n), "flag": rng.integers(0, 2, n)})
    data["y"] = rng.integers(0, 3, n)
    data.loc[data["g"].isin(["a", "b"]) & (data["y"] == 2), "y"] = 0
    data.loc[(data["flag"] == 1) & (data["y"] == 1), "y"] = 0
    fit = quietly("multinomial", "y ~ x + g + flag", data)
    fit.save(tmp_path / "model.json")
    assert_frame_equal(pt.load(tmp_path / "model.json").predictions(data), fit.predictions(data))


def test_a_combination_of_factors_that_single_people_have_is_withheld(tmp_path):
    rng = np.random.default_rng(0)
    codes = pd.DataFrame(rng.integers(0, 3, (60, 5)), columns=[*"abcde"])
    data = codes.astype(str).radd("level ").assign(y=codes.sum(axis=1) > 5)
    fit = quietly("binary", "y ~ a + b + c + d + e", data)
    assert list(saved(fit, tmp_path / "model.json")["estimate"]["limit"]) == ["signs"]


@pytest.mark.parametrize("n", [5, 6, 7, 31, 2001])
def test_no_number_in_a_file_is_a_value_of_the_data(n, tmp_path):
    rng = np.random.default_rng(n)
    data = pd.DataFrame(np.sort(rng.uniform(100, 200, (n, 3)), axis=0), columns=["x", "z", "y"])
    found = numbers_in(saved(pt.linear("y ~ x + scale(z)", data), tmp_path / "model.json"))
    assert not np.isclose(np.array(found)[:, None], data.to_numpy().ravel(), rtol=1e-12).any()


@pytest.mark.parametrize("case", [case for case in CASES if case not in SINCE_VERSION_2])
@pytest.mark.parametrize("with_rows", [False, True])
def test_a_version_1_file_is_saved_again_without_its_rows(case, with_rows, tmp_path):
    data, source, path = data_of(case), VERSION_1 / f"{case}.json", tmp_path / "model.json"
    old = pt.load(source, data=data if with_rows else None)
    facts = saved(old, path)
    quarters = 4 * np.array(facts["basis"]["centres"]["values"]) * facts["basis"]["scales"]["values"]
    assert np.array_equal(quarters, np.round(quarters))
    assert ("signs" in (facts["estimate"]["limit"] or ())) == (case == "binary-separated")
    new = pt.load(path)
    assert repr(new) == repr(old)
    assert_frame_equal(new.coef(), old.coef(), rtol=1e-9)
    assert_frame_equal(pt.load(path, data=data).predictions(data.head(8)), old.predictions(data.head(8)), rtol=1e-9)


def test_a_pickle_holds_nothing_of_the_rows_left_out():
    data = patients(n=200).assign(town=[f"town {row // 5}" for row in range(200)], region=np.arange(200) // 100)
    left_out = np.arange(200) < 20
    data.loc[left_out, ["g", "bmi"]] = "secret level", 31.415926
    data.loc[left_out, "town"] = "secret " + data["town"]
    data.loc[50, ["age", "bmi"]] = np.nan, 27.182818
    data["keep"], data["unused"] = ~left_out, "secret column"
    fit = pt.binary(
        "maybe ~ age + bmi + g", data, subset="keep", recode={"g": {"a": "b"}}, cluster="town", strata="region"
    )
    pickled = pickle.dumps(fit)
    assert b"secret" not in pickled
    assert np.float64(31.415926).tobytes() not in pickled and np.float64(27.182818).tobytes() not in pickled
    copy = pickle.loads(pickled)
    assert copy.predict().equals(fit.predict()) and copy.residuals().equals(fit.residuals())
    assert_frame_equal(copy.marginal_effects(by="g"), fit.marginal_effects(by="g"))
    assert_frame_equal(copy.test_terms(), fit.test_terms())


def test_a_pickle_holds_no_choice_set_left_out():
    data = pt.datasets.travel_mode()
    data = data.assign(cost=data["cost"].mask(data["traveller"] == 1, 31.415926))
    fit = pt.conditional_logit("chosen ~ cost", data, group="traveller", alternative="mode", subset="traveller > 1")
    pickled = pickle.dumps(fit)
    assert np.float64(31.415926).tobytes() not in pickled
    assert pickle.loads(pickled).predict().equals(fit.predict())
