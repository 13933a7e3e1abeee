"""Imputed data sets that are given as a list of frames."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polytome.chunks.base import InMemory
from polytome.data.columns import DataTable, Numeric, Origin
from polytome.data.names import MARKER, match_name
from polytome.errors import DataError
from polytome.readers.common_types import joined, unified
from polytome.readers.source import Source


class Stacked(Source):
    """Several tables as one, with a column that numbers them from 1."""

    numbering = MARKER

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self.names = (*(name for name in sources[0].names if name != MARKER), MARKER)

    def load(self, names: Sequence[str]) -> DataTable:
        own = [name for name in names if name != MARKER]
        tables = []
        for number, source in enumerate(self.sources, 1):
            for name in own:
                if match_name(name, self.names) and not match_name(name, source.names):
                    raise DataError(f"Data set {number} has no column {name!r}. Give them all the same columns.")
            table = source.load(own)
            if MARKER in names:
                table = table.with_columns({MARKER: Numeric(np.full(table.rows, number))})
            tables.append(replace(table, origins=(Origin(0, f"data set {number}", 0),)))
        stacked = joined(unified(InMemory(tables)).results(lambda table: table))
        indexes = [table.index for table in tables if table.index is not None]
        return replace(stacked, index=indexes[0].append(indexes[1:])) if len(indexes) == len(tables) else stacked
