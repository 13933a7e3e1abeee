"""A wide factor in a model of several equations: a small block for each level, and the same answers as without."""

import warnings

import numpy as np
import pandas as pd
import pytest
from catalogue import MODELS
from scipy import linalg, sparse

import polytome as pt
from polytome.linalg.arrowhead import LowRank
from polytome.linalg.small_blocks import inverted, uphill_inverse
from polytome.models.rowwise.likelihood import RowLikelihood


@pytest.mark.parametrize("seed", range(5))
def test_the_inverse_is_a_generalised_one_of_the_right_rank(seed):
    rng = np.random.default_rng(seed)
    roots = [rng.normal(size=(size, rng.integers(0, size + 2))) for size in rng.integers(1, 6, 20)]
    whole = linalg.block_diag(*(root @ root.T for root in roots))
    order = rng.permutation(len(whole))
    whole = whole[np.ix_(order, order)]
    inverse, pivots = inverted(sparse.csr_array(whole), 1e-10)
    assert np.count_nonzero(pivots) == np.linalg.matrix_rank(whole)
    np.testing.assert_allclose(whole @ inverse @ whole, whole, atol=1e-7)


def test_only_the_blocks_that_need_it_are_damped():
    definite, convex, flat = [[4.0, 1.0], [1.0, 2.0]], [[-3.0]], [[5.0, 0.0], [0.0, 1e-9]]
    whole = sparse.csr_array(linalg.block_diag(definite, convex, flat))
    gradient = np.array([1.0, -1.0, 1.5, 1.0, -0.1])
    step = uphill_inverse(whole, np.ones(5, bool), gradient[None]) @ gradient
    np.testing.assert_allclose(step, [*np.linalg.solve(definite, gradient[:2]), 0.5, 0.2, -1.0])


def inflated(rows, levels, seed):
    """Uneven levels. Of every ten, one has only zeros and one has none."""
    rng = np.random.default_rng(seed)
    site, x = (levels * rng.random(rows) ** 1.5).astype(int), rng.normal(size=rows)
    counts = rng.poisson(np.exp(1 + 0.3 * x + rng.normal(0, 0.3, levels)[site]))
    counts *= rng.logistic(size=rows) > 0.5 * x - 0.8 + rng.normal(0, 0.3, levels)[site]
    return pd.DataFrame({"y": np.where(site % 10 == 7, 0, counts + (site % 10 == 9)), "x": x, "site": site})


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
@pytest.mark.parametrize(
    ("model", "dist"), [("zero_inflated", "poisson"), ("zero_inflated", "negbin"), ("hurdle", "negbin")]
)
def test_separated_levels_in_both_parts_have_the_limit_of_the_whole_matrix(model, dist, monkeypatch, wide_from):
    data = inflated(900, 30, seed=1)
    monkeypatch.setattr("polytome.design.encoding._SMALL_WORK", 0)
    expected = getattr(pt, model)("y ~ x + C(site)", data, dist=dist)
    wide_from(20)
    found = getattr(pt, model)("y ~ x + C(site)", data, dist=dist)
    assert isinstance(found._fitted.variance.compact_covariance, LowRank)
    assert found.loglik == pytest.approx(expected.loglik, abs=1e-7)
    pd.testing.assert_frame_equal(found.predictions(data), expected.predictions(data), rtol=1e-5, atol=1e-7)


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
def test_levels_at_convex_spots_do_not_hold_back_the_rest(monkeypatch):
    passes, total = [], RowLikelihood.total
    monkeypatch.setattr(RowLikelihood, "total", lambda *given, **named: passes.append(1) or total(*given, **named))
    pt.zero_inflated("y ~ x + C(site)", inflated(20_000, 400, seed=2), dist="poisson")
    assert len(passes) < 150


def results(name, data, options, path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pt.PolytomeWarning)
        fit = MODELS[name].fit(data, "x + site", **options)
        fit.save(path)
        tables = [fit.coef(), pt.load(path).coef(), fit.predictions(data[:40]), fit.marginal_effects("x")]
        return fit._fitted, [*tables, fit.test_terms("wald")]


@pytest.mark.parametrize(
    ("name", "rows", "options"),
    [
        ("multinomial", 1500, {}),
        ("multinomial", 200, {}),
        ("multinomial", 1500, {"cluster": "school"}),
        ("multinomial", 200, {"vcov": "HC0"}),
        ("multinomial-probit", 1000, {}),
        ("hurdle", 1500, {"zero": None}),
        ("hurdle", 200, {"zero": None, "dist": "poisson", "vcov": "HC0"}),
        ("zero-inflated", 3000, {"zero": None}),
        ("zero-inflated", 1500, {}),
        ("location-scale", 1500, {"scale": "site"}),
        ("partial", 3000, {"nonparallel": ["site"]}),
        ("stereotype", 1500, {}),
    ],
)
def test_blocks_give_the_answers_of_the_whole_matrix(name, rows, options, monkeypatch, wide_from, tmp_path):
    """With 200 rows, many levels are separated. One level lies within one cluster."""
    data = MODELS[name].data(rows)
    data["site"] = np.where(data.school == 3, "lone", [f"s{row % 24}" for row in range(rows)])
    monkeypatch.setattr("polytome.design.encoding._SMALL_WORK", 0)
    _, expected = results(name, data, options, tmp_path / "whole.json")
    wide_from(20)
    fitted, found = results(name, data, options, tmp_path / "blocks.json")
    assert isinstance(fitted.variance.compact_covariance, LowRank) or options.keys() & {"vcov", "cluster"}
    for ours, theirs in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-5, atol=1e-7)
