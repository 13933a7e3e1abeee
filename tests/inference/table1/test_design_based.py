"""Table 1 under a design, against R's survey 4.5."""

import numpy as np
import pandas as pd
import pytest
from table1_samples import survey_sample

import polytome as pt

WEIGHTS = {"weights": "weight", "weight_type": "sampling"}
STRATIFIED = {**WEIGHTS, "strata": "stratum", "cluster": "psu", "fpc": "population"}
DESIGNS = {
    "stratified": STRATIFIED,
    "domain": {**STRATIFIED, "subset": "inside == 1"},
    "weights": WEIGHTS,
    "lonely": {**WEIGHTS, "strata": "lonely", "cluster": "psu", "single_psu": "adjust"},
    "replicates": {**WEIGHTS, "replicates": "rep*", "replicate_type": "jk1"},
}
# The p-values of regTermTest on svyglm(age ~ by), of svyranktest(income ~ by), and of svychisq(~ smoking + by).
FROM_R = {
    ("stratified", "arm"): [0.4509239103, 0.0008296324441, 0.7000940229],
    ("stratified", "group"): [0.7050007858, 3.438062305e-06, 0.0005549375452],
    ("domain", "arm"): [0.4369004138, 0.002792192618, 0.8489383439],
    ("domain", "group"): [0.634857515, 0.0001200637774, 0.02684505165],
    ("weights", "arm"): [0.5627810186, 7.539083558e-05, 0.8221293021],
    ("weights", "group"): [0.8086226629, 1.61735652e-09, 0.0008149884643],
    ("lonely", "arm"): [0.5309793071, 0.002913150279, 0.7510956324],
    ("lonely", "group"): [0.7594257893, 1.728017802e-05, 0.002943652432],
    ("replicates", "arm"): [0.6539974771, 0.001183158907, 0.7786074281],
    ("replicates", "group"): [0.8891843722, 4.086749027e-07, 0.002448202434],
}


@pytest.fixture(scope="module")
def data():
    sample = survey_sample()
    return sample.assign(lonely=sample.stratum.mask(sample.psu == 19, 9))


def p_values(table):
    return table.frame.groupby("variable", sort=False)["p_value"].first().tolist()


@pytest.mark.parametrize(("design", "by"), FROM_R)
def test_tests_are_those_of_r(data, design, by):
    table = pt.table1(data, ["age", "income", "smoking"], by, medians="income", **DESIGNS[design])
    assert p_values(table) == pytest.approx(FROM_R[design, by], rel=1e-6)


def test_figures_in_a_domain_are_those_of_r(data):
    frame = pt.table1(data, ["age", "smoking"], "arm", medians="age", **DESIGNS["domain"]).frame
    age, smoking = frame[frame.variable == "age"], frame[frame.variable == "smoking"]
    assert list(age["mean"]) == pytest.approx([45.30951604, 46.28570803, 45.8796303])
    assert list(age["sd"]) == pytest.approx([14.09007882, 14.57763593, 14.36629543])
    assert age[["q1", "median", "q3"]][:2].to_numpy().tolist() == [[34.3, 46.1, 56.2], [34, 45.9, 57.6]]
    assert list(smoking.percent[:6]) == pytest.approx([26.563367, 27.68934, 27.205904, 53.98817, 51.158671, 52.373514])
    test = smoking[["statistic", "df", "df_denominator"]].iloc[0]
    assert list(test) == pytest.approx([0.1590207543, 1.95163184717, 25.37121401327])
    assert smoking.n[smoking.group.isna()].sum() == data.query("inside == 1").smoking.count()


def test_tied_values_share_their_weighted_midrank(data):
    """R's svyglm on those ranks. Its svyranktest gives ties a rank that depends on the order of the rows."""
    for rows in (data, data[::-1]):
        table = pt.table1(rows, "visits", "group", medians=True, **STRATIFIED)
        assert p_values(table) == pytest.approx([1.03393732e-06], rel=1e-6)


@pytest.mark.parametrize("design", ["domain", "replicates"])
def test_units_do_not_matter(data, design):
    scaled = data.assign(age=data.age * 1e-9 + 1e-6)
    scaled[["weight", *scaled.filter(like="rep")]] *= 1e6
    tables = [pt.table1(rows, ["age", "smoking"], "group", **DESIGNS[design]) for rows in (data, scaled)]
    assert p_values(tables[1]) == pytest.approx(p_values(tables[0]), rel=1e-6)


@pytest.mark.parametrize("design", [STRATIFIED, {**WEIGHTS, "replicates": "rep*", "replicate_type": "jk1"}])
def test_a_group_within_one_psu_has_no_test_of_means(data, design):
    table = pt.table1(data, "age", "psu == 3", **design)
    assert np.isnan(p_values(table)).all()
    assert "age has no test, since a group lies within one PSU" in " ".join(table.notes)


@pytest.mark.parametrize(
    "options", [DESIGNS["domain"], DESIGNS["replicates"], {**WEIGHTS, "vcov": "HC1"}, {**WEIGHTS, "vcov": "jackknife"}]
)
def test_a_fit_keeps_its_rows_and_design(data, options):
    fit = pt.binary("arm ~ age + smoking", data, event="treated", **options)
    design = {name: value for name, value in options.items() if name != "vcov"}
    own, direct = fit.table1(), pt.table1(data, ["age", "smoking"], "arm", sample=fit, **design)
    assert own.frame.n[2] == fit.nobs
    pd.testing.assert_frame_equal(own.frame, direct.frame, rtol=1e-3 if "vcov" in options else 1e-9)


@pytest.mark.parametrize("design", ["domain", "replicates"])
def test_streamed_files_give_the_same_table(data, tmp_path, design):
    for part, rows in data.groupby(np.arange(len(data)) // 250):
        rows.to_parquet(tmp_path / f"{part}.parquet")
    options = {"columns": ["age", "income", "smoking"], "by": "group", "medians": "income", **DESIGNS[design]}
    streamed = pt.table1(str(tmp_path / "*.parquet"), memory="1KB", **options)
    pd.testing.assert_frame_equal(streamed.frame, pt.table1(data, **options).frame)
