"""`polytome effects`."""

from typing import Annotated

from cyclopts import Parameter

from polytome.api.declarations import parameters_of
from polytome.api.fit import Fit
from polytome.cli.inputs import Files, ModelFile, Reading
from polytome.cli.methods import EFFECTS, find_method
from polytome.cli.options import Options, with_options
from polytome.cli.output import DIGITS, Destination, Format, Output

_SHOWN = ", ".join(f"`{name}`" for name in EFFECTS)
Show = Annotated[str, Parameter(group="Options", help=f"What to compute: {_SHOWN}. The default is the first.")]


@with_options({name: getattr(Fit, method.name) for name, method in EFFECTS.items()}, [DIGITS])
def effects(
    model: ModelFile,
    /,
    *files: Files,
    show: Show = "effects",
    format: Format = "text",
    output: Output = None,
    options: Options,
    reading: Reading,
) -> None:
    """For example:

    ```
    polytome effects model.json anes96.csv
    polytome effects model.json anes96.csv --variables age --change sd --by vote --output effects.docx
    polytome effects model.json anes96.csv --show predictions --at age=30,60
    polytome effects choice.json travel_mode.csv --show shares --scale cost:air=1.1
    ```
    """
    method = getattr(Fit, find_method(EFFECTS, show, "result").name)
    destination = Destination.checked(format, output, [model, *reading.paths(files)])
    digits = options.take(Fit.summary, ["digits"])
    if "terms" in parameters_of(method):
        options.read_as("variables", "terms")
    given = options.take_all(method, f"--show {show}")
    if show == "predictions":
        # Averages, and not a prediction for each row, which is what `polytome predict` gives.
        given.setdefault("at", {})
    with reading.opened(files) as data:
        fit, others = reading.load_for_averages(model, data, given.get("by", ()))
        if "data" in parameters_of(method):
            given["data"] = others
        destination.send_frame(method(fit, **given), EFFECTS[show].title, **digits)
