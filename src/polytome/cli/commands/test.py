"""`polytome test`."""

from typing import Annotated

from cyclopts import Parameter

import polytome
from polytome.api.fit import Fit
from polytome.cli.inputs import Files, ModelFile, Reading
from polytome.cli.methods import TESTS, find_method
from polytome.cli.options import Options, with_options
from polytome.cli.output import BARE, DIGITS, Format, emit, emit_frame, emit_tables
from polytome.errors import OptionError

_FUNCTIONS = {name: getattr(polytome if name == "lr" else Fit, method.name) for name, method in TESTS.items()}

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
    against: Annotated[str | None, Parameter(group="Options", help="For `lr`, the other model file.")] = None,
    format: Format = "text",
    options: Options,
    reading: Reading,
) -> None:
    """Most tests need FILE, the data that the model was fitted on.

    For example:

    ```
    polytome test diagnose model.json anes96.csv
    polytome test terms model.json anes96.csv
    polytome test wald model.json --expression "[Republican]age = [Independent]age"
    polytome test lr model.json anes96.csv --against smaller.json
    ```
    """
    title = find_method(TESTS, name, "test").title
    _check_arguments(name, expression, against)
    digits = options.take(Fit.summary, ["digits"])
    given = options.take_all(_FUNCTIONS[name], f"the test {name}")
    with reading.opened(files) as data:
        fits = [reading.load(path, data) for path in (model, against) if path is not None]
        result = _FUNCTIONS[name](*fits, *(expression or ()), **given)
    if name == "diagnose" and format not in BARE:
        emit_tables([result.table()], format)
    elif name == "explain" and format == "text":
        emit(repr(result))
    elif name in ("diagnose", "explain"):
        emit_frame(result.frame, format, title, **digits)
    elif name == "stats":
        emit_frame(result.rename_axis("measure").reset_index(), format, title, **digits)
    elif name == "confusion":
        emit_frame(result.reset_index(allow_duplicates=True), format, title, **digits)
    else:
        emit_frame(result, format, title, **digits)


def _check_arguments(name: str, expression: list[str] | None, against: str | None) -> None:
    for flag, value, tests in (("expression", expression, ("wald", "combination")), ("against", against, ("lr",))):
        if value is None and name in tests:
            raise OptionError(f"The test {name} needs --{flag}.")
        if value is not None and name not in tests:
            raise OptionError(f"The test {name} takes no --{flag}.")
    if name == "combination" and len(expression or ()) > 1:
        raise OptionError("The test combination takes one --expression.")
