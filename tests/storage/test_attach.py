"""A loaded model takes back only the rows that it was fitted on, and means the same without them."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from storage.saved_cases import VERSION_1, people

import polytome as pt

ROWS = np.arange(600)
SURVEY = {"cluster": "psu", "strata": "stratum", "fpc": "size", "weights": "w", "weight_type": "sampling"}


@pytest.fixture(scope="module")
def sample():
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=600), "y": rng.poisson(2, 600), "w": rng.uniform(1, 3, 600)}
    design = {"psu": ROWS % 30, "stratum": ROWS % 3, "size": 100 + 50 * (ROWS % 3)}
    return pd.DataFrame({**columns, **design, "known": rng.normal(size=600)})


@pytest.mark.parametrize(
    ("options", "changes"),
    [
        ({"cluster": "psu"}, lambda data: {"psu": ROWS // 20}),
        ({"cluster": "psu"}, lambda data: {"psu": np.r_[1, 0, data["psu"][2:]]}),
        ({"strata": "stratum"}, lambda data: {"stratum": ROWS // 200}),
        ({"cluster": "psu", "strata": "stratum"}, lambda data: {"stratum": data["psu"] // 10}),
        (SURVEY, lambda data: {"size": data["size"] + 1}),
        (SURVEY, lambda data: {"w": data["w"].to_numpy()[::-1]}),
        (SURVEY, lambda data: {"w": 2 * data["w"]}),
        ({"offset": "known"}, lambda data: {"known": data["known"] + 1e-6}),
    ],
)
def test_another_design_is_refused(sample, options, changes, tmp_path):
    pt.poisson("y ~ x", sample, **options).save(tmp_path / "model.json")
    with pytest.raises(pt.DataError, match="not the rows"):
        pt.load(tmp_path / "model.json", data=sample.assign(**changes(sample)))


def test_the_same_design_under_other_names_and_from_a_file_is_accepted(sample, tmp_path):
    fit = pt.poisson("y ~ x", sample, offset="known", **SURVEY)
    fit.save(tmp_path / "model.json")
    renamed = sample.assign(psu=1000 - sample["psu"], stratum=7 - sample["stratum"])
    renamed.sample(frac=1, random_state=0).to_csv(tmp_path / "rows.csv", index=False)
    loaded = pt.load(tmp_path / "model.json", data=tmp_path / "rows.csv")
    assert_frame_equal(loaded.marginal_effects(), fit.marginal_effects())


def test_a_standard_deviation_and_a_reference_are_the_fits_own(sample, tmp_path):
    data = sample.assign(g=np.array([*"abc"])[ROWS % 3])
    fit = pt.linear("y ~ x + I(g == 'c')", data)
    fit.save(tmp_path / "model.json")
    loaded, some = pt.load(tmp_path / "model.json"), data[(data["x"] > 1) & (data["g"] != "a")]
    slope = np.linalg.lstsq(np.column_stack([ROWS >= 0, data["x"], data["g"] == "c"]), data["y"])[0][1]
    found = loaded.marginal_effects("x", change="sd", data=some)["estimate"].item()
    assert found == pytest.approx(slope * data["x"].std())
    assert_frame_equal(loaded.marginal_effects("g", data=some), fit.marginal_effects("g", data=some))


def test_a_version_1_file_has_no_standard_deviations():
    with pytest.raises(pt.DataError, match="data="):
        pt.load(VERSION_1 / "poisson.json").marginal_effects("x", change="sd", data=people())
