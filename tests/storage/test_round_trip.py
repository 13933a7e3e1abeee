"""A loaded model is the fit that was saved."""

import json
import pickle
from dataclasses import dataclass, fields, replace

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal
from storage.saved_cases import CASES, CURRENT, SINCE_VERSION_2, VERSION_1, answers, data_of, fit_of, people

import polytome as pt
from polytome.api.models import MODELS
from polytome.engine.separation.cone import Limit
from polytome.engine.separation.facets import facets_only
from polytome.families.counts.poisson import Poisson
from polytome.models.rowwise.model import RowModel
from polytome.storage.families import FAMILIES


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.mark.parametrize("case", CASES)
def test_results_are_identical(case, tmp_path):
    fit, data, path = fit_of(case), data_of(case), tmp_path / "model.json"
    fit.save(path)
    json.loads(path.read_bytes(), parse_constant=refuse)
    loaded = pt.load(path)
    assert (repr(loaded), loaded.name, loaded.notes) == (repr(fit), fit.name, fit.notes)
    assert pt.table(loaded).to_latex() == pt.table(fit).to_latex()
    assert_series_equal(loaded.stats(), fit.stats(), check_exact=True)
    some = data.head(200)
    if case == "binary-separated":
        loaded = pt.load(path, data=data)
    for result in (pt.Fit.coef, pt.Fit.vcov, lambda model: model.predictions(some)):
        assert_frame_equal(result(loaded), result(fit), check_exact=True)
    if case != "linear-wide":
        assert_frame_equal(loaded.marginal_effects(data=some), fit.marginal_effects(data=some), check_exact=True)
    loaded.save(tmp_path / "again.json")
    assert pt.load(tmp_path / "again.json").coef().equals(fit.coef())


@pytest.mark.parametrize("case", CASES)
def test_rows_come_back_in_any_order(case, tmp_path):
    fit, data = fit_of(case), data_of(case)
    fit.save(tmp_path / "model.json")
    loaded = pt.load(tmp_path / "model.json", data=data[::-1])
    np.testing.assert_allclose(loaded.predict().sort_index(), fit.predict(), rtol=1e-12)
    if case not in ("linear-wide", "binary-separated", "mixed_logit"):
        assert_frame_equal(loaded.test_terms(), fit.test_terms(), rtol=1e-5)


@pytest.mark.parametrize(
    ("case", "folder"),
    [(case, CURRENT) for case in CASES] + [(case, VERSION_1) for case in CASES if case not in SINCE_VERSION_2],
    ids=lambda value: getattr(value, "name", value),
)
@pytest.mark.parametrize("with_rows", [False, True])
def test_kept_files_still_open(case, folder, with_rows):
    needs_rows = with_rows or (case == "binary-separated" and folder != VERSION_1)
    loaded = pt.load(folder / f"{case}.json", data=data_of(case) if needs_rows else None)
    expected, found = json.loads((folder / f"{case}.expected.json").read_text()), answers(loaded, case)
    assert found.pop("term") == expected.pop("term")
    for name, numbers in expected.items():
        np.testing.assert_allclose(*(np.array(x.split(), float) for x in (found[name], numbers)), 1e-9, 1e-12)
    assert loaded.formula in repr(loaded)


@pytest.mark.parametrize("penalty", [None, "firth"])
def test_a_file_does_not_depend_on_earlier_calls(penalty, tmp_path):
    fresh, used = (pt.multinomial("job ~ x", people(), penalty=penalty) for _ in range(2))
    used.coef(intervals="profile", level=0.8)
    used.rebase("pilot").coef(intervals="profile")
    used.stats()
    fresh.save(tmp_path / "fresh.json")
    used.save(tmp_path / "used.json")
    assert (tmp_path / "fresh.json").read_bytes() == (tmp_path / "used.json").read_bytes()


def test_every_model_has_a_case():
    assert set(MODELS) - {"pairwise_logits", "one_vs_rest"} <= {model for model, _, _ in CASES.values()}


@pytest.mark.parametrize("case", ["multinomial", "multinomial-separated", "binary-separated", "linear", "mixed_logit"])
def test_other_rows_are_refused(case):
    data, path = data_of(case), VERSION_1 / f"{case}.json"
    with pytest.raises(pt.DataError, match="would use"):
        pt.load(path, data=data[4:])
    changed = data.copy()
    changed.loc[10, "x" if "x" in data else "cost"] += 1
    with pytest.raises(pt.DataError, match="another log-likelihood"):
        pt.load(path, data=changed)


def test_what_needs_rows_says_so():
    with pytest.raises(pt.OptionError, match="data="):
        pt.load(VERSION_1 / "multinomial.json").confusion()


def test_no_rows_clusters_or_paths_are_kept(tmp_path):
    people().to_csv(tmp_path / "secret.csv", index=False)
    pt.binary("yes ~ x", tmp_path / "secret.csv", cluster="town").save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert "secret" not in text and "700101" not in text and len(text) < 4000


def test_a_wide_factor_stays_compact(tmp_path):
    fit_of("linear-wide").save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 200_000


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 10_000), st.integers(1, 4))
def test_facets_give_the_same_signs(seed, size):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(80, size))
    rows[:, 0] = np.abs(rows[:, 0]) + 0.3
    limit = Limit(np.eye(size), rows / np.linalg.norm(rows, axis=1, keepdims=True), np.eye(size)[0])
    reduced, forms = facets_only(limit), np.vstack([rows, rng.normal(size=(50, size))])
    np.testing.assert_array_equal(reduced.signs(forms), limit.signs(forms))
    if size > 2:
        from scipy.spatial import ConvexHull

        assert len(reduced.constraints) == len(ConvexHull(rows[:, 1:] / rows[:, :1]).vertices)
    else:
        assert len(reduced.constraints) == size


def test_a_family_from_outside_is_saved_once_it_is_registered(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Renamed(Poisson):
        words: tuple[str, ...] = ()

    fit = fit_of("poisson")
    family = Renamed(("a", "b"))
    fit = pt.Fit(replace(fit._fitted, model=replace(fit._fitted.model, family=family)))
    with pytest.raises(pt.OptionError, match="FAMILIES"):
        fit.save(tmp_path / "model.json")
    monkeypatch.setitem(FAMILIES, "Renamed", Renamed)
    fit.save(tmp_path / "model.json")
    assert pt.load(tmp_path / "model.json")._fitted.model.family == family


def test_a_model_from_outside_is_refused(tmp_path):
    class Novel(RowModel):
        pass

    fitted = fit_of("poisson")._fitted
    model = Novel(*(getattr(fitted.model, field.name) for field in fields(RowModel)))
    with pytest.raises(pt.OptionError, match="Novel"):
        pt.Fit(replace(fitted, model=model)).save(tmp_path / "model.json")


@pytest.mark.parametrize("case", CASES)
def test_fits_pickle(case, tmp_path):
    fit = fit_of(case)
    joblib.dump(fit, tmp_path / "fit.joblib")
    for copy in (pickle.loads(pickle.dumps(fit)), joblib.load(tmp_path / "fit.joblib")):
        assert repr(copy) == repr(fit)
        np.testing.assert_allclose(copy.predict(), fit.predict(), rtol=1e-12)
