"""A large fit's errors are right to 1e-6, whether or not its information was taken in single precision."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from scipy.special import expit, softmax

import polytome as pt
from polytome.design.matrix import Storage
from polytome.engine import maximise
from polytome.engine.newton.last_step import LastStep
from polytome.engine.newton.stopping import STEP_TOLERANCE
from polytome.models.rowwise.likelihood import RowLikelihood

ROWS, COLUMNS, OUTCOMES = 30_000, 11, 4


def plain(rng):
    return rng.normal(size=(ROWS, COLUMNS))


def nearly_collinear(rng):
    return rng.normal(size=(ROWS, 1)) + 0.01 * rng.normal(size=(ROWS, COLUMNS))


def few_values(rng):
    return 0.1 * rng.integers(3, size=(ROWS, COLUMNS))


def with_a_dominant_row(rng):
    x = plain(rng)
    x[7, :2] = 3e4
    return x


@pytest.mark.parametrize("columns", [plain, nearly_collinear, few_values, with_a_dominant_row])
def test_errors_against_the_information_written_out(columns, monkeypatch):
    rng = np.random.default_rng(3)
    x = columns(rng)
    y = (x[:, [-1]] * np.linspace(0, 0.5, OUTCOMES) + rng.gumbel(size=(ROWS, OUTCOMES))).argmax(axis=1)
    chosen, choose = [], maximise.with_quick_information
    monkeypatch.setattr(maximise, "with_quick_information", lambda *given: chosen.append(choose(*given)) or chosen[0])
    found = pt.multinomial("y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y)).coef()

    design = np.column_stack([np.ones(ROWS), x])
    p = softmax(np.pad(design @ found.estimate.to_numpy().reshape(OUTCOMES - 1, -1).T, [(0, 0), (1, 0)]), axis=1)[:, 1:]
    blocks = [[(design.T * p[:, a] * ((a == b) - p[:, b])) @ design for b in range(3)] for a in range(3)]
    np.testing.assert_allclose(found.std_error, np.sqrt(np.linalg.inv(np.block(blocks)).diagonal()), 1e-6)
    if columns in (plain, nearly_collinear):
        assert chosen[0]._single == (columns is plain)


@pytest.mark.parametrize("spread", [1, 12])
@pytest.mark.parametrize(("model", "outcomes"), [("binary", 2), ("ordered", 5), ("multinomial", 10)])
def test_passes_in_single_precision_do_not_move_the_maximum(model, outcomes, spread, monkeypatch):
    """The wider spread takes some blocks past single precision. With ten outcomes the rows are also sorted."""
    rng = np.random.default_rng(4)
    data = pd.DataFrame(rng.normal(size=(ROWS, 4))).add_prefix("x").assign(f=rng.choice(list("abcdefghij"), ROWS))
    latent = spread * data.x0 / 3 + (data.f == "b") + rng.logistic(size=ROWS)
    data["y"] = pd.qcut(latent, outcomes, labels=False)
    quick = getattr(pt, model)("y ~ .", data).coef()
    monkeypatch.setattr(RowLikelihood, "steering", property(lambda self: self))
    monkeypatch.setattr(Storage, "gains_from_sorting", lambda self, weights: False)
    exact = getattr(pt, model)("y ~ .", data).coef()
    np.testing.assert_allclose((quick.estimate - exact.estimate) / exact.std_error, 0, atol=1e-6)
    np.testing.assert_allclose(quick.std_error, exact.std_error, rtol=1e-6)


def written_out(design, estimates, outcomes, people):
    """A multinomial logit's errors, and its Newton step in those errors. `people` is (rows, outcomes)."""
    p = softmax(np.pad(design @ estimates.reshape(outcomes - 1, -1).T, [(0, 0), (1, 0)]), axis=1)[:, 1:]
    totals = people.sum(axis=1, keepdims=True)
    scaled = (np.sqrt(totals)[:, :, None] * p[:, :, None] * design[:, None]).reshape(len(design), -1)
    information = block_diag(*((design.T * own) @ design for own in (totals * p).T)) - scaled.T @ scaled
    covariance = np.linalg.inv(information)
    errors = np.sqrt(covariance.diagonal())
    return errors, covariance @ ((people[:, 1:] - totals * p).T @ design).ravel() / errors


@pytest.mark.parametrize("kind", ["plain", "rare base", "weighted", "nearly collinear", "dominant row"])
def test_many_outcomes_with_no_sample_to_start_from(kind, monkeypatch):
    rng, outcomes = np.random.default_rng(5), 24
    x = {"nearly collinear": nearly_collinear, "dominant row": with_a_dominant_row}.get(kind, plain)(rng)
    utilities = x[:, [-1]] * np.linspace(0, 0.5, outcomes) + rng.gumbel(size=(ROWS, outcomes))
    utilities[:, 0] -= 3 * (kind == "rare base")
    data = pd.DataFrame(x).add_prefix("x").assign(y=utilities.argmax(axis=1), w=1)
    if kind == "weighted":
        data["w"] = rng.integers(1, 9, ROWS)
    verdicts, judge = [], maximise.was_precise_enough
    monkeypatch.setattr(maximise, "was_precise_enough", lambda *given: verdicts.append(judge(*given)) or verdicts[0])
    found = pt.multinomial("y ~ .", data, weights="w", weight_type="frequency").coef()

    people = np.eye(outcomes)[data.y] * data.w.to_numpy()[:, None]
    errors, step = written_out(np.column_stack([np.ones(ROWS), x]), found.estimate.to_numpy(), outcomes, people)
    np.testing.assert_allclose(found.std_error, errors, 1e-6)
    np.testing.assert_allclose(step, 0, atol=1e-6)
    if kind in ("plain", "weighted", "nearly collinear"):
        assert any(verdicts) == (kind != "nearly collinear")


@pytest.mark.parametrize("seed", range(6))
def test_heavy_rows_whose_rounding_exceeds_any_gain(seed):
    rng = np.random.default_rng(seed)
    design = np.column_stack([np.ones(8000), rng.normal(size=(8000, 8))])
    chances = softmax(np.column_stack([np.full(8000, 9.0), design[:, 1], -design[:, 1]]), axis=1)
    people = rng.multinomial(np.ceil(rng.lognormal(5, 3, 8000)).astype(int), chances)
    data = pd.DataFrame(design[:, 1:]).add_prefix("x").join(pd.DataFrame(people, columns=list("abc")))
    found = pt.multinomial("a + b + c ~ .", data).coef()

    errors, step = written_out(design, found.estimate.to_numpy(), 3, people)
    np.testing.assert_allclose(found.std_error, errors, 1e-6)
    np.testing.assert_allclose(step, 0, atol=1e-6)


@pytest.mark.parametrize("far", [14, 18, 22, 26])
def test_the_error_along_an_all_but_flat_direction(far):
    """Only two rows have z, and their offsets make both all but certain. The estimate leaves them equally so."""
    data = {"y": [1, 0, 1, 0], "z": [1, 1, 0, 0], "o": [far + 1, 1 - far, 0, 0]}
    found = pt.binary("y ~ 0 + z", data, offset="o").coef()
    assert found.estimate[0] == pytest.approx(-1, abs=1e-6)
    assert found.std_error[0] == pytest.approx((2 * expit(far) * expit(-far)) ** -0.5, rel=1e-6)


@pytest.mark.parametrize("patience", [0, 40])
def test_a_few_heavy_rows_among_many_outcomes(patience, monkeypatch):
    """They make Newton steps long. With no patience, every long step is damped."""
    monkeypatch.setattr("polytome.engine.newton.ascent._PATIENT_ITERATIONS", patience)
    rng = np.random.default_rng(0)
    x = rng.standard_t(3, (2000, 3))
    y = (x[:, :1] * np.linspace(0, 2, 15) - np.linspace(0, 4, 15) + rng.gumbel(size=(2000, 15))).argmax(axis=1)
    weights = np.where(np.arange(2000) < 8, 10**6, 1)
    data = pd.DataFrame(x).add_prefix("x").assign(y=y, w=weights)
    found = pt.multinomial("y ~ .", data, weights="w", weight_type="frequency").coef()

    people = np.eye(15)[y] * weights[:, None]
    errors, step = written_out(np.column_stack([np.ones(2000), x]), found.estimate.to_numpy(), 15, people)
    np.testing.assert_allclose(found.std_error, errors, 1e-6)
    np.testing.assert_allclose(step, 0, atol=1e-6)


@pytest.mark.parametrize("tail", [0.0, 1.5])
def test_a_sample_of_the_sample_vouches_for_single_precision_only_if_it_is_typical(tail):
    rng, rows = np.random.default_rng(6), 330_000
    x = rng.normal(size=(rows, COLUMNS)) * np.exp(tail * rng.normal(size=(rows, 1)))
    y = (np.tanh(x[:, [-1]]) * np.linspace(0, 0.5, OUTCOMES) + rng.gumbel(size=(rows, OUTCOMES))).argmax(axis=1)
    found = pt.multinomial("y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y)).coef()
    design = np.column_stack([np.ones(rows), x])
    errors, step = written_out(design, found.estimate.to_numpy(), OUTCOMES, np.eye(OUTCOMES)[y])
    np.testing.assert_allclose(found.std_error, errors, rtol=1e-6)
    np.testing.assert_allclose(step, 0, atol=1e-6)


@pytest.mark.parametrize("weights", [None, "same", "own"])
@pytest.mark.parametrize("model", ["binary", "fractional", "poisson", "multinomial"])
def test_the_guess_at_no_slopes_is_the_information(model, weights):
    rng = np.random.default_rng(7)
    data = pd.DataFrame({"x": rng.normal(size=500), "f": rng.choice(list("abc"), 500), "same": 3})
    data = data.assign(own=rng.integers(1, 5, 500), y=rng.integers(3 if model == "multinomial" else 2, size=500))
    options = {"weights": weights, "weight_type": "frequency"} if weights else {}
    fitted = getattr(pt, model)("y ~ x * f", data, **options)._fitted
    likelihood, start, chunks = fitted.model.likelihood, fitted.sample.start, fitted.sample.compact
    np.testing.assert_allclose(likelihood.guess(start, chunks), likelihood.total(start, chunks, True).information)


def one_equation_errors(x, y, estimates, model):
    """In long double, after Newton steps to the very top."""
    design, theta = np.column_stack([np.ones(len(x)), x]).astype(np.longdouble), estimates.astype(np.longdouble)
    for _ in range(3):
        eta = design @ theta
        mean, variance = (expit(eta), expit(eta) * expit(-eta)) if model == "binary" else (np.exp(eta), np.exp(eta))
        covariance = np.linalg.inv(((design.T * variance) @ design).astype(float))
        theta += covariance @ ((y - mean) @ design)
    return np.sqrt(covariance.diagonal())


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
@pytest.mark.parametrize("first", ["x0", "I(x0)"])
@pytest.mark.parametrize("model", ["binary", "poisson"])
def test_a_stray_row_that_holds_the_information_about_a_slope(model, first):
    for seed in range(12):
        rng, rows = np.random.default_rng(seed), (12_000, 30_000)[seed % 2]
        x = rng.normal(size=(rows, 4))
        eta = x @ [0.2 * rng.normal(), 0.5, -0.5, 0.3]
        y = (eta + rng.logistic(size=rows) > 0).astype(int) if model == "binary" else rng.poisson(np.exp(eta / 2))
        x[rng.integers(rows, size=2), 0] = 999
        found = getattr(pt, model)(f"y ~ {first} + x1 + x2 + x3", pd.DataFrame(x).add_prefix("x").assign(y=y)).coef()
        np.testing.assert_allclose(found.std_error, one_equation_errors(x, y, found.estimate.to_numpy(), model), 1e-6)


@pytest.mark.parametrize("columns", ["rare flags", "noise"])
def test_equal_terms_are_not_summed_in_single_precision(columns, monkeypatch):
    """With no slopes and an even outcome, every row has nearly the same information."""
    rng, rows = np.random.default_rng(8), 300_000
    x = (rng.random((rows, 22)) < 0.036).astype(float) if columns == "rare flags" else rng.normal(size=(rows, 22))
    y = rng.integers(2, size=rows)
    climbed, converge = [], maximise.converge
    monkeypatch.setattr(
        maximise, "converge", lambda *given, **more: climbed.append(given[0]) or converge(*given, **more)
    )
    found = pt.binary("y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y)).coef()
    errors, _ = written_out(np.column_stack([np.ones(rows), x]), found.estimate.to_numpy(), 2, np.eye(2)[y])
    assert not climbed[-1]._single
    np.testing.assert_allclose(found.std_error, errors, rtol=1e-6)


@pytest.mark.parametrize(("model", "rows"), [("binary", 300_000), ("poisson", 400_000)])
def test_a_sample_carries_the_information_over_the_last_step(model, rows, monkeypatch):
    steps, take = [], LastStep.taken_from

    def watched(self, point):
        top = take(self, point)
        steps.append(np.abs(point.step).max() if top is not point else 0.0)
        return top

    monkeypatch.setattr(LastStep, "taken_from", watched)
    for seed in range(2):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, size=(rows, 20))
        eta = x @ rng.normal(size=20) / 4 - 1
        y = (eta + rng.logistic(size=rows) > 0).astype(int) if model == "binary" else rng.poisson(np.exp(eta))
        found = getattr(pt, model)("y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y)).coef()
        design = np.column_stack([np.ones(rows), x])
        eta = design @ found.estimate.to_numpy()
        mean, variance = (expit(eta), expit(eta) * expit(-eta)) if model == "binary" else (np.exp(eta), np.exp(eta))
        covariance = np.linalg.inv((design.T * variance) @ design)
        np.testing.assert_allclose(found.std_error, np.sqrt(covariance.diagonal()), rtol=5e-7)
        assert np.abs(covariance @ ((y - mean) @ design) / found.std_error).max() < 1e-6
    assert max(steps) > STEP_TOLERANCE


@pytest.mark.parametrize("uneven", ["tails", "mostly zero", "weights", "offset", "link"])
def test_no_sample_stands_in_where_a_few_rows_may_decide(uneven, monkeypatch):
    rng, rows = np.random.default_rng(0), 300_000
    x = {"tails": rng.standard_t(4, rows), "mostly zero": rng.normal(size=rows) * (rng.random(rows) < 0.01)}
    data = {"x": x.get(uneven, rng.normal(size=rows)), "w": rng.lognormal(size=rows), "y": rng.integers(2, size=rows)}
    options = {
        "weights": {"weights": "w", "weight_type": "sampling"},
        "offset": {"offset": "w"},
        "link": {"link": "cloglog"},
    }
    taken, take = [], LastStep.taken_from
    monkeypatch.setattr(LastStep, "taken_from", lambda *given: taken.append(1) or take(*given))
    pt.binary("y ~ x", data, **options.get(uneven, {}))
    assert not taken
