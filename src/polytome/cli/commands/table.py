"""`polytome table`."""

from typing import Annotated, Any, Literal

from cyclopts import Parameter

import polytome
from polytome.cli.inputs import AS_FOUND, ModelFile, Reading, check_outputs, require_ending
from polytome.cli.labels import by_name, label_list, unescaped, value_of
from polytome.cli.output import OUTPUT, Digits, Exponentiate, Level, emit_tables
from polytome.errors import OptionError

Texts = list[str] | None


def table(
    model: ModelFile,
    /,
    *more: Annotated[str, Parameter(name="MORE", help="Further model files.")],
    names: Annotated[Texts, Parameter(help="The headings of the models, as in `Small,Large`.")] = None,
    title: Annotated[str, Parameter(help="The title.")] = "",
    show: Annotated[
        Literal["se", "ci", "statistic", "p", "none"], Parameter(help="What stands under an estimate.")
    ] = "se",
    stars: Annotated[str | None, Parameter(help="The cut-offs, as in `0.1,0.05,0.01`, or `none`.")] = None,
    terms: Annotated[Texts, Parameter(help="The terms to show, in order.")] = None,
    omit: Annotated[Texts, Parameter(help="Terms to leave out.")] = None,
    rename: Annotated[Texts, Parameter(help="What to show for a name, as in `ed=Education`. Repeatable.")] = None,
    stats: Annotated[Texts, Parameter(help="The measures of fit, as in `nobs,aic`.")] = None,
    row: Annotated[Texts, Parameter(help="A further line, as in `Controls=No,Yes`. Repeatable.")] = None,
    note: Annotated[Texts, Parameter(help="A note under the table. Repeatable.")] = None,
    reference: Annotated[bool, Parameter(negative="--no-reference", help="Show reference levels.")] = True,
    labels: Annotated[bool, Parameter(negative="--no-labels", help="Show the data's variable labels.")] = True,
    effects: Annotated[Texts, Parameter(help="Show marginal effects, on this data file that the models used.")] = None,
    exponentiate: Exponentiate = False,
    level: Level = None,
    digits: Digits = None,
    format: Annotated[
        Literal["text", "csv", "markdown", "latex", "html"], Parameter(group=OUTPUT, help="The default is `text`.")
    ] = "text",
    output: Annotated[
        str | None, Parameter(alias="-o", group=OUTPUT, help="Write .docx, .xlsx, .tex, .html, .md, .csv or .txt.")
    ] = None,
    reading: Reading = AS_FOUND,
) -> None:
    """Put saved models side by side.

    For example:

    ```
    polytome table small.json large.json --names Small,Large
    polytome table pairs-*.json model.json --exponentiate --output table2.docx
    ```
    """
    from polytome.report.tables.table import ENDINGS

    check_outputs([output], [model, *more, *reading.paths(effects or ())])
    require_ending(output, ENDINGS)
    if output is not None and format != "text":
        raise OptionError("The ending of --output decides its format. Leave out --format.")
    level = 0.95 if level is None else level
    with reading.opened(effects or ()) as data:
        fits = [polytome.load(path, data=data, memory=reading.memory) for path in (model, *more)]
        shown = [fit.marginal_effects(level=level) for fit in fits] if effects else fits
    lists = {"names": names, "terms": terms, "omit": omit, "stats": stats}
    options: dict[str, Any] = {key: label_list(*texts) for key, texts in lists.items() if texts}
    if stars is not None:
        options["stars"] = stars != "none" and list(map(value_of, label_list(stars)))
    result = polytome.table(
        shown,
        title=title,
        show=None if show == "none" else show,
        rename=by_name(rename or (), "--rename ed=Education", unescaped) or None,
        rows=by_name(row or (), "--row Controls=No,Yes", label_list) or None,
        notes=note,
        reference=reference,
        labels=labels,
        exponentiate=exponentiate,
        level=level,
        digits=digits,
        **options,
    )
    if output is None:
        emit_tables([result], format)
    else:
        result.save(output)
