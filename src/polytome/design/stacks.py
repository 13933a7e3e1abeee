"""Imputed data sets that stand one under another, numbered by a column."""

import operator
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from polytome.arrays import Array, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import Categorical, Column, DataTable, label_of
from polytome.data.distinct import distinct_values
from polytome.data.names import MARKER, in_expression
from polytome.data.numerals import number_in
from polytome.design.sample import Selection, kept
from polytome.errors import DataError, LimitError, OptionError

MARKERS = frozenset({MARKER, "_mi_m", "_mj", "Imputation_", ".imp", "_Imputation_"})
"""The columns that `impute`, Stata (mi and ice), SPSS, mice and SAS write."""
MOST_DATA_SETS = 1_000
ONLY_SET = ""
"""The label of data that are not imputed."""
_ORIGINAL = "0"
_MOST_NAMED = 8
# A stack may have lost a few rows to a filter on imputed values.
_LIKE_SIZES = 0.9
# Rows that line up agree wherever they were observed, and rows in another order agree only by chance.
_LEAST_AGREEMENT = 0.3

DataSets = dict[str, Chunks[DataTable]]
"""By their labels, in order."""


def named_sets(labels: Sequence[str]) -> str:
    """As in "data sets 1, 2 and 5"."""
    if len(labels) == 1:
        return f"data set {labels[0]}"
    last = labels[-1] if len(labels) <= _MOST_NAMED else f"{len(labels) - _MOST_NAMED + 1:,} more"
    return f"data sets {', '.join(labels[: min(len(labels), _MOST_NAMED) - 1])} and {last}"


def data_sets(source: Chunks[DataTable], selection: Selection) -> DataSets:
    """The completed data sets, without the original rows. Data with no `imputation` are their own only set."""
    name = selection.specification.imputation
    if name is None:
        return {ONLY_SET: source}
    sizes, gaps = source.reduce(partial(_tally, name))
    labels = _in_order(sizes)
    original = 0
    if _ORIGINAL in labels and _is_original(name, gaps, labels):
        labels.remove(_ORIGINAL)
        original = sizes[_ORIGINAL]
    sets = {label: one_set(source, name, label) for label in labels}
    if selection.subset and name in selection.subset.columns:
        sets = {label: rows for label, rows in sets.items() if rows.reduce(partial(_rows_inside, selection))}
    if len(sets) < 2:
        found = f"only {named_sets(list(sets))}" if sets else "no completed data set"
        raise DataError(
            f"{name!r} has {found}, and pooling needs two or more. See `impute`, or leave out `imputation`."
        )
    _require_one_size(name, {label: sizes[label] for label in sets}, original)
    return sets


def one_set(source: Chunks[DataTable], name: str, label: str) -> Chunks[DataTable]:
    rows = partial(_rows_of, name, label)
    return source.map(rows) if source.in_memory else source.view(rows)


def _coded(column: Column) -> tuple[Ints, list[str]]:
    """A data set goes by its number, whatever label a file gives that."""
    if isinstance(column, Categorical):
        return column.codes, list(map(label_of, column.numbers) if column.numbers else column.labels)
    codes, values = distinct_values(column.values)
    return codes, list(map(label_of, values))


def _rows_of(name: str, label: str, table: DataTable) -> DataTable:
    codes, labels = _coded(table[name])
    rows = np.flatnonzero(codes == labels.index(label)) if label in labels else np.zeros(0, np.intp)
    return replace(table.take(rows), owner=None)


def _rows_inside(selection: Selection, table: DataTable) -> int:
    return table.rows - selection.choose(table)[2].outside_subset


def _tally(name: str, table: DataTable) -> tuple[Counter[str], Counter[str]]:
    """The rows of each data set, and its gaps."""
    codes, labels = _coded(table[name])
    if (codes < 0).any():
        row = table.row_number(int(codes.argmin()))
        raise DataError(f"{name!r} is missing in row {row:,}, so the row is in no data set. Number it, or remove it.")
    sizes = np.bincount(codes, minlength=len(labels))
    if np.count_nonzero(sizes) > MOST_DATA_SETS + 1:
        raise LimitError(
            f"{name!r} has {np.count_nonzero(sizes):,} values, and the limit is {MOST_DATA_SETS:,} data sets. "
            "`imputation` names the column that numbers the data sets, not the rows."
        )
    gaps = np.zeros(len(labels), np.int64)
    for column in table.columns.values():
        if (is_gap := column.missing()) is not None:
            gaps += np.bincount(codes[is_gap], minlength=len(labels))
    return _counter(labels, sizes), _counter(labels, gaps)


def _counter(labels: Sequence[str], counts: Ints) -> Counter[str]:
    return Counter({label: count for label, count in zip(labels, counts.tolist(), strict=True) if count})


def _in_order(labels: Collection[str]) -> list[str]:
    return sorted(labels, key=lambda label: (number_in(label) or 0.0, len(label), label))


def _is_original(name: str, gaps: Counter[str], labels: Sequence[str]) -> bool:
    """Other programs always give the original rows the number 0, but a Python user may count data sets from 0."""
    others = [gaps[label] for label in labels if label != _ORIGINAL]
    return (name in MARKERS and name != MARKER) or gaps[_ORIGINAL] > max(others, default=0)


def _require_one_size(name: str, sizes: dict[str, int], original: int) -> None:
    by_size: dict[int, list[str]] = {}
    for label, size in sizes.items():
        by_size.setdefault(size, []).append(label)
    if len(by_size) > 1:
        groups = sorted(by_size.items(), key=lambda group: len(group[1]))[:_MOST_NAMED]
        found = "; ".join(f"{size:,} rows in {named_sets(labels)}" for size, labels in groups)
        raise DataError(
            f"The data sets that {name!r} numbers differ in size: {found}. Each needs every row, so remove rows with "
            "`subset`, and not from the stacked data."
        )
    if original > (size := next(iter(by_size))):
        raise DataError(
            f"The original data ({name} = 0) have {original:,} rows, but each imputed data set has {size:,}, as in "
            "Stata's mlong style, which repeats only the incomplete rows. Run `mi convert flong` and save the file "
            "again. If rows were removed on purpose, remove the original data too."
        )


def markers_among(names: Sequence[str], selection: Selection) -> list[str]:
    """The columns that may number imputed data sets, in a fit that does not pool. A term of the formula is no such."""
    spec = selection.specification
    if spec.imputation:
        return []
    return [name for name in names if name in MARKERS and not (name in selection.needed and name in spec.formula)]


def refuse_unpooled(name: str, source: Chunks[DataTable], selection: Selection) -> None:
    """Taking copies of the same people for more people would make every error far too small."""
    if source.reduce(lambda table: table[name].missing() is not None):
        return
    used = source.view(lambda raw: kept(raw, selection.choose(raw)[1]))
    if len(labels := _in_order(used.reduce(partial(_labels_in, name), operator.or_))) < 2:
        return
    if name == MARKER and not _is_stack(source, name):
        return
    first = next(label for label in labels if label != _ORIGINAL)
    column = in_expression(name)
    raise OptionError(
        f"The rows are those of {len(labels):,} imputed data sets, which {name!r} numbers. Fitted as one, their errors "
        f"would be far too small. Pool them with imputation={name!r}, or fit one with "
        f"subset='{column} == {first}'. If the column means something else, rename it.",
        "imputation",
    )


def _labels_in(name: str, table: DataTable) -> set[str]:
    codes, labels = _coded(table[name])
    return {labels[code] for code in np.flatnonzero(np.bincount(codes))}


def _is_stack(source: Chunks[DataTable], name: str) -> bool:
    """A plain word may also name a flag or a method, but these are not numbered 1, 2, ... in like sizes."""
    labels = source.reduce(partial(_labels_in, name), operator.or_) - {_ORIGINAL}
    if not 2 <= len(labels) <= MOST_DATA_SETS or not all(label.isdecimal() for label in labels):
        return False
    sizes = source.reduce(lambda table: _tally(name, table)[0])
    return min(sizes[label] for label in labels) >= _LIKE_SIZES * max(sizes[label] for label in labels)


def are_aligned(first: DataTable, second: DataTable) -> bool:
    """Whether two data sets seem to hold their rows in the same order, by Cohen's kappa over their columns."""
    kappas = []
    for name in first.columns:
        left, right = _compared(first[name]), _compared(second[name])
        by_chance = np.mean(left == np.random.default_rng(0).permutation(right))
        if by_chance < 1 and (left != left[:1]).any():
            kappas.append((np.mean(left == right) - by_chance) / (1 - by_chance))
    return not kappas or bool(np.mean(kappas) > _LEAST_AGREEMENT)


def _compared(column: Column) -> Array:
    return column.codes if isinstance(column, Categorical) else np.nan_to_num(column.values, nan=np.inf)
