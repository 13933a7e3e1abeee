"""Several models in one plot, effects as curves, written-out numbers, and the user's own axes."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from report.report_samples import party, voters
from scipy.special import expit

import polytome as pt


def texts(figure):
    return [artist.get_text().replace("\n", " ") for artist in figure.findobj(Text)]


def vote(right):
    return pt.binary(f"vote ~ {right}", voters(), event="Dole")


@pytest.mark.parametrize("options", [{"along": "age"}, {"at": {"age": range(20, 90, 10)}}])
def test_an_effect_along_a_number_is_a_curve(options):
    fit = vote("age * income")
    constant, of_age, of_income, of_both = fit.coef().estimate
    ages, drawn = fit.plot_effects("income", **options).axes[0].lines[0].get_data()
    slopes = of_income + of_both * ages[:, None]
    p = expit(constant + of_age * ages[:, None] + slopes * voters().income.to_numpy())
    assert drawn == pytest.approx((slopes * p * (1 - p)).mean(axis=1))


def test_curves_have_no_markers():
    assert {line.get_marker() for line in party().plot_predictions("age").axes[0].lines} == {"None"}


def test_models_share_lines_and_show_their_numbers():
    small, large = vote("income"), vote("party + income")
    figure = pt.plot({"Crude": small, "Adjusted": large}, exponentiate=True, numbers=True, reference=True)
    axes = figure.axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()][:2] == ["income", "party: Democrat"]
    assert axes.lines[0].get_xdata() == pytest.approx(np.exp(small.coef().estimate[1:]))
    row = small.coef(exponentiate=True).iloc[1]
    written = f"{row.estimate:.3f} ({row.conf_low:.3f}, {row.conf_high:.3f})"
    assert {"Crude", "Adjusted", "1 (reference)", written} <= set(texts(figure))


def test_predictions_of_several_models():
    frames = {right: vote(right).predictions(at={"income": [2, 9, 20]}) for right in ("income", "income + party")}
    lines = pt.plot(frames).axes[0].lines
    assert [list(line.get_ydata()) for line in lines] == [list(frame.estimate) for frame in frames.values()]


PLOTS = {
    "coef": lambda **options: party().plot_coef(**options),
    "effects": lambda **options: party().plot_effects("age", **options),
    "effect curves": lambda **options: party().plot_effects("income", along="age", **options),
    "predictions": lambda **options: party().plot_predictions("age", **options),
    "panels": lambda **options: party().plot_predictions("age", at={"income": [3, 20]}, **options),
    "odds": lambda **options: party().plot_odds(**options),
    "fit": lambda **options: party().plot_fit(**options),
    "several": lambda **options: pt.plot([party(), party()], **options),
}


@pytest.mark.parametrize("name", PLOTS)
def test_every_plot_takes_axes_and_names(name):
    figure = Figure(figsize=(9, 4))
    mine, given = figure.subplots(1, 2)
    assert PLOTS[name](ax=given, rename={"Republican": "$R$"}) is figure
    assert not mine.has_data() and tuple(figure.get_size_inches()) == (9, 4) and not figure.legends
    assert any("$R$" in text for text in texts(figure)) and not any("Republican" in text for text in texts(figure))


def test_axes_for_each_panel():
    given = Figure().subplots(3)
    party().plot_fit(ax=given)
    assert [axes.get_title() for axes in given] == list(party().outcomes)


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda: party().plot_fit(ax=Figure().subplots(2)), "3 panels"),
        (lambda: party().plot_coef(ax="left"), "matplotlib's axes"),
        (lambda: party().plot_predictions("age", rename={"agee": "Age"}), "Did you mean 'age'"),
        (lambda: pt.plot([party(), party().marginal_effects()]), "different scales"),
        (lambda: pt.plot([party().marginal_effects(), party().predictions(by="education")]), "another quantity"),
        (lambda: pt.plot([party(), party().rebase("Republican")]), "different base"),
        (lambda: party().plot_effects("income", along="age", numbers=True), "forest plot"),
    ],
)
def test_refusals(plot, message):
    with pytest.raises(pt.OptionError, match=message):
        plot()
