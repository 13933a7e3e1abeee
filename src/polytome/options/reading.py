"""The options that say what the data are, and how a file is read."""

import os
from collections.abc import Hashable, Iterable, Sequence
from typing import Annotated, Literal, TypeAlias

from polytome.options.declare import Option
from polytome.options.kinds import COLUMN, FilePath, Number, Whole

READING = "Reading the data"

Path: TypeAlias = Annotated[str | os.PathLike[str], FilePath()]
Column: TypeAlias = Annotated[str, COLUMN]
Count: TypeAlias = Annotated[int, Whole(0)]
Positive: TypeAlias = Annotated[float, Number(above=0)]

Data: TypeAlias = Annotated[
    object,
    Option(
        "A pandas, polars or Dask frame, an Arrow table, a dict of columns, or a file, pattern or folder.",
        words="a table or a path",
    ),
]
DataFile: TypeAlias = Annotated[Path, Option("The file. Its ending says its format.")]
Columns: TypeAlias = Annotated[
    str | Sequence[str] | None, Option("The columns to take. By default all.", example=["age", "income"])
]

Sheet: TypeAlias = Annotated[
    str | Count | None, Option("A workbook's sheet, by name or by position from 0.", topic=READING)
]
Encoding: TypeAlias = Annotated[
    str | None, Option("The encoding of text that is not UTF-8.", example="cp1250", topic=READING)
]
Separator: TypeAlias = Annotated[str | None, Option("The character between fields, or 'tab'.", topic=READING)]
Decimal: TypeAlias = Annotated[
    Literal[".", ","] | None, Option("The decimal mark. The other mark then separates thousands.", topic=READING)
]
Missing: TypeAlias = Annotated[
    Iterable[Hashable] | Hashable,
    Option(
        "The values that mean missing in every column, in place of the usual ones.",
        example=["-99", "Refused"],
        topic=READING,
    ),
]
HeaderRow: TypeAlias = Annotated[
    Annotated[int, Whole(1)] | None, Option("The row with the column names, counting from 1.", topic=READING)
]
SkipRows: TypeAlias = Annotated[
    Count | None, Option("How many rows under the column names are not data.", topic=READING)
]
SkipFooter: TypeAlias = Annotated[
    Count | None,
    Option("How many rows at the end are not data. 0 keeps a last row that looks like totals.", topic=READING),
]
Catalog: TypeAlias = Annotated[Path | None, Option("The .sas7bcat file with a SAS file's value labels.", topic=READING)]
Memory: TypeAlias = Annotated[
    str | Annotated[int, Number(above=0)] | None,
    Option("The size, or bytes, above which files are streamed.", example="4GB", topic=READING),
]
