"""Reading a file."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import pandas as pd

from polytome.options import reading
from polytome.options.declare import declared
from polytome.readers.formats.registry import open_file
from polytome.readers.options import AS_FOUND, ReadOptions
from polytome.readers.read import read_frame

READING_OPTIONS = tuple(field.name for field in fields(ReadOptions))


@declared
def read(
    path: reading.DataFile,
    *,
    columns: reading.Columns = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    missing: reading.Missing = None,
    header_row: reading.HeaderRow = None,
    skip_rows: reading.SkipRows = None,
    skip_footer: reading.SkipFooter = None,
    catalog: reading.Catalog = None,
) -> pd.DataFrame:
    """Read a file of data as a pandas frame. Fitting the frame gives what fitting the path gives.

    Variable labels, the codes behind value labels, and notes on what was read as missing are in the frame's `attrs`.

    Examples
    --------
    >>> pt.datasets.anes96().to_csv("anes96.csv", sep=";", index=False)
    >>> data = pt.read("anes96.csv", columns=["vote", "age"])
    """
    source = open_file(path, reading_options(locals()))
    return read_frame(source, [columns] if isinstance(columns, str) else columns)


def reading_options(arguments: Mapping[str, Any]) -> ReadOptions:
    """The options for reading, from among the arguments of a public function."""
    given = {name: arguments[name] for name in READING_OPTIONS if arguments.get(name) is not None}
    return ReadOptions(**given) if given else AS_FOUND
