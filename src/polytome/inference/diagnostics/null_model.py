"""The model with no slopes, and the test of the fitted model against it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from polytome.arrays import Floats
from polytome.design.matrix import Matrix, Storage
from polytome.design.schema import INTERCEPT
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import maximise
from polytome.engine.variance.base import Procedure
from polytome.engine.warm_start import collapsed
from polytome.errors import ConvergenceError
from polytome.inference.hypotheses.result import anova_f, wald_test
from polytome.inference.refit import Refitter
from polytome.models.choice.likelihoods.conditional import ConditionalLikelihood
from polytome.models.fitted import Fitted, once_per_fit
from polytome.models.parameters import CONSTANT
from polytome.models.rowwise.likelihood import RowLikelihood
from polytome.models.rowwise.model import RowModel
from polytome.models.rowwise.start import starting_values
from polytome.models.significance import chi_squared
from polytome.models.summaries import NullModel

_ONES = Storage(1, CONSTANT, ())


@once_per_fit
def null_model(fitted: Fitted[Any]) -> NullModel:
    if fitted.summaries.null_model is not None:
        return fitted.summaries.null_model
    found = _row_null(fitted) if isinstance(fitted.model, RowModel) else _choice_null(fitted)
    return NullModel(*map(float, found))


def overall_test_name(fitted: Fitted[Any]) -> str:
    if fitted.variance.df is not None:
        return "F"
    if not fitted.variance.allows(Procedure.LIKELIHOOD_RATIO):
        return "Wald chi²"
    return "Penalised LR chi²" if fitted.model.specification.penalty else "LR chi²"


def overall_test(fitted: Fitted[Any]) -> dict[str, float]:
    """The test that every slope is zero. It is missing where there are no slopes, or too few clusters."""
    null = null_model(fitted)
    test = {"model_statistic": null.statistic, "model_df": fitted.rank - null.parameters, "model_p_value": null.p_value}
    return test if fitted.variance.df is None else {**test, "model_df_residual": null.df_denominator}


def tested_null(fitted: Fitted[Any], value: float, parameters: int, slopes: Callable[[], Floats]) -> NullModel:
    """A null model's maximum, with its test. `slopes` gives the forms that it sets to zero, if they are needed."""
    estimate, spec, df = fitted.estimate, fitted.model.specification, fitted.rank - parameters
    if not df:
        return NullModel(estimate.value if not spec.penalty else value, parameters)
    if not fitted.variance.allows(Procedure.LIKELIHOOD_RATIO):
        verdict = wald_test(fitted, slopes())
    elif spec.penalty:
        # Both maxima carry the full model's penalty (Heinze and Schemper 2002).
        verdict = Refitter(fitted, "the test against the null model").ratio_test(slopes())
    elif fitted.model.likelihood.quadratic:
        verdict = anova_f(fitted.residual_variance, value, df)
    else:
        verdict = chi_squared(float(np.maximum(2 * (estimate.value - value), 0.0)), df)
    return NullModel(value, parameters, verdict.statistic, verdict.p_value, verdict.df_denominator or np.nan)


def _choice_null(fitted: Fitted[Any]) -> NullModel:
    """The fit with constants only or, in a model without them, with equal shares."""
    model, sample = fitted.model, fitted.rows("the null model")
    constants = np.array([model.labels[feature].term == INTERCEPT for feature in model.features.tolist()])
    likelihood = ConditionalLikelihood(model.design.storage, model.features[constants])
    value = maximise(likelihood, sample.chunks, np.zeros(likelihood.size), sample.pilot).value
    if model.mixing is not None and not fitted.variance.allows(Procedure.LIKELIHOOD_RATIO):
        # The null is outside a log-normal coefficient's range, and on the bound of any spread: Wald's test fails.
        return NullModel(value, likelihood.size)
    units = np.eye(fitted.rank)
    forms = np.vstack([model.likelihood.coefficients(units).T[~constants], units[len(constants) :]])
    return tested_null(fitted, value, likelihood.size, lambda: forms)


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
