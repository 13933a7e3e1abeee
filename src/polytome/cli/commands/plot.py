"""`polytome plot`."""

import io
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import polytome
from polytome.cli.commands.results import At, Texts, call, scenario, with_rows
from polytome.cli.inputs import AS_FOUND, Files, ModelFile, Reading, check_outputs, require_ending
from polytome.cli.labels import by_name, label_list, unescaped, value_of
from polytome.cli.output import OUTPUT, Exponentiate, Level
from polytome.data.atomic_write import atomic_write


def plot(
    name: Annotated[
        Literal["coef", "predictions", "effects", "odds", "fit"], Parameter(name="PLOT", help="What to draw.")
    ],
    model: ModelFile,
    /,
    *files: Files,
    output: Annotated[str, Parameter(alias="-o", group=OUTPUT, help="A .png, .pdf or .svg file.")],
    x: Annotated[str | None, Parameter(name="--x", help="For `predictions`, the column along the axis.")] = None,
    by: Annotated[str | None, Parameter(help="For `predictions`, a curve for each group of this column.")] = None,
    values: Annotated[str | None, Parameter(help="For `predictions`, the values along the axis.")] = None,
    at: At = None,
    terms: Annotated[Texts, Parameter(help="The terms to show, in order.")] = None,
    omit: Annotated[Texts, Parameter(help="Terms to leave out.")] = None,
    outcomes: Annotated[Texts, Parameter(help="The outcomes to show.")] = None,
    rename: Annotated[Texts, Parameter(help="What to show for a name, as in `ed=Education`. Repeatable.")] = None,
    exponentiate: Exponentiate = False,
    level: Level = None,
    reading: Reading = AS_FOUND,
) -> None:
    """Draw a saved model. All but `coef` and `odds` need FILE, the data that it was fitted on.

    For example:

    ```
    polytome plot coef model.json --output coefficients.pdf
    polytome plot predictions model.json anes96.csv --x income --output income.png
    ```
    """
    from polytome.inference.effects.variables import spelt

    check_outputs([output], [model, *reading.paths(files)])
    require_ending(output, [".png", ".pdf", ".svg"])
    lists = {"variables" if name == "effects" else "terms": terms, "omit": omit, "outcomes": outcomes}
    options: dict[str, Any] = {key: texts and label_list(*texts) for key, texts in lists.items()}
    options |= {"x": x, "by": by, "at": scenario(at), "exponentiate": exponentiate, "level": level}
    options["values"] = values and list(map(value_of, label_list(values)))
    options["rename"] = rename and by_name(rename, "--rename ed=Education", unescaped)
    with reading.opened(files) as data:
        fit = polytome.load(model, data=data, memory=reading.memory)
        if by and name in ("predictions", "effects") and not spelt(by, fit._fitted.model.selection.columns):
            options["data"] = with_rows(model, data, reading, [by])[1]
        figure = call(getattr(fit, f"plot_{name}"), f"The plot {name}", options)
    # Drawn in memory, because matplotlib's PDF writer does not fail cleanly on a full disk.
    picture = io.BytesIO()
    figure.savefig(picture, format=Path(output).suffix[1:].lower(), dpi=200)
    with atomic_write(output) as temporary:
        temporary.write_bytes(picture.getvalue())
