"""The multinomial probit, against long arithmetic and against fits that share none of its code."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import polytome as pt
from polytome.families.categories.multinomial import MultinomialProbit
from polytome.families.normal_race import log_chance, node_count

FORMULA = "y ~ x + g"


def simulate(rows=300, outcomes=4, seed=0):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=rows), rng.integers(2, size=rows)
    utilities = np.outer(x, np.linspace(0, 1.5, outcomes)) + np.outer(g, rng.normal(0, 0.5, outcomes))
    y = (utilities + rng.normal(size=utilities.shape)).argmax(axis=1)
    return pd.DataFrame({"y": np.array(list("abcdefgh"))[y], "x": x, "g": np.array(["u", "v"])[g]})


def probit(formula, data, **options):
    return pt.multinomial(formula, data, link="probit", **options)


def on_a_fine_grid(leads):
    """The log of the chance and its slopes in the leads (rivals, n), by the trapezoidal rule on a fixed grid."""
    step = 0.5 / np.sqrt(len(leads) + 1)
    errors = np.arange(-12, 10 - min(leads.min(), 0), step)[:, None]
    places = errors + leads[:, None]
    logs = special.log_ndtr(places)
    heights = logs.sum(axis=0) + stats.norm.logpdf(errors) + np.log(step)
    hazards = np.exp(stats.norm.logpdf(places) - logs)
    return special.logsumexp(heights, axis=0), (hazards * special.softmax(heights, axis=0)).sum(axis=1)


def in_long_arithmetic(leads, copies):
    """The same, where each lead is over several like rivals."""
    step = mpmath.mpf(0.3 / np.sqrt(sum(copies) + 1))
    total, slopes = 0, np.zeros(len(leads), object)
    for place in range(int(-22 / step), int((18 - min(*leads, 0)) / step)):
        error = place * step
        below = [mpmath.ncdf(error + lead) for lead in leads]
        height = mpmath.npdf(error) * mpmath.fprod(each**count for each, count in zip(below, copies, strict=True))
        total += height
        slopes += [height * mpmath.npdf(error + lead) / each for lead, each in zip(leads, below, strict=True)]
    return float(mpmath.log(total * step)), (slopes / total).astype(float)


@pytest.mark.parametrize(
    ("leads", "copies"),
    [
        ([-60.0], [1]),
        ([-40.0, 3.0], [1, 1]),
        ([0.3, -1.2, 2.5], [1, 2, 1]),
        ([2.0], [4]),
        ([-40.0, -38.0, 40.0], [2, 1, 1]),
        ([-9.0, 1.5], [1, 18]),
        ([3.0], [99]),
        ([7.5, 8.0], [1, 3]),
        ([20.0, 21.0], [1, 1]),
    ],
)
def test_chances_against_long_arithmetic(leads, copies):
    with mpmath.workdps(70):
        value, slopes = in_long_arithmetic(leads, copies)
    means = np.append(0.0, -np.repeat(leads, copies))[:, None]
    chance = log_chance(0, means, False, node_count(len(means)))
    # A nearly sure winner's logarithm is tiny, and has to be right as a share of itself.
    unit = min(1.0, abs(value) * 10)
    assert chance.value[0] == pytest.approx(value, rel=0, abs=2e-10 * unit)
    np.testing.assert_allclose(-chance.first[1:, 0], np.repeat(slopes, copies), 1e-9, 2e-10 * unit)


@pytest.mark.parametrize("runners", [2, 3, 4, 5, 6, 7, 10, 20, 50, 100])
def test_the_nodes_suffice_for_any_leads(runners):
    rng, rows = np.random.default_rng(runners), 1200 // runners
    typical = np.where(rng.random(rows) < 0.8, rng.uniform(-6, 8, rows), rng.uniform(-40, 0, rows))
    leads = typical + rng.normal(size=(runners - 1, rows)) * rng.choice([0, 0.3, 1, 2, 5], rows)
    value, slopes = on_a_fine_grid(leads)
    chance = log_chance(0, np.vstack([np.zeros(rows), -leads]), False, node_count(len(leads) + 1))
    np.testing.assert_allclose(chance.value, value, 0, 2e-10)
    np.testing.assert_allclose(-chance.first[1:], slopes, 0, 2e-10)


def test_two_outcomes_have_a_closed_form_in_both_tails():
    gaps = np.array([-500, -80, -40, -9, -1, 0, 2, 6.5, 7, 9, 20, 30.0])
    terms = MultinomialProbit(("a", "b")).terms(np.ones(len(gaps), int), gaps[None])
    z = gaps / np.sqrt(2)
    hazard = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))
    np.testing.assert_allclose(terms.value, special.log_ndtr(z), 1e-6)
    np.testing.assert_allclose(terms.first[0], hazard / np.sqrt(2), 1e-6)
    np.testing.assert_allclose(terms.information[0], hazard * (hazard + z) / 2, 1e-5)


def test_the_fit_against_scipy():
    data = simulate()
    design, codes = np.array([np.ones(len(data)), data.x, data.g == "v"]), pd.factorize(data.y, sort=True)[0]
    rivals = np.array([np.delete(np.arange(4), code) for code in codes]).T
    rows = np.arange(len(data))

    def loglik_and_score(theta):
        utilities = np.vstack([np.zeros(len(data)), theta.reshape(3, 3) @ design])
        value, slopes = on_a_fine_grid(utilities[codes, rows] - utilities[rivals, rows])
        first = np.zeros_like(utilities)
        first[rivals, rows], first[codes, rows] = -slopes, slopes.sum(axis=0)
        return value.sum(), (first[1:] @ design.T).ravel()

    theta = optimize.root(lambda theta: loglik_and_score(theta)[1], np.zeros(9), tol=1e-12).x
    falls = [loglik_and_score(theta - move)[1] - loglik_and_score(theta + move)[1] for move in 1e-4 * np.eye(9)]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(falls) / 2e-4)))
    fit = probit(FORMULA, data)
    assert fit.loglik == pytest.approx(loglik_and_score(theta)[0], abs=1e-8)
    np.testing.assert_allclose((fit.coef()["estimate"] - theta) / errors, 0, atol=1e-7)
    np.testing.assert_allclose(fit.coef()["std_error"], errors, 1e-6)


def test_two_outcomes_are_a_binary_probit_on_another_scale():
    """With enough rows to start from a sample."""
    data = simulate(30_000, outcomes=2)
    ours, binary = probit(FORMULA, data).coef(), pt.binary(FORMULA, data, event="b", link="probit").coef()
    np.testing.assert_allclose((ours["estimate"] - np.sqrt(2) * binary["estimate"]) / ours["std_error"], 0, atol=1e-6)
    np.testing.assert_allclose(ours["std_error"], np.sqrt(2) * binary["std_error"], 1e-6)


def test_counts_that_are_far_apart_are_reproduced():
    counts = pd.DataFrame({"a": [10**10, 40], "b": [3, 10**6], "c": [20, 1], "g": ["u", "v"]})
    fitted = probit("a + b + c ~ g", counts).predict().to_numpy()
    observed = counts[["a", "b", "c"]].to_numpy()
    np.testing.assert_allclose(fitted, observed / observed.sum(axis=1, keepdims=True), 1e-6)


def test_grouped_counts_give_the_fit_of_their_people():
    data = simulate().assign(x=lambda frame: frame.x.round())
    counts = pd.crosstab([data.x, data.g], data.y).reset_index()
    people, grouped = probit(FORMULA, data).coef(), probit("a + b + c + d ~ x + g", counts).coef()
    np.testing.assert_allclose(grouped[["estimate", "std_error"]], people[["estimate", "std_error"]], 1e-6)


@pytest.mark.parametrize("absent", ["a", "c"])
def test_an_outcome_that_a_level_never_has_leaves_a_race_of_the_others(absent):
    data = simulate(outcomes=3).query("not (g == 'v' and y == @absent)")
    with pytest.warns(pt.SeparationWarning):
        fit = probit("y ~ g * x", data)
    with_all = probit("y ~ x", data[data.g == "u"])
    with_two = pt.binary("y ~ x", data[data.g == "v"], event="b", link="probit")
    assert fit.loglik == pytest.approx(with_all.loglik + with_two.loglik, abs=1e-7)
    assert (fit.predict()[absent][data.g == "v"] == 0).all()


def test_a_far_value_that_agrees_with_the_rest_changes_nothing():
    data = simulate()
    far = pd.concat([data, pd.DataFrame({"y": ["d"], "x": [1e9], "g": ["u"]})], ignore_index=True)
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(probit(FORMULA, far).coef()[columns], probit(FORMULA, data).coef()[columns], 1e-6)


def test_the_base_does_not_change_the_model():
    data = simulate()
    reordered = probit(FORMULA, data.assign(y=pd.Categorical(data.y, list("cabd"))))
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(probit(FORMULA, data).rebase("c").coef()[columns], reordered.coef()[columns], 1e-6)


def test_it_is_not_taken_for_a_logit():
    data = simulate()
    fit = probit(FORMULA, data)
    for words in (str(fit), str(fit.explain()), str(pt.table(fit, exponentiate=True))):
        assert "odds" not in words.lower()
        assert "risk" not in words.lower()
    with pytest.raises(pt.OptionError, match="firth"):
        probit(FORMULA, data, penalty="firth")
    for larger, smaller in (
        (fit, pt.multinomial("y ~ x", data)),
        (pt.multinomial(FORMULA, data), probit("y ~ x", data)),
    ):
        with pytest.raises(pt.PolytomeError, match="nested"):
            pt.lr_test(smaller, larger)
    smaller = probit("y ~ x", data, base="b")
    assert pt.lr_test(smaller, fit).statistic.iloc[-1] == pytest.approx(2 * (fit.loglik - smaller.loglik))


def test_diagnose_compares_the_links_where_that_is_quick():
    def link_check(fit):
        return fit.diagnose().frame.set_index("check").loc["Link"]

    data = simulate(20_000)
    gain = probit(FORMULA, data).loglik - pt.multinomial(FORMULA, data).loglik
    assert f"probit link raises the log-likelihood by {gain:.1f}" in link_check(pt.multinomial(FORMULA, data)).finding
    assert "better than probit" in link_check(probit(FORMULA, data[:2000])).finding
    assert link_check(pt.multinomial(FORMULA, simulate(40_000, outcomes=8))).verdict == "not run"


def test_too_many_outcomes():
    with pytest.raises(pt.LimitError, match="101 categories"):
        probit("y ~ 1", pd.DataFrame({"y": [f"kind {number}" for number in range(101)] * 3}))


def test_the_coarse_passes_of_a_large_fit_leave_no_trace():
    few = simulate(400, 5)
    many, counted = probit("y ~ x + g", pd.concat([few] * 16)), probit("y ~ x + g", few)
    np.testing.assert_allclose(many.coef().estimate, counted.coef().estimate, atol=1e-8)
    np.testing.assert_allclose(4 * many.coef().std_error, counted.coef().std_error, 1e-6)
    assert many.loglik == pytest.approx(16 * counted.loglik, abs=1e-7)
