"""One column at a glance."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from polytome.data.checks import no_answers
from polytome.data.columns import Categorical, DataTable, Numeric, label_of
from polytome.data.distinct import distinct_values
from polytome.data.missing_codes import means_no_answer
from polytome.data.unlabelled_codes import Span
from polytome.formula.preparation import categories_of

MOST_LISTED = 100
"""More values than this are not counted one by one."""
_BINS = 24


@dataclass(frozen=True)
class Variable:
    """A column's type and distribution."""

    name: str
    label: str
    type: Literal["numbers", "categories", "ranked"]
    rows: int
    missing: int
    distinct: int
    counts: dict[str, int]
    """The rows with each value, in order. It is empty if there are over 100 values."""
    suspects: tuple[str, ...]
    """The values that may stand for no answer."""
    notes: tuple[str, ...]
    """How the column was read."""
    histogram: tuple[int, ...] = ()
    """Of numbers: the rows in equal bins from `minimum` to `maximum`."""
    minimum: float = np.nan
    median: float = np.nan
    mean: float = np.nan
    maximum: float = np.nan
    whole: bool = False
    """Whether it holds whole numbers only."""
    zeros: int = 0


def variable_of(table: DataTable, name: str) -> Variable:
    column = table[name]
    gaps = column.missing()
    missing = 0 if gaps is None else int(gaps.sum())
    label = table.variable_labels.get(name, "")
    labelled = no_answers(table, name)
    suspects = labelled.labels if labelled else ()
    start = Variable(name, label, "numbers", table.rows, missing, 0, {}, suspects, table.notes)
    return _of_numbers(start, column) if isinstance(column, Numeric) else _of_categories(start, column)


def _of_categories(start: Variable, column: Categorical) -> Variable:
    if len(column.labels) <= MOST_LISTED:
        column = categories_of(column, start.name)
    rows = np.bincount(column.codes + np.intp(1), minlength=len(column.labels) + 1)[1:]
    distinct = int(np.count_nonzero(rows))
    counts = {column.labels[level]: int(rows[level]) for level in np.flatnonzero(rows) if distinct <= MOST_LISTED}
    suspects = tuple(label for label in counts if label in start.suspects or means_no_answer(label))
    ranked = column.kind == "ordered"
    return replace(
        start, type="ranked" if ranked else "categories", distinct=distinct, counts=counts, suspects=suspects
    )


def _of_numbers(start: Variable, column: Numeric) -> Variable:
    values = column.values[np.isfinite(column.values)]
    if not len(values):
        return start
    distinct = len(np.unique(values))
    counts: dict[str, int] = {}
    if distinct <= MOST_LISTED:
        codes, points = distinct_values(values)
        for point, count in zip(points, np.bincount(codes).tolist(), strict=True):
            label = column.value_labels.get(float(point), label_of(point))
            counts[label] = counts.get(label, 0) + count
    low, high = float(values.min()), float(values.max())
    places = (values - low) / (high - low or 1.0) * _BINS
    return replace(
        start,
        distinct=distinct,
        counts=counts,
        suspects=(*start.suspects, *Span.of(column, None, ()).suspects),
        histogram=tuple(np.bincount(places.astype(np.intp).clip(0, _BINS - 1), minlength=_BINS).tolist()),
        minimum=low,
        median=float(np.median(values)),
        mean=float(values.mean()),
        maximum=high,
        whole=bool((values == np.round(values)).all()),
        zeros=int(np.count_nonzero(values == 0)),
    )
