"""Calls of every `Fit` method, each with the check of its result. A call's name starts with that of its method."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from api.contract.cases import LARGEST_COUNT, MOVED, OPTIONS, RIGHT, STEP, Case, assert_delta, close, differences
from matplotlib.collections import PathCollection
from scipy import integrate, stats
from scipy.special import expit

import polytome as pt


class Call(NamedTuple):
    run: Callable
    """Of the fit and its case."""
    check: Callable
    """Of the case and the result."""


CALLS = {}


def call(name, *arguments, run=None, **options):
    def plainly(fit, case):
        member = getattr(fit, name.split()[0])
        return member(*arguments, **options) if callable(member) else member

    def register(check):
        CALLS[name] = Call(run or plainly, check)
        return check

    return register


# The estimates


@call("loglik")
def loglik(case, result):
    if case.observes == "share":
        assert np.isnan(result)
        return
    variance = None
    if case.name == "linear":
        variance = np.average((case.observed - case.predicted)[:, 0] ** 2, weights=case.weights)
    # A mixed logit predicts with other draws than it fits with.
    close(result, case.weights @ case.log_chances(case.fit, variance), 5e-3 if case.entry.simulated else 1e-9)


@call("unadjusted")
def unadjusted(case, result):
    full = case.fit.coef()
    assert 0 < len(result) < len(full) and set(result["term"]) <= set(full["term"]) - {"Intercept"}
    assert (result.query("status == 'ok'")["std_error"] > 0).all() and "Unadjusted" in str(
        pt.table([result, case.fit], layout="wide")
    )


@call("nobs")
def nobs(case, result):
    assert result == case.weights.sum()


@call("formula")
def formula(case, result):
    assert result == f"{case.entry.outcome} ~ {RIGHT}"


@call("name")
def name(case, result):
    assert result == {"pairwise": "r vs q", "one-vs-rest": "r vs rest"}.get(case.name)


@call("outcomes")
def outcomes(case, result):
    known = {"kind": "p q r", "rank": "1 2 3 4", "n0 + n1 + n2": "n0 n1 n2"}
    if case.chooses:
        known[case.entry.outcome] = " ".join(sorted(set(case.data.option)))
    assert " ".join(result) == ("" if case.observes == "event" else known.get(case.entry.outcome, ""))


@call("notes")
def notes(case, result):
    infinite = case.variant == "separated" and not case.entry.penalised
    assert any("eparation" in note for note in result) == infinite == np.isinf(case.coef.estimate).any()


@call("convergence")
def convergence(case, result):
    assert result.iterations > 0 and result.last_step < 1e-2


def counted(case):
    return len(case.coef) + (case.name == "linear")


@call("aic")
def aic(case, result):
    close(result, 2 * counted(case) - 2 * case.fit.loglik)


@call("bic")
def bic(case, result):
    close(result, np.log(case.people.sum()) * counted(case) - 2 * case.fit.loglik)


@call("coef", intervals="wald", level=0.9)
def coef(case, result):
    rows = result[result.term.isin(["x", "f[b]"])]
    close(rows.std_error**2, np.diag(case.fit.vcov())[rows.index])
    close(rows.statistic, rows.estimate / rows.std_error)
    df = case.fit.wald(case.slope).get("df_denominator", [np.inf])[0]
    close(rows.p_value, 2 * stats.t.sf(abs(rows.statistic), df))
    close(rows.conf_high, rows.estimate + stats.t.isf(0.05, df) * rows.std_error)


def sandwich_of_shares(case):
    """That of a fractional logit, which has a closed form."""
    x = pd.get_dummies(case.data[["x", "f", "g"]], drop_first=True).to_numpy(float)
    x = np.column_stack([np.ones(len(x)), x])[:, np.isfinite(case.coef.std_error)]
    bread = np.linalg.inv(x.T * case.weights @ (x * case.predicted * (1 - case.predicted)))
    scores, copies = x * (case.observed - case.predicted), case.weights
    if case.variant == "clustered":
        scores = pd.DataFrame(scores).groupby(case.data.school).sum().to_numpy()
        copies = np.ones(len(scores))
    return bread @ (scores.T * copies @ scores) @ bread * copies.sum() / (copies.sum() - 1)


@call("vcov")
def vcov(case, result):
    """The estimates are at the maximum, and their covariance is the inverse curvature, or the sandwich around it."""
    if case.observes == "share":
        close(result.to_numpy()[np.ix_(*[np.isfinite(case.coef.std_error)] * 2)], sandwich_of_shares(case), 1e-5)
        return
    plain = Case(case.name, "plain") if case.variant == "clustered" else case
    finite = np.isfinite(case.coef.std_error).to_numpy()
    jacobian = differences(plain.moved_coefficients.loc[:, finite])
    meat = np.eye(len(jacobian))
    if case.entry.simulated:
        # Its own likelihood cannot be had from `predict`. The tests of the mixed logit check it by quadrature.
        jacobian = differences(case.moved_coefficients.loc[:, finite])
    else:
        logs = np.array([plain.log_chances(fit) for fit in plain.moved])
        up, down = np.split(logs[1:] @ case.weights, 2)
        close((up + down - 2 * logs[0] @ case.weights) / STEP**2, -1, 1e-3)
        if not case.entry.penalised:
            close(differences(logs) @ case.weights, 0, atol=1e-5)
        if case.variant == "clustered":
            totals = pd.DataFrame(differences(logs).T).groupby(case.observations.school.to_numpy()).sum().to_numpy()
            meat = totals.T @ totals * len(totals) / (len(totals) - 1)
            if case.name == "linear":
                meat *= (len(case.data) - 1) / (len(case.data) - len(case.coef))
    close(result.loc[finite, finite], jacobian.T @ meat @ jacobian, 1e-4, 1e-7)


def contrast(case, outcome, versus, term):
    values = case.moved_coefficients
    return values.get(f"[{outcome}]{term}", 0) - values.get(f"[{versus}]{term}", 0)


@call("contrasts")
def contrasts(case, result):
    rows = result[result.term == "Intercept"]
    assert len(rows) == len(case.fit.outcomes) * (len(case.fit.outcomes) - 1) / 2
    assert_delta(rows, np.transpose([contrast(case, *row) for row in rows[["outcome", "versus", "term"]].to_numpy()]))


@call("rebase", run=lambda fit, case: fit.rebase((fit.outcomes or ["r"])[-1]).coef(intervals="wald"))
def rebase(case, result):
    rows = result[result.term == "Intercept"]
    assert_delta(
        rows, np.transpose([contrast(case, each, case.fit.outcomes[-1], "Intercept") for each in rows.equation])
    )


# Predictions and effects


@call("predict")
@call("predict new", run=lambda fit, case: fit.predict(case.data.iloc[::-1]).sort_index())
def predict(case, result):
    assert result.index.equals(case.data.index)
    close(case.by_observation(result), case.scenarios["nothing"][0])
    if case.fit.outcomes:
        close(case.predicted.sum(axis=1), 1)


@call("predict counts", counts=range(LARGEST_COUNT))
def predict_counts(case, result):
    close(result.sum(axis=1), 1, 1e-5)
    close(result.to_numpy() @ np.arange(LARGEST_COUNT), case.predicted[:, 0], 1e-4)


@call("predict cumulative", kind="cumulative")
def predict_cumulative(case, result):
    close(result, case.predicted.cumsum(axis=1)[:, : result.shape[1]])


def likeliest(case):
    return case.predicted.argmax(axis=1) if case.fit.outcomes else (case.predicted[:, 0] > 0.5).astype(int)


@call("classify")
@call("classify new", run=lambda fit, case: fit.classify(case.data))
def classify(case, result):
    labels = np.array(case.fit.outcomes or case.fit.confusion().columns)
    assert list(result[case.observations.index]) == list(labels[likeliest(case)])


@call("confusion")
def confusion(case, result):
    observed = case.observed if case.fit.outcomes else np.hstack([1 - case.observed, case.observed])
    close(result, (observed.T * case.people) @ np.eye(len(result))[likeliest(case)])


@call("predictions rows")
@call("predictions new", run=lambda fit, case: fit.predictions(case.data))
def predictions_of_rows(case, result):
    values = case.scenarios["nothing"]
    if case.chooses:
        values = values[:, case.by_observation(np.ones(len(case.data))) > 0]
    assert_delta(result, values)


@call("predictions average", at={})
@call("shares")
def average(case, result):
    assert_delta(result, case.average(case.scenarios["nothing"]))


@call("predictions at", run=lambda fit, case: fit.predictions(case.data, at={"x": 1}))
def predictions_at(case, result):
    assert_delta(result, case.average(case.scenarios["x at 1"]))


@call("predictions by", run=lambda fit, case: fit.predictions(case.data, by="region"))
def predictions_by(case, result):
    for region, rows in result.groupby("region"):
        assert_delta(rows, case.average(case.scenarios["nothing"], case.observations.region == region))


def of_moved(table):
    return table[table.alternative == MOVED] if "alternative" in table else table


def change(case, after, before):
    return case.average(case.scenarios[after] - case.scenarios[before])


@call("marginal_effects slope", "x")
def slope(case, result):
    assert_delta(of_moved(result), change(case, "x +1", "x -1") / (2 * STEP))


@call("marginal_effects step", run=lambda fit, case: fit.marginal_effects("x", change=1, data=case.data))
def step(case, result):
    assert_delta(of_moved(result), change(case, "x + 1", "nothing"))


@call("marginal_effects factor", "f")
def factor(case, result):
    assert_delta(of_moved(result[result.level.str.startswith("b")]), change(case, "b", "a"))


@call("marginal_effects ratio", "f", compare="ratio")
def risk_ratio(case, result):
    ratios = case.average(case.scenarios["b"]) / case.average(case.scenarios["a"])
    assert_delta(of_moved(result[result.level.str.startswith("b")]), ratios)


@call("elasticities", "x")
def elasticities(case, result):
    slopes = change(case, "x scaled +1", "x scaled -1") / (2 * STEP)
    assert_delta(of_moved(result), slopes / case.average(case.scenarios["nothing"]))


@call("shares scaled", scale={"x": {MOVED: 1 + STEP}})
def scaled_shares(case, result):
    assert_delta(result, case.average(case.scenarios["x scaled +1"]))


@call("absorbed_effects")
def absorbed_effects(case, result):
    """With the terms, they add up to the linear predictor."""
    columns = pd.get_dummies(case.data[["x", "f", "g"]], drop_first=True).to_numpy(float)
    eta = columns @ case.coef.estimate[: columns.shape[1]]
    for factor, rows in result.groupby("factor"):
        eta = eta + case.data[factor].astype(str).map(rows.set_index("level").estimate).to_numpy()
    mean = case.predicted[:, 0]
    close(eta, {"amount": mean, "count": np.log(abs(mean))}[case.observes], 1e-6, 1e-6)


@call("residuals response")
@call("residuals new", run=lambda fit, case: fit.residuals(data=case.data))
def residuals(case, result):
    close(case.by_observation(result), case.observed - case.predicted)


def variances(case):
    if case.observes == "count":
        return case.count_chances @ np.arange(LARGEST_COUNT)[:, None] ** 2 - case.predicted**2
    if case.observes == "amount":
        return np.full_like(case.predicted, case.residual_variance)
    trials = np.reshape(case.trials, (-1, 1))
    return case.predicted * (1 - case.predicted) * (1 + (trials - 1) * case.correlation(case.fit)) / trials


@call("residuals pearson", "pearson")
def pearson(case, result):
    variance = np.ones_like(case.predicted) if case.name == "linear" else variances(case)
    if case.fit.outcomes and not case.chooses:
        variance = case.predicted / np.reshape(case.trials, (-1, 1))
    close(case.by_observation(result) * np.sqrt(variance.clip(0)), case.observed - case.predicted, 1e-3, 1e-6)


@call("residuals deviance", "deviance")
def deviance(case, result):
    squares = (case.by_observation(result) ** 2).sum(axis=1)
    if case.observes in ("category", "event", "choice"):
        close(squares, -2 * case.log_chances(case.fit))
    elif case.name == "poisson":
        y = case.observed[:, 0]
        close(squares, 2 * (stats.poisson.logpmf(y, y) - case.log_chances(case.fit)))
    assert np.isfinite(squares).all()


@call("residuals quantile", "quantile")
def quantile(case, result):
    """Each lies within its outcome's step of the distribution function."""
    if case.observes == "amount":
        close(result, ((case.observed - case.predicted) / np.sqrt(variances(case)))[:, 0])
        return
    chances, y = case.predicted, case.observed.argmax(axis=1)
    if case.chooses:
        result = result[case.data.chosen == 1]
    if not case.fit.outcomes:
        y = np.rint(case.observed[:, 0] * case.trials).astype(int)
        chances = case.count_chances if case.observes == "count" else case.success_chances(case.fit)
    rows, place = np.arange(len(y)), stats.norm.cdf(result)
    top = chances.cumsum(axis=1)[rows, y]
    assert ((top - chances[rows, y] - 1e-9 <= place) & (place <= top + 1e-9)).all()


@call("simulate", seed=1)
def simulate(case, result):
    drawn = case.as_numbers(result)
    assert not np.array_equal(drawn, case.observed)
    if case.observes != "amount":
        whole = drawn * np.reshape(case.trials, (-1, 1))
        close(whole, np.rint(whole).clip(case.data.positive.min() if "truncated" in case.name else 0))
    if case.fit.outcomes:
        close(drawn.sum(axis=1), 1)
    # Draws that ignored the predictors would have the right total, but not the right total among these rows.
    for rows in (case.predicted > np.median(case.predicted, axis=0), np.ones(drawn.shape, bool)):
        gap = ((drawn - case.predicted) * rows).sum(axis=0)
        assert (abs(gap) <= 4 * np.sqrt((variances(case) * rows).sum(axis=0))).all()


# Tests


def assert_p_values(table):
    rows = table.dropna(subset=["statistic", "df", "p_value"])
    assert len(rows) or table.note.notna().all()
    for row in rows.to_dict("records"):
        denominator = row.get("df_denominator", np.nan)
        law = stats.chi2(row["df"]) if np.isnan(denominator) else stats.f(row["df"], denominator)
        close(row["p_value"], law.sf(row["statistic"]))


@call("wald", run=lambda fit, case: fit.wald(f"{case.slope} = 0"))
def wald(case, result):
    close(result.statistic, case.coef.statistic[case.slope] ** 2)
    close(result.p_value, case.coef.p_value[case.slope])


@call("linear_combination", run=lambda fit, case: fit.linear_combination(f"2 * {case.slope} + 1"))
def linear_combination(case, result):
    assert_delta(result, 2 * case.moved_coefficients[case.slope].to_numpy() + 1)


def of_levels(case, level):
    """The coefficients of a level of f, in each equation."""
    values = case.moved_coefficients
    return values.loc[:, values.columns.str.endswith(f"f[{level}]")].to_numpy()


@call("compare_levels", "f")
def compare_levels(case, result):
    assert_delta(result[result.level == "b"], of_levels(case, "b"))
    if case.variant != "separated":
        assert_delta(result[result.versus == "b"], of_levels(case, "c") - of_levels(case, "b"))


@call("test_trend", "f")
def trend(case, result):
    """Across three levels, it is the last against the first."""
    if np.isfinite(case.coef.std_error[case.coef.term == "f[c]"]).all():
        close(result.statistic, case.fit.wald("f[c]").statistic[0])
    else:
        assert result.statistic.isna().all()


def areas_by_pairs(case):
    """For each outcome, the share of pairs of people in which the one who has it is given the higher chance."""
    areas = []
    on_offer = case.by_observation(np.ones(len(case.data))) > 0 if case.chooses else case.predicted >= 0
    for observed, predicted, offered in zip(case.observed.T, case.predicted.T, on_offer.T, strict=True):
        people = case.people * offered
        cases, others = people * observed, people * (1 - observed)
        areas.append(cases @ (1 + np.sign(predicted[:, None] - predicted)) @ others / (2 * cases.sum() * others.sum()))
    return areas


@call("auc")
def auc(case, result):
    close(result.estimate, areas_by_pairs(case), 1e-4)
    assert ((result.conf_low < result.estimate) & (result.estimate < result.conf_high)).all()


def areas_under(curves):
    by_outcome = curves.groupby(curves.outcome.fillna(""), sort=False)
    return pd.Series([integrate.trapezoid(each.sensitivity, 1 - each.specificity) for _, each in by_outcome])


@call("roc", run=lambda fit, case: areas_under(fit.roc()))
def roc(case, result):
    close(result, areas_by_pairs(case), 1e-4)


def ratio(larger, smaller):
    return 2 * (larger.loglik - smaller.loglik)


@call("test_terms")
def terms(case, result):
    assert_p_values(result)
    row = result.set_index("term").loc["f"]
    assert row.df == case.coef.term.str.startswith("f[").sum()
    if case.name == "fractional" and case.variant == "separated":
        assert np.isnan(row.statistic)
    elif case.variant == "clustered" or case.name in ("linear", "fractional"):
        close(row.statistic, case.fit.wald("f").statistic[0])
    elif not case.entry.penalised:
        close(row.statistic, ratio(case.fit, case.refit("x + g")), 1e-5)


@call("test_combine", "wald")
def combine(case, result):
    outcome, versus = result.outcome[0], result.versus[0]
    rebased = case.fit.rebase(versus)
    wanted = rebased.wald([f"[{outcome}]{term}" for term in ("x", "f", "g")])
    close(result.loc[[0], ["statistic", "df", "p_value"]], wanted[["statistic", "df", "p_value"]].to_numpy(float))


@call("test_parallel", run=lambda fit, case: fit.test_parallel("wald" if case.variant == "clustered" else "lr"))
def parallel(case, result):
    assert_p_values(result)
    if case.variant != "clustered":
        freed = case.refit(nonparallel=["x", *case.entry.options.get("nonparallel", [])])
        close(result.set_index("term").statistic["x"], ratio(freed, case.fit), 1e-5)


@call("test_nests")
def nests(case, result):
    if case.variant == "clustered":
        close(result.statistic, case.fit.wald("lambda[alike] = 1").statistic)
    else:
        close(result.statistic, ratio(case.fit, Case("conditional", case.variant).fit), 1e-5)


@call("test_iia", "wald")
def iia(case, result):
    assert list(result.dropped) == list(case.fit.outcomes)
    assert_p_values(result)


@call("test_fit")
def goodness(case, result):
    assert_p_values(result[~result.test.str.contains("verdispersion")])


@call("stats")
def measures(case, result):
    close(
        result[["loglik", "aic", "nobs", "people"]], [case.fit.loglik, case.fit.aic, case.fit.nobs, case.people.sum()]
    )
    if case.name == "made-up-model":
        assert np.isnan(result.null_loglik)
    elif case.chooses:
        options = {"group": "set", "alternative": "option", **OPTIONS.get(case.variant, {})}
        close(result.null_loglik, pt.conditional_logit("chosen ~ 1", case.data, **options).loglik)
    elif not case.entry.penalised:
        constants = {"zero": "1", "scale": None, "nonparallel": None}
        null = case.refit("1", **{name: value for name, value in constants.items() if name in case.entry.options})
        close(result.null_loglik, null.loglik)
    if "accuracy" in result:
        close(result.accuracy, np.trace(case.fit.confusion()) / case.people.sum())
    assert case.observes != "amount" or "mcfadden" not in result


# Choice models


@call("willingness_to_pay", run=lambda fit, case: fit.willingness_to_pay("g[v]", "x"))
def willingness_to_pay(case, result):
    values = case.moved_coefficients
    gains, costs = (values.loc[:, case.coef.term == term].to_numpy() for term in ("x", "g[v]"))
    assert_delta(result[: gains.shape[1]], -gains / costs)


@call("logsums", scale={"x": {MOVED: 1 + STEP}})
def logsums(case, result):
    """The slope of a logsum in a utility is that alternative's probability."""
    if not case.entry.simulated and case.name != "latent":
        chances = (case.scenarios["nothing"] + case.scenarios["x scaled +1"]) / 2
        gains = case.average(chances * case.by_observation(case.data.x * (case.data.option == MOVED))).sum(axis=1)
        slope = result.assign(estimate=result.change / STEP, std_error=result.change_error / STEP)
        assert_delta(slope.assign(conf_low=-np.inf, conf_high=np.inf), gains * case.moved_coefficients["x"])
    close(result.estimate - result.baseline, result.change)


@call("consumer_surplus", "x", remove=MOVED)
def consumer_surplus(case, result):
    """People like x, so every model has to refuse it as a price. test_markets.py checks the answers."""
    raise AssertionError


@call("shares calibrated", run=lambda fit, case: fit.shares(calibrate=dict.fromkeys(fit.outcomes, 1)))
def calibrated_shares(case, result):
    close(result.estimate, 1 / len(case.fit.outcomes))
    close(result.std_error, 0, atol=1e-6)


@call("held_out", run=lambda fit, case: fit.held_out(case.data))
def held_out(case, result):
    close(result[["nobs", "loglik"]], [case.weights.sum(), case.weights @ case.log_chances(case.fit)])


@call("class_shares")
def class_shares(case, result):
    second = expit(case.moved_coefficients["[membership 2]Intercept"])
    assert_delta(result, np.column_stack([1 - second, second]))


@call("class_probabilities")
def class_probabilities(case, result):
    """At the maximum, the posteriors average to the shares."""
    close(np.average(result["class 1"], weights=case.weights), case.fit.class_shares().estimate[0])


@call("compare_classes", 2)
def compare_classes(case, result):
    options = {"group": "set", "alternative": "option", **OPTIONS.get(case.variant, {})}
    with warnings.catch_warnings(action="ignore", category=pt.SeparationWarning):
        one = pt.conditional_logit(case.fit.formula, case.data, **options)
    close(result[["loglik", "bic"]], [[fit.loglik, fit.bic] for fit in (one, case.fit)])


@call("individual_coefficients")
def individual_coefficients(case, result):
    """By the laws of total mean and variance, up to the error of the draws."""
    result = result[result.term == "x"]
    mean = np.average(result.estimate, weights=case.weights)
    variance = np.average((result.estimate - mean) ** 2 + result.sd**2, weights=case.weights)
    if case.name == "latent":
        tastes, shares = case.coef.estimate[case.coef.term == "x"], case.fit.class_shares().estimate.to_numpy()
        close([mean, variance], [shares @ tastes, np.cov(tastes, aweights=shares, ddof=0)])
    else:
        close([mean, np.sqrt(variance)], case.coef.estimate[["x", "sd[x]"]], 0.05)


@call("check_draws", 48)
def check_draws(case, result):
    close(result.refitted, case.refit(draws=48).coef().estimate, 1e-4, 1e-6)


# Random effects. The case's own answers are in grouped.py.


@call("random_effects")
def random_effects(case, result):
    modes, errors = case.modes(case.fit)
    close(result.estimate, modes.T.ravel(), 1e-5, 1e-6)
    close(result.std_error, errors.T.ravel(), 1e-4)


@call("plot_random_effects")
def plot_random_effects(case, result):
    assert_drawn(result, case.fit.random_effects().estimate[0])


@call("icc")
def icc(case, result):
    assert_delta(result, [case.intraclass(fit) for fit in case.moved])


@call("test_variances")
def variance_tests(case, result):
    close(result.statistic.iloc[-1], ratio(case.fit, case.without_last_effect()), 1e-4, 1e-3)
    mixture = stats.chi2.sf(result.statistic, result.df) + np.nan_to_num(stats.chi2.sf(result.statistic, result.df - 1))
    close(result.p_value, mixture / 2)


@call("for_group", run=lambda fit, case: fit.for_group({"school": 3}).predictions(case.data.head(5)))
def for_group(case, result):
    values, variances = case.in_group(3, rows=5)
    close(result.estimate, values[0], 1e-5)
    close(result.std_error**2, (differences(values) ** 2).sum(axis=0) + variances, 2e-3, 1e-9)


# Words, tables, plots and files


@call("explain", run=lambda fit, case: fit.explain().frame)
def explain(case, result):
    assert list(result.term) == list(case.coef.term)
    assert not result.sentence.str.contains(r"\bnan\b|\bNone\b").any()
    if case.name.startswith("made-up"):
        assert not result.sentence.str.contains("odds|probability|count|in the mean").any()


@call("describe", run=lambda fit, case: fit.describe().numbers)
def describe(case, result):
    weights = case.data.copies if case.variant == "weighted" else None
    close(result.set_index("variable")["mean"]["x"], np.average(case.data.x, weights=weights))


@call("table1", run=lambda fit, case: fit.table1("x", by=None).frame)
def table1(case, result):
    weights = case.data.copies if case.variant == "weighted" else None
    close(result["mean"][0], np.average(case.data.x, weights=weights))


@call("diagnose", run=lambda fit, case: fit.diagnose().frame)
def diagnose(case, result):
    assert (result.verdict[0] == "ok") == (case.coef.status == "ok").all()
    assert not result.finding.str.contains(r"\bnan\b|\bNone\b").any()


@call("summary", run=lambda fit, case: str(fit.summary(digits=3, intervals="wald")))
def summary(case, result):
    row = case.coef.loc[case.slope]
    assert f"{abs(row.estimate):.3f}" in result and f"{row.std_error:.3f}" in result and "nan" not in result


def assert_drawn(figure, value):
    points = [line.get_xydata() for axes in figure.axes for line in axes.lines]
    points += [each.get_offsets() for axes in figure.axes for each in axes.collections if type(each) is PathCollection]
    points += [each.get_position() for axes in figure.axes for each in axes.texts]
    assert any(np.isclose(np.asarray(each, float), value).any() for each in points)


@call("plot_coef", "x")
def plot_coef(case, result):
    assert_drawn(result, case.coef.estimate[case.slope])


@call("plot_roc")
def plot_roc(case, result):
    assert result.axes[0].texts[0].get_text().startswith(f"Area {case.fit.auc().estimate[0]:.3f}")


@call("plot_odds", "x", per={"x": 2})
def plot_odds(case, result):
    assert_drawn(result, np.exp(2 * case.coef.estimate[case.slope]))


@call("plot_effects", "x", change=1)
def plot_effects(case, result):
    assert_drawn(result, change(case, "x + 1", "nothing")[0, -1])


def curves(fit, case):
    return fit.plot_predictions("x", values=[0, 1], alternative=MOVED if case.chooses else None)


@call("plot_predictions", run=curves)
def plot_predictions(case, result):
    assert_drawn(result, case.fit.predictions(at={"x": {MOVED: 1} if case.chooses else 1}).estimate.iloc[-1])


@call("plot_fit")
def plot_fit(case, result):
    assert all(axes.has_data() for axes in result.axes if axes.get_visible() and axes.axison)


def written(method, name):
    def run(fit, case):
        getattr(fit, method)(case.folder / name)
        return case.folder / name

    return run


@call("report", run=written("report", "report.html"))
def report(case, result):
    page = result.read_text("utf-8")
    assert case.fit.formula in page and ("<svg" in page or "<img" in page)


@call("save", run=lambda fit, case: pt.load(written("save", "again.json")(fit, case)).coef(intervals="wald"))
def save(case, result):
    pd.testing.assert_frame_equal(result, case.coef.reset_index(drop=True))
