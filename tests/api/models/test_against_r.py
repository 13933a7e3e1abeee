"""Answers from R on `simulate()`: packages survey, sandwich, ordinal, VGAM and pscl, in our signs and order."""

import numpy as np
import pytest
from catalogue import simulate
from engine.support import assert_same, numbers
from scipy import stats

import polytome as pt

FROM_R = {
    "subpopulation": ([0.53278757553, 0.76989386181, -0.94662043556], [0.20013234551, 0.15145681111, 0.25554858678]),
    "rows as PSUs": ([1.0421691527, 0.35643786525, -0.20913220221], [0.073484806446, 0.056863310149, 0.10804173091]),
    "weights alone": (
        [-0.019713627028, 0.61644777599, -0.25155488399],
        [0.079084348358, 0.059447981357, 0.11084533951],
    ),
    "HC3": ([0.38930608658, 0.54794487567, -0.82424334194], [0.15148782392, 0.11588258278, 0.21355633137]),
    "partial": (
        [0.27085856333, -0.42856443548, -0.31994388907, -0.35195174902, -1.3073329632, -0.44609296709, 0.30428808683],
        [0.05773468745, 0.18874672286, 0.14220749972, 0.1273194636, 0.14707142205, 0.1068189104, 0.090783976613],
    ),
    "adjacent": (
        [0.24051594345, -0.28667066446, 0.005481560982, -0.23767105613, 0.16304374321],
        [0.050220157866, 0.094650494339, 0.15222259665, 0.15017716302, 0.15365485441],
    ),
    "continuation": ([0.36553330509, -0.45095985852, -1.1411968682, -0.88575929533, 0.12412017605], []),
    "zero-inflated": ([0.98986132124, 0.4118425254, -0.50188685454, -0.017288635616, 0.54013086292], []),
    "hurdle": ([0.99011001715, 0.42446290917, -0.020619287203, 0.020619287202, 0.53017190768], []),
}
SAMPLING = {"weights": "weight", "weight_type": "sampling"}
CALLS = {
    "subpopulation": (
        "binary",
        "event ~ x + g",
        {**SAMPLING, "strata": "f", "cluster": "school", "fpc": "psus", "subset": "school < 20 and z > 2"},
    ),
    "rows as PSUs": ("poisson", "count ~ x + g", {**SAMPLING, "strata": "f", "fpc": "people", "subset": "z > 2"}),
    "weights alone": ("linear", "score ~ x + g", SAMPLING),
    "HC3": ("binary", "event ~ x + g", {"vcov": "HC3"}),
    "partial": ("ordered", "rank ~ x + g", {"nonparallel": "g", "link": "cloglog"}),
    "adjacent": ("ordered", "rank ~ x + g", {"family": "adjacent"}),
    "continuation": ("ordered", "rank ~ x + g", {"family": "continuation"}),
    "zero-inflated": ("zero_inflated", "padded ~ x", {"dist": "negbin", "zero": "g"}),
    "hurdle": ("hurdle", "padded ~ x", {"dist": "negbin", "zero": "g"}),
}
DATA = simulate().assign(psus=lambda d: d.f.map({"a": 90, "b": 45, "c": 300}), people=lambda d: 10 * d.psus)


@pytest.mark.parametrize("name", CALLS)
def test_estimates_and_errors(name):
    model, formula, options = CALLS[name]
    ours = numbers(getattr(pt, model)(formula, DATA, **options))
    estimates, errors = FROM_R[name]
    if errors:
        assert_same(ours, np.column_stack([estimates, errors]))
    else:
        # These packages give expected or numerically differenced information, so only the estimates compare.
        np.testing.assert_allclose(ours[:, 0], estimates, atol=1e-6)


def test_design_degrees_of_freedom_count_the_psus_in_the_subpopulation():
    model, formula, options = CALLS["subpopulation"]
    row = getattr(pt, model)(formula, DATA, **options).coef().iloc[1]
    psus = len(DATA.query(options["subset"])[["f", "school"]].drop_duplicates())
    assert (row.conf_high - row.estimate) / row.std_error == pytest.approx(stats.t.ppf(0.975, psus - 3))


def test_clusters_taken_in_turns_give_the_same_errors(monkeypatch):
    model, formula, options = CALLS["subpopulation"]
    monkeypatch.setattr("polytome.engine.variance.scores._MOST_TOTALS", 20)
    assert_same(getattr(pt, model)(formula, DATA, **options), np.column_stack(FROM_R["subpopulation"]))
