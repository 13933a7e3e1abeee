"""Results on standard output or in a file, in each format."""

import io
import json
import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
from cyclopts import Parameter

from polytome.api.declarations import parameters_of
from polytome.api.fit import Fit
from polytome.api.frontend import TABLE_ENDINGS, Result, Table, frame_table, inert, printable, result_table, save_tables
from polytome.cli import messages
from polytome.cli.inputs import check_outputs, require_ending
from polytome.cli.options import OUTPUT
from polytome.errors import OptionError

Format = Annotated[
    Literal["text", "csv", "json", "markdown", "latex", "html"],
    Parameter(group=OUTPUT, help="`csv` and `json` give the bare table, at full precision. The default is `text`."),
]
Output = Annotated[
    str | None,
    Parameter(alias="-o", group=OUTPUT, help="Write the table to a .docx, .xlsx, .tex, .html, .md, .csv or .txt file."),
]
DIGITS = parameters_of(Fit.summary)["digits"]
"""For commands that print a frame, which Python would not round."""
BARE = ("csv", "json")


def emit(text: str, for_people: bool = True) -> None:
    """Text for people is in the terminal's encoding. Any other is UTF-8, so that no label is lost."""
    if not for_people and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if sys.stdout.isatty() and sys.stderr.isatty():
        messages.shown.append(text)
    print(printable(text).removesuffix("\n"), flush=True)


@dataclass(frozen=True)
class Destination:
    """Where a command's result goes: to standard output in some format, or to a file in that of its ending."""

    format: str = "text"
    output: str | None = None

    @classmethod
    def checked(
        cls, format: str, output: str | None, inputs: Iterable[str | Path], others: Sequence[str | None] = ()
    ) -> "Destination":
        """Refuse, before any long work, what cannot be written. `others` are the command's further outputs."""
        check_outputs([output, *others], inputs)
        require_ending(output, TABLE_ENDINGS)
        if output is not None and format != "text":
            raise OptionError("The ending of --output decides its format. Leave out --format.")
        return cls(format, output)

    @property
    def is_bare(self) -> bool:
        """Whether it takes a frame's own columns and numbers."""
        return self.format in BARE

    def send(self, tables: Sequence[Table], frame: pd.DataFrame | None = None) -> None:
        """`frame` holds the same numbers, for the bare formats."""
        if self.output is not None:
            save_tables(tables, self.output)
        elif self.is_bare and frame is not None:
            self.send_frame(frame)
        else:
            texts = [
                repr(table) if self.format == "text" else getattr(table, f"to_{self.format}")() for table in tables
            ]
            emit("\n\n".join(texts), self.format == "text")

    def send_frame(self, frame: pd.DataFrame, title: str = "", digits: int | None = None) -> None:
        if self.is_bare:
            emit(as_json(frame) if self.format == "json" else frame_as_csv(frame), False)
            return
        if isinstance(frame, Result):
            self.send([result_table(frame, digits)])
            return
        notes: list[str] = []
        if "note" in frame:
            # Sentences are too wide for a column.
            notes = list(dict.fromkeys(filter(None, frame["note"].dropna())))
            frame = frame.drop(columns="note")
        self.send([frame_table(frame, title, notes, digits=digits)])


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
    rows = [
        [inert(value) if isinstance(value, str) else value for value in row] for row in frame.astype(object).to_numpy()
    ]
    # With a type of its own, a column would turn a count among other numbers into a float.
    cells = pd.DataFrame(rows, columns=range(frame.shape[1]), dtype=object)
    return cells.to_csv(index=False, header=[inert(str(name)) for name in frame.columns], lineterminator="\n")
