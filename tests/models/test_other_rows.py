import numpy as np
import pandas as pd
import pytest

import polytome as pt

DESIGN = {"weights": "w", "weight_type": "sampling", "cluster": "psu"}


def people():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": rng.normal(size=200), "z": rng.normal(size=200), "g": rng.choice([1, 2, 9], 200)})
    data = data.assign(y=rng.poisson(np.exp(data.x / 2)), w=rng.uniform(1, 3, 200), psu=np.arange(200) // 10)
    data["text"] = pd.Series(rng.choice(["a", "b"], 200)).mask(rng.random(200) < 0.1)
    data.loc[(data.psu == 0) | (rng.random(200) < 0.1), "z"] = np.nan
    return data


def same(first, second):
    pd.testing.assert_frame_equal(first.coef(), second.coef(), rtol=1e-8)


def test_missing_in_a_subset():
    data = people()
    same(pt.poisson("y ~ x", data, subset="not missing(z, text)"), pt.poisson("y ~ x", data.dropna()))
    wanted = data[data.z.isna() | (data.z > 0)]
    same(pt.poisson("y ~ x", data, subset="missing(z) | z > 0"), pt.poisson("y ~ x", wanted))
    assert pt.poisson("y ~ x", data, subset="!missing(g)", recode={"g": {9: None}}).nobs == (data.g != 9).sum()
    with pytest.raises(pt.FormulaError, match="is for `subset`"):
        pt.poisson("y ~ missing(z)", data)
    with pytest.raises(pt.FormulaError, match="without quotes"):
        pt.poisson("y ~ x", data, subset="missing('z')")


def test_the_other_fits_recode_subset_and_gaps_all_count(tmp_path):
    data = people()
    full = pt.poisson("y ~ x + z + C(g)", data, recode={"g": {9: None}}, subset="x < 1")
    wanted = pt.linear("y ~ x + g", data[data.z.notna() & (data.g != 9) & (data.x < 1)])
    same(pt.linear("y ~ x + g", data.sample(frac=1, random_state=1).assign(new=1), sample=full), wanted)
    full.save(tmp_path / "full.json")
    small = pt.linear("y ~ x + g", data, sample=tmp_path / "full.json")
    same(small, wanted)
    assert pt.linear("y ~ 1", data, sample=small).nobs == full.nobs
    small.save(tmp_path / "small.json")
    pd.testing.assert_frame_equal(pt.load(tmp_path / "small.json", data).test_terms(), wanted.test_terms())
    assert len(small.predict(data[["x", "g"]])) == len(data)


def test_streamed(tmp_path):
    people().to_csv(path := tmp_path / "d.csv", index=False)
    small = pt.poisson("y ~ x", path, sample=pt.poisson("y ~ x + z", path), memory=2000)
    same(small, pt.poisson("y ~ x", people().dropna(subset="z")))


def test_under_a_design_it_is_a_domain():
    data = people()
    small = pt.poisson("y ~ x", data, sample=pt.poisson("y ~ x + z", data, **DESIGN), **DESIGN)
    same(small, pt.poisson("y ~ x", data.assign(has=data.z.notna()), subset="has", **DESIGN))
    cut = pt.poisson("y ~ x", data.dropna(subset="z"), **DESIGN)
    assert small.coef().std_error[1] == pytest.approx(cut.coef().std_error[1] * np.sqrt(20 / 19 * 18 / 19))


def test_choice_sets_stay_whole():
    trips = pt.datasets.travel_mode()
    trips["wait"] = trips["wait"].mask(trips.index % 37 == 0)
    names = {"group": "traveller", "alternative": "mode"}
    full = pt.conditional_logit("chosen ~ cost + wait", trips, subset="mode != 'bus'", **names)
    small = pt.conditional_logit("chosen ~ cost", trips, sample=full, **names)
    assert small.nobs == full.nobs < 180 and pt.lr_test(small, full).df[0] == 1


def test_other_data_and_further_gaps():
    data = people()
    full = pt.poisson("y ~ x + z", data)
    for other in (data.assign(y=data.y[::-1].to_numpy()), data.head(150), data.drop(columns="z")):
        with pytest.raises(pt.PolytomeError, match="fit to other data"):
            pt.poisson("y ~ x", other, sample=full)
    with pytest.raises(pt.OptionError, match="fit or a model file"):
        pt.poisson("y ~ x", data, sample=data)
    with pytest.warns(pt.PolytomeWarning, match="Missing values in 'text' cost"):
        pt.poisson("y ~ text", data, sample=full)


@pytest.mark.parametrize("rows", [200, 40_000])
@pytest.mark.parametrize("changed", ["y", "x", "g"])
@pytest.mark.parametrize(
    ("formula", "options"), [("y ~ x + C(g)", {}), ("y ~ x", {"absorb": "g"}), ("y ~ x + (1 | g)", {})]
)
def test_arrays_that_were_changed_in_place_are_other_data(rows, changed, formula, options):
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=rows), "g": rng.integers(10, size=rows)}
    data["y"] = data["x"] + data["g"] + rng.normal(size=rows)
    full = pt.linear(formula, data, **options)
    data[changed][:] = data[changed][::-1].copy()
    with pytest.raises(pt.DataError, match="fit to other data"):
        pt.linear("y ~ 1", data, sample=full)


def test_the_same_codes_under_other_labels_are_other_data():
    data = people().astype({"g": "category"})
    full = pt.poisson("y ~ g", data)
    with pytest.raises(pt.DataError, match="fit to other data"):
        pt.poisson("y ~ x", data.assign(g=data.g.cat.rename_categories([9, 1, 2])), sample=full)
