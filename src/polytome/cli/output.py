"""Results on standard output, in each format."""

from __future__ import annotations

import io
import json
import math
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from polytome.cli import messages
from polytome.data.console import printable

if TYPE_CHECKING:
    from polytome.report.tables.table import Table

OUTPUT = Group("Output", sort_key=5)
Format = Annotated[
    Literal["text", "csv", "json", "markdown", "latex", "html"],
    Parameter(group=OUTPUT, help="`csv` and `json` give the bare table, at full precision. The default is `text`."),
]
Level = Annotated[float | None, Parameter(group=OUTPUT, help="The level of intervals. The default is 0.95.")]
Digits = Annotated[int | None, Parameter(group=OUTPUT, help="The number of decimals.")]
Exponentiate = Annotated[bool, Parameter(group=OUTPUT, help="Show odds, relative-risk or rate ratios.")]
BARE = ("csv", "json")


def emit(text: str, for_people: bool = True) -> None:
    """Text for people is in the terminal's encoding. Any other is UTF-8, so that no label is lost."""
    if not for_people and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if sys.stdout.isatty() and sys.stderr.isatty():
        messages.shown.append(text)
    print(printable(text).removesuffix("\n"), flush=True)


def emit_tables(tables: Sequence[Table], format: str) -> None:
    texts = [repr(table) if format == "text" else getattr(table, f"to_{format}")() for table in tables]
    emit("\n\n".join(texts), format == "text")


def emit_frame(frame: Any, format: str, title: str = "", digits: int | None = None) -> None:
    if format == "json":
        emit(as_json(frame), False)
    elif format == "csv":
        emit(as_csv(frame), False)
    else:
        from polytome.report.tables.from_frame import frame_table

        notes: list[str] = []
        if "note" in frame:
            # Sentences are too wide for a column.
            notes, frame = list(dict.fromkeys(filter(None, frame["note"].dropna()))), frame.drop(columns="note")
        emit_tables([frame_table(frame, title, notes, digits=digits)], format)


def records(frame: Any) -> list[dict[str, Any]]:
    """JSON has no NaN or infinity, so the first is null, and the second the text "Infinity" or "-Infinity"."""

    def plain(value: Any) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            return None if math.isnan(value) else json.dumps(value)
        return value

    return [{name: plain(value) for name, value in row.items()} for row in frame.to_dict("records")]


def as_json(frame: Any) -> str:
    return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in records(frame)) + "\n]"


def as_csv(frame: Any) -> str:
    from polytome.report.tables.spreadsheet import inert

    cells = frame.map(lambda value: inert(value) if isinstance(value, str) else value)
    return cells.to_csv(index=False, header=[inert(str(name)) for name in frame.columns], lineterminator="\n")
