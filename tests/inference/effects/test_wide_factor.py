"""A factor with hundreds of levels leaves the covariance in a compact form, which gives the same errors."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import polytome as pt
from polytome.linalg.arrowhead import LowRank


@pytest.mark.filterwarnings("ignore::polytome.SeparationWarning")
@pytest.mark.parametrize(
    ("model", "formula"),
    [
        ("linear", "y ~ x * h + g"),
        ("negbin", "y ~ x + g"),
        ("ordered", "rank ~ x + h + g"),
        ("linear", "y ~ x:g"),
        ("multinomial", "rank ~ x + h + g"),
    ],
)
def test_the_compact_covariance_gives_the_errors_of_the_whole(model, formula):
    rng, rows = np.random.default_rng(0), 6_000
    frame = pd.DataFrame({"x": rng.normal(size=rows), "h": rng.choice(["u", "v"], rows)})
    frame["g"] = [f"g{row % 250}" for row in range(rows)]
    frame["y"] = rng.poisson(rng.gamma(2, 2, rows))
    frame["rank"] = frame.y.clip(2, 4)
    fit = getattr(pt, model)(formula, frame)
    variance = fit._fitted.variance
    assert isinstance(variance.compact_covariance, LowRank)
    whole = replace(variance, compact_covariance=np.asarray(variance.compact_covariance))
    dense = type(fit)(replace(fit._fitted, variance=whole))
    for result in (
        lambda fit: fit.predictions(frame[:300]),
        lambda fit: fit.marginal_effects("x"),
        lambda fit: fit.test_terms("wald"),
    ):
        pd.testing.assert_frame_equal(result(fit), result(dense), rtol=1e-8)
    assert "covariance" not in vars(variance)
