"""`polytome plot`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import polytome
from polytome.api.fit import Fit
from polytome.api.frontend import uses_column
from polytome.cli.inputs import Files, ModelFile, Reading, check_outputs, require_ending
from polytome.cli.methods import PLOTS, find_method
from polytome.cli.options import OUTPUT, Options, with_options
from polytome.cli.pictures import PICTURE_ENDINGS, write_picture
from polytome.errors import OptionError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RESULTS = {"coef": None, "effects": Fit.marginal_effects, "predictions": Fit.predictions}
"""What is computed for each of several models."""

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

    `coef`, `effects` and `predictions` also take several model files, and draw them together.

    For example:

    ```
    polytome plot coef model.json --output coefficients.pdf
    polytome plot coef small.json large.json --exponentiate --numbers --output forest.png
    polytome plot predictions model.json anes96.csv --x income --output income.png
    ```
    """
    check_outputs([output], [model, *reading.paths(files)])
    require_ending(output, PICTURE_ENDINGS)
    if more := [path for path in files if path.lower().endswith(".json")]:
        data_files = [path for path in files if path not in more]
        write_picture(_several(name, [model, *more], data_files, options, reading), output)
        return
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


def _several(name: str, models: list[str], files: list[str], options: Options, reading: Reading) -> "Figure":
    if name not in _RESULTS:
        raise OptionError(f"The plot {name} shows one model. For several, choose {', '.join(_RESULTS)}.")
    method = _RESULTS[name]
    if name == "effects":
        options.read_as("terms", "variables")
    look = options.take(polytome.plot)
    asked = {} if method is None else options.take(method)
    options.take_all(polytome.plot, f"the plot {name} of several models")
    if name == "predictions" and not asked:
        raise OptionError("Say where to predict, as in `--at age=20,40,60,80`.")
    with reading.opened(files) as data:
        fits = [reading.load(path, data) for path in models]
        results = fits if method is None else [method(fit, **asked) for fit in fits]
    return polytome.plot(results, names=[Path(path).stem for path in models], **look)
