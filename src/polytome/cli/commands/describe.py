"""`polytome describe`."""

import json
from typing import Annotated, Literal, get_args

from cyclopts import Parameter

import polytome
from polytome.cli.inputs import Files, MoreFiles, Reading
from polytome.cli.options import OUTPUT, Options, with_options
from polytome.cli.output import Destination, Format, Output, emit, records

DescriptionPart = Literal["columns", "numbers", "frequencies", "correlations", "by_outcome"]


@with_options({"describe": polytome.describe})
def describe(
    file: Files,
    /,
    *more: MoreFiles,
    part: Annotated[
        DescriptionPart | None, Parameter(group=OUTPUT, help="One table, in full. In CSV the default is `columns`.")
    ] = None,
    format: Format = "text",
    output: Output = None,
    options: Options,
    reading: Reading,
) -> None:
    """For example:

    ```
    polytome describe anes96.csv --outcome party
    polytome describe anes96.csv --columns age,income --part numbers --format csv
    ```
    """
    destination = Destination.checked(format, output, reading.paths([file, *more]))
    given = options.take_all(polytome.describe, "describe")
    with reading.opened([file, *more]) as data:
        found = polytome.describe(data, memory=reading.memory, **given)
    if part is not None or format == "csv":
        destination.send_frame(getattr(found, part or "columns"))
    elif format == "json":
        parts = {name: records(getattr(found, name)) for name in get_args(DescriptionPart)}
        emit(json.dumps(parts, ensure_ascii=False, indent=1), False)
    else:
        destination.send(found.tables())
