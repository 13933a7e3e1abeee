import subprocess
import sys

import numpy as np
import pytest
from matplotlib.text import Text
from report.report_samples import AWKWARD, awkward, party, shown, voters

import polytome as pt


def texts(figure):
    return [artist.get_text().replace("\n", " ") for artist in figure.findobj(Text)]


def test_coefficients_are_drawn_where_they_are():
    axes, frame = party().plot_coef(exponentiate=True).axes[0], party().coef(exponentiate=True)
    wanted = frame.query("equation == 'Republican' and term != 'Intercept'")
    assert axes.get_xscale() == "log" and axes.lines[0].get_marker() != axes.lines[1].get_marker()
    assert axes.lines[1].get_xdata() == pytest.approx(wanted["estimate"].to_numpy())
    ends = np.array(axes.collections[1].get_segments())[:, :, 0]
    assert ends == pytest.approx(wanted[["conf_low", "conf_high"]].to_numpy())
    assert [label.get_text() for label in axes.get_yticklabels()][1:3] == ["income", "education: Some high school"]


def test_effects_are_drawn_where_they_are():
    wanted = party().marginal_effects(["age", "income"]).query("outcome == 'Republican'")["estimate"]
    axes = party().plot_effects(["age", "income"], outcomes="Republican").axes[0]
    assert axes.lines[0].get_xdata() == pytest.approx(wanted.to_numpy())


def test_curves_follow_the_logistic_function():
    fit = pt.binary("vote ~ income + party", voters(), event="Dole")
    constant, slope, *shifts = fit.coef()["estimate"]
    for options in ({"by": "party"}, {"at": {"party": ["Democrat", "Independent", "Republican"]}}):
        lines = fit.plot_predictions("income", **options).axes[0].lines
        for line, shift in zip(lines, [0, *shifts], strict=True):
            x, y = line.get_data()
            assert (x[0], x[-1]) == (1, 24) and y == pytest.approx(1 / (1 + np.exp(-constant - shift - slope * x)))
        assert len({line.get_linestyle() for line in lines}) == 3


def test_a_factor_gets_its_observed_means():
    axes = pt.poisson("tv_news ~ party", voters()).plot_predictions("party").axes[0]
    assert axes.lines[0].get_xdata() == pytest.approx(voters().groupby("party")["tv_news"].mean().to_numpy())


def test_the_odds_plot_joins_outcomes_that_are_alike():
    axes = party().plot_odds("income", per={"income": 2}).axes[0]
    slopes = party().coef().query("term == 'income'")["estimate"].to_numpy()
    assert [line.get_xdata()[0] for line in axes.lines[:3]] == pytest.approx([1, *np.exp(2 * slopes)])
    # Income tells Democrats from both others, and those two not from each other.
    (segment,) = axes.collections[0].get_segments()
    assert sorted(segment[:, 0]) == pytest.approx(np.exp(2 * slopes))


def test_rootogram_and_calibration():
    axes = pt.poisson("tv_news ~ age", voters()).plot_fit().axes[0]
    assert [bar.get_height() ** 2 for bar in axes.patches] == pytest.approx(np.bincount(voters()["tv_news"]))
    assert [axes.get_title() for axes in party().plot_fit().axes] == list(party().outcomes)


def test_infinite_estimates_are_said_in_words():
    with pytest.warns(pt.SeparationWarning):
        fit = pt.multinomial("y ~ g", {"y": list("abcabcab"), "g": list("uuuuuuvv")})
    assert "← infinite" in texts(fit.plot_coef()) and "← zero" in texts(fit.plot_coef(exponentiate=True))
    assert "C: 0" in texts(fit.plot_odds())
    assert fit.plot_coef(exponentiate=True)._repr_png_().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("outcomes", [2, 12])
@pytest.mark.parametrize(
    "plot",
    [
        lambda fit: fit.plot_coef(["x", "s"]),
        lambda fit: fit.plot_effects("s"),
        lambda fit: fit.plot_predictions("x", by="s"),
        lambda fit: fit.plot_odds("s"),
        lambda fit: fit.plot_fit(),
    ],
)
def test_awkward_labels_draw_inside_the_figure(plot, outcomes):
    figure = plot(awkward(outcomes))
    figure.draw_without_rendering()
    assert any(AWKWARD[0] in text for text in texts(figure))
    drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert min(drawn.x0, drawn.y0) > -0.01 and drawn.x1 < width + 0.01 and drawn.y1 < height + 0.01


def test_levels_and_legends_keep_their_text():
    figure = awkward().plot_predictions("g", by="s")
    assert {*map(shown, AWKWARD), "_f", "$m$"} <= set(texts(figure))
    assert not any(artist.get_parse_math() for artist in figure.findobj(Text) if "$" in artist.get_text())


def test_global_state_is_left_alone():
    code = """
import sys, matplotlib, polytome as pt
before = str(dict.items(matplotlib.rcParams))
figure = pt.multinomial("party ~ age", pt.datasets.anes96()).plot_coef()
figure._repr_png_()
assert "matplotlib.pyplot" not in sys.modules and before == str(dict.items(matplotlib.rcParams))
matplotlib.use("agg")
figure.show()
assert sys.modules["matplotlib.pyplot"].gcf() is figure
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda: party().plot_predictions("agee"), "Did you mean 'age'"),
        (lambda: party().plot_predictions("age", by="age"), "along the axis"),
        (lambda: party().plot_predictions("age", by="income", values=[30, 40]), "at most 12"),
        (lambda: party().plot_coef(outcomes="Republic"), "Did you mean 'Republican'"),
        (lambda: party().plot_fit("rootogram"), "counts"),
        (lambda: pt.linear("age ~ income", voters()).plot_odds(), "multinomial"),
    ],
)
def test_refusals(plot, message):
    with pytest.raises(pt.PolytomeError, match=message):
        plot()


def test_one_outcome_can_be_named_by_its_number():
    data = pt.datasets.anes96()
    fit = pt.multinomial("code ~ age", data.assign(code=data.party.cat.codes))
    by_number, by_text = (fit.plot_predictions("age", outcomes=given).axes[0].lines for given in (1, ["1"]))
    assert [list(line.get_ydata()) for line in by_number] == [list(line.get_ydata()) for line in by_text]
