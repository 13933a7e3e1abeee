"""Tables, plots and sentences say what is true of the fit in hand."""

import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from report.report_samples import party, row_named, stubs, voters
from scipy.stats import logser

import polytome as pt

MOODS = ["Very happy", "Pretty happy", "So-so", "Unhappy"]


@pytest.fixture(autouse=True)
def quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pt.PolytomeWarning)
        yield


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    return pd.DataFrame(
        {
            "x": x,
            "mood": np.array(MOODS)[np.digitize(x + rng.logistic(size=400), [-1, 0, 1])],
            "arm": np.repeat(["control", "treated"], 200),
            "flag": rng.integers(2, size=400),
            "event": (x + rng.logistic(size=400) > 0).astype(int),
            "visits": rng.negative_binomial(2, 0.5, 400),
        }
    )


def texts(figure):
    return " ".join(text.get_text().replace("\n", " ") for text in figure.findobj(Text))


@pytest.mark.parametrize(
    ("family", "overall", "at_first_cut"),
    [
        ("cumulative", "on the 'Unhappy' side", "is from 'Pretty happy' to 'Unhappy' rather than 'Very happy'"),
        ("continuation", "goes on towards 'Unhappy'", "towards 'Unhappy' rather than stopping at 'Very happy'"),
        ("adjacent", "one level nearer to 'Unhappy'", "is 'Pretty happy' rather than 'Very happy'"),
    ],
)
def test_an_ordered_effect_names_the_end_that_it_moves_towards(people, family, overall, at_first_cut):
    # A larger x makes people unhappier, so the odds that are named must rise.
    fit = pt.ordered("mood ~ x", people, order=MOODS, family=family)
    sentence = next(iter(fit.explain()))
    assert overall in sentence
    assert float(sentence.split(" times")[0].split()[-1]) > 1
    relaxed = pt.ordered("mood ~ x", people, order=MOODS, family=family, nonparallel="x")
    assert at_first_cut in next(iter(relaxed.explain()))


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_other_ordered_links_name_it_too(people, link):
    assert "on the 'Unhappy' side" in next(iter(pt.ordered("mood ~ x", people, order=MOODS, link=link).explain()))


def test_contrasts_share_the_lines_of_a_fit():
    fit = party()
    contrasts = fit.contrasts()
    table = pt.table([fit, contrasts], terms="education", stats=[])
    assert stubs(table) == [*stubs(pt.table(fit, terms="education", stats=[])), "Estimates"]
    expected = contrasts.loc[contrasts["term"] == "education[PhD]", "estimate"]
    shown = [cell.values[0] for cell in row_named(table, "PhD")[0][-len(expected) :]]
    assert shown == pytest.approx(expected.tolist())


@pytest.mark.parametrize("frame_first", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda data: pt.binary("event ~ x * arm + C(flag)", data),
        lambda data: pt.multinomial("mood ~ x + arm", data),
        lambda data: pt.ordered("mood ~ x + arm", data, order=MOODS, nonparallel="arm"),
        lambda data: pt.hurdle("visits ~ x + arm", data, dist="negbin"),
    ],
)
def test_a_fit_and_its_own_coefficients_fill_the_same_lines(people, make, frame_first):
    fit = make(people)
    pair = [fit.coef(), fit] if frame_first else [fit, fit.coef()]
    rows = pt.table(pair, stats=[], reference=False).rows
    figures = [[cell.values for cell in row.cells[1:]] for row in rows if any(cell.values for cell in row.cells)]
    assert figures
    for line in figures:
        assert line[: len(line) // 2] == line[len(line) // 2 :]


def test_the_effect_of_a_factor_of_zeros_and_ones_shares_its_line(people):
    fit = pt.binary("event ~ x + C(flag)", people)
    effects = fit.marginal_effects("flag")
    coefficient, effect = row_named(pt.table([fit, effects]), "1")[0]
    assert coefficient.values[0] == pytest.approx(fit.coef()["estimate"].iloc[-1])
    assert effect.values[0] == pytest.approx(effects["estimate"].iloc[0])


def test_an_interaction_in_a_frame_may_be_spelt_the_other_way():
    fit, other = (pt.binary(f"vote ~ {terms}", voters(), event="Dole") for terms in ("age * income", "income * age"))
    ours, theirs = row_named(pt.table([fit, other.coef()]), "age × income")[0]
    assert ours.values == pytest.approx(theirs.values)


def test_a_limit_of_the_model_is_not_called_separation():
    rng = np.random.default_rng(0)
    samples = ({"y": logser.rvs(0.8, size=200, random_state=rng)} for _ in range(20))
    fits = (pt.zero_truncated("y ~ 1", sample, dist="negbin") for sample in samples)
    fit = next(fit for fit in fits if np.isinf(fit.coef()["estimate"]).all())
    for text in (*fit.explain(), pt.table(fit).to_text(width=200)):
        assert "a limit of the model" in text
        assert "perfectly" not in text
    assert fit.plot_fit().axes[0].lines[0].get_xdata()[0] == 1


def test_a_plot_promises_no_interval_that_the_design_cannot_give(people):
    fit = pt.binary("event ~ arm", people.assign(site=people["arm"]), cluster="site")
    for figure in (fit.plot_coef(), fit.plot_effects(), fit.plot_predictions("arm")):
        assert "no interval can be estimated" in texts(figure)
        assert "95%" not in texts(figure)


def test_a_curve_that_stops_says_why():
    rng = np.random.default_rng(0)
    x, latent = rng.uniform(-2, 2, 400), rng.logistic(size=400)
    y = (latent > x - 1).astype(int) + (latent > np.abs(x - 1))
    fit = pt.ordered("y ~ x", {"x": x, "y": y}, nonparallel="x")
    assert "no estimate" in texts(fit.plot_predictions("x"))
    assert fit.plot_predictions("x", outcomes=[1]).axes[0].get_xlim() == pytest.approx((x.min(), x.max()))
    assert "no estimate" not in texts(fit.plot_predictions("x", values=[-2, -1, 0]))


def test_a_choice_model_describes_its_choices_and_plots_its_predictions(tmp_path):
    rng = np.random.default_rng(0)
    cost = rng.normal(size=(90, 3))
    picks = (rng.gumbel(size=cost.shape) - cost).argmax(axis=1)
    modes = ["air", "bus", "car"]
    trips = {"trip": np.repeat(np.arange(90), 3), "mode": modes * 90, "cost": cost.ravel()}
    trips["chosen"] = np.eye(3, dtype=int)[picks].ravel()
    fit = pt.conditional_logit("chosen ~ cost", trips, group="trip", alternative="mode")
    counts = fit.describe().by_outcome.query("variable == 'mode'").groupby("level")["count"].last()
    assert counts[modes].tolist() == np.bincount(picks).tolist()
    fit.report(tmp_path / "trips.html")
    assert "By cost: averages over the choice sets" in (tmp_path / "trips.html").read_text("utf-8")
