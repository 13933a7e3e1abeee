"""`polytome impute`."""

from typing import Annotated

from cyclopts import Parameter

import polytome
from polytome.api.frame_file import ENDINGS, write_frame
from polytome.cli.inputs import Files, MoreFiles, Reading, check_outputs, require_ending
from polytome.cli.options import OUTPUT, Options, with_options
from polytome.cli.pictures import PICTURE_ENDINGS, write_picture
from polytome.errors import OptionError


@with_options({"impute": polytome.impute})
def impute(
    file: Files,
    /,
    *more: MoreFiles,
    output: Annotated[
        str | None,
        Parameter(alias="-o", group=OUTPUT, help="A .parquet, .dta, .csv or .tsv file. By default CSV is printed."),
    ] = None,
    plot: Annotated[
        str | None,
        Parameter(group=OUTPUT, help="A .png, .pdf or .svg file for the chains, and observed against imputed values."),
    ] = None,
    options: Options,
    reading: Reading,
) -> None:
    """For example:

    ```
    polytome impute anes96.csv --columns income --m 5 --output completed.parquet
    ```
    """
    files = [file, *more]
    check_outputs([output, plot], reading.paths(files))
    require_ending(output, ENDINGS)
    require_ending(plot, PICTURE_ENDINGS)
    if reading.scheduler or reading.memory:
        raise OptionError("impute holds all rows in this machine's memory. Leave out --scheduler and --memory.")
    given = options.take_all(polytome.impute, "impute")
    with reading.opened(files) as data:
        completed = polytome.impute(data, **given)
    write_frame(completed, output)
    if plot is not None:
        write_picture(polytome.plot_imputation(completed), plot)
