"""The coefficient table, its covariance, and contrasts between outcomes."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from polytome.arrays import Floats
from polytome.engine.variance.base import Procedure
from polytome.errors import LimitError
from polytome.inference.estimates.frame import KeyColumn
from polytome.inference.estimates.joint import Linearised
from polytome.inference.estimates.pooled import over_imputations
from polytome.inference.estimates.scales import IntervalScale
from polytome.inference.estimates.table import EstimateTable
from polytome.inference.labels import labels_of
from polytome.inference.profiles import profiles
from polytome.linalg.forms import stacked
from polytome.models.base import Model
from polytome.models.fitted import Combinations, Fitted
from polytome.models.parameters import Parameters
from polytome.models.replicates import percentile_limits
from polytome.models.significance import chi_squared

# A table of this many rows takes some hundreds of megabytes.
_MOST_CONTRASTS = 2_000_000
_WITH_A_BASE = "multinomial models, and choice models with fixed coefficients for each alternative"


def estimates(fitted: Fitted[Model], parameters: Parameters | None = None) -> Combinations:
    """The value and error of each reported parameter. Those that are aliased are NaN."""
    parameters = parameters or fitted.model.parameters
    values, errors, df = fitted.combinations(parameters.loadings, parameters.shift)
    values[parameters.aliased] = errors[parameters.aliased] = np.nan
    return Combinations(values, errors, df)


@over_imputations
def coefficient_estimates(fitted: Fitted[Model], exponentiate: bool = False) -> EstimateTable:
    parameters = fitted.model.parameters
    about: dict[str, object] = {"df": fitted.variance.df, "variable_labels": labels_of(fitted)}
    rows = zip(parameters.names, parameters.terms, parameters.roles, strict=True)
    if headings := {name: role.heading for name, term, role in rows if term is None}:
        about["other_parameters"] = headings
    return EstimateTable(
        {"equation": parameters.equations, "term": parameters.names},
        Linearised.of_forms(fitted, parameters.loadings, parameters.shift, parameters.aliased),
        "coefficients",
        "Exponentiated coefficients" if exponentiate else "Coefficients",
        about=about,
        exponentiate=exponentiate and np.array([term is not None for term in parameters.terms]),
        aliased=parameters.aliased,
    )


def coefficient_table(
    fitted: Fitted[Model], level: float = 0.95, exponentiate: bool = False, intervals: str | None = None
) -> pd.DataFrame:
    """Where intervals may come from the profile likelihood, the column `interval` says which kind each row has."""
    parameters = fitted.model.parameters
    table = coefficient_estimates(fitted, exponentiate)
    columns = table.numbers(level)
    lower = np.array([role.lower for role in parameters.roles])
    if (bounded := np.isfinite(lower)).any():
        # A z test of a parameter's own bound would be wrong. `test_fit`, `test_nests` and `lr_test` are right.
        columns["statistic"][bounded] = columns["p_value"][bounded] = np.nan
        columns["conf_low"] = np.maximum(columns["conf_low"], lower)
        columns["conf_high"] = np.minimum(columns["conf_high"], [role.upper for role in parameters.roles])
    for row, role in enumerate(parameters.roles):
        if role.interval_inside:
            _keep_interval_inside(columns, [row], IntervalScale(role.lower, role.upper), fitted.variance.df, level)
    kinds = {}
    by_default = fitted.model.specification.penalty and fitted.variance.allows(Procedure.LIKELIHOOD_RATIO)
    if intervals == "profile" or (intervals is None and by_default):
        kinds["interval"] = _profile_columns(fitted, columns, level, every_row=intervals is not None)
    elif intervals == "percentile":
        kinds["interval"] = _percentile_columns(fitted, columns, level)
    return table.frame_with(columns, level, own_limits=bool(kinds) or exponentiate or bounded.any(), **kinds)


def _percentile_columns(fitted: Fitted[Model], columns: dict[str, Floats], level: float) -> list[str | None]:
    """Put the bootstrap's percentiles into the columns. Tests still use its errors."""
    fitted.require_one_data_set("percentile intervals")
    finite = np.isfinite(columns["estimate"])
    columns["conf_low"], columns["conf_high"] = np.where(finite, percentile_limits(fitted, level), np.nan)
    return ["percentile" if has_limits else None for has_limits in finite]


def _keep_interval_inside(
    columns: dict[str, Floats], rows: list[int], scale: IntervalScale, df: float | None, level: float
) -> None:
    own_df = columns["df"][rows] if "df" in columns else df
    inside = scale.columns(columns["estimate"][rows], columns["std_error"][rows], own_df, level)
    for limit in ("conf_low", "conf_high"):
        columns[limit][rows] = inside[limit]


def _profile_columns(
    fitted: Fitted[Model], columns: dict[str, Floats], level: float, every_row: bool
) -> list[str | None]:
    """Put profile limits and the matching tests into the columns, and give each row's kind of interval."""
    fitted.variance.require(Procedure.LIKELIHOOD_RATIO, "A profile-likelihood interval", "intervals='wald'")
    aliased = fitted.model.parameters.aliased
    if fitted.model.ratio_procedure is Procedure.ANOVA_F:
        # The t intervals of least squares are its exact profile intervals.
        return [None if dropped else "profile" for dropped in aliased]
    found = profiles(fitted, level, every_row)
    for row, (low, high, deviance) in found.items():
        columns["conf_low"][row], columns["conf_high"][row] = low, high
        if not np.isnan(deviance):
            columns["statistic"][row] = np.sign(columns["estimate"][row]) * np.sqrt(deviance)
            columns["p_value"][row] = chi_squared(deviance, 1).p_value
    kinds = ["profile" if row in found else "wald" for row in range(len(aliased))]
    return [None if dropped else kind for dropped, kind in zip(aliased, kinds, strict=True)]


def covariance_table(fitted: Fitted[Model]) -> pd.DataFrame:
    parameters = fitted.model.parameters
    joint = coefficient_estimates(fitted).joint
    matrix = joint.covariance()
    unknown = np.isnan(joint.uncertainty().errors)
    matrix[unknown] = matrix[:, unknown] = np.nan
    return pd.DataFrame(matrix, parameters.labels, parameters.labels, copy=False)


def rebased(fitted: Fitted[Model], base: Hashable) -> Fitted[Model]:
    fitted.model.require("rebase", _WITH_A_BASE)
    return fitted.with_completions([replace(each, model=each.model.rebased(base)) for each in fitted.completions])


def contrast_table(fitted: Fitted[Model], level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
    return contrast_estimates(fitted, exponentiate).frame(level)


@over_imputations
def contrast_estimates(fitted: Fitted[Model], exponentiate: bool = False) -> EstimateTable:
    """Each term's coefficient for `outcome` against `versus`, for every pair of outcomes."""
    model = fitted.model
    model.require("contrasts", _WITH_A_BASE)
    outcomes = model.outcomes
    in_equations = sum(equation is not None for equation in model.parameters.equations)
    if (rows := len(outcomes) * in_equations // 2) > _MOST_CONTRASTS:
        raise LimitError(f"There would be {rows:,} contrasts, and the limit is {_MOST_CONTRASTS:,}. Use `rebase`.")
    parts = []
    for place, versus in enumerate(outcomes[:-1]):
        part = model.contrasts(outcomes[place + 1 :], versus)
        # A contrast uses two equations of many.
        parts.append(replace(part, loadings=csr_array(part.loadings)))
    keys: dict[str, KeyColumn] = {
        "outcome": [equation for part in parts for equation in part.equations],
        "versus": [versus for versus, part in zip(outcomes[:-1], parts, strict=True) for _ in part.names],
        "term": [name for part in parts for name in part.names],
    }
    shift = np.concatenate([np.broadcast_to(part.shift, len(part.names)) for part in parts])
    aliased = np.concatenate([part.aliased for part in parts])
    joint = Linearised.of_forms(fitted, stacked([part.loadings for part in parts]), shift, aliased)
    title = "Ratios between outcomes" if exponentiate else "Contrasts between outcomes"
    about = {"df": fitted.variance.df, "variable_labels": labels_of(fitted)}
    return EstimateTable(keys, joint, "contrasts", title, about=about, exponentiate=exponentiate, aliased=aliased)
