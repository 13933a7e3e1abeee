"""What the command line and the app need besides the public names. Users' programs should not rely on it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from polytome.api.fit import Fit
from polytome.api.load import load
from polytome.api.reading import reading_options
from polytome.api.result import Result
from polytome.chunks.watching import Cancelled, Watch, watched
from polytome.data.atomic_write import atomic_write
from polytome.data.console import printable
from polytome.data.names import match_name
from polytome.data.numerals import is_identifier, number_in
from polytome.readers.frames import open_source
from polytome.readers.load import files_on_cluster
from polytome.readers.paths import find_files
from polytome.report import results as printed
from polytome.report.measures import measures_frame, measures_table
from polytome.report.tables.csv import inert
from polytome.report.tables.from_frame import frame_table
from polytome.report.tables.html import STYLE as TABLE_STYLE
from polytome.report.tables.html import as_html
from polytome.report.tables.table import ENDINGS as TABLE_ENDINGS
from polytome.report.tables.table import Table, save_tables
from polytome.storage import attach

__all__ = [
    "TABLE_ENDINGS",
    "TABLE_STYLE",
    "Cancelled",
    "Result",
    "Table",
    "Watch",
    "as_html",
    "files_named",
    "frame_table",
    "inert",
    "left_rows_out",
    "measures_frame",
    "measures_table",
    "number_or_label",
    "opened",
    "printable",
    "refused_methods",
    "result_table",
    "row_notes",
    "save_tables",
    "uses_column",
    "watched",
    "with_own_rows",
    "write_file",
]

_OF_SOME_MODELS = frozenset(
    {"contrasts", "test_combine", "test_iia", "test_parallel", "test_nests", "plot_odds"}
    | {"shares", "elasticities", "willingness_to_pay", "individual_coefficients", "check_draws"}
    | {"logsums", "consumer_surplus", "held_out"}
    | {"class_shares", "class_probabilities", "compare_classes"}
    | {"random_effects", "plot_random_effects", "icc", "test_variances", "absorbed_effects"}
)


def files_named(paths: Sequence[str]) -> list[Path]:
    """Every file that these paths, patterns and folders stand for."""
    return list(find_files(paths))


@contextmanager
def opened(paths: Sequence[str], options: Mapping[str, object], scheduler: str | None) -> Iterator[object]:
    """The files as `data` for any function. With no options they stay paths, which a fit reads as it read its own."""
    if scheduler:
        with files_on_cluster(paths, scheduler, reading_options(options)) as source:
            yield source
    elif options:
        yield open_source(list(paths), reading_options(options))
    else:
        yield list(paths)


def result_table(result: Result, digits: int | None) -> Table:
    """The table that it prints as, with all its rows."""
    return printed.result_table(result, digits)


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Write the file whole or not at all."""
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def number_or_label(text: str) -> int | float | str:
    """What the text would be as the cell of a file. A code such as 007 stays text."""
    number = None if is_identifier(text) else number_in(text)
    if number is None:
        return text
    return int(number) if number.is_integer() else number


def with_own_rows(model: str, data: object, memory: str | None) -> Fit | None:
    """The saved model with its rows, or None if these data are other rows."""
    try:
        return load(model, data, memory=memory)
    except attach.OtherRowsError:
        return None


def uses_column(fit: Fit, name: str) -> bool:
    return bool(match_name(name, fit._fitted.model.selection.columns))


def refused_methods(fit: Fit) -> frozenset[str]:
    """Of the methods that belong to some models only, those that this one lacks."""
    model = fit._fitted.model
    offers = model.offers
    of_categories = set() if model.diagnostics(fit._fitted).categories else {"confusion", "auc", "plot_roc"}
    return _OF_SOME_MODELS - offers - {f"plot_{name}" for name in offers} | of_categories


def left_rows_out(fit: Fit) -> bool:
    return bool(fit._fitted.row_counts.dropped())


def row_notes(fit: Fit) -> list[str]:
    """What the printed fit says of the rows that it left out, and of how they were read."""
    row_counts = fit._fitted.row_counts
    return [*(f"Left out: {rows}." for rows in row_counts.dropped()), *row_counts.notes]
