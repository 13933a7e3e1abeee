"""Making a fit's rows its own. A table may only view the user's arrays, which the user is free to change later."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks, InMemory
from polytome.chunks.block_sizes import BLOCK_ROWS
from polytome.chunks.threads import map_blocks
from polytome.data.columns import Column, DataTable, Numeric
from polytome.design.encoding import Design
from polytome.design.matrix import Matrix

R = TypeVar("R")

_FEWEST_ROWS_TO_DEFER = 30_000
"""With fewer, copying every column takes no time worth saving."""


def owned(tables: Chunks[DataTable]) -> Chunks[DataTable]:
    """The tables with columns of their own. Those on disk or on a cluster have them already."""
    return tables.map(_copied) if tables.in_memory else tables


def owned_beside(
    tables: Chunks[DataTable], matrices: Chunks[Matrix], design: Design, other_uses: Collection[str]
) -> Chunks[DataTable]:
    """As `owned`, but a large table's plain quantities are not copied until they are needed.

    Their design matrices hold them too, so copying them at once would double the memory of a fit and add half to its
    time. `other_uses` names the columns that the model needs apart from its right side.
    """
    if not tables.in_memory or tables.reduce(len) < _FEWEST_ROWS_TO_DEFER:
        return owned(tables)
    features = plain_features(design, other_uses)
    pairs = zip(tables.results(lambda table: table), matrices.results(lambda matrix: matrix), strict=True)
    return _Deferred([_Borrowed(table, matrix, design, features) for table, matrix in pairs])


def _copied(table: DataTable) -> DataTable:
    if table.owner is None:
        return table
    return replace(table, columns={name: _copy_of(table, name) for name in table.columns}, owner=None)


def _copy_of(table: DataTable, name: str) -> Column:
    # Choosing some of the rows has copied them.
    return table[name].copy() if table.positions is None else table[name]


def plain_features(design: Design, other_uses: Collection[str] = ()) -> dict[str, int]:
    """The feature of each column that is a term as it stands, and enters no transform or condition."""
    schema = design.schema
    uses = Counter(name for variable in schema.variables.values() for name in variable.columns)
    uses.update(other_uses)
    refined = {feature for step in design.basis.refinements for feature in step.features.tolist()}
    features = {}
    for term in schema.terms:
        variable, *others = term.variables
        is_quantity = not others and variable.name not in schema.levels
        if is_quantity and variable.column and uses[variable.column] == 1 and term.start not in refined:
            features[variable.column] = term.start
    return features


class _Borrowed:
    """A table whose plain quantities are still the user's, beside the design matrix that shows what they were."""

    def __init__(self, table: DataTable, matrix: Matrix, design: Design, features: Mapping[str, int]) -> None:
        self.table, self.matrix, self.design = table, matrix, design
        kinds = table.take(slice(0))
        self.features = {name: feature for name, feature in features.items() if isinstance(kinds[name], Numeric)}
        self.copies: dict[str, Column] = {}
        if table.owner is not None:
            self.copies = {name: _copy_of(table, name) for name in table.columns if name not in self.features}

    def owned(self) -> DataTable:
        if self.table.owner is None:
            return self.table
        columns = {**self.copies, **{name: self._as_fitted(name) for name in self.features}}
        return replace(self.table, columns={name: columns[name] for name in self.table.columns}, owner=None)

    def _as_fitted(self, name: str) -> Numeric:
        """A copy of the column. Values that have changed since the fit are restored, to within rounding."""
        column, feature = _copy_of(self.table, name), self.features[name]
        assert isinstance(column, Numeric)
        values, basis = column.values, self.design.basis
        centre, scale = basis.centres[feature], basis.scales[feature]
        encoded: Floats = self.matrix.dense[np.searchsorted(self.design.storage.dense, feature)]

        def differ(rows: slice) -> Bools:
            with np.errstate(all="ignore"):
                return (values[rows] - centre) * scale != encoded[rows]

        changed = np.flatnonzero(np.concatenate([np.zeros(0, bool), *map_blocks(differ, len(values), BLOCK_ROWS)]))
        fitted = encoded[changed] / scale + centre
        # Whole numbers, such as those of an indicator, come back exactly.
        whole = np.rint(fitted)
        values[changed] = np.where((whole - centre) * scale == encoded[changed], whole, fitted)
        return column


class _Deferred(Chunks[DataTable]):
    """Tables in memory that take their own copies when they are first used."""

    in_memory = True

    def __init__(self, borrowed: Sequence[_Borrowed]) -> None:
        self.borrowed = borrowed

    @cached_property
    def tables(self) -> InMemory[DataTable]:
        return InMemory([table.owned() for table in self.borrowed])

    def map(self, function: Callable[[DataTable], R]) -> Chunks[R]:
        return self.tables.map(function)

    def results(self, function: Callable[[DataTable], R]) -> Iterator[R]:
        return self.tables.results(function)
