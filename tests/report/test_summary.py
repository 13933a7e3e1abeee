import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from report.report_samples import awkward, party, row_named, voters

import polytome as pt
from polytome.report.tables.from_frame import frame_table
from polytome.report.tables.lettering import visible, width_of, wrap
from polytome.report.tables.numbers import Precision


def flat(fit):
    return " ".join(str(fit).split())


def test_figures_are_those_of_statsmodels():
    data = voters().assign(dole=(voters()["vote"] == "Dole").astype(int))
    peer, text = smf.logit("dole ~ income", data).fit(disp=0), flat(pt.binary("dole ~ income", data))
    low, high = peer.conf_int().loc["income"]
    b, error, z = (values["income"] for values in (peer.params, peer.bse, peer.tvalues))
    assert f"income {b:.4f} {error:.4f} {z:.2f} <0.001 {low:.4f} {high:.4f}" in text
    for part in (f"{peer.llf:.4f}", f"LR chi²(1) {peer.llr:.2f}", f"{peer.prsquared:.4f}", f"BIC {peer.bic:.3f}"):
        assert part in text
    assert "Event 1 (against 0)" in text


def test_outcomes_base_and_references_are_named():
    text = flat(party().rebase("Republican"))
    for part in ("Base outcome Republican", "Democrat vs Republican", "education = Grades 1-8", "Observations 944"):
        assert part in text


def test_design_weights_and_dropped_rows():
    data = voters().assign(w=2.0, s=lambda d: d.index % 4, c=lambda d: d.index % 40)
    data = data.assign(age=data["age"].mask(data.index < 3))
    fit = pt.ordered("ideology ~ age", data, weights="w", weight_type="sampling", strata="s", cluster="c")
    for part in ("4 strata", "40 PSUs", "36 design degrees", "w (sampling)", "3 rows with missing values (age: 3)"):
        assert part in flat(fit)
    assert all(part in flat(fit) for part in ("P>|t|", "Cut points", "pseudo-likelihood")) and "AIC" not in flat(fit)


def test_linear_has_t_and_f():
    peer, text = smf.ols("age ~ income", voters()).fit(), flat(pt.linear("age ~ income", voters()))
    assert f"F(1, 942) {peer.fvalue:.2f}" in text and f"Adjusted R² {peer.rsquared_adj:.4f}" in text


def test_rows_that_are_no_estimates_are_marked():
    data = {"y": [0, 1, 0, 1, 0, 0], "g": list("aaaabb"), "x": [1.0, 2, 3, 1, 2, 3], "twice": [2.0, 4, 6, 2, 4, 6]}
    with pytest.warns(pt.PolytomeWarning):
        fit = pt.binary("y ~ g + x + twice", data)
    assert "g[b] -inf (infinite)" in flat(fit) and "twice (aliased)" in flat(fit)
    assert all(" ".join(note.split()) in flat(fit) for note in fit.notes)
    assert "alpha 0.0000 (at bound)" in flat(pt.negbin("y ~ 1", {"y": [1, 2, 1, 2, 2]}))


def test_missing_markers_are_reported(tmp_path):
    (tmp_path / "d.csv").write_text("y,x\n1,1\n3,n/a\n2,2\n5,3\n4,5\n")
    assert "n/a" in str(pt.linear("y ~ x", tmp_path / "d.csv"))


@pytest.mark.parametrize("unit", [1e-12, 1e-5, 1e3, 1e6, 1e12])
def test_any_units_stay_legible(unit):
    fit = pt.linear("age ~ x", voters().assign(x=voters()["income"] * unit))
    cells, row = row_named(fit.summary(), "x")[0], fit.coef().iloc[1]
    assert float(cells[0].text) == pytest.approx(row.estimate, rel=0.05)
    assert float(cells[1].text) == pytest.approx(row.std_error, rel=0.5)


def test_long_labels_wrap_and_stay_distinct():
    stem = "长长长 a very long label " * 9 + "w" * 120
    fit = pt.linear("y ~ g", {"y": np.arange(9.0) ** 2, "g": [stem + end for end in "ABC" * 3]})
    assert max(map(width_of, str(fit).splitlines())) <= 100
    assert "B]" in str(fit) and "C]" in str(fit)
    assert max(map(width_of, str(awkward(12)).splitlines())) <= 100 and "\x1b" not in str(awkward(12))


def test_a_fit_without_rows_prints():
    fit = pt.poisson("tv_news ~ age", voters())
    assert "AIC" in str(replace(fit, _fitted=replace(fit._fitted, sample=None)))


def test_a_choice_model_prints():
    fit = pt.conditional_logit("chosen ~ cost", pt.datasets.travel_mode(), group="traveller", alternative="mode")
    assert "210 choice sets" in flat(fit) and "bus vs air" in flat(fit) and "Reference levels" not in flat(fit)


def test_printing_loads_no_heavy_library():
    code = (
        "import sys, polytome as pt; str(pt.multinomial('party ~ age', pt.datasets.anes96()));"
        "print([name for name in ('jinja2', 'matplotlib', 'scipy.stats', 'docx') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "[]"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("ab :[]界é\t\x1b", max_size=60), st.integers(2, 30))
def test_wrapping_keeps_every_character(text, width):
    lines = wrap(visible(text).strip(), width, 2)
    assert "".join(lines).replace(" ", "") == visible(text).replace(" ", "")
    assert max(map(width_of, lines)) <= width


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.floats(1e-30, 1e30))
def test_no_number_is_shown_as_zero(value):
    text = Precision().text(value)
    assert float(text) == pytest.approx(value, rel=0.5) and len(text) <= 10


def test_any_frame_prints():
    frame = pd.DataFrame({"test": ["a", None], "none": [None, None], "df": [2.0, np.nan], "p_value": [1e-9, 0.25]})
    assert [line.split() for line in frame_table(frame).to_text().splitlines() if not re.match("-+$", line)] == [
        ["Test", "df", "p"],
        ["a", "2", "<0.001"],
        ["0.250"],
    ]
    assert "Test" in frame_table(frame.iloc[:0]).to_text()
    assert str(frame_table(party().confusion())).count("Democrat") == 2


def test_it_says_when_firth_intervals_come_from_the_profile():
    fit = pt.binary("vote ~ age", voters(), event="Dole", penalty="firth")
    assert "come from the profile likelihood" in str(fit)
    assert "profile" not in str(fit.summary(intervals="wald"))
