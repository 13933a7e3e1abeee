"""Results that have no estimates with intervals, such as tests: shown as they print, one under another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from polytome.errors import OptionError, suggestion
from polytome.inference.diagnostics.measures import MEASURE_LABELS
from polytome.report.labels import Namer, pieces_named
from polytome.report.results import is_result, result_table
from polytome.report.summary import measure_cell, measure_name
from polytome.report.tables.from_frame import frame_table
from polytome.report.tables.table import Cell, Row, Table


def has_estimates(frame: pd.DataFrame) -> bool:
    return {"estimate", "std_error", "conf_low", "conf_high"} <= set(frame.columns)


def plain_table(
    frames: Sequence[pd.DataFrame],
    names: Sequence[str | None],
    digits: int | None,
    rename: Mapping[str, str],
    labels: bool,
    title: str,
    notes: Sequence[str],
) -> Table:
    frame = frames[0] if list(names) == [None] else _stacked(frames, names)
    if all(set(each.index) <= set(MEASURE_LABELS) and each.shape[1] == 1 for each in frames):
        table = _measures_table(frames, names)
    elif is_result(frame):
        table = result_table(frame, digits)
    else:
        table = frame_table(frame, frame.attrs.get("title", ""), digits=digits)
    shown = {cell.text for row in (*table.header, *table.rows) for cell in row.cells if not cell.values}
    for name in set(rename) - shown:
        raise OptionError(f"rename names {name!r}, which is not shown. {suggestion(name, sorted(shown))}", "rename")
    sources = [each.attrs.get("variable_labels", {}) for each in frames if labels]
    namer = Namer.of(sources, rename)
    terms = {str(term) for term in frame.get("term", ())}
    names_shown = {term: namer.whole(pieces_named(term)) for term in terms} | dict(rename)

    def renamed(row: Row) -> Row:
        return replace(row, cells=tuple(map(renamed_cell, row.cells)))

    def renamed_cell(cell: Cell) -> Cell:
        return cell if cell.values else replace(cell, text=names_shown.get(cell.text, cell.text))

    return replace(
        table,
        header=tuple(map(renamed, table.header)),
        rows=tuple(map(renamed, table.rows)),
        title=title or table.title,
        notes=(*table.notes, *notes),
    )


def _measures_table(frames: Sequence[pd.DataFrame], names: Sequence[str | None]) -> Table:
    """Those of `Fit.stats`, side by side."""
    header = Row((Cell("Measure"), *(Cell(name or "Value") for name in names)))
    rows = tuple(
        Row((Cell(measure_name(str(key), False)), *(measure_cell(str(key), value) for value in values)))
        for key, values in pd.concat(frames, axis=1).iterrows()
    )
    return Table((header,), rows, (False, *[True] * len(frames)))


def _stacked(frames: Sequence[pd.DataFrame], names: Sequence[str | None]) -> pd.DataFrame:
    """With a first column that says which frame each row is from."""
    titles = [frame.attrs.get("title") for frame in frames]
    if len(set(titles)) < len(titles) or None in titles:
        titles = [f"Result {number}" for number in range(1, len(frames) + 1)]
    parts = []
    for frame, name, title in zip(frames, names, titles, strict=True):
        part = pd.DataFrame(frame) if frame.index.dtype.kind in "iu" else pd.DataFrame(frame).reset_index()
        parts.append(part.assign(**{"": name or title}))
    keys = list(dict.fromkeys(["", *(key for frame in frames for key in frame.attrs.get("keys", ()))]))
    stacked = pd.concat(parts, ignore_index=True)
    stacked = stacked[list(dict.fromkeys([*(key for key in keys if key in stacked), *stacked.columns]))]
    first, *others = (frame.attrs for frame in frames)
    shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    stacked.attrs = {**shared, "keys": keys}
    return stacked
