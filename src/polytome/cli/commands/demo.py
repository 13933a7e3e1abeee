"""`polytome demo`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import pandas as pd
from cyclopts import Parameter

import polytome
from polytome.api.frontend import frame_table, write_file
from polytome.cli.inputs import require_ending
from polytome.cli.messages import say
from polytome.cli.output import Destination, Output, emit
from polytome.cli.spelling import arguments_for
from polytome.errors import OptionError


class _Analysis(NamedTuple):
    question: str
    model: str
    formula: str
    options: dict[str, str]
    attribute: str | None = None
    """In choice data, the one attribute whose effects are shown, since each has an effect on every alternative."""


_ANALYSES = {
    "anes96": _Analysis(
        "Who identifies with which party? 944 respondents to the 1996 American National Election Study.",
        "multinomial",
        "party ~ age + income + tv_news",
        {"base": "Independent"},
    ),
    "randhie": _Analysis(
        "Does paying more mean seeing a doctor less? 20,190 person-years of the RAND Health Insurance Experiment.",
        "negbin",
        "visits ~ C(coinsurance) + health + diseases",
        {},
    ),
    "travel_mode": _Analysis(
        "How do cost and time decide the mode of travel? 210 trips in Australia in 1987 (Greene and Hensher).",
        "conditional_logit",
        "chosen ~ cost + wait + travel_time",
        {"group": "traveller", "alternative": "mode"},
        "cost",
    ),
}


def demo(
    dataset: Annotated[
        Literal["anes96", "randhie", "travel_mode"], Parameter(help="The default is `anes96`.")
    ] = "anes96",
    /,
    *,
    write: Annotated[str | None, Parameter(help="Also write the data to a new .csv or .parquet file.")] = None,
    output: Output = None,
) -> None:
    """For example:

    ```
    polytome demo
    polytome demo travel_mode --write travel_mode.csv
    ```
    """
    destination = Destination.checked("text", output, [], [write])
    require_ending(write, [".csv", ".parquet"])
    analysis = _ANALYSES[dataset]
    data = getattr(polytome.datasets, dataset)()
    if write is not None:
        _write(data, write)
    fit = getattr(polytome, analysis.model)(analysis.formula, data, **analysis.options)
    effects = fit.marginal_effects(analysis.attribute)
    title = "Average marginal effects"
    table = frame_table(effects, title) if analysis.attribute else polytome.table(effects, title=title, stats=())
    if output is None:
        emit(f"{analysis.question}\n\n{fit}\n\n{table}\n")
    else:
        destination.send([fit.summary(), table])
    file = write or f"{dataset}.csv"
    flags = [word for name, value in analysis.options.items() for word in arguments_for(name, value)]
    steps = [
        *([] if write else [["demo", dataset, "--write", file]]),
        ["fit", analysis.model, analysis.formula, file, *flags, "--save", "model.json"],
        ["effects", "model.json", file],
        ["test", "diagnose", "model.json", file],
        ["predict", "model.json", file, "--output", "predicted.csv"],
    ]
    say("To do this yourself, and go further:")
    for step in steps:
        say(f"  polytome {shlex.join(step)}")


def _write(data: pd.DataFrame, name: str) -> None:
    content = data.to_csv(index=False).encode() if name.lower().endswith(".csv") else data.to_parquet()
    path = Path(name).expanduser()
    if path.exists() and path.read_bytes() != content:
        raise OptionError(f"{name!r} exists, and holds other data. Choose another name.")
    write_file(name, content)
