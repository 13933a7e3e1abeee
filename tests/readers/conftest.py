import math

import pytest

from polytome import read
from polytome.data.checks import recode_and_check
from polytome.data.columns import Numeric
from polytome.readers.frames import open_source


def _cells(column):
    if isinstance(column, Numeric):
        return [None if math.isnan(value) else value for value in column.values.tolist()]
    return [column.labels[code] if code >= 0 else None for code in column.codes]


@pytest.fixture(scope="session")
def cells():
    """A column as a list of numbers or labels, with None for missing."""
    return _cells


@pytest.fixture(scope="session")
def settled():
    """The settled columns as lists. A path is also taken through `read`, which must change nothing."""

    def load(data, names=None, **options):
        source = open_source(data)
        names = source.names if names is None else names
        table = recode_and_check(source.load(names), **options)
        values = {name: _cells(column) for name, column in table.columns.items()}
        if hasattr(data, "suffix"):
            again = recode_and_check(open_source(read(data)).load(names), **options)
            assert {name: _cells(column) for name, column in again.columns.items()} == values
            assert (again.notes, again.variable_labels) == (table.notes, table.variable_labels)
            for name in names:
                for detail in ("kind", "numbers", "value_labels"):
                    assert getattr(again[name], detail, None) == getattr(table[name], detail, None)
        return values

    return load
