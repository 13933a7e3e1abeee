"""Results on standard output, in each format."""

import io
import json
import math
import sys
from collections.abc import Sequence
from typing import Annotated, Literal

import pandas as pd
from cyclopts import Parameter

from polytome.api.declarations import parameters_of
from polytome.api.fit import Fit
from polytome.api.frontend import Table, frame_table, inert, printable
from polytome.cli import messages
from polytome.cli.options import OUTPUT

Format = Annotated[
    Literal["text", "csv", "json", "markdown", "latex", "html"],
    Parameter(group=OUTPUT, help="`csv` and `json` give the bare table, at full precision. The default is `text`."),
]
DIGITS = parameters_of(Fit.summary)["digits"]
"""For commands that print a frame, which Python would not round."""
BARE = ("csv", "json")


def emit(text: str, for_people: bool = True) -> None:
    """Text for people is in the terminal's encoding. object other is UTF-8, so that no label is lost."""
    if not for_people and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if sys.stdout.isatty() and sys.stderr.isatty():
        messages.shown.append(text)
    print(printable(text).removesuffix("\n"), flush=True)


def emit_tables(tables: Sequence[Table], format: str) -> None:
    texts = [repr(table) if format == "text" else getattr(table, f"to_{format}")() for table in tables]
    emit("\n\n".join(texts), format == "text")


def emit_frame(frame: pd.DataFrame, format: str, title: str = "", digits: int | None = None) -> None:
    if format == "json":
        emit(as_json(frame), False)
    elif format == "csv":
        emit(frame_as_csv(frame), False)
    else:
        notes: list[str] = []
        if "note" in frame:
            # Sentences are too wide for a column.
            notes = list(dict.fromkeys(filter(None, frame["note"].dropna())))
            frame = frame.drop(columns="note")
        emit_tables([frame_table(frame, title, notes, digits=digits)], format)


def records(frame: pd.DataFrame) -> list[dict[str, object]]:
    """JSON has no NaN or infinity, so the first is null, and the second the text "Infinity" or "-Infinity"."""

    def plain(value: object) -> object:
        if isinstance(value, float) and not math.isfinite(value):
            return None if math.isnan(value) else json.dumps(value)
        return value

    return [{name: plain(value) for name, value in row.items()} for row in frame.to_dict("records")]


def as_json(frame: pd.DataFrame) -> str:
    return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in records(frame)) + "\n]"


def frame_as_csv(frame: pd.DataFrame) -> str:
    cells = frame.map(lambda value: inert(value) if isinstance(value, str) else value)
    return cells.to_csv(index=False, header=[inert(str(name)) for name in frame.columns], lineterminator="\n")
