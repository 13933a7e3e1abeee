"""`polytome effects`."""

from typing import Annotated

from cyclopts import Parameter

from polytome.api.declarations import parameters_of
from polytome.api.fit import Fit
from polytome.api.frontend import Result
from polytome.cli.inputs import Files, ModelFile, Reading
from polytome.cli.methods import EFFECTS, find_method
from polytome.cli.options import GROUP, Options, with_options
from polytome.cli.output import DIGITS, Destination, Format, Output
from polytome.errors import OptionError

_SHOWN = ", ".join(f"`{name}`" for name in EFFECTS)
Show = Annotated[str, Parameter(group="Options", help=f"What to compute: {_SHOWN}. The default is the first.")]
Combination = Annotated[
    list[str] | None,
    Parameter(
        group="Options",
        help="Show this function of the result's rows in its place (repeatable). Name rows by their labels, as in "
        "`[age=60] / [age=30]`, or by position, as in `b2 - b1`.",
        allow_leading_hyphen=True,
    ),
]
Wald = Annotated[
    list[str] | None,
    Parameter(
        group="Options",
        help="Test this restriction on the result's rows, such as `b1 = b2` (repeatable).",
        allow_leading_hyphen=True,
    ),
]
_LOG_SCALE = parameters_of(Result.combination)["log_scale"]


@with_options({name: getattr(Fit, method.name) for name, method in EFFECTS.items()}, [DIGITS, _LOG_SCALE, GROUP])
def effects(
    model: ModelFile,
    /,
    *files: Files,
    show: Show = "effects",
    combination: Combination = None,
    wald: Wald = None,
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
    polytome effects model.json anes96.csv --change sd --wald "age = income"
    polytome effects model.json anes96.csv --combination "age / income"
    polytome effects choice.json travel_mode.csv --show shares --scale cost:air=1.1
    ```
    """
    method = getattr(Fit, find_method(EFFECTS, show, "result").name)
    destination = Destination.checked(format, output, [model, *reading.paths(files)])
    digits = options.take(Fit.summary, ["digits"])
    if "terms" in parameters_of(method):
        options.read_as("variables", "terms")
    if "variable" in parameters_of(method):
        options.read_as("variables", "variable")
    else:
        options.read_as("variable", "variables")
    of_combination = options.take(Result.combination, ["log_scale", "adjust", "level"]) if combination else {}
    group = options.take(Fit.for_group)
    given = options.take_all(method, f"--show {show}")
    if show == "predictions":
        # Averages, and not a prediction for each row, which is what `polytome predict` gives.
        given.setdefault("at", {})
    with reading.opened(files) as data:
        fit, others = reading.load_for_averages(model, data, given.get("by", ()))
        if "data" in parameters_of(method):
            given["data"] = others
        result = method(fit.for_group(**group) if group else fit, **given)
    if (combination or wald) and not isinstance(result, Result):
        raise OptionError(f"The rows of --show {show} have no covariance, so they cannot be combined or tested.")
    if combination:
        result = result.combination(combination, **of_combination)
    if wald:
        result = result.wald(wald)
    destination.send_frame(result, EFFECTS[show].title, **digits)
