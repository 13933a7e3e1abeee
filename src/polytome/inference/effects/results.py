"""Predictions, effects and residuals of any fit, on its own rows or on new data, as pandas objects."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import pandas as pd

from polytome.errors import LimitError, OptionError
from polytome.families.residuals import ResidualKind
from polytome.inference.effects.averages import averaged
from polytome.inference.effects.averaging import predictions_of
from polytome.inference.effects.cells import cell_table
from polytome.inference.effects.marginal import Average, ChangeOption, effect_table
from polytome.inference.effects.per_row import input_rows, require_residuals
from polytome.inference.effects.percentiles import averages_frame
from polytome.inference.effects.scenarios import At, Names, Scenarios, scenarios
from polytome.inference.estimates.joint import Joint
from polytome.inference.estimates.pooled import over_imputed_rows
from polytome.inference.estimates.scales import IntervalScale
from polytome.inference.estimates.table import EstimateTable
from polytome.models.base import Model
from polytome.models.fitted import Fitted, sparing_blas

Counts = int | Iterable[int] | None

_MOST_CURVES = 24
# By what the averages are called, and by whether they are at the means.
_TITLES = {
    ("predictions", False): "Average predictions",
    ("predictions", True): "Predictions at the means",
    ("shares", False): "Predicted shares",
    ("shares", True): "Predicted shares at the means",
}


def predict(
    fitted: Fitted[Model], data: object = None, kind: str = "response", counts: Counts = None
) -> pd.DataFrame | pd.Series:
    return input_rows(fitted, data, "predict", kind, counts).predicted()


def classify(fitted: Fitted[Model], data: object = None) -> pd.Series:
    return input_rows(fitted, data, "classify").classes()


def residuals(fitted: Fitted[Model], kind: ResidualKind, data: object, seed: int | None) -> pd.DataFrame | pd.Series:
    require_residuals(fitted, kind)
    rows = input_rows(fitted, data, "residuals", with_outcome=True)
    return rows.residuals(kind, seed)


def simulate(fitted: Fitted[Model], seed: int | None) -> pd.DataFrame | pd.Series:
    fitted.require_one_data_set("simulate")
    return input_rows(fitted, None, "simulate").simulated(seed)


def predictions(
    fitted: Fitted[Model],
    data: object = None,
    *,
    at: At = None,
    by: Names = None,
    level: float = 0.95,
    kind: str = "response",
    counts: Counts = None,
    pairwise: bool = False,
    intervals: str = "wald",
) -> pd.DataFrame:
    if at is None and by is None and not pairwise:
        if intervals != "wald":
            raise OptionError("Percentile intervals are for averages. Give `at` or `by`, as in at={}.", "intervals")
        return input_rows(fitted, data, "predictions", kind, counts).with_intervals(level)
    estimates = partial(prediction_estimates, fitted, data, at=at, by=by, kind=kind, counts=counts, pairwise=pairwise)
    return averages_frame(fitted, estimates, level, intervals)


@over_imputed_rows
@sparing_blas
def prediction_estimates(
    fitted: Fitted[Model],
    data: object,
    *,
    at: At,
    by: Names,
    kind: str,
    counts: Counts,
    pairwise: bool,
    average: Average = averaged,
) -> EstimateTable:
    plan = scenarios(fitted, fitted.model.predictor(fitted, kind, counts), data, at, by)
    return average_table(plan, average(predictions_of(plan)), plan.predictor.quantity.outcomes, pairwise)


def average_table(
    plan: Scenarios, means: Joint, outcomes: Sequence[str | None], pairwise: bool = False
) -> EstimateTable:
    """The average predictions of these outcomes, for each scenario and group."""
    quantity = plan.predictor.quantity
    scale = IntervalScale(quantity.low, quantity.high, null=None)
    title = _TITLES[quantity.averages, plan.population.at_means]
    return cell_table(
        plan, means, {"outcome": outcomes}, scale, content=quantity.averages, title=title, pairwise=pairwise
    )


def marginal_effects(
    fitted: Fitted[Model],
    variables: Names = None,
    *,
    at: At = None,
    by: Names = None,
    change: ChangeOption = None,
    data: object = None,
    level: float = 0.95,
    kind: str = "response",
    counts: Counts = None,
    pairwise: bool = False,
    compare: str = "difference",
    intervals: str = "wald",
) -> pd.DataFrame:
    estimates = partial(
        effect_estimates,
        fitted,
        data,
        variables,
        at=at,
        by=by,
        change=change,
        kind=kind,
        counts=counts,
        pairwise=pairwise,
        compare=compare,
    )
    return averages_frame(fitted, estimates, level, intervals)


@over_imputed_rows
@sparing_blas
def effect_estimates(
    fitted: Fitted[Model],
    data: object,
    variables: Names,
    *,
    at: At,
    by: Names,
    change: ChangeOption,
    kind: str,
    counts: Counts,
    pairwise: bool,
    compare: str,
    average: Average = averaged,
) -> EstimateTable:
    plan = scenarios(fitted, fitted.model.predictor(fitted, kind, counts), data, at, by)
    return effect_table(plan, variables, change, pairwise, as_ratios=compare == "ratio", average=average)


def curves(
    fitted: Fitted[Model], data: object, at: Mapping[str, object], by: str | None, level: float, alternative: object
) -> tuple[pd.DataFrame, str]:
    """Average predictions along the first column of `at`, and words that say whose value of it moves.

    An attribute moves for one alternative at a time: for `alternative` or, by default, for the one whose share it is.
    """
    first, its_data = fitted.analyses(data)[0]
    predictor = first.model.predictor(first)
    if predictor.alternative_column is None:
        if alternative is not None:
            raise OptionError(
                "alternative is for choice models. To show some outcomes only, give `outcomes`.", "alternative"
            )
        return predictions(fitted, data, at=at, by=by, level=level), ""
    (x, grid), *others = at.items()
    plan = scenarios(first, predictor, its_data, None, None)
    name, labels = plan.variable(x, "x").name, plan.predictor.quantity.labels

    def moving(label: str) -> pd.DataFrame:
        frame = predictions(fitted, data, at={**dict(others), name: {label: grid}}, by=by, level=level)
        heading = f"{name}[{label}]"
        frame = frame.rename(columns={heading: f"at {name}"})
        frame.attrs["at"] = [f"at {name}", *(other for other in frame.attrs["at"] if other != heading)]
        frame.attrs["keys"] = [f"at {name}" if key == heading else key for key in frame.attrs["keys"]]
        return frame

    if alternative is not None:
        label = plan.alternative(alternative, "alternative")
        return moving(label), f" of {label}"
    if not plan.is_attribute([name]):
        return predictions(fitted, data, at=at, by=by, level=level), ""
    if len(labels) > _MOST_CURVES:
        raise LimitError(f"There are {len(labels):,} alternatives, too many to plot. Name one in `alternative`.")
    own_shares = [frame[frame["outcome"] == label] for label, frame in zip(labels, map(moving, labels), strict=True)]
    return pd.concat(own_shares), " of the alternative itself"
