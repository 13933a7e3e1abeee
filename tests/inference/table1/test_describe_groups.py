"""Table 1 of independent rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from table1_samples import survey_sample

import polytome as pt

COLUMNS = ["age", "visits", "smoking"]


@pytest.fixture(scope="module")
def data():
    return survey_sample()


def first(table, column):
    return table.frame.groupby("variable", sort=False)[column].first().tolist()


@pytest.mark.parametrize(
    ("by", "from_r"),
    [
        # oneway.test, kruskal.test and chisq.test; t.test, wilcox.test(correct = FALSE) and chisq.test.
        ("group", [0.08613584237, 3.735625015e-07, 8.914385587e-05]),
        ("arm", [0.04759335314, 0.003047704864, 0.7192539228]),
    ],
)
def test_tests_are_those_of_r(data, by, from_r):
    assert first(pt.table1(data, COLUMNS, by, medians="visits"), "p_value") == pytest.approx(from_r)


def test_figures_are_those_of_pandas(data):
    frame = pt.table1(data, ["age", "smoking"], "group", medians="age").frame
    age = frame[frame.variable == "age"][["n", "mean", "sd", "q1", "median", "q3"]]
    expected = pd.concat([data.groupby("group").age.describe(), data.age.describe().to_frame().T])
    np.testing.assert_allclose(age, expected.drop(columns=["min", "max"]))
    smoking = frame[frame.variable == "smoking"]
    shares = pd.crosstab(data.smoking, data.group, normalize="columns", margins=True)
    np.testing.assert_allclose(smoking.percent, 100 * shares.to_numpy().ravel())
    assert list(smoking.missing[:4]) == [*data.smoking.isna().groupby(data.group).sum(), 20]
    by_row = pt.table1(data, "smoking", "group", percent="row").frame.dropna(subset="group")
    np.testing.assert_allclose(by_row.percent / 100, pd.crosstab(data.smoking, data.group, normalize="index").stack())


def test_frequency_weights_are_repeated_rows(data):
    data = data.assign(copies=data.index % 4)
    options = {"columns": COLUMNS, "by": "group", "medians": "visits", "compare": "both"}
    weighted = pt.table1(data, weights="copies", weight_type="frequency", **options)
    pd.testing.assert_frame_equal(weighted.frame, pt.table1(data.loc[data.index.repeat(data.copies)], **options).frame)


def test_standardised_differences_follow_their_definitions(data):
    moments = data.groupby("arm").age.agg(["mean", "var"])
    control, treated = pd.crosstab(data.arm, data.smoking, normalize="index").to_numpy()[:, 1:]
    covariance = sum(np.diag(shares) - np.outer(shares, shares) for shares in (control, treated)) / 2
    expected = [
        abs(np.diff(moments["mean"])[0]) / np.sqrt(moments["var"].mean()),
        np.sqrt((treated - control) @ np.linalg.solve(covariance, treated - control)),
        np.inf,
    ]
    assert first(pt.table1(data, ["age", "smoking", "group"], "arm", compare="smd"), "smd") == pytest.approx(expected)


def test_small_counts_get_fishers_test():
    rows = pd.DataFrame({"g": list("aaaaaabbbbbbb"), "two": list("xxxxxyyyyyyyx"), "three": list("xxxxyzyyzzzzx")})
    table = pt.table1(rows, by="g")
    exact = stats.fisher_exact(pd.crosstab(rows.two, rows.g)).pvalue
    # Every table with these margins, by the number of each level in the first group.
    margins = rows.three.value_counts(sort=False).to_numpy()
    chances = stats.multivariate_hypergeom(margins, 6).pmf([row for row in np.ndindex(7, 7, 7) if sum(row) == 6])
    observed = stats.multivariate_hypergeom(margins, 6).pmf([4, 1, 1])
    assert first(table, "p_value") == pytest.approx([exact, chances[chances <= observed * 1.0001].sum()], abs=0.01)
    assert first(table, "test") == ["Fisher's exact test", "Fisher's exact test by simulation"]


def test_expressions_and_codes(data):
    frame = pt.table1(data, ["inside", "C(stratum)", "age >= 60", "log(age)", "psu"]).frame
    levels = frame.groupby("variable", sort=False)["level"].count()
    assert levels.to_dict() == {"inside": 2, "stratum": 6, "age >= 60": 2, "log(age)": 0, "psu": 0}
    old = frame[frame.variable == "age >= 60"].iloc[1]
    assert (old.n, old.missing) == ((data.age >= 60).sum(), data.age.isna().sum())
    assert frame["mean"][frame.variable == "log(age)"].item() == pytest.approx(np.log(data.age).mean())


def test_what_cannot_be_tested_says_why(data):
    rows = data.assign(same=0.1, empty=np.nan, half=data.age.where(data.arm == "control"), word="x")
    table = pt.table1(rows, ["same", "empty", "half", "word"], "arm", medians="half", compare="both")
    assert table.frame.p_value.isna().all()
    assert "same has no test, since it does not vary." in table.notes
    assert "half has no test, since only one group has values." in table.notes
    assert "nan" not in table.to_text()


def test_rows_with_no_group_are_left_out_and_counted(data):
    table = pt.table1(data, "visits", "smoking")
    assert table.frame.n.iloc[-1] == 580
    assert "Left out: 20 rows with missing values (smoking: 20)." in table.notes


def test_a_fit_describes_its_own_rows_in_the_order_of_its_outcome(data):
    fit = pt.ordered(
        "group ~ poly(age, 2) + C(stratum) + smoking", data, order=list("cab"), reference={"smoking": "now"}
    )
    used = data.dropna(subset=["age", "smoking"])
    direct = pt.table1(used, ["age", "C(stratum)", "smoking"], "group", levels={"group": list("cab")})
    pd.testing.assert_frame_equal(fit.table1().frame, direct.frame)
    assert set(pt.poisson("visits ~ age", data).table1().frame.variable) == {"visits", "age"}
    with pytest.raises(pt.OptionError, match="holds only its own columns"):
        fit.table1("income")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"columns": "agee"}, "Did you mean 'age'"),
        ({"columns": ["age", "arm"], "by": "arm"}, "makes the groups"),
        ({"columns": "age", "by": "income"}, "over 60 different values"),
        ({"columns": "C(income)"}, "over 300 different values"),
        ({"columns": "age", "medians": "visits"}, "not in the table"),
        ({"columns": "smoking", "medians": "smoking"}, "holds labels"),
        ({"columns": "age", "percent": "row"}, "needs `by`"),
        ({"columns": "age", "weights": "weight"}, "what kind of weight"),
        ({"columns": "age", "rename": {"sex": "Sex"}}, "not in the table"),
        ({"columns": "endless"}, "'endless' is inf in row 3"),
    ],
)
def test_bad_input_is_named(data, options, words):
    with pytest.raises(pt.PolytomeError, match=words):
        pt.table1(data.assign(endless=data.age.mask(data.index == 2, np.inf)), **options)


def test_stacked_imputations_are_refused(data):
    stack = pd.concat([data.assign(imputation=number) for number in (1, 2, 3)])
    with pytest.raises(pt.OptionError, match="each person would count several times"):
        pt.table1(stack, "visits")
    assert pt.table1(stack, "visits", subset="imputation == 1").frame.n.item() == len(data)
