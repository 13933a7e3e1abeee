"""The linear mixed model, against lmerTest and against its definition in dense matrices."""

import numpy as np
import pandas as pd
import pytest
from grouped_data import dummies, grouped_rows
from scipy import optimize, stats

import polytome as pt
from polytome.models.mixed.linear import products, two_intercepts

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
DATA = grouped_rows()
# From lmerTest on these rows: `summary`, `VarCorr`, `contest` of both arms, and `contest1D` at x = 5 in arm b.
LMER = {
    "(1 + x | school) + (1 | item)": {
        "options": {},
        "loglik": -945.80877965,
        "estimate": [53.1398074, 0.5110410, 0.0058064, -0.3523828, 7.5881749, 1.7276171, -0.6498686, 7.0541528],
        "std_error": [4.28647648, 0.73135552, 2.40436336, 2.07380841],
        "df": [14.693624, 6.813760, 225.743036, 225.723015],
        "sigma": 11.7842921,
        "arms": (0.0209483008, 226.996235),
        "prediction": (55.7008188, 4.03977085, 15.0501169),
    },
    "(1 | school/room)": {
        "options": {"method": "ml"},
        "loglik": -956.54258362,
        "estimate": [54.3569797, 0.2503537, -0.7643673, -1.5509425, 4.0560834, 7.7845692],
        "std_error": [3.65853175, 0.39706675, 4.52339698, 4.00930325],
        "df": [33.398473, 218.384240, 30.770953, 28.728010],
        "sigma": 11.7392055,
        "arms": (0.0767225804, 28.9017847),
        "prediction": (54.8443808, 3.52461721, 29.4429437),
    },
    "(1 | room)": {
        "options": {"weights": "weight", "weight_type": "analytic"},
        "loglik": -961.26851408,
        "estimate": [54.9811642, 0.1731633, -1.9055485, -1.4792707, 9.2352795],
        "std_error": [3.66249838, 0.39893462, 4.91584952, 4.41514315],
        "df": [36.254278, 217.260673, 29.868583, 28.896541],
        "sigma": 16.3254547,
        "arms": (0.0853802501, 29.1543026),
        "prediction": (53.9414322, 3.54714064, 32.4241298),
    },
}
# Degrees of freedom rest on a curvature that both programs take from differences.
DF_TOLERANCE = 1e-4


@pytest.mark.parametrize("few_effects", [0, 100])
@pytest.mark.parametrize("random", LMER)
def test_it_agrees_with_lmertest(random, few_effects, monkeypatch):
    monkeypatch.setattr(products, "_FEW_EFFECTS", few_effects)
    expected = LMER[random]
    fit = pt.linear(f"score ~ x + arm + {random}", DATA, **expected["options"])
    table = fit.coef()
    assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-7)
    assert fit.stats()["sigma"] == pytest.approx(expected["sigma"], rel=1e-6)
    np.testing.assert_allclose(table["estimate"], expected["estimate"], atol=1e-5)
    np.testing.assert_allclose(table["std_error"][:4], expected["std_error"], rtol=1e-6)
    np.testing.assert_allclose(table["df"][:4], expected["df"], rtol=DF_TOLERANCE)
    arms = fit.test_terms(method="wald").set_index("term").loc["arm"]
    assert (arms["statistic"], arms["df_denominator"]) == pytest.approx(expected["arms"], rel=DF_TOLERANCE)

    value, error, df = expected["prediction"]
    row = pd.DataFrame({"x": [5.0], "arm": ["b"]})
    for prediction in (fit.predictions(row), fit.predictions(at={"x": 5, "arm": "b"})):
        assert prediction["conf_high"].item() == pytest.approx(value + stats.t.isf(0.025, df) * error, rel=1e-5)


def test_a_balanced_design_has_the_degrees_of_freedom_of_the_analysis_of_variance():
    rng = np.random.default_rng(1)
    plot = np.repeat(np.arange(12), 5)
    frame = pd.DataFrame({"plot": plot, "field": plot % 3, "dose": np.tile(np.arange(5), 12)})
    frame["y"] = 2 * rng.normal(size=12)[plot] + rng.normal(size=60)
    tests = pt.linear("y ~ C(field) + C(dose) + (1 | plot)", frame).test_terms()
    np.testing.assert_allclose(tests["df_denominator"], [12 - 3, 60 - 12 - 4], rtol=DF_TOLERANCE)


def deviance(y, x, designs, deviations):
    """Minus twice the log-likelihood, with the coefficients and sigma at their best."""
    covariance = np.eye(len(y)) + sum(sd**2 * z @ z.T for sd, z in zip(deviations, designs, strict=True))
    inverse = np.linalg.inv(covariance)
    residuals = y - x @ np.linalg.solve(x.T @ inverse @ x, x.T @ inverse @ y)
    return np.linalg.slogdet(covariance)[1] + len(y) * (
        1 + np.log(2 * np.pi * residuals @ inverse @ residuals / len(y))
    )


@pytest.mark.parametrize("most_pairs", [0, 10**6])
@pytest.mark.parametrize("method", ["reml", "ml"])
def test_the_shortcut_for_two_crossed_intercepts_changes_nothing(method, most_pairs, monkeypatch):
    formula = "score ~ x + arm + (1 | item) + (1 | room)"
    expected = pt.linear(formula, DATA, method=method).coef()
    monkeypatch.setattr(products, "_FEW_EFFECTS", 0)
    monkeypatch.setattr(two_intercepts, "_FEWEST_CROSSED", 1)
    monkeypatch.setattr(two_intercepts, "_MOST_PAIRS", most_pairs)
    table = pt.linear(formula, DATA, method=method).coef()
    np.testing.assert_allclose(table["estimate"], expected["estimate"], atol=1e-6)
    np.testing.assert_allclose(table[["std_error", "df"]], expected[["std_error", "df"]], rtol=DF_TOLERANCE)


def test_group_effects_are_the_best_linear_predictions():
    fit = pt.linear("score ~ 1 + (1 | room) + (1 | item)", DATA)
    intercept, *deviations = fit.coef()["estimate"]
    designs = [dummies(DATA["room"]), dummies(DATA["item"])]
    z, precision = np.hstack(designs), fit.stats()["sigma"] ** -2
    prior = np.repeat(deviations, [each.shape[1] for each in designs]) ** -2.0
    covariance = np.linalg.inv(np.diag(prior) + precision * z.T @ z)
    effects = fit.random_effects()
    np.testing.assert_allclose(effects["estimate"], precision * covariance @ z.T @ (DATA["score"] - intercept))
    np.testing.assert_allclose(effects["std_error"], np.sqrt(covariance.diagonal()))


def test_a_variance_of_zero_is_exact_and_leaves_least_squares():
    flat = DATA.assign(score=DATA["score"] - DATA.groupby("room")["score"].transform("mean"))
    with pytest.warns(pt.PolytomeWarning, match="the lower bound"):
        table = pt.linear("score ~ x + (1 | school/room)", flat).coef()
    plain = pt.linear("score ~ x", flat).coef()
    assert table["estimate"][2:].tolist() == [0, 0]
    columns = ["estimate", "std_error", "p_value"]
    np.testing.assert_allclose(table[columns][:2], plain[columns], rtol=1e-7)


def test_a_correlation_of_one_is_exact():
    group, x = np.repeat(np.arange(10), 4), np.tile([-3.0, -1, 1, 3], 10)
    rng = np.random.default_rng(2)
    # The noise is orthogonal to every group's intercept and slope.
    y = rng.normal(size=10)[group] * (5 + x) + np.tile([1, -1, -1, 1], 10) * rng.normal(size=10)[group]
    table = pt.linear("y ~ x + (1 + x | g)", pd.DataFrame({"y": y, "x": x, "g": group})).coef().set_index("term")
    assert table.loc["cor[Intercept,x|g]", "estimate"] == 1
    assert np.isnan(table.loc["cor[Intercept,x|g]", "std_error"])


def test_the_highest_peak_is_reached_with_few_and_uneven_groups():
    several = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        group = np.repeat(np.arange(4), [1, 1, 12, 14])
        y = rng.normal(size=28) + np.array([2, 2, 0.1, 0.1])[group] * rng.normal(size=4)[group]
        fit = pt.linear("y ~ 1 + (1 | g)", pd.DataFrame({"y": y, "g": group}), method="ml")
        grid = [deviance(y, np.ones((28, 1)), [dummies(group)], [sd]) for sd in np.linspace(0, 4, 21)]
        assert -2 * fit.loglik <= min(grid) + 1e-8
        several += any("another, lower maximum" in note for note in fit.notes)
    assert several


def test_frequencies_count_as_copies_and_units_do_not_matter():
    formula = "score ~ x + (1 + x || school) + (1 | item)"
    weighted = pt.linear(formula, DATA, weights="weight", weight_type="frequency")
    copies = DATA.loc[DATA.index.repeat(DATA["weight"])]
    assert weighted.loglik == pytest.approx(pt.linear(formula, copies).loglik)
    rescaled = pt.linear(formula, copies.assign(score=1e12 + 1e7 * copies["score"])).coef()
    np.testing.assert_allclose(rescaled["std_error"] / 1e7, weighted.coef()["std_error"], rtol=DF_TOLERANCE)


def test_clustered_errors_are_the_sandwich_of_each_school_s_scores():
    data = grouped_rows(rows=300, schools=15)
    table = pt.linear("score ~ x + (1 | school/room)", data, method="ml", cluster="school").coef()
    fit = pt.linear("score ~ x + (1 | school/room)", data, method="ml")
    x, schools = np.column_stack([np.ones(300), data["x"]]), dummies(data["school"])
    covariance = fit.stats()["sigma"] ** 2 * np.eye(300)
    for sd, z in zip(table["estimate"][2:], (schools, dummies(data["room"])), strict=True):
        covariance += sd**2 * z @ z.T
    weighted = np.linalg.solve(covariance, x)
    scores = schools.T @ (weighted * (data["score"].to_numpy() - x @ table["estimate"][:2].to_numpy())[:, None])
    bread = np.linalg.inv(x.T @ weighted)
    expected = np.sqrt(np.diag(bread @ scores.T @ scores @ bread) * 15 / 14)
    np.testing.assert_allclose(table["std_error"][:2], expected, rtol=1e-6)


def test_ratios_of_restricted_likelihoods_need_the_same_fixed_terms():
    large, small = (pt.linear(f"score ~ {terms} + (1 | room)", DATA) for terms in ("x + arm", "x"))
    for refused in (lambda: pt.lr_test(small, large), lambda: large.test_terms(method="lr")):
        with pytest.raises(pt.OptionError, match="method='ml'"):
            refused()
    with pytest.raises(pt.OptionError, match="method='ml'"):
        pt.lr_test(pt.linear("score ~ x", DATA), small)
    crossed = pt.linear("score ~ x + (1 | room) + (1 | item)", DATA)
    assert pt.lr_test(small, crossed)["statistic"].item() == pytest.approx(2 * (crossed.loglik - small.loglik))


def test_ratio_tests_under_ml_refit_the_variances():
    y, rooms = DATA["score"].to_numpy(), [dummies(DATA["room"])]
    columns = np.column_stack([dummies(DATA["arm"]), DATA["x"]])
    least = [
        optimize.minimize_scalar(lambda sd, x=x: deviance(y, x, rooms, [sd]), (0.5, 1)).fun
        for x in (columns, columns[:, :3])
    ]
    tests = pt.linear("score ~ x + arm + (1 | room)", DATA, method="ml").test_terms()
    assert tests["statistic"][0] == pytest.approx(least[1] - least[0], abs=1e-7)


def test_variances_that_the_rows_cannot_show_are_refused():
    rng = np.random.default_rng(3)
    twice = pd.DataFrame({"g": np.repeat(np.arange(30), 2), "time": np.tile([0, 1], 30), "y": rng.normal(size=60)})
    with pytest.raises(pt.DataError, match="cannot be told apart"):
        pt.linear("y ~ time + (1 + time | g)", twice)
    with pytest.raises(pt.DataError, match="no residual variance"):
        pt.linear("y ~ time + (1 | g)", twice.assign(y=twice["g"] ** 2))


def test_one_factor_streams_even_where_a_file_has_no_row_in_use(tmp_path):
    for number, rows in DATA.groupby(DATA["school"] // 3):
        rows.to_parquet(tmp_path / f"{number}.parquet", index=False)
    formula, options = "score ~ x + (1 + x | room)", {"subset": "school > 2"}
    streamed = pt.linear(formula, tmp_path, memory=1, **options)
    assert not streamed._fitted.sample.chunks.in_memory
    pd.testing.assert_frame_equal(streamed.coef(), pt.linear(formula, DATA, **options).coef(), rtol=DF_TOLERANCE)
