import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import polytome as pt


def test_numbers_and_correlations_with_gaps(data):
    rows = data.assign(x=data.x.mask(data.z > 1) + 1e6, linear=data.linear.mask(data.k == 1))[["x", "linear"]]
    found = pt.describe(rows)
    expected = rows.describe().T
    assert found.numbers.iloc[:, 1:9].to_numpy() == approx(expected.to_numpy())
    assert found.numbers.skew_ratio.tolist() == approx(
        ((expected["mean"] - expected["50%"]) / expected["std"]).tolist()
    )
    assert found.columns.missing.tolist() == rows.isna().sum().tolist()
    both = rows.dropna()
    pair, peer = found.correlations.iloc[0], stats.pearsonr(both.x, both.linear)
    assert (pair.n, pair.r, pair.p_value) == approx((len(both), peer.statistic, peer.pvalue), rel=1e-6, abs=0)


def test_frequencies_and_counts_by_outcome():
    rows = pt.datasets.anes96()
    found = pt.describe(rows, ["education"], outcome="party")
    education = found.frequencies.query("variable == 'education'").set_index("level")["count"]
    assert list(education.items()) == list(rows.education.value_counts(sort=False).items())
    assert found.by_outcome["count"].tolist() == pd.crosstab(rows.education, rows.party).to_numpy().ravel().tolist()
    assert max(map(len, str(found).splitlines())) <= 100


def test_frequency_weights_equal_repeated_rows(data):
    rows, columns = data.assign(w=data.w - 1), ["x", "k", "g"]
    weighted = pt.describe(rows, columns, outcome="binary", weights="w", weight_type="frequency")
    repeated = pt.describe(rows.loc[rows.index.repeat(rows.w)], columns, outcome="binary")
    for part in ("columns", "numbers", "frequencies", "correlations", "by_outcome"):
        pd.testing.assert_frame_equal(getattr(weighted, part), getattr(repeated, part))


def test_doubtful_columns_stop_nothing(simulate):
    rows = simulate(1200)[["x"]].assign(
        lists=[[1]] * 1200,
        twins=["Yes", "yes", "No"] * 400,
        endless=[np.inf, 1.0, 3.0] * 400,
        empty=np.nan,
        same=0.1,
        name=[f"person {index}" for index in range(1200)],
    )
    found = pt.describe(rows)
    notes, numbers = found.columns.set_index("variable").note, found.numbers.set_index("variable")
    assert "list" in notes["lists"] and "letter case" in notes["twins"] and "1,000" in notes["name"]
    assert "400 infinite" in notes["endless"]
    assert (numbers["mean"]["endless"], numbers.sd["same"], numbers.n["empty"]) == (2, 0, 0)
    assert "letter case" in str(found)


def test_html_is_escaped():
    page = pt.describe({"<b>": ["<script>", "a"], "y": ["<i>", "b"]}, outcome="y")._repr_html_()
    assert "&lt;script&gt;" in page and not any(tag in page for tag in ("<script>", "<b>", "<i>"))


def test_a_fit_describes_the_rows_that_it_used(data):
    found = pt.describe(pt.binary("binary ~ x + C(k)", data, subset="z > 0"))
    assert (found.rows, found.outcome) == ((data.z > 0).sum(), "binary")
    assert found.numbers["mean"].tolist() == approx([data.x[data.z > 0].mean()])


@pytest.mark.parametrize(
    ("options", "words"),
    [({"outcome": "binry"}, "binary"), ({"weights": "w"}, "frequency"), ({"outcome": "x"}, "too many")],
)
def test_bad_options(simulate, options, words):
    with pytest.raises(pt.PolytomeError, match=words):
        pt.describe(simulate(1200), **options)


def test_perfect_and_tied_correlations_do_not_depend_on_rounding(data):
    copies = {f"copy{k}": data.x * (k + 0.1) + k for k in range(5)}
    found = pt.describe(pd.DataFrame({**copies, "z": data.z}))
    perfect = found.correlations[found.correlations.versus != "z"]
    assert perfect[["r", "statistic", "p_value"]].drop_duplicates().to_numpy().tolist() == [[1, np.inf, 0]]
    lines = [line.split() for line in str(found).partition("Correlations")[2].splitlines()]
    assert [words[0] for words in lines if words[1:2] == ["z"]] == list(copies)
