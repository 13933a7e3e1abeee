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

    The first line that is not plain ASCII decides a text file's encoding. A Stata file from before version 14 is read
    as Windows-1252. In text files and workbooks, values lose their outer spaces, error cells are read as their text,
    and a column's type is decided over all its rows.

    From a workbook the first visible sheet is read, unless it has one column or at most ten rows and a larger sheet
    follows. In an R workspace `sheet` chooses a data frame, row names are left out, and factors read far faster than
    text. In Stata, SPSS, SAS and R files, a column with a date past the year 9999 is read as the stored numbers, with a
    note.

    In a survey export, SurveyMonkey's questions with several columns are named 'Question - Part'. Several answers in
    one cell, such as '1,2,3', are one label. A box that was not ticked is missing where the export leaves its cell
    empty, and `notna()` turns such a column into yes and no.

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
