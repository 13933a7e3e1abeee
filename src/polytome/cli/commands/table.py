"""`polytome table`."""

from collections.abc import Sequence
from typing import Annotated, Literal

import pandas as pd
from cyclopts import Parameter

import polytome
from polytome.api.fit import Fit
from polytome.cli.inputs import ModelFile, Reading
from polytome.cli.options import OUTPUT, Options, with_options
from polytome.cli.output import Destination, Output
from polytome.errors import OptionError


@with_options({"table": polytome.table})
def table(
    model: ModelFile,
    /,
    *more: Annotated[str, Parameter(name="MORE", help="Further model files.")],
    effects: Annotated[
        list[str] | None,
        Parameter(group="Options", help="Show marginal effects, on this data file that the models used."),
    ] = None,
    data: Annotated[
        list[str] | None,
        Parameter(group="Options", help="The data file that the models used, for `--unadjusted` and `--counts`."),
    ] = None,
    unadjusted: Annotated[
        bool, Parameter(group="Options", negative=(), help="Put each term's crude estimate before each model.")
    ] = False,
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
    polytome table model.json --data data.csv --unadjusted --layout wide --exponentiate --counts
    ```
    """
    files = effects or data or ()
    destination = Destination.checked(format, output, [model, *more, *reading.paths(files)])
    given = options.take_all(polytome.table, "table")
    if effects and (data or unadjusted):
        raise OptionError("--effects shows effects in place of coefficients. Leave out --data and --unadjusted.")
    if not data and (unadjusted or given.get("counts")):
        raise OptionError("--unadjusted and --counts need the models' rows. Name their file with --data.")
    level = {"level": given["level"]} if "level" in given else {}
    with reading.opened(files) as rows:
        fits = [reading.load(path, rows) for path in (model, *more)]
        shown: object = fits
        if effects:
            shown = [fit.marginal_effects(**level) for fit in fits]
        elif unadjusted:
            shown = _crude_and_adjusted(fits)
        result = polytome.table(shown, **given)
    destination.send([result])


def _crude_and_adjusted(fits: Sequence[Fit]) -> object:
    pairs: list[dict[str, Fit | pd.DataFrame]] = [{"Crude": fit.unadjusted(), "Adjusted": fit} for fit in fits]
    if len(pairs) == 1:
        return pairs
    names = [fit.name or f"Model {number}" for number, fit in enumerate(fits, 1)]
    return [{name: pair} for name, pair in zip(names, pairs, strict=True)]
