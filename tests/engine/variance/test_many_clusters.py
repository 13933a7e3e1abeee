"""Many clusters on a wide model are summed in batches or over pairs of rows, which changes no error."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt
from polytome.engine.variance import row_pairs, scores

ROWS, LEVELS, CLUSTERS = 30_000, 220, 6_000


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(3)
    # Cluster sizes run from one to over a hundred.
    cluster = (CLUSTERS * rng.random(ROWS) ** 1.6).astype(int)
    level = rng.integers(0, LEVELS, ROWS)
    x, shared = rng.normal(size=ROWS), rng.normal(size=CLUSTERS)[cluster]
    return pd.DataFrame(
        {
            "y": x + shared + rng.normal(size=ROWS),
            "count": rng.poisson(np.exp(0.3 * x + 0.5 * shared + 0.5)),
            "grade": np.digitize(x + shared + rng.logistic(size=ROWS), [-0.7, 0.7]),
            "x": x,
            "twin": 1e4 + x + 1e-4 * rng.normal(size=ROWS),
            "g": pd.Categorical(level),
            "h": pd.Categorical(rng.integers(0, 4, ROWS)),
            "cluster": cluster + 100_000,
            "stratum": cluster % 7,
            "second": rng.integers(0, 300, ROWS),
            "w": rng.uniform(0.5, 2, ROWS),
        }
    )


@pytest.fixture
def paired(monkeypatch):
    """A list that gains an entry whenever pairs of rows are summed."""
    calls, products = [], row_pairs.RowPairs.products
    monkeypatch.setattr(row_pairs, "_PAIRS_PER_BATCH", 20_000)
    monkeypatch.setattr(row_pairs.RowPairs, "products", lambda *given: calls.append(1) or products(*given))
    return calls


def sandwich_errors(x, y, clusters):
    """Those of least squares, from a QR decomposition."""
    q, r = np.linalg.qr(x)
    totals = pd.DataFrame(q * (y - q @ (q.T @ y))[:, None]).groupby(clusters).sum().to_numpy()
    correction = len(totals) / (len(totals) - 1) * (len(x) - 1) / (len(x) - x.shape[1])
    return np.linalg.norm(np.linalg.solve(r, totals.T), axis=1) * np.sqrt(correction)


@pytest.mark.parametrize("by_pairs", [True, False])
def test_nearly_collinear_columns_against_a_qr_decomposition(frame, paired, monkeypatch, by_pairs):
    if not by_pairs:
        monkeypatch.setattr(row_pairs, "_FEWEST_LEVELS", np.inf)
    fit = pt.linear("y ~ x + twin + h + g", frame, cluster="cluster")
    dummies = pd.get_dummies(frame[["h", "g"]], drop_first=True)
    x = np.column_stack([np.ones(ROWS), frame.x, frame.twin - 1e4, dummies]).astype(float)
    expected = sandwich_errors(x, frame.y.to_numpy(), frame.cluster.to_numpy())
    np.testing.assert_allclose(fit.coef().std_error[1 : x.shape[1]], expected[1:], rtol=1e-6)
    assert bool(paired) == by_pairs


@pytest.mark.filterwarnings("ignore:No standard error")
def test_levels_within_single_clusters_leave_the_slope_its_error(frame, paired, monkeypatch):
    """The pairs' products then cancel, and the column is nearly a sum of the dummies."""
    monkeypatch.setattr(scores, "_BATCH_TOTALS", 1_000)
    rng, level = np.random.default_rng(0), np.arange(3_000) // 6
    nested = frame[:3_000].assign(g=pd.Categorical(level), cluster=level)
    nested["x"] = rng.normal(size=500)[level] + 1e-4 * nested.x
    errors = pt.linear("y ~ x + g", nested, cluster="cluster").coef().std_error
    x = np.column_stack([nested.x, np.eye(500)[level]])
    assert errors[1] == pytest.approx(sandwich_errors(x, nested.y.to_numpy(), level)[0], rel=1e-6)
    assert paired
    monkeypatch.setattr(scores, "_BATCHES_FROM", np.inf)
    whole = pt.linear("y ~ x + g", nested, cluster="cluster").coef().std_error
    np.testing.assert_array_equal(errors.isna(), whole.isna())


@pytest.mark.filterwarnings("ignore:The two-way covariance")
@pytest.mark.parametrize(
    ("model", "formula", "options", "by_pairs"),
    [
        ("linear", "y ~ h + x:g", {"weights": "w", "weight_type": "analytic"}, True),
        ("negbin", "count ~ x + h + g", {}, True),
        ("hurdle", "count ~ x + g", {"dist": "poisson"}, True),
        ("ordered", "grade ~ x + h + g", {}, True),
        ("multinomial", "grade ~ x + h + g", {}, True),
        ("poisson", "count ~ x + g", {"strata": "stratum", "weights": "w", "weight_type": "sampling"}, False),
        ("poisson", "count ~ x + g", {"strata": "stratum", "subset": "cluster < 102000"}, False),
        ("linear", "y ~ x + g", {"cluster": ["cluster", "second"]}, False),
    ],
)
def test_the_errors_are_those_of_the_whole_totals(frame, paired, monkeypatch, model, formula, options, by_pairs):
    def errors():
        return getattr(pt, model)(formula, frame, **{"cluster": "cluster", **options}).coef().std_error

    quick = errors()
    assert bool(paired) == by_pairs
    monkeypatch.setattr(scores, "_BATCHES_FROM", np.inf)
    np.testing.assert_allclose(quick, errors(), rtol=1e-9)
