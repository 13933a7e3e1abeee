"""What the engine relies on, in the likelihood of every model."""

from dataclasses import replace

import numpy as np
import pytest
from catalogue import MODELS
from made_up import MADE_UP, SpreadLikelihood

import polytome as pt
from polytome.chunks.base import InMemory
from polytome.engine.likelihood import Likelihood

ENTRIES = {name: entry for name, entry in (MODELS | MADE_UP).items() if not entry.penalised}
STEP = 1e-5

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")


@pytest.fixture(scope="module", params=ENTRIES)
def point(request):
    """A likelihood, parameters away from its maximum, and weighted observations in clusters."""
    entry = ENTRIES[request.param]
    fitted = entry.fit(entry.data(120), weights="weight", weight_type="sampling", cluster="school")._fitted
    theta = fitted.estimate.theta + np.random.default_rng(0).uniform(0.01, 0.05, fitted.rank)
    chunk = max(fitted.sample.chunks.results(lambda chunk: chunk), key=len)
    return fitted.model.likelihood, theta, chunk


def test_derivatives_equal_differences(point):
    likelihood, theta, chunk = point
    chunks = InMemory([chunk])
    total = likelihood.total(theta, chunks, True)
    for place, step in enumerate(STEP * np.eye(likelihood.size)):
        up, down = (likelihood.total(theta + sign * step, chunks, False) for sign in (1, -1))
        assert total.gradient[place] == pytest.approx((up.value - down.value) / (2 * STEP), abs=1e-5)
        np.testing.assert_allclose(total.information[place], (down.gradient - up.gradient) / (2 * STEP), atol=1e-5)


def test_chunks_add_up(point):
    likelihood, theta, chunk = point
    pieces = InMemory([chunk.take(slice(0, 7)), chunk.take(np.arange(7, len(chunk)))])
    whole = likelihood.total(theta, InMemory([chunk]), True)
    for found, wanted in zip(likelihood.total(theta, pieces, True), whole, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-9)


def test_scores_are_the_gradients_of_single_observations(point):
    likelihood, theta, chunk = point
    chunk = chunk.take(slice(0, 30))
    alone = [replace(chunk.take(slice(row, row + 1)), weights=None) for row in range(len(chunk))]
    scores = np.array([likelihood.total(theta, InMemory([each]), False).gradient for each in alone])
    weighted, count = scores * chunk.weights[:, None], chunk.units.max() + 1
    np.testing.assert_allclose(likelihood.total(theta, InMemory([chunk]), False).gradient, weighted.sum(axis=0))
    np.testing.assert_allclose(likelihood.score_products(theta, chunk, chunk.weights), weighted.T @ scores, atol=1e-10)
    np.testing.assert_allclose(likelihood.score_products(theta, chunk, None), scores.T @ scores, atol=1e-10)
    members = chunk.units == np.arange(count)[:, None]
    np.testing.assert_allclose(likelihood.score_totals(theta, chunk, count), members @ weighted, atol=1e-10)


@pytest.mark.parametrize("errors", [{"cluster": "school"}, {"vcov": "HC1"}, {"vcov": "HC3"}])
def test_a_likelihood_with_no_scores_refuses_robust_errors(monkeypatch, errors):
    entry = MADE_UP["made-up-model"]
    monkeypatch.setattr(SpreadLikelihood, "scores", Likelihood.scores)
    with pytest.raises(pt.OptionError, match="vcov"):
        entry.fit(entry.data(), **errors)


def test_a_model_with_no_penalty_refuses_one():
    entry = MADE_UP["made-up-model"]
    with pytest.raises(pt.OptionError, match="takes no penalty"):
        entry.fit(entry.data(), penalty="firth")
