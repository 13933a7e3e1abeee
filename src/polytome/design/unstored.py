"""A design matrix for streamed rows that keeps no second copy of their numbers.

Writing a column to disk takes longer than centring it again in every pass, a block at a time.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Floats
from polytome.data.columns import DataTable, Numeric
from polytome.design.borrowed import plain_features
from polytome.design.encoding import Design
from polytome.design.matrix import Matrix


class _Source(NamedTuple):
    """A dense feature is (values - centre) * scale."""

    values: Array
    centre: float = 0.0
    scale: float = 1.0


class _Unstored(Matrix):
    def __init__(self, matrix: Matrix, sources: Sequence[_Source]) -> None:
        self.__dict__.update(storage=matrix.storage, cells=matrix.cells, multipliers=matrix.multipliers)
        self.sources = sources

    def __len__(self) -> int:
        return len(self.sources[0].values)

    @cached_property
    def dense(self) -> Floats:
        return self.dense_rows(slice(None))

    def dense_rows(self, rows: Array | slice) -> Floats:
        columns = [source.values[rows] for source in self.sources]
        dense = np.empty((1 + len(columns), len(columns[0])))
        dense[0] = 1.0
        for feature, column, source in zip(dense[1:], columns, self.sources, strict=True):
            np.subtract(column, source.centre, out=feature, dtype=float)
            feature *= source.scale
        return dense


def without_copies(matrix: Matrix, design: Design, table: DataTable) -> Matrix:
    """The same matrix, which points at the table's own column wherever a feature is one."""
    names = {feature: name for name, feature in plain_features(design).items()}
    if type(matrix) is not Matrix or not names.keys() & set(design.storage.dense.tolist()):
        return matrix
    sources = []
    for feature, stored in zip(design.storage.dense[1:].tolist(), matrix.dense[1:], strict=True):
        if feature in names and isinstance(column := table[names[feature]], Numeric):
            sources.append(_Source(column.values, design.basis.centres[feature], design.basis.scales[feature]))
        else:
            sources.append(_Source(stored))
    return _Unstored(matrix, sources)
