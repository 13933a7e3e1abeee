"""`polytome predict`."""

from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

import polytome
from polytome.api import frontend
from polytome.api.declarations import parameters_of
from polytome.api.fit import Fit
from polytome.api.predict_file import Written, predict_file
from polytome.cli.inputs import Files, ModelFile, MoreFiles, Reading, check_outputs
from polytome.cli.messages import say
from polytome.cli.options import GROUP, OUTPUT, Options, with_options
from polytome.errors import OptionError

_RESIDUAL = replace(parameters_of(Fit.residuals)["kind"], name="residuals")
_RESIDUALS_HELP = (
    f"{', '.join(f'`{kind}`' for kind in _RESIDUAL.choices)} or `none`. By default the first, if possible."
)


@with_options({"predict": Fit.predict}, [GROUP])
def predict(
    model: ModelFile,
    file: Files,
    /,
    *more: MoreFiles,
    output: Annotated[
        str | None,
        Parameter(alias="-o", group=OUTPUT, help="A .csv, .tsv, .parquet or .dta file. By default CSV is printed."),
    ] = None,
    residuals: Annotated[str | None, Parameter(group="Options", help=_RESIDUALS_HELP)] = None,
    options: Options,
    reading: Reading,
) -> None:
    """For example:

    ```
    polytome predict model.json new.csv --output probabilities.csv
    polytome predict model.json "claims/*.parquet" --output scored.parquet --memory 1GB
    ```
    """
    files = [file, *more]
    check_outputs([output], [model, *reading.paths(files)])
    if reading.scheduler:
        raise OptionError("predict streams the files on this machine. Leave out --scheduler.")
    if residuals not in (None, "none"):
        _RESIDUAL.checked(residuals)
    group = options.take(Fit.for_group)
    given = options.take_all(Fit.predict, "predict")

    def write(fit: Fit) -> Written:
        fit = fit.for_group(**group) if group else fit
        return predict_file(
            fit, files, output, residuals=residuals, memory=reading.memory, reading=reading.options, **given
        )

    try:
        written = write(polytome.load(model))
    except OptionError as error:
        if error.option != "groups":
            raise
        written = write(_with_groups(model, files, reading))
    if written.unknown:
        say(f"{written.unknown:,} of {written.rows:,} rows have no prediction, as a value is missing or undetermined.")


def _with_groups(model: str, files: list[str], reading: Reading) -> Fit:
    """The groups' effects, which the model file lacks, can be found again from the rows that were fitted."""
    with reading.opened(files) as data:
        if fit := frontend.with_own_rows(model, data, reading.memory):
            return fit
    raise OptionError(
        "The model file holds no groups, and their effects cannot be found from these rows. Fit it again with "
        "--save-groups."
    )
