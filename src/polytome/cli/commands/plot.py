"""`polytome plot`."""

from typing import Annotated

from cyclopts import Parameter

from polytome.api.fit import Fit
from polytome.api.frontend import uses_column
from polytome.cli.inputs import Files, ModelFile, Reading, check_outputs, require_ending
from polytome.cli.methods import PLOTS, find_method
from polytome.cli.options import OUTPUT, Options, with_options
from polytome.cli.pictures import PICTURE_ENDINGS, write_picture

Plot = Annotated[str, Parameter(name="PLOT", help=", ".join(f"`{name}`" for name in PLOTS) + ".")]


@with_options({name: getattr(Fit, method.name) for name, method in PLOTS.items()})
def plot(
    name: Plot,
    model: ModelFile,
    /,
    *files: Files,
    output: Annotated[str, Parameter(alias="-o", group=OUTPUT, help="A .png, .pdf or .svg file.")],
    options: Options,
    reading: Reading,
) -> None:
    """All but `coef` and `odds` need FILE, the data that the model was fitted on.

    For example:

    ```
    polytome plot coef model.json --output coefficients.pdf
    polytome plot predictions model.json anes96.csv --x income --output income.png
    ```
    """
    check_outputs([output], [model, *reading.paths(files)])
    require_ending(output, PICTURE_ENDINGS)
    method = getattr(Fit, find_method(PLOTS, name, "plot").name)
    if name == "effects":
        options.read_as("terms", "variables")
    given = options.take_all(method, f"the plot {name}")
    by = given.get("by", [])
    groups = [by] if isinstance(by, str) else by
    with reading.opened(files) as data:
        fit = reading.load(model, data)
        if not all(uses_column(fit, column) for column in groups):
            _, given["data"] = reading.load_for_averages(model, data, groups)
        figure = method(fit, **given)
    write_picture(figure, output)
