"""The model with no slopes, and the test of the fitted model against it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from polytome.arrays import Floats
from polytome.design.matrix import Matrix, Storage
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import maximise
from polytome.engine.variance import is_robust
from polytome.engine.warm_start import collapsed
from polytome.errors import ConvergenceError
from polytome.inference.hypotheses.result import chi_squared, f_ratio, wald_test
from polytome.inference.refit import Refitter
from polytome.models.fitted import Fitted
from polytome.models.parameters import CONSTANT
from polytome.models.rowwise.estimate import starting_values
from polytome.models.rowwise.likelihood import RowLikelihood
from polytome.models.rowwise.model import RowModel

_ONES = Storage(1, CONSTANT, ())


class NullModel(NamedTuple):
    value: float = np.nan
    """The maximum in the likelihood's own units, like `Estimate.value`."""
    parameters: float = np.nan
    statistic: float = np.nan
    """Of the test against the fitted model, of the kind that `overall_test_name` gives."""
    p_value: float = np.nan
    df_denominator: float = np.nan


def null_model(fitted: Fitted[Any]) -> NullModel:
    if "null_model" not in fitted.known:
        found = _row_null(fitted) if isinstance(fitted.model, RowModel) else NullModel()
        # JSON has no NaN or infinity, so they are kept as text.
        fitted.known["null_model"] = [float(number) if np.isfinite(number) else str(number) for number in found]
    return NullModel(*map(float, fitted.known["null_model"]))


def overall_test_name(fitted: Fitted[Any]) -> str:
    spec = fitted.model.specification
    if fitted.estimate.df is not None:
        return "F"
    return "Wald chi²" if is_robust(spec) else "Penalised LR chi²" if spec.penalty else "LR chi²"


def overall_test(fitted: Fitted[Any]) -> dict[str, float]:
    """The test that every slope is zero. It is missing where there are no slopes, or too few clusters."""
    null = null_model(fitted)
    test = {"model_statistic": null.statistic, "model_df": fitted.rank - null.parameters, "model_p_value": null.p_value}
    return test if fitted.estimate.df is None else {**test, "model_df_residual": null.df_denominator}


def tested_null(fitted: Fitted[Any], value: float, parameters: int, slopes: Callable[[], Floats]) -> NullModel:
    """A null model's maximum, with its test. `slopes` gives the forms that it sets to zero, if they are needed."""
    estimate, spec, df = fitted.estimate, fitted.model.specification, fitted.rank - parameters
    if not df:
        return NullModel(estimate.value if not spec.penalty else value, parameters)
    if is_robust(spec):
        verdict = wald_test(fitted, slopes())
    elif spec.penalty:
        # Both maxima carry the full model's penalty (Heinze and Schemper 2002).
        verdict = Refitter(fitted, "the test against the null model").ratio_test(slopes())
    elif estimate.df is not None:
        gain = max(estimate.value - value, 0.0) / df
        verdict = f_ratio(gain * estimate.df / abs(estimate.value) if estimate.value else np.inf, df, estimate.df)
    else:
        verdict = chi_squared(float(np.maximum(2 * (estimate.value - value), 0.0)), df)
    return NullModel(value, parameters, verdict.statistic, verdict.p_value, verdict.df_denominator or np.nan)


def _row_null(fitted: Fitted[RowModel]) -> NullModel:
    """Each equation keeps a constant if its columns can make one, so that the null is always nested."""
    model, sample = fitted.model, fitted.rows("the null model")
    layout = model.layout
    constants = _constant_coefficients(fitted)
    wide = tuple(CONSTANT[: int(constant is not None)] for constant in constants)
    likelihood = RowLikelihood(model.family, replace(layout, wide=wide), _ONES)

    def bare(chunk: Chunk) -> Chunk:
        chunk = replace(chunk, x=Matrix(_ONES, np.broadcast_to(1.0, (1, len(chunk)))), units=None)
        return chunk if likelihood.quadratic else collapsed(chunk)

    shrinks = not (likelihood.quadratic or model.specification.offset or model.specification.exposure)
    chunks = sample.compact.map(bare) if shrinks else sample.compact.view(bare)
    try:
        value = maximise(likelihood, chunks, starting_values(likelihood, chunks)).value
    except ConvergenceError:
        value = np.nan

    def slopes() -> Floats:
        pairs = list(zip(constants, layout.wide, strict=True))
        if all(constant is None or 0 in features for constant, features in pairs):
            return np.asarray(np.flatnonzero(layout.features)[:, None] == np.arange(fitted.rank), float)
        free = [np.zeros((0, len(features))) if constant is None else constant[None] for constant, features in pairs]
        return np.asarray(linalg.null_space(linalg.block_diag(*free, np.eye(len(layout.scalar_bounds)))).T)

    return tested_null(fitted, value, likelihood.size, slopes)


def _constant_coefficients(fitted: Fitted[RowModel]) -> list[Floats | None]:
    """Per wide equation, the coefficients that give 1 in every row, if any do: a full set of dummies has them."""
    model = fitted.model
    storage, gram = model.design.storage, None
    found: list[Floats | None] = []
    for features in model.layout.wide:
        # An ordered model's constants are its thresholds.
        if 0 in features or not len(features) or model.outcome.reading == "ordinal":
            found.append((features == 0).astype(float) if 0 in features else None)
            continue
        if gram is None:
            sums = fitted.rows("the null model").compact.reduce(lambda c: c.x.cross_sums(np.ones((1, len(c)))))
            gram = storage.collect_cross(sums)[0]
        solved = np.linalg.solve(gram[np.ix_(features, features)], gram[features, 0])
        found.append(solved if gram[0, 0] - solved @ gram[features, 0] < 1e-11 * gram[0, 0] else None)
    return found
