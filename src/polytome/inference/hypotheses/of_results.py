"""Tests, combinations and the covariance of the rows of a result, by the delta method."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import lapack

from polytome.arrays import Bools, Floats
from polytome.data.columns import label_of
from polytome.errors import FormulaError, LimitError, OptionError
from polytome.inference.estimates.frame import EstimateFrame, joint_of
from polytome.inference.estimates.joint import Joint
from polytome.inference.estimates.scales import DIFFERENCE, RATIO
from polytome.inference.estimates.table import EstimateTable
from polytome.inference.hypotheses.expressions import Labels, RowReader, Values
from polytome.inference.hypotheses.result import results_table

# A matrix of this many rows and columns takes 200 MB.
_MOST_COVARIANCE_ROWS = 5_000
# Where an error is a smaller share of those that went into it, they cancel exactly, as effects on all outcomes do.
_CANCELLED = 1e-10
# Further decimals of such a sum are rounding.
_CONSTANT_DECIMALS = 12
# A restriction follows from others if they leave no more than this share of its variance.
_LEAST_PIVOT = 1e-10
# Its estimate then has to follow from theirs too, within this many standard errors.
_SAME_ESTIMATE = 1e-3
_KEPT_ATTRIBUTES = (
    "model",
    "outcome",
    "quantity",
    "quantity_in_words",
    "outcomes_column",
    "nobs",
    "df",
    "variable_labels",
    "at",
    "by",
)


def _labels(frame: EstimateFrame) -> Labels:
    """Those of the key columns that the frame was made with, and still has."""
    names = [name for name in (frame._source.keys if frame._source else ()) if name in frame]
    return {name: [None if pd.isna(value) else label_of(value) for value in frame[name]] for name in names}


def _evaluated(frame: EstimateFrame, read: Callable[[RowReader], list[Values]]) -> tuple[list[Values], Joint, Bools]:
    """The expressions at the estimates, their joint variance, and which of them cannot vary."""
    rows, labels = joint_of(frame), _labels(frame)

    def transform(values: Floats) -> tuple[Floats, sparse.csr_array]:
        return _stacked(read(RowReader(labels, values)))

    parts = read(RowReader(labels, rows.values))
    joint = rows.transformed(transform)
    uncancelled = abs(_stacked(parts)[1]) @ rows.uncertainty().errors
    return parts, joint, joint.uncertainty().errors <= _CANCELLED * uncancelled


def _stacked(parts: Sequence[Values]) -> tuple[Floats, sparse.csr_array]:
    jacobian = sparse.csr_array(sparse.vstack([part.jacobian for part in parts]))
    return np.concatenate([part.values for part in parts]), jacobian


def combination_table(
    frame: EstimateFrame, expressions: Mapping[str, str], level: float, log_scale: bool
) -> pd.DataFrame:
    """`expressions` are by their names. One that names several rows gives several, under their labels."""
    if not expressions:
        raise OptionError("combination needs at least one expression, such as 'b2 - b1'.")
    parts, joint, constant = _evaluated(frame, lambda reader: list(map(reader.expression, expressions.values())))
    if log_scale and (joint.values < 0).any():
        raise OptionError("A combination is below zero, so it has no logarithm. Leave out `log_scale`.", "log_scale")
    keys: dict[str, list[str | None]] = {
        name: [label for part in parts for label in part.labels.get(name, [None] * len(part.values))]
        for name in _labels(frame)
        if any(name in part.labels for part in parts)
    }
    if "combination" in keys:
        keys["of"] = keys.pop("combination")
    names = [name for name, part in zip(expressions, parts, strict=True) for _ in part.values]
    about = {name: frame.attrs[name] for name in _KEPT_ATTRIBUTES if name in frame.attrs}
    about |= {option: [name for name in about[option] if name in keys] for option in ("at", "by") if option in about}
    if not log_scale and any("/" in text for text in expressions.values()):
        about["note"] = "Each test is of zero. To test a ratio against 1, give log_scale=True."
    scale = RATIO if log_scale else DIFFERENCE
    table = EstimateTable(
        {"combination": names, **keys}, joint, "combinations", _title("Combinations", frame), scale, about
    )
    numbers = table.numbers(level)
    numbers["std_error"][constant] = 0.0
    for name in ("estimate", "conf_low", "conf_high"):
        numbers[name][constant] = joint.values[constant].round(_CONSTANT_DECIMALS)
    numbers["statistic"][constant] = numbers["p_value"][constant] = np.nan
    return table.frame_with(numbers, level)


def _title(what: str, frame: pd.DataFrame) -> str:
    title = frame.attrs.get("title") or "estimates"
    return f"{what} of {title[0].lower()}{title[1:]}"


def wald_table(frame: EstimateFrame, restrictions: Sequence[str]) -> pd.DataFrame:
    if not restrictions:
        raise OptionError("wald needs at least one restriction, such as 'b1 = b2'.")
    hypothesis = ", ".join(restrictions)
    _, joint, constant = _evaluated(
        frame, lambda reader: [part for text in restrictions for part in reader.restrictions(text)]
    )
    _check_size(len(constant))
    errors = joint.uncertainty().errors
    if not np.isfinite(errors).all():
        raise OptionError(f"{hypothesis!r} cannot be tested: a part has no estimate or no error. Leave that part out.")
    if constant.all():
        raise FormulaError(f"{hypothesis!r} does not depend on the estimates, so there is nothing to test.")
    if (np.abs(joint.values[constant]) > _SAME_ESTIMATE * errors.max()).any():
        raise FormulaError(f"A restriction in {hypothesis!r} cannot hold, whatever the estimates. Leave it out.")
    test = _independent(joint.take(np.flatnonzero(~constant)), hypothesis).test_zero()
    if np.isnan(test.statistic):
        raise OptionError(f"{hypothesis!r} cannot be tested. {test.note} Test fewer rows.")
    return results_table(_title("Wald test", frame), {"hypothesis": [hypothesis]}, [test], "wald")


def _independent(joint: Joint, hypothesis: str) -> Joint:
    """Without the restrictions that others imply, such as the last of a predictor's effects on all outcomes."""
    covariance = joint.covariance()
    errors = np.sqrt(covariance.diagonal())
    correlation, scores = covariance / np.outer(errors, errors), joint.values / errors
    _, pivots, rank, _ = lapack.dpstrf(correlation, tol=_LEAST_PIVOT)
    kept, implied = np.sort(pivots[:rank] - 1), pivots[rank:] - 1
    expected = correlation[np.ix_(implied, kept)] @ np.linalg.solve(correlation[np.ix_(kept, kept)], scores[kept])
    if (np.abs(scores[implied] - expected) > _SAME_ESTIMATE).any():
        raise OptionError(
            f"{hypothesis!r} cannot be tested. Either its restrictions contradict each other, or they outnumber the "
            f"parameters or clusters that they rest on. Test at most {rank:,} of them."
        )
    return joint.take(kept)


def covariance_table(frame: EstimateFrame) -> pd.DataFrame:
    """Rows and columns have the frame's own index."""
    _check_size(len(frame))
    joint = joint_of(frame)
    matrix, unknown = joint.covariance(), np.isnan(joint.uncertainty().errors)
    matrix = np.where(unknown | unknown[:, None], np.nan, matrix)
    return pd.DataFrame(matrix, frame.index, frame.index, copy=False)


def _check_size(count: int) -> None:
    if count > _MOST_COVARIANCE_ROWS:
        raise LimitError(
            f"That needs the covariance of {count:,} rows, and the limit is {_MOST_COVARIANCE_ROWS:,}. Choose fewer."
        )
