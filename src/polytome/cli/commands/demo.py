"""`polytome demo`."""

import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import polytome
from polytome.cli.inputs import check_outputs, require_ending
from polytome.cli.messages import say
from polytome.cli.output import emit
from polytome.data.atomic_write import atomic_write
from polytome.errors import OptionError

_ANALYSES = {
    "anes96": (
        "Who identifies with which party? 944 respondents to the 1996 American National Election Study.",
        ("multinomial", "party ~ age + income + tv_news", {"base": "Independent"}),
    ),
    "randhie": (
        "Does paying more mean seeing a doctor less? 20,190 person-years of the RAND Health Insurance Experiment.",
        ("negbin", "visits ~ C(coinsurance) + health + diseases", {}),
    ),
    "travel_mode": (
        "How do cost and time decide the mode of travel? 210 trips in Australia in 1987 (Greene and Hensher).",
        ("conditional_logit", "chosen ~ cost + wait + travel_time", {"group": "traveller", "alternative": "mode"}),
    ),
}


def demo(
    dataset: Annotated[
        Literal["anes96", "randhie", "travel_mode"], Parameter(help="The default is `anes96`.")
    ] = "anes96",
    /,
    *,
    write: Annotated[str | None, Parameter(help="Also write the data to a new .csv or .parquet file.")] = None,
) -> None:
    """Run a real analysis of data that come with polytome. It needs no network.

    For example:

    ```
    polytome demo
    polytome demo travel_mode --write travel_mode.csv
    ```
    """
    check_outputs([write], [])
    require_ending(write, [".csv", ".parquet"])
    question, (model, formula, options) = _ANALYSES[dataset]
    data = getattr(polytome.datasets, dataset)()
    if write is not None:
        _write(data, write)
    fit = getattr(polytome, model)(formula, data, **options)
    effects = fit.marginal_effects() if "group" not in options else fit.marginal_effects("cost")
    emit(f"{question}\n\n{fit}\n\n{_effects_text(effects, 'group' in options)}\n")
    file = write or f"{dataset}.csv"
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    steps = [
        *([] if write else [["demo", dataset, "--write", file]]),
        ["fit", model, formula, file, *flags, "--save", "model.json"],
        ["effects", "model.json", file],
        ["test", "diagnose", "model.json", file],
        ["predict", "model.json", file, "--output", "predicted.csv"],
    ]
    say("To do this yourself, and go further:")
    for step in steps:
        say(f"  polytome {shlex.join(step)}")


def _effects_text(effects: object, choice: bool) -> str:
    from polytome.report.tables.from_frame import frame_table

    title = "Average marginal effects"
    return str(frame_table(effects, title) if choice else polytome.table(effects, title=title, stats=()))


def _write(data: Any, name: str) -> None:
    content = data.to_csv(index=False).encode() if name.lower().endswith(".csv") else data.to_parquet()
    path = Path(name).expanduser()
    if path.exists() and path.read_bytes() != content:
        raise OptionError(f"{name!r} exists, and holds other data. Choose another name.")
    with atomic_write(name) as temporary:
        temporary.write_bytes(content)
