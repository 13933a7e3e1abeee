"""`polytome table`."""

from typing import Annotated, Literal

from cyclopts import Parameter

import polytome
from polytome.cli.inputs import ModelFile, Reading
from polytome.cli.options import OUTPUT, Options, with_options
from polytome.cli.output import Destination, Output


@with_options({"table": polytome.table})
def table(
    model: ModelFile,
    /,
    *more: Annotated[str, Parameter(name="MORE", help="Further model files.")],
    effects: Annotated[
        list[str] | None,
        Parameter(group="Options", help="Show marginal effects, on this data file that the models used."),
    ] = None,
    format: Annotated[
        Literal["text", "csv", "markdown", "latex", "html"], Parameter(group=OUTPUT, help="The default is `text`.")
    ] = "text",
    output: Output = None,
    options: Options,
    reading: Reading,
) -> None:
    """`--show none` and `--stars none` leave those out.

    For example:

    ```
    polytome table small.json large.json --names Small,Large
    polytome table pairs-*.json model.json --exponentiate --output table2.docx
    ```
    """
    destination = Destination.checked(format, output, [model, *more, *reading.paths(effects or ())])
    given = options.take_all(polytome.table, "table")
    level = {"level": given["level"]} if "level" in given else {}
    with reading.opened(effects or ()) as data:
        fits = [reading.load(path, data) for path in (model, *more)]
        shown = [fit.marginal_effects(**level) for fit in fits] if effects else fits
    destination.send([polytome.table(shown, **given)])
