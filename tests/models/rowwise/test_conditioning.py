"""Errors keep six digits where columns are all but collinear only in the weights that the fit ends with."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import qr, solve_triangular
from scipy.special import expit

import polytome as pt
from polytome.models.rowwise.products.climbs import RowClimb

pytestmark = pytest.mark.filterwarnings("ignore:.*may stand for no answer")


def by_qr(design, y, estimates, model, weights=1.0):
    """The errors, and the distance to the maximum in errors. No cross-product is formed."""
    eta = design.astype(np.longdouble) @ estimates
    if model == "binary":
        mean, variance = expit(eta), expit(eta) * expit(-eta)
    else:
        mean, variance = (np.exp(eta), np.exp(eta)) if model == "poisson" else (eta, np.ones(len(y)))
    size = design.shape[1]
    root = solve_triangular(
        qr(design * np.sqrt(weights * variance).astype(float)[:, None], mode="r")[0][:size], np.eye(size)
    )
    sigma = 1.0
    if model == "linear":
        sigma = float(np.sqrt((weights * (y - mean) ** 2).sum() / (np.sum(weights * variance) - size)))
    errors = sigma * np.linalg.norm(root, axis=1)
    step = root @ ((weights * (y - mean)) @ design @ root).astype(float)
    return errors, np.abs(step / errors).max()


def with_strays(seed, model, rows, stray):
    rng = np.random.default_rng(seed)
    x, z, group = rng.normal(size=rows), rng.normal(size=rows), rng.integers(3, size=rows)
    eta = 0.5 * x - 0.4 * z + 0.2 * group
    outcomes = {"binary": eta + rng.logistic(size=rows) > 0, "linear": eta + rng.normal(size=rows)}
    y = 1.0 * outcomes.get(model, rng.poisson(np.exp(eta)))
    far = rng.integers(rows, size=1 + seed % 3)
    x[far] = stray
    z[far[: seed % 2]] = stray
    dummies = np.eye(3)[group][:, 1:]
    design = np.column_stack([np.ones(rows), x, z, dummies, dummies * x[:, None]])
    return pd.DataFrame({"y": y, "x": x, "z": z, "group": group}), design


@pytest.mark.parametrize("stray", [9_999_999, 999_999_999])
@pytest.mark.parametrize("model", ["binary", "poisson", "linear"])
def test_a_stray_value_in_an_interaction(model, stray):
    for seed in range(6):
        data, design = with_strays(seed, model, 25_000, stray)
        found = getattr(pt, model)("y ~ x + z + C(group) + x:C(group)", data).coef()
        kept = found.estimate.notna().to_numpy()
        errors, distance = by_qr(design[:, kept], data.y.to_numpy(), found.estimate.to_numpy()[kept], model)
        np.testing.assert_allclose(found.std_error[kept], errors, rtol=1e-6)
        assert distance < 1e-6


def test_strays_in_many_levels_that_each_stand_in_the_way_of_the_climb():
    rng = np.random.default_rng(0)
    x, z, group = rng.normal(size=300), rng.normal(size=300), rng.integers(8, size=300)
    y = rng.poisson(np.exp(-x - 0.4 * z))
    x[:12] = 999_999_999
    dummies = np.eye(8)[group][:, 1:]
    design = np.column_stack([np.ones(300), x, z, dummies, dummies * x[:, None]])
    found = pt.poisson("y ~ x + z + C(group) + x:C(group)", {"y": y, "x": x, "z": z, "group": group}).coef()
    errors, distance = by_qr(design, y, found.estimate.to_numpy(), "poisson")
    np.testing.assert_allclose(found.std_error, errors, rtol=1e-6)
    assert distance < 1e-6


def test_what_was_dropped_stays_dropped_and_a_saved_fit_predicts_alike(tmp_path):
    data, _ = with_strays(1, "poisson", 25_000, 9_999_999)
    data = data.assign(side=np.where(data.group == 2, 0, np.arange(len(data)) % 2))
    with pytest.warns(pt.PolytomeWarning, match="zero in every row"):
        fit = pt.poisson("y ~ x * C(group) + z + C(group) * C(side)", data)
    assert fit.coef().estimate.isna().sum() == 1
    new = pd.DataFrame({"x": 0.5, "z": 1.0, "group": [1, 2], "side": 1})
    fit.save(tmp_path / "fit.json")
    for each in (fit, pt.load(tmp_path / "fit.json")):
        b = each.coef().set_index("term").estimate.fillna(0)
        x = b.index.map(lambda term: ("[2]" not in term) * 0.5 ** term.startswith("x"))
        predicted = np.ravel(each.predict(new))
        assert predicted[0] == pytest.approx(np.exp(b @ x), rel=1e-9)
        assert np.isnan(predicted[1])


def test_a_few_rows_with_nearly_all_the_weight():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(300, 8))
    x[:, 1] = x[:, 0] + 0.02 * x[:, 1]
    y, weights = x.sum(axis=1) + rng.normal(size=300), np.where(np.arange(300) < 4, 10**11, 1)
    data = pd.DataFrame(x).add_prefix("x").assign(y=y, w=weights)
    found = pt.linear("y ~ .", data, weights="w", weight_type="frequency").coef()
    errors, _ = by_qr(np.column_stack([np.ones(300), x]), y, found.estimate.to_numpy(), "linear", weights)
    np.testing.assert_allclose(found.std_error, errors, rtol=1e-6)


def test_a_flag_that_all_but_separates_is_followed_to_its_maximum():
    """Its rows' outcomes are certain to fifteen digits either way, so the slope is known in closed form."""
    rng = np.random.default_rng(4)
    x = np.append(rng.normal(size=500), [-25.0, 45.0])
    y, flag = np.append(x[:500] + rng.logistic(size=500) > 0, [False, True]), np.arange(502) >= 500
    x[500:] *= 2
    b = pt.binary("y ~ x + flag", {"y": y, "x": x, "flag": 1.0 * flag}).coef()
    intercept, slope, of_flag = b.estimate
    assert of_flag == pytest.approx(-intercept - slope * x[500:].mean(), abs=1e-6)
    assert b.std_error[2] == pytest.approx(np.exp(slope * 35) / np.sqrt(2), rel=1e-6)


def test_a_multinomial_whose_errors_keep_few_digits_says_so(monkeypatch):
    """The stray rows tie two outcomes' slopes together, and the model is taken to be too large for square roots."""
    monkeypatch.setattr("polytome.models.rowwise.likelihood.MOST_ROOT_PARAMETERS", 0)
    rng = np.random.default_rng(9)
    x = rng.normal(size=500)
    y = (x[:, None] * [0, 1, 2] + rng.gumbel(size=(500, 3))).argmax(axis=1)
    x[0], y[0] = 1e7, 1
    x[1], y[1] = 1e7, 2
    with pytest.warns(pt.PolytomeWarning, match="right to only a few digits"):
        pt.multinomial("y ~ x", {"x": x, "y": y})


def test_a_failed_climb_is_not_tried_again_where_it_could_end_on_a_lower_peak(monkeypatch):
    climbs = []

    def failing(self, model, sample):
        climbs.append(model)
        raise pt.ConvergenceError("No maximum.")

    monkeypatch.setattr(RowClimb, "maximise", failing)
    data, _ = with_strays(0, "binary", 25_000, 9_999_999)
    for link, tries in (("logit", 2), ("cauchit", 1)):
        climbs.clear()
        with pytest.raises(pt.ConvergenceError, match="No maximum"):
            pt.binary("y ~ x + I(x * z)", data, link=link)
        assert len(climbs) == tries
