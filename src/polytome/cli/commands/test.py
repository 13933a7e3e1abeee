"""`polytome test`."""

from typing import Annotated

from cyclopts import Parameter

import polytome
from polytome.api.fit import Fit
from polytome.api.frontend import measures_frame, measures_table
from polytome.cli.inputs import Files, ModelFile, Reading
from polytome.cli.methods import TESTS, find_method
from polytome.cli.options import Options, with_options
from polytome.cli.output import DIGITS, Destination, Format, Output, emit
from polytome.errors import OptionError

_OF_TWO_FITS = ("lr", "compare")
_FUNCTIONS = {name: getattr(polytome if name in _OF_TWO_FITS else Fit, method.name) for name, method in TESTS.items()}

Expression = Annotated[
    list[str] | None,
    Parameter(
        group="Options",
        help="For `wald`, a restriction (repeatable); for `combination`, a sum.",
        allow_leading_hyphen=True,
    ),
]


@with_options(_FUNCTIONS, [DIGITS])
def test(
    name: Annotated[str, Parameter(name="TEST", help=", ".join(f"`{name}`" for name in TESTS) + ".")],
    model: ModelFile,
    /,
    *files: Files,
    expression: Expression = None,
    against: Annotated[
        str | None, Parameter(group="Options", help="For `lr` and `compare`, the second model file.")
    ] = None,
    format: Format = "text",
    output: Output = None,
    options: Options,
    reading: Reading,
) -> None:
    """Most tests need FILE, the data that the model was fitted on. `held-out` takes other choices.

    For example:

    ```
    polytome test diagnose model.json anes96.csv
    polytome test terms model.json anes96.csv
    polytome test wald model.json --expression "[Republican]age = [Independent]age"
    polytome test lr model.json anes96.csv --against smaller.json
    polytome test compare smaller.json anes96.csv --against model.json --variable age
    ```
    """
    title = find_method(TESTS, name, "test").title
    _check_arguments(name, expression, against)
    models = [model] if against is None else [model, against]
    destination = Destination.checked(format, output, [*models, *reading.paths(files)])
    digits = options.take(Fit.summary, ["digits"])
    given = options.take_all(_FUNCTIONS[name], f"the test {name}")
    with reading.opened(files) as data:
        if name == "held-out" and data is not None:
            # These rows are not the fit's own.
            given["data"], data = data, None
        fits = [reading.load(path, data) for path in models]
        result = _FUNCTIONS[name](*fits, *(expression or ()), **given)
    if name == "diagnose":
        destination.send([result.table()], result.frame)
    elif name == "explain" and destination == Destination():
        emit(repr(result))
    elif name == "explain":
        destination.send_frame(result.frame, title, **digits)
    elif name in ("stats", "held-out"):
        destination.send([measures_table(result, title, **digits)], measures_frame(result))
    elif name == "confusion":
        destination.send_frame(result.reset_index(allow_duplicates=True), title, **digits)
    else:
        destination.send_frame(result, title, **digits)


def _check_arguments(name: str, expression: list[str] | None, against: str | None) -> None:
    for flag, value, tests in (("expression", expression, ("wald", "combination")), ("against", against, _OF_TWO_FITS)):
        if value is None and name in tests:
            raise OptionError(f"The test {name} needs --{flag}.")
        if value is not None and name not in tests:
            raise OptionError(f"The test {name} takes no --{flag}.")
    if name == "combination" and len(expression or ()) > 1:
        raise OptionError("The test combination takes one --expression.")
