"""Transforms that are learnt once over all rows, then replayed on any: centring, polynomials and splines."""

import ast
import inspect
from collections.abc import Callable, Sequence
from typing import TypedDict

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.quantiles import Weighted, quantiles, value_range
from polytome.errors import DataError, FormulaError, LimitError, warn
from polytome.formula.expressions import function_name


class State(TypedDict, total=False):
    """What a transform has learnt, as a model file holds it."""

    # center and scale
    mean: float
    spread: float
    # poly: the coefficients of its three-term recurrence
    centres: list[float]
    norms: list[float]
    # bs and ns: each column is a combination of B-splines, given by `mixing`
    knots: list[float]
    degree: int
    mixing: list[list[float]]
    linear_tails: int


_CUBIC = 3
_ROUNDING = 1e-9
"""As a share of a column's range: anything smaller is rounding."""
_MOST_COLUMNS = 200
_FURTHEST_EXTRAPOLATION = 0.5
"""As a share of a B-spline's range. It admits a fresh sample's extremes, and a change of one standard deviation."""


def learn_transform(call: ast.Call, values: Chunks[Weighted]) -> State:
    """`values` are those of the call's first argument, with frequency weights."""
    learn = _LEARNERS[function_name(call)]
    try:
        arguments = [ast.literal_eval(argument) for argument in call.args[1:]]
        keywords = {keyword.arg or "": ast.literal_eval(keyword.value) for keyword in call.keywords}
        return learn(values, *arguments, **keywords)
    except LimitError as error:
        raise LimitError(f"In {ast.unparse(call)[:60]}, {error}") from None
    except DataError as error:
        raise DataError(f"{ast.unparse(call)} cannot be built: {error}") from None
    except (TypeError, ValueError) as error:
        options = ", ".join(["x", *list(inspect.signature(learn).parameters)[1:]])
        raise FormulaError(
            f"Cannot use {ast.unparse(call)}: {error}. Write {function_name(call)}({options})."
        ) from None


def apply_transform(name: str, state: State, x: Floats, derivative: bool = False) -> Floats:
    """The transform of x (n,), or its derivative: (n,) or (columns, n)."""
    if name in ("center", "scale"):
        return np.full_like(x, 1 / state["spread"]) if derivative else (x - state["mean"]) / state["spread"]
    if name == "poly":
        values, slopes = _polynomials(x, state["centres"], state["norms"])
        return slopes[1:] if derivative else values[1:]
    return _spline(state, x, derivative)


def check_extrapolation(call: ast.Call, state: State, x: Floats) -> None:
    """Warn of a B-spline a little outside the range that it was learnt on, and refuse one far outside it."""
    low, high = state["knots"][0], state["knots"][-1]
    excess = np.maximum(low - x, x - high) / (high - low)
    if not np.any(excess > _ROUNDING):
        return
    fitted = f"{ast.unparse(call)} was fitted for {ast.unparse(call.args[0])} from {low:g} to {high:g}"
    advice = "Stay inside the range, or use ns(), which continues as a straight line."
    if np.any(excess > _FURTHEST_EXTRAPOLATION):
        raise DataError(f"{fitted}, and says nothing about {x.flat[np.nanargmax(excess)]:g}. {advice}")
    warn(f"{fitted}, and is extrapolated beyond that, where it soon gives absurd values. {advice}")


def _whole(option: str, value: object, least: int) -> int:
    if isinstance(value, int) and value > _MOST_COLUMNS:
        raise LimitError(f"{option} is {value:,}, and the limit is {_MOST_COLUMNS}. Use fewer columns.")
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise ValueError(f"{option} must be a whole number from {least} to {_MOST_COLUMNS}")
    return value


def _weighted_sums(values: Chunks[Weighted], function: Callable[[Floats], Sequence[Floats]]) -> Floats:
    return values.reduce(lambda chunk: np.array([part @ chunk.weights for part in function(chunk.values)]))


def _center(values: Chunks[Weighted]) -> State:
    count, total = _weighted_sums(values, lambda x: [np.ones_like(x), x])
    return {"mean": float(total / count), "spread": 1.0}


def _scale(values: Chunks[Weighted]) -> State:
    mean = _center(values)["mean"]
    low, high = value_range(values)
    if low == high:
        raise DataError("the column is constant. Remove the term.")
    count, squares = _weighted_sums(values, lambda x: [np.ones_like(x), (x - mean) ** 2])
    return {"mean": mean, "spread": float(np.sqrt(squares / (count - 1)))}


def _polynomials(x: Floats, centres: Sequence[float], norms: Sequence[float]) -> tuple[Floats, Floats]:
    """Orthonormal polynomials from degree 0 up, and their derivatives, by the three-term recurrence."""
    values = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
    slopes = [np.zeros_like(x), np.zeros_like(x)]
    for centre, before, norm in zip(centres, norms, norms[1:], strict=False):
        slopes.append(((x - centre) * slopes[-1] + values[-1] - before * slopes[-2]) / norm)
        values.append(((x - centre) * values[-1] - before * values[-2]) / norm)
    return np.array(values[1:]), np.array(slopes[1:])


def _poly(values: Chunks[Weighted], degree: int = 1) -> State:
    centres: list[float] = []
    norms = [float(np.sqrt(_weighted_sums(values, lambda x: [np.ones_like(x)])[0]))]
    low, high = value_range(values)

    def weighted_square(x: Floats) -> list[Floats]:
        return [x * _polynomials(x, centres, norms)[0][-1] ** 2]

    def next_square(x: Floats) -> list[Floats]:
        """Of the next polynomial, before it is normalised."""
        return [_polynomials(x, centres, [*norms, 1.0])[0][-1] ** 2]

    for _ in range(_whole("degree", degree, 1)):
        centres.append(float(_weighted_sums(values, weighted_square)[0]))
        norms.append(float(np.sqrt(_weighted_sums(values, next_square)[0])))
        if low == high or norms[-1] <= _ROUNDING * (high - low):
            raise DataError("the degree must be below the number of distinct values. Lower it.")
    return {"centres": centres, "norms": norms}


def _knots(
    values: Chunks[Weighted], df: int | None, knots: float | Sequence[float] | None, degree: int, least_df: int
) -> list[float]:
    """The whole knot sequence. Each inner knot adds one to `least_df`, and lies at a quantile unless it is given."""
    low, high = value_range(values)
    if low == high:
        raise DataError("the column is constant. Remove the term.")
    if knots is None:
        count = 0 if df is None else _whole("df", df, least_df) - least_df
        inner = quantiles(values, np.linspace(0, 1, count + 2)[1:-1], low, high)
    else:
        inner = np.sort(np.atleast_1d(np.array(knots, float)))
        implied_df = least_df + _whole("the number of knots", len(inner), 0)
        if df is not None and df != implied_df:
            raise ValueError(f"these knots make df={implied_df}, not {df}, so give only one of df and knots")
    if not np.all(np.diff([low, *inner, high]) > 0):
        raise DataError(
            f"its knots {inner.tolist()} must be distinct and lie inside the range {low:g} to {high:g}. Lower df, or "
            "give knots=[...]."
        )
    return [low] * (degree + 1) + inner.tolist() + [high] * (degree + 1)


def _bs(
    values: Chunks[Weighted], df: int | None = None, knots: Sequence[float] | None = None, degree: int = _CUBIC
) -> State:
    sequence = _knots(values, df, knots, _whole("degree", degree, 1), least_df=degree)
    return {"knots": sequence, "degree": degree, "mixing": np.eye(len(sequence) - degree - 1)[:, 1:].tolist()}


def _ns(values: Chunks[Weighted], df: int | None = None, knots: Sequence[float] | None = None) -> State:
    from scipy.interpolate import BSpline

    sequence = _knots(values, df, knots, _CUBIC, least_df=1)
    basis = np.eye(len(sequence) - _CUBIC - 1)[:, 1:]
    # Keep the combinations of B-splines that have no curvature at either end.
    curvature = BSpline(sequence, basis, _CUBIC)([sequence[0], sequence[-1]], nu=2)
    mixing = basis @ np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    return {"knots": sequence, "degree": _CUBIC, "mixing": mixing.tolist(), "linear_tails": 1}


def _spline(state: State, x: Floats, derivative: bool) -> Floats:
    from scipy.interpolate import BSpline

    spline = BSpline(state["knots"], state["mixing"], state["degree"])
    inside = x.clip(state["knots"][0], state["knots"][-1]) if state.get("linear_tails") else x
    values = spline(inside, nu=int(derivative)).T
    if not derivative and len(outside := np.flatnonzero(inside != x)):
        values[:, outside] += spline(inside[outside], nu=1).T * (x - inside)[outside]
    return values


_LEARNERS: dict[str, Callable[..., State]] = {"center": _center, "scale": _scale, "poly": _poly, "bs": _bs, "ns": _ns}
