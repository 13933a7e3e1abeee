"""Risk ratios, against closed forms and a general constrained optimiser."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint, minimize
from scipy.special import expit

import polytome as pt

EXPOSED = pd.DataFrame({"exposed": [0, 1], "ill": [12, 30], "people": [80, 100]})


def simulated(seed, rows=40):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=rows), rng.integers(2, size=rows)
    return pd.DataFrame({"x": x, "z": z, "y": (rng.random(rows) < expit(0.6 * x + 0.5 * z - 0.6)).astype(int)})


def constrained_maximum(data, columns):
    """The log-likelihood, and the highest log probability of any row."""
    design, event = np.column_stack([np.ones(len(data)), data[columns]]), data.y.to_numpy() == 1

    def misfit(b):
        eta = design @ b
        return -eta[event].sum() - np.log(-np.expm1(np.minimum(eta[~event], -1e-12))).sum()

    start = -np.eye(design.shape[1])[0]
    found = minimize(misfit, start, method="SLSQP", constraints=LinearConstraint(design, ub=0), tol=1e-13)
    return -found.fun, (design @ found.x).max()


def test_a_two_by_two_table_has_katzs_interval():
    fit = pt.binomial("ill ~ exposed", EXPOSED, trials="people", link="log")
    slope = fit.coef().iloc[1]
    assert slope.estimate == pytest.approx(np.log(2))
    assert slope.std_error == pytest.approx(np.sqrt(1 / 12 - 1 / 80 + 1 / 30 - 1 / 100))
    assert "Risk ratio" in fit.summary(exponentiate=True).to_text()
    assert "Risk ratio" in pt.table(fit, exponentiate=True).to_text()
    assert "risk" in repr(fit.explain())
    figure = fit.plot_coef(exponentiate=True)
    assert "Risk ratio" in figure.get_supxlabel() + figure.axes[0].get_xlabel()


@pytest.mark.parametrize("seed", range(12))
def test_the_boundary_is_told_from_the_inside(seed):
    data = simulated(seed)
    loglik, highest = constrained_maximum(data, ["x", "z"])
    if highest > -1e-6:
        with pytest.raises(pt.ConvergenceError, match="on the boundary"):
            pt.binary("y ~ x + z", data, link="log")
        return
    fit = pt.binary("y ~ x + z", data, link="log")
    assert fit.loglik == pytest.approx(loglik, abs=1e-7)
    smaller = np.array([constrained_maximum(data, [name])[0] for name in ("z", "x")])
    np.testing.assert_allclose(fit.test_terms(method="lr").statistic, 2 * (loglik - smaller), atol=1e-4)


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        (lambda y: y + 1, {}),
        (lambda y: y == 1, {"cluster": "clinic"}),
        (lambda y: y.map({0: "well", 1: "it's back"}), {"event": "it's back", "subset": "clinic > 0"}),
    ],
)
def test_the_robust_poisson_that_is_named_gives_the_risk_ratio(outcome, options):
    rows = pd.DataFrame(
        {"y": [1] * 30 + [1, 0, 0] * 10, "treated": [1] * 30 + [0] * 30, "clinic": [0, 1, 2, 3, 4] * 12}
    )
    data = rows.assign(**{"my outcome": outcome(rows.y)})
    with pytest.raises(pt.ConvergenceError, match="robust Poisson") as caught:
        pt.binary("`my outcome` ~ treated", data, link="log", **options)
    fit = eval(str(caught.value).partition("limit: ")[2], {"pt": pt, "data": data})
    assert fit.coef(exponentiate=True).estimate[1] == pytest.approx(3)
    assert "Risk ratio" in fit.summary(exponentiate=True).to_text()
    assert "model-based" not in fit.summary().to_text()


def test_for_successes_it_has_the_trials_as_exposure():
    with pytest.raises(
        pt.ConvergenceError, match=r"pt.poisson\('ill ~ exposed', data, exposure='people', vcov='HC1'\)"
    ):
        pt.binomial("ill ~ exposed", EXPOSED.assign(ill=[12, 100]), trials="people", link="log")


def test_a_level_with_no_event_has_a_ratio_of_zero():
    data = pd.DataFrame({"g": list("aabbcc"), "y": [0, 1, 0, 1, 0, 0], "n": [30, 10, 20, 20, 9, 9]})
    with pytest.warns(pt.SeparationWarning, match="no row with g = 'c' has y = 1"):
        fit = pt.binary("y ~ g", data, link="log", weights="n", weight_type="frequency")
    assert list(fit.coef(exponentiate=True).estimate) == pytest.approx([0.25, 2, 0])
    assert list(fit.predict()[::2]) == pytest.approx([0.25, 0.5, 0])


@pytest.mark.parametrize(("formula", "offset"), [("y ~ 0 + minus", None), ("y ~ 1", "far")])
def test_a_start_is_found_with_no_intercept_or_a_wide_offset(formula, offset):
    data = pd.DataFrame({"y": [1, 0, 0, 0, 0], "minus": -2.0, "far": [9.0, 9, 9, 9, -90]})
    fit = pt.binary(formula, data if offset else data[:4], link="log", offset=offset)
    assert fit.predict()[0] == pytest.approx(0.25)


def test_no_probability_above_one_is_given_in_silence(tmp_path):
    pt.binomial("ill ~ exposed", EXPOSED, trials="people", link="log").save(tmp_path / "model.json")
    fit, new = pt.load(tmp_path / "model.json"), pd.DataFrame({"exposed": [2, 3]})
    for call in (fit.predict, lambda rows: fit.predictions(rows).estimate):
        with pytest.warns(pt.PolytomeWarning, match="probability above one"):
            assert list(call(new)) == pytest.approx([0.6, np.nan], nan_ok=True)
    with pytest.warns(pt.PolytomeWarning, match="probability above one"):
        average = fit.predictions(EXPOSED, at={"exposed": 3})
    assert average.estimate.item() == pytest.approx(1.2)
    assert np.isnan(average.conf_high.item())


def test_effects_of_a_factor_warn_of_it_too():
    data = pd.DataFrame({"g": list("aaabb"), "x": [0, 1, 2, 0, 1], "ill": [10, 20, 40, 40, 80], "people": 100})
    fit = pt.binomial("ill ~ g + x", data, trials="people", link="log")
    with pytest.warns(pt.PolytomeWarning, match="probability above one"):
        fit.marginal_effects("g")


@pytest.mark.parametrize("model", [pt.ordered, pt.multinomial, pt.fractional, pt.pairwise_logits])
def test_other_models_refuse_it(model):
    with pytest.raises(pt.OptionError, match="log link is for `binary` and `binomial`"):
        model("y ~ x", simulated(0), link="log")


ILLNESS = pd.DataFrame({"exposed": [0] * 1500 + [1] * 500, "ill": [1, 0, 0, 0, 0] * 300 + [1, 0] * 250, "years": 2})


def test_a_poisson_fit_of_zeros_and_ones_gives_risk_ratios(tmp_path):
    fit = pt.poisson("ill ~ exposed", ILLNESS, vcov="HC1")
    assert fit.coef(exponentiate=True).estimate[1] == pytest.approx(0.5 / 0.2)
    assert "the risk of ill" in str(fit.explain())
    fit.save(path := tmp_path / "model.json")
    absorbed = pt.poisson("ill ~ exposed", ILLNESS.assign(clinic=np.arange(2000) % 7), absorb="clinic")
    for each in (fit, pt.load(path), absorbed):
        assert "Risk ratio" in each.summary(exponentiate=True).to_text()


def test_an_exposure_or_one_late_count_of_two_makes_them_rate_ratios():
    twice = ILLNESS.assign(ill=[*ILLNESS.ill[:-1], 2])
    for fit in (pt.poisson("ill ~ exposed", ILLNESS, exposure="years"), pt.poisson("ill ~ exposed", twice)):
        assert "Rate ratio" in fit.summary(exponentiate=True).to_text()
