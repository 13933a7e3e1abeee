"""The prediction interface: what a model gets from writing only its prediction with a Jacobian."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
import pytest

import polytome as pt
from polytome.api.predict_file import predict_file
from polytome.design.encoding import Design
from polytome.inference.effects import results
from polytome.models.prediction.base import Predictor, Quantity
from polytome.models.rowwise.model import RowModel
from polytome.models.rowwise.prediction.responses import FittedResponse


@dataclass(frozen=True)
class LogLinear(Predictor):
    design: Design

    def with_jacobian(self, table):
        x = self.design.encode(table).expanded()
        mean = np.exp(self.estimate.theta @ x)
        return mean[None], (mean * x)[None]


class PlainModel(RowModel):
    def predictor(self, fitted, kind="response", counts=None):
        return LogLinear(Quantity("mean", high=np.inf), fitted.estimate, fitted.variance, self.design)


@pytest.fixture
def pair(frame):
    """A Poisson fit, and the same estimates in a model that has only the plain predictor."""
    fitted = pt.poisson("count ~ x * g + I(z**2)", frame, weights="w", weight_type="sampling")._fitted
    model = PlainModel(**{field.name: getattr(fitted.model, field.name) for field in fields(fitted.model)})
    return fitted, replace(fitted, model=model)


@pytest.mark.parametrize(
    "ask",
    [
        lambda fitted: results.predict(fitted).to_frame(),
        lambda fitted: results.predictions(fitted, {"x": [1, None], "g": ["p", "q"], "z": [0, 1]}),
        lambda fitted: results.predictions(fitted, at={"x": [1, "mean"]}, by="g", pairwise=True),
        lambda fitted: results.marginal_effects(fitted, change={"x": "sd", "z": (0, 2)}),
    ],
)
def test_a_prediction_with_its_jacobian_gives_errors_averages_and_differences(pair, ask):
    pd.testing.assert_frame_equal(*map(ask, pair), rtol=1e-9)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fitted: results.marginal_effects(fitted, "x"), "no derivative in 'x'"),
        (lambda fitted: results.predictions(fitted, at="means"), "no predictions at the means"),
        (lambda fitted: results.residuals(fitted, "pearson", None, 0), "no residuals"),
        (lambda fitted: results.simulate(fitted, 0), "no way to simulate"),
        (results.classify, "no categories"),
    ],
)
def test_what_does_not_follow_is_refused(pair, ask, message):
    with pytest.raises(pt.OptionError, match=message):
        ask(pair[1])


@pytest.mark.parametrize("name", ["multinomial", "partial", "hurdle"])
def test_the_row_wise_jacobian_gives_the_errors_of_the_quick_way(fit_of, name):
    fitted = fit_of(name)._fitted
    predictor, table = fitted.model.predictor(fitted), next(fitted.sample.tables.results(lambda table: table))
    np.testing.assert_allclose(Predictor.with_errors(predictor, table), predictor.with_errors(table), rtol=1e-9)


def test_a_file_is_predicted_once_for_its_probabilities_classes_and_residuals(frame, tmp_path, monkeypatch):
    fit = pt.multinomial("kind ~ x + g", frame)
    data = frame[["kind", "x", "g"]].reset_index(drop=True)
    data.loc[3, "kind"] = data.loc[5, "x"] = None
    data.to_parquet(tmp_path / "in.parquet")
    expected = fit.predict(data), fit.classify(data), fit.residuals(data=data)
    sizes, predictors = [], FittedResponse.predictors

    def counted(self, x, offset=None):
        sizes.append(len(x))
        return predictors(self, x, offset)

    monkeypatch.setattr(FittedResponse, "predictors", counted)
    predict_file(fit, [str(tmp_path / "in.parquet")], str(tmp_path / "out.parquet"))
    assert sum(sizes) == len(data) - 1
    found = pd.read_parquet(tmp_path / "out.parquet")
    np.testing.assert_allclose(found.filter(like="probability_"), expected[0])
    assert found["class"].fillna("").tolist() == expected[1].fillna("").tolist()
    np.testing.assert_allclose(found.filter(like="residual_"), expected[2])
