"""Laying two fits' rows side by side, once it is shown that they are the same."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable, Numeric, Origin
from polytome.data.numerals import number_in
from polytome.design.identical import are_identical
from polytome.design.sample import column_numbers
from polytome.engine.variance.totals import Values
from polytome.errors import DataError, LimitError, OptionError
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.sketches import Hashes, first_places, sketch

_PURPOSE = "compare"
_DESIGN = {
    **{name: name for name in ("weights", "weight_type", "cluster", "strata", "fpc", "single_psu", "imputation")},
    "second_cluster": "cluster",
    "replication": "replicates",
}
"""What says how the rows were sampled: each field of a specification, and its option."""
_BUCKETS = 16
# Sketches of the same rows differ by the rounding of sums taken in another order, which is far below this share.
_SAME = 1e-9
# The second fit's values are held for all rows, even if the rows themselves are not. So many take 1.6 GB.
_MOST_NUMBERS = 200_000_000
_ADVICE = "Fit the model that loses more rows first, and give it to the other as sample=."


def require_same_design(first: Fitted[Model], second: Fitted[Model]) -> None:
    one, other = first.model.specification, second.model.specification
    for field, option in _DESIGN.items():
        if getattr(one, field) != getattr(other, field):
            raise OptionError(f"The two fits differ in `{option}`. Give both the same, as they share one sample.")
    if one.cluster:
        return
    groups = [set(fit.model.independent_groups(_PURPOSE)) for fit in (first, second)]
    if first.model.unit != second.model.unit or groups[0] != groups[1]:
        unit = first.model.unit or second.model.unit
        raise OptionError(f"Only one of the fits groups its rows by {unit!r}. Give both cluster={unit!r}.")


def require_same_rows(first: Fitted[Model], second: Fitted[Model]) -> None:
    """They have to agree, row by row, in every column that both read and neither recodes."""
    counts = first.row_counts.used, second.row_counts.used
    if counts[0] != counts[1]:
        raise DataError(f"The fits use {counts[0]:,} and {counts[1]:,} rows, and have to use the same. {_ADVICE}")
    recoded = {*first.model.specification.recode, *second.model.specification.recode}
    names = [name for name in first.model.selection.columns if name in second.model.selection.columns]
    names = [name for name in names if name not in recoded]
    if not are_identical(first.rows(_PURPOSE).tables, second.rows(_PURPOSE).tables, names):
        _require_same_values(first, second, names)
    if not _same_places(first, second):
        raise DataError(f"The fits use different rows of the data, though equally many. {_ADVICE}")


def _require_same_values(first: Fitted[Model], second: Fitted[Model], names: list[str]) -> None:
    replication = first.model.specification.replication
    replicates = {} if replication is None else {name: place for place, name in enumerate(replication.columns)}
    one, other = (
        sketch(fit.rows(_PURPOSE).tables, _BUCKETS, partial(_sums, names, replicates)) for fit in (first, second)
    )
    for name, own, others in zip(names, one, other, strict=True):
        if np.abs(own - others).max() > _SAME * np.abs(own).max():
            raise DataError(f"The fits' rows, or their order, differ in {name!r}. {_ADVICE}")


def _sums(names: list[str], replicates: Mapping[str, int], table: DataTable, hashes: Hashes) -> Floats:
    def numbers(name: str) -> Floats:
        if table.replicates is not None and name in replicates:
            return table.replicates.values(np.array([replicates[name]]))[0]
        return _as_numbers(table, name)

    return np.array([hashes.sums(numbers(name)) for name in names]).reshape(len(names), hashes.size)


def _as_numbers(table: DataTable, name: str) -> Floats:
    """A number for each row that goes with its value, however the column is coded."""
    column = table[name]
    if isinstance(column, Numeric):
        return np.nan_to_num(np.arcsinh(column.values, dtype=float))
    numbers = column.numbers or [number for label in column.labels if (number := number_in(label)) is not None]
    if len(numbers) == len(column.labels):
        keys = np.arcsinh(np.array(numbers, float))
    else:
        keys = pd.util.hash_array(np.array(column.labels, object)) / 2.0**64
    return np.append(keys, 0.0)[column.codes]


def _same_places(first: Fitted[Model], second: Fitted[Model]) -> bool:
    """Where both read one table of the same length, whether they left out the same rows of it."""
    samples = first.rows(_PURPOSE), second.rows(_PURPOSE)
    lengths = [list(sample.source.results(len)) for sample in samples]
    if lengths[0] != lengths[1] or sum(lengths[0]) == first.row_counts.used:
        return True
    one, other = (sketch(sample.tables, _BUCKETS, _place_sums) for sample in samples)
    return bool(np.abs(one - other).max() <= _SAME * np.abs(one).max())


def _place_sums(table: DataTable, hashes: Hashes) -> Floats:
    return hashes.sums(np.arange(table.rows) if table.positions is None else table.positions)


def beside(first: Fitted[Model], second: Fitted[Model], values: Values, count: int) -> tuple[Chunks[DataTable], Values]:
    """The first fit's rows, and a function that gives for any of them the second fit's `count` values."""
    if count * second.row_counts.used > _MOST_NUMBERS:
        raise LimitError(
            f"That would compare {count:,} effects on {second.row_counts.used:,} rows, and the limit on their product "
            f"is {_MOST_NUMBERS:,}. Compare fewer variables at a time."
        )
    parts = second.rows(_PURPOSE).tables.results(lambda table: values(table) if table.rows else np.zeros((count, 0)))
    found = np.concatenate(list(parts), axis=1)
    tables = first.rows(_PURPOSE).tables
    place = max(first.model.selection.columns, key=len) + " place"
    return tables.view(partial(_with_places, place, first_places(tables))), partial(_at_places, place, found)


def _with_places(place: str, start_of: Mapping[tuple[Origin, ...], int], table: DataTable) -> DataTable:
    return table.with_columns({place: Numeric(start_of[table.origins] + np.arange(table.rows, dtype=float))})


def _at_places(place: str, found: Floats, table: DataTable) -> Floats:
    places: Ints = column_numbers(table, place).astype(np.intp)
    return found[:, places]
