"""Where non-parallel cumulative curves cross, the level between them has no probability."""

import numpy as np
import pytest
from scipy.special import expit

import polytome as pt


def converging(far=()):
    """The curves meet at x = 10 / 9."""
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 1, 500), far)
    latent = rng.logistic(size=len(x))
    y = (latent > -1 + 0.9 * x) * 1 + (latent > np.maximum(1 - 0.9 * x, -1 + 0.9 * x))
    return {"x": x, "y": y}


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.predict({"x": [3.0]}).to_numpy()[0],
        lambda fit: fit.predictions({"x": [3.0]})["conf_high"],
        lambda fit: fit.predictions(at={"x": 3.0})["estimate"],
        lambda fit: fit.marginal_effects(at={"x": 3.0})["estimate"],
    ],
)
def test_the_crossed_level_is_missing_with_the_reason(ask):
    fit = pt.ordered("y ~ x", converging(), nonparallel=["x"])
    with pytest.warns(pt.PolytomeWarning, match="curves cross in some of the rows to predict"):
        assert np.isnan(ask(fit)).tolist() == [False, True, False]


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
def test_the_likelihood_is_that_of_the_predictions(tmp_path):
    data = converging(far=[2.0, 2.5, 3.0, 3.0, 3.5, 4.0])
    fit = pt.ordered("y ~ x", data, nonparallel=["x"])
    assert "curves cross in" in fit.notes[0]
    chances = fit.predict().to_numpy()
    assert np.log(chances[np.arange(len(chances)), data["y"]]).sum() == pytest.approx(fit.loglik, abs=1e-8)
    _, slope, _, threshold = fit.coef()["estimate"]
    np.testing.assert_allclose(chances[:, 2], expit(slope * data["x"] - threshold))
    assert np.isfinite(fit.residuals("quantile").to_numpy()).all()
    fit.report(tmp_path / "report.html")
    fit.save(tmp_path / "model.json")
