"""A whole frame as a file, with its labels and their order where the format holds them."""

import sys

import pandas as pd
import pyarrow as pa

from polytome.api.row_files import ENDINGS as STREAMED_ENDINGS
from polytome.api.row_files import OutputRows, write_rows
from polytome.api.stata_file import write_stata
from polytome.data.atomic_write import atomic_write
from polytome.errors import listing, warn

ENDINGS = (*STREAMED_ENDINGS, ".dta")


def write_frame(frame: pd.DataFrame, output: str | None) -> None:
    """With no `output`, CSV goes to standard output."""
    if output is None:
        write_rows([_as_text(frame)], sys.stdout.buffer, ".csv", None)
        return
    with atomic_write(output) as temporary, temporary.open("wb") as stream:
        if output.lower().endswith(".dta"):
            write_stata(frame, stream)
        elif output.lower().endswith((".parquet", ".pq")):
            frame.to_parquet(stream, index=False)
        else:
            write_rows([_as_text(frame)], stream, output, None)


def _as_text(frame: pd.DataFrame) -> OutputRows:
    if labelled := [name for name, kind in frame.dtypes.items() if isinstance(kind, pd.CategoricalDtype)]:
        warn(f"A text file does not keep the order of the categories of {listing(labelled)}. A .parquet file does.")
    return OutputRows(pa.Table.from_pandas(frame, preserve_index=False), {})
