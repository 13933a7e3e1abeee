"""The coefficient table, its covariance, and contrasts between outcomes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from polytome.arrays import Bools, Floats
from polytome.engine.variance.base import Procedure
from polytome.errors import LimitError, OptionError
from polytome.formula.levels import find_label
from polytome.inference.intervals import exponentiated, interval_columns, tidy
from polytome.models.fitted import Combinations, Fitted
from polytome.models.parameters import Block, Parameters, report
from polytome.models.rowwise.model import RowModel

_MOST_CONTRASTS = 2_000_000


def estimates(fitted: Fitted[Any], parameters: Parameters | None = None) -> Combinations:
    """The value and error of each reported parameter. Those that are aliased are NaN."""
    parameters = parameters or fitted.model.parameters
    values, errors, df = fitted.combinations(parameters.loadings, parameters.shift)
    values[parameters.aliased] = errors[parameters.aliased] = np.nan
    return Combinations(values, errors, df)


def statuses(values: Floats, aliased: Bools | bool = False) -> list[str]:
    kinds = np.select([aliased, np.isinf(values), np.isnan(values)], [1, 2, 3]).tolist()
    return [("ok", "aliased", "infinite", "undetermined")[kind] for kind in kinds]


def _columns(fitted: Fitted[Any], parameters: Parameters, level: float) -> tuple[dict[str, Floats], list[str]]:
    values, errors, df = estimates(fitted, parameters)
    return interval_columns(values, errors, df, level), statuses(values, parameters.aliased)


def coefficient_table(
    fitted: Fitted[Any], level: float = 0.95, exponentiate: bool = False, intervals: str | None = None
) -> Any:
    """Where intervals may come from the profile likelihood, the column `interval` says which kind each row has."""
    parameters = fitted.model.parameters
    columns, status = _columns(fitted, parameters, level)
    lower = np.array([role.lower for role in parameters.roles])
    if (bounded := np.isfinite(lower)).any():
        # A z test of a parameter's own bound would be wrong. `test_fit` and `lr_test` have the right one.
        columns["statistic"][bounded] = columns["p_value"][bounded] = np.nan
        columns["conf_low"] = np.maximum(columns["conf_low"], lower)
    kinds = {}
    if intervals == "profile" or (intervals is None and fitted.model.specification.penalty):
        kinds["interval"] = _profile_columns(fitted, columns, level, every_row=intervals is not None)
    if exponentiate:
        columns = exponentiated(columns, np.array([term is not None for term in parameters.terms]))
    return tidy({"equation": parameters.equations, "term": parameters.names, **columns, "status": status, **kinds})


def _profile_columns(
    fitted: Fitted[Any], columns: dict[str, Floats], level: float, every_row: bool
) -> list[str | None]:
    """Put profile limits and the matching tests into the columns, and give each row's kind of interval."""
    from polytome.inference.profiles import profiles
    from polytome.models.significance import chi_squared

    fitted.variance.require(Procedure.LIKELIHOOD_RATIO, "A profile-likelihood interval", "intervals='wald'")
    aliased = fitted.model.parameters.aliased
    if fitted.model.likelihood.quadratic:
        # The t intervals of least squares are its exact profile intervals.
        return [None if dropped else "profile" for dropped in aliased]
    found = profiles(fitted, level, every_row)
    for row, (low, high, deviance) in found.items():
        columns["conf_low"][row], columns["conf_high"][row] = low, high
        if not np.isnan(deviance):
            columns["statistic"][row] = np.sign(columns["estimate"][row]) * np.sqrt(deviance)
            columns["p_value"][row] = chi_squared(deviance, 1).p_value
    return [None if dropped else "profile" if row in found else "wald" for row, dropped in enumerate(aliased)]


def parameter_labels(parameters: Parameters) -> list[str]:
    """`[equation]term`, as `wald` reads it."""
    pairs = zip(parameters.equations, parameters.names, strict=True)
    return [name if equation is None else f"[{equation}]{name}" for equation, name in pairs]


def covariance_table(fitted: Fitted[Any]) -> Any:
    parameters = fitted.model.parameters
    matrix = parameters.loadings @ (parameters.loadings @ fitted.variance.covariance).T
    matrix = (matrix + matrix.T) / 2
    unknown = np.isnan(estimates(fitted).errors)
    matrix[unknown] = matrix[:, unknown] = np.nan
    labels = parameter_labels(parameters)
    return pd.DataFrame(matrix, labels, labels, copy=False)


def multinomial_model(fitted: Fitted[Any], purpose: str) -> RowModel:
    if not isinstance(fitted.model, RowModel) or fitted.model.base is None:
        raise OptionError(
            f"{purpose} is for multinomial models, and this is a {fitted.model.specification.model} model."
        )
    return fitted.model


def rebased(fitted: Fitted[Any], base: object) -> Fitted[Any]:
    model = multinomial_model(fitted, "rebase")
    label = find_label(base, model.outcomes, "The base outcome", model.outcome.numbers)
    spec = replace(model.specification, base=label)
    return replace(fitted, model=replace(model, specification=spec, base=label))


def contrast_table(fitted: Fitted[Any], level: float = 0.95, exponentiate: bool = False) -> Any:
    """Each term's log odds of `outcome` against `versus`, for every pair of outcomes."""
    model = multinomial_model(fitted, "contrasts")
    labels, features = model.outcomes, model.schema.parts[0].features
    if (rows := len(labels) * (len(labels) - 1) // 2 * len(features)) > _MOST_CONTRASTS:
        raise LimitError(f"There would be {rows:,} contrasts, and the limit is {_MOST_CONTRASTS:,}. Use `rebase`.")
    utilities = np.eye(len(labels))[:, 1:]
    tables = []
    for first in range(len(labels) - 1):
        blocks = [Block(labels[k], utilities[k] - utilities[first], features) for k in range(first + 1, len(labels))]
        parameters = report(blocks, model.layout, model.design)
        columns, status = _columns(fitted, parameters, level)
        names = {"outcome": parameters.equations, "versus": [labels[first]] * len(status), "term": parameters.names}
        tables.append(tidy({**names, **(exponentiated(columns) if exponentiate else columns), "status": status}))
    return pd.concat(tables, ignore_index=True)
