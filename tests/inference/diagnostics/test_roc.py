"""ROC curves and their areas, against all pairs of a case and another person."""

import numpy as np
import pytest
from catalogue import simulate
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import polytome as pt
from polytome.inference.diagnostics import roc

DATA = simulate()


def wins(chances, is_case):
    """(cases, others): 1 where the case has the higher chance, and a half for a tie."""
    return (1 + np.sign(np.subtract.outer(chances[is_case], chances[~is_case]).round(12))) / 2


@pytest.mark.parametrize("right", ["x + f", "f + g"])
def test_the_error_is_delongs(right):
    fit = pt.binary(f"event ~ {right}", DATA)
    pairs = wins(fit.predict().to_numpy(), DATA.event.to_numpy() == 1)
    variance = sum(pairs.mean(axis=axis).var(ddof=1) / pairs.shape[1 - axis] for axis in (0, 1))
    assert_allclose(fit.auc()[["estimate", "std_error"]].iloc[0], [pairs.mean(), np.sqrt(variance)])


def test_each_point_is_the_rule_at_its_threshold():
    fit = pt.binary("event ~ f + g", DATA)
    curve, chances = fit.roc(), fit.predict()
    assert len(curve) == 1 + chances.round(12).nunique()
    for _, point in curve.iterrows():
        predicted = chances >= point.threshold - 1e-12
        wanted = predicted[DATA.event == 1].mean(), 1 - predicted[DATA.event == 0].mean()
        assert_allclose([point.sensitivity, point.specificity], wanted)


def test_under_a_design_the_error_is_that_of_the_clusters():
    fit = pt.binary("event ~ x + f", DATA, weights="copies", weight_type="sampling", cluster="school")
    is_case = DATA.event.to_numpy() == 1
    pairs = wins(fit.predict().to_numpy(), is_case)

    def area(weights):
        return weights[is_case] @ pairs @ weights[~is_case] / (weights[is_case].sum() * weights[~is_case].sum())

    weights = DATA.copies.to_numpy(float)
    moved = [area(weights * (1 + 1e-7 * (DATA.school == school).to_numpy())) for school in DATA.school.unique()]
    totals = (np.array(moved) - area(weights)) / 1e-7
    wanted = area(weights), np.sqrt(len(totals) * totals.var(ddof=1))
    assert_allclose(fit.auc()[["estimate", "std_error"]].iloc[0], wanted, 1e-5)


def test_very_many_streamed_rows_are_rounded_and_merged(tmp_path, monkeypatch):
    monkeypatch.setattr(roc, "_MOST_EXACT_ROWS", 0)
    monkeypatch.setattr(roc, "_MOST_BLOCKS", 2)
    for number, rows in enumerate((DATA[:150], DATA[150:])):
        rows.to_parquet(tmp_path / f"{number}.parquet")
    found, wanted = pt.binary("event ~ x", tmp_path, memory=1).auc(), pt.binary("event ~ x", DATA).auc()
    assert_allclose(found[["estimate", "std_error"]], wanted[["estimate", "std_error"]], 1e-3)


def test_the_plot_takes_axes_and_names():
    figure = Figure()
    axes = figure.subplots()
    assert pt.multinomial("kind ~ x", DATA).plot_roc(outcomes="q", rename={"q": "$Queue$"}, ax=axes) is figure
    assert axes.get_title() == "$Queue$"
    assert_allclose(axes.lines[1].get_xydata()[[0, -1]], [[0, 0], [1, 1]])
