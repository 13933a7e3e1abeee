import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from catalogue import MODELS
from scipy import stats
from scipy.special import expit

import polytome as pt


def test_probabilities_agree_with_statsmodels(frame, fit_of):
    peer = smf.mnlogit("code ~ x + z + d + g + h", frame.assign(code=pd.factorize(frame.kind, sort=True)[0])).fit(
        disp=0
    )
    found = fit_of("multinomial").predict()
    assert list(found.columns) == ["a", "b", "c"]
    assert found.index.equals(frame.index)
    np.testing.assert_allclose(found, peer.predict(), atol=1e-8)
    assert fit_of("multinomial").classify().tolist() == found.idxmax(axis=1).tolist()


def test_errors_of_rows_and_intervals_in_range(frame, name, fit_of, assert_delta):
    fit, rows = fit_of(name), frame.head(4)
    table = fit.predictions(rows)
    assert_delta(table, fit, lambda fit: fit.predict(rows))
    assert table.row.unique().tolist() == rows.index.tolist()
    far = fit.predictions(rows.assign(z=[-15, -6, 6, 15]))
    assert (far.conf_low <= far.estimate).all() and (far.estimate <= far.conf_high).all()
    if name != "linear":
        assert (far.conf_low >= 0).all()
    if fit.outcomes or MODELS[name].observes in ("event", "successes"):
        assert (far.conf_high <= 1).all()


def test_interval_of_a_logit_is_that_of_statsmodels(frame):
    peer = smf.glm("event ~ x + g", frame, family=sm.families.Binomial()).fit().get_prediction().conf_int(alpha=0.1)
    table = pt.binary("event ~ x + g", frame).predictions(level=0.9)
    np.testing.assert_allclose(table[["conf_low", "conf_high"]], peer, rtol=1e-6)


def test_averages_count_people(frame, name, fit_of, people, assert_delta):
    fit = fit_of(name)
    table = fit.predictions(at={"x": [2, 4], "g": "q"}, by="h")

    def by_hand(fit):
        found = [fit.predict(frame.assign(x=x, g="q")) for x in (2, 4)]
        return [np.average(p, axis=0, weights=people * (frame.h == h).to_numpy()) for p in found for h in "uv"]

    assert_delta(table, fit, by_hand)
    assert table[["x", "g", "h"]].drop_duplicates().to_numpy().tolist() == [[x, "q", h] for x in (2, 4) for h in "uv"]
    pd.testing.assert_frame_equal(fit.predictions(frame, at={"x": [2, 4], "g": "q"}, by="h"), table)


def test_at_the_means(frame):
    fit = pt.binary("event ~ x + I(x**2) + g * h", frame)
    b, x = fit.coef().set_index("term").estimate, frame.x.mean()
    q, r, v = (frame.g == "q").mean(), (frame.g == "r").mean(), (frame.h == "v").mean()
    assert fit.predictions(at="means").estimate[0] == pytest.approx(
        expit(b @ np.array([1, x, x * x, q, r, v, q * v, r * v]))
    )
    partly = fit.predictions(at={"g": "q", ".": "means"})
    assert partly.estimate[0] == pytest.approx(expit(b @ np.array([1, x, x * x, 1, 0, v, v, 0])))
    pd.testing.assert_frame_equal(fit.predictions(at={"x": "mean"}), fit.predictions(at={"x": x}))
    within = fit.predictions(at="means", by="h").estimate
    assert within[1] == pytest.approx(fit.predictions(frame[frame.h == "v"], at="means").estimate[0])


def test_one_row_per_input_row(frame):
    frame.loc[10, "x"], frame.loc[12, "kind"] = np.nan, None
    fit = pt.multinomial("kind ~ x + g", frame, subset="g != 'r'")
    unused = frame.x.isna() | frame.kind.isna() | (frame.g == "r")
    for result in (fit.predict().a, fit.classify(), fit.residuals("deviance"), fit.simulate(seed=1)):
        pd.testing.assert_series_equal(result.isna(), unused, check_names=False)
    new = pd.DataFrame({"x": [1, np.nan, 2], "g": ["p", "q", None]}, index=list("ijk"))
    assert fit.predict(new).a.notna().to_dict() == {"i": True, "j": False, "k": False}
    np.testing.assert_array_equal(fit.predict(pl.from_pandas(new)), fit.predict(new))
    assert fit.predict(new[:0]).shape == (0, 3)
    assert fit.predictions(new[1:]).estimate.isna().all()
    with pytest.raises(pt.PolytomeError, match="'g' is 'r' in row 2"):
        fit.predict({"x": [1, 1], "g": ["p", "r"]})
    with pytest.raises(pt.PolytomeError, match="no column 'g'"):
        fit.predict({"x": [1]})


def test_at_means_the_values_after_recode(frame):
    fit = pt.binary("event ~ g + x", frame, recode={"g": {"r": "q"}})
    assert fit.predict({"g": ["r"], "x": [2]})[0] == fit.predictions(at={"g": "r", "x": 2}).estimate[0]
    swapped = pt.binary("event ~ h", frame, recode={"h": {"u": "v", "v": "u"}})
    assert swapped.predictions(at={"h": "u"}).estimate[0] == pytest.approx(frame.event[frame.h == "v"].mean())


def test_at_by_label_or_code_and_names_that_collide(frame, tmp_path):
    path = tmp_path / "labelled.dta"
    frame[["event", "d", "x"]].rename(columns={"x": "estimate"}).to_stata(path, value_labels={"d": {0: "no", 1: "yes"}})
    fit = pt.binary("event ~ d + estimate", path)
    table = fit.predictions(at={"d": 1, "estimate": 2})
    pd.testing.assert_frame_equal(table, fit.predictions(at={"d": "yes", "estimate": 2}))
    assert table[["d", "at_estimate"]].to_numpy().tolist() == [["yes", 2]]
    assert list(fit.predictions(at={"d": "no"}, by="d").columns[:2]) == ["at_d", "d"]


def test_a_model_without_rows(frame, fit_of, unloaded):
    fit, at = fit_of("multinomial"), {"x": 2, "z": [0, 1], "d": 1, "g": "q", "h": "v"}
    fit.marginal_effects()
    for options in ({"at": at}, {"data": frame, "at": "means"}, {"data": frame, "by": "g"}):
        pd.testing.assert_frame_equal(unloaded(fit).predictions(**options), fit.predictions(**options))
        pd.testing.assert_frame_equal(unloaded(fit).marginal_effects(**options), fit.marginal_effects(**options))
    with pytest.raises(pt.PolytomeError, match="set 'h' in `at`"):
        unloaded(fit).predictions(at={key: at[key] for key in "xzdg"})


def test_cumulative_probabilities_and_expectation(frame, fit_of, assert_delta):
    fit, rows = fit_of("partial"), frame.head(3)
    assert_delta(
        fit.predictions(rows, kind="cumulative"), fit, lambda fit: fit.predict(rows).cumsum(axis=1).iloc[:, :-1]
    )
    assert_delta(fit.predictions(at={}, kind="expectation"), fit, lambda fit: fit.predict().mean() @ np.arange(1, 5))


@pytest.mark.parametrize("name", ["poisson", "negbin", "hurdle", "zero-inflated"])
def test_count_probabilities(frame, name, fit_of, assert_delta):
    fit, rows = fit_of(name), frame.head(3)
    chances = fit.predict(rows, counts=range(900))
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_allclose(chances @ np.arange(900), fit.predict(rows))
    assert_delta(fit.predictions(rows, counts=[0, 3]), fit, lambda fit: fit.predict(rows, counts=[0, 3]))
    if name == "poisson":
        np.testing.assert_allclose(chances["2"], stats.poisson.pmf(2, fit.predict(rows)))


def test_a_design_uses_t(frame):
    fit = pt.poisson("count ~ x", frame, weights="w", weight_type="sampling", cluster="site")
    row = fit.marginal_effects().iloc[0]
    assert row.conf_high - row.estimate == pytest.approx(stats.t.ppf(0.975, 29) * row.std_error)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": {"xx": 1}}, "Did you mean 'x'"),
        ({"at": {"g": "s"}}, "'s' is not among"),
        ({"at": {"g": "mean"}}, "is a factor"),
        ({"at": {"x": "high"}}, "finite number"),
        ({"at": {"x": np.nan}}, "finite number"),
        ({"at": {"x": []}}, "no values"),
        ({"at": {"x": range(10**12)}}, "limit"),
        ({"at": "medians"}, "`at` must be"),
        ({"by": "site"}, "as data="),
        ({"by": 3}, "name of a column"),
        ({"kind": "cumulative"}, "does not apply"),
        ({"kind": "expectation"}, "not numbers"),
        ({"counts": [1]}, "count model"),
        ({"level": 95}, "between 0 and 1"),
        ({"pairwise": True}, "needs `by`"),
    ],
)
def test_bad_requests(fit_of, options, message):
    with pytest.raises(pt.PolytomeError, match=message):
        fit_of("multinomial").predictions(**options)


def test_values_in_at_keep_their_type(fit_of):
    found = fit_of("logit").predictions(at={"x": [2, 3], "z": [1, 1.5]})
    assert (found.x.dtype.kind, found.z.dtype.kind) == ("i", "f")
    assert found.estimate.tolist() == fit_of("logit").predictions(at={"x": [2.0, 3.0], "z": [1, 1.5]}).estimate.tolist()


def test_the_scores_that_a_refusal_suggests_give_the_expectation(frame):
    names = ["low", "fair", "good", "high"]
    rows = frame.assign(y=pd.Categorical.from_codes(frame.grade - 1, names, ordered=True))
    fit, recode = pt.ordered("y ~ x", rows), {"y": {"low": 1, "fair": 2, "good": 3, "high": 4}}
    with pytest.raises(pt.PolytomeError, match=f"recode={recode}"):
        fit.predict(kind="expectation")
    found = pt.ordered("y ~ x", rows, recode=recode).predict(rows, kind="expectation")
    np.testing.assert_allclose(found, fit.predict() @ [1, 2, 3, 4])
