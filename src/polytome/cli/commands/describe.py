"""`polytome describe`."""

import json
from typing import Annotated, Literal, get_args

from cyclopts import Parameter

import polytome
from polytome.cli.inputs import AS_FOUND, Files, Reading
from polytome.cli.labels import label_list
from polytome.cli.output import Format, emit, emit_frame, emit_tables, records

Part = Literal["columns", "numbers", "frequencies", "correlations", "by_outcome"]


def describe(
    file: Files,
    /,
    *more: Annotated[str, Parameter(show=False)],
    columns: Annotated[list[str] | None, Parameter(help="The columns, as in `age,income`. By default all.")] = None,
    outcome: Annotated[str | None, Parameter(help="Also count each factor by this column.")] = None,
    weights: Annotated[str | None, Parameter(help="A column of frequencies.")] = None,
    weight_type: Annotated[str | None, Parameter(help="`frequency`.")] = None,
    part: Annotated[Part | None, Parameter(help="One table, in full. In CSV the default is `columns`.")] = None,
    format: Format = "text",
    reading: Reading = AS_FOUND,
) -> None:
    """Summarise the columns of a file: missing values, means, spread, frequencies and correlations.

    For example:

    ```
    polytome describe anes96.csv --outcome party
    polytome describe anes96.csv --columns age,income --part numbers --format csv
    ```
    """
    with reading.opened([file, *more]) as data:
        names = label_list(*columns) if columns else None
        found = polytome.describe(
            data, names, outcome=outcome, weights=weights, weight_type=weight_type, memory=reading.memory
        )
    if part is not None or format == "csv":
        emit_frame(getattr(found, part or "columns"), format)
    elif format == "json":
        parts = {name: records(getattr(found, name)) for name in get_args(Part)}
        emit(json.dumps(parts, ensure_ascii=False, indent=1), False)
    else:
        emit_tables(found.tables(), format)
