"""Whether two tables in memory hold the very same values, which spares the slower checks that allow for rounding."""

from collections.abc import Collection

import numpy as np

from polytome.chunks.base import Chunks
from polytome.data.columns import Categorical, Column, DataTable, Numeric


def are_identical(first: Chunks[DataTable], second: Chunks[DataTable], names: Collection[str]) -> bool:
    """False proves nothing: the same rows may be elsewhere, in other chunks, or coded in another way."""
    if not (first.in_memory and second.in_memory):
        return False
    ones, others = (list(tables.results(lambda table: table)) for tables in (first, second))
    if len(ones) != len(others):
        return False
    return all(_same_tables(one, other, names) for one, other in zip(ones, others, strict=True))


def _same_tables(one: DataTable, other: DataTable, names: Collection[str]) -> bool:
    if one.rows != other.rows:
        return False
    return all(name in one.columns and name in other.columns and _same(one[name], other[name]) for name in names)


def _same(one: Column, other: Column) -> bool:
    if isinstance(one, Numeric) and isinstance(other, Numeric):
        return np.array_equal(one.values, other.values)
    if isinstance(one, Categorical) and isinstance(other, Categorical):
        return (one.labels, one.numbers) == (other.labels, other.numbers) and np.array_equal(one.codes, other.codes)
    return False
