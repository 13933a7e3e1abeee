"""`polytome table1`."""

from typing import Annotated

from cyclopts import Parameter

import polytome
from polytome.api.fit import Fit
from polytome.cli.inputs import Files, MoreFiles, Reading
from polytome.cli.options import Options, with_options
from polytome.cli.output import Destination, Format, Output

Model = Annotated[
    str | None, Parameter(group="Options", help="A model file. Describe its variables, in the rows that it used.")
]


@with_options({"table1": polytome.table1})
def table1(
    file: Files,
    /,
    *more: MoreFiles,
    model: Model = None,
    format: Format = "text",
    output: Output = None,
    options: Options,
    reading: Reading,
) -> None:
    """`--medians all` gives every number a median, and `--compare none` leaves out the tests.

    For example:

    ```
    polytome table1 anes96.csv --columns age,education,income --by vote --medians income
    polytome table1 anes96.csv --model model.json --output table1.docx
    ```
    """
    files = [file, *more]
    destination = Destination.checked(format, output, [*filter(None, [model]), *reading.paths(files)])
    with reading.opened(files) as data:
        if model is None:
            table = polytome.table1(data, memory=reading.memory, **options.take_all(polytome.table1, "table1"))
        else:
            table = reading.load(model, data).table1(**options.take_all(Fit.table1, "a model's table1"))
    destination.send([table], table.frame)
