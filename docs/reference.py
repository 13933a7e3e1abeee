"""Write the tables of options in the manual from their declaration. Run it after changing an option.

Each table stands between `<!-- generated: NAME -->` and `<!-- end -->`, and is made by the function of that name.
"""

import inspect
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import polytome as pt
from polytome.api.declarations import EVERY_MODEL, READING, Parameter, parameters_of
from polytome.api.models import MODELS
from polytome.api.result import Result
from polytome.cli.methods import EFFECTS, PLOTS, TESTS, Method
from polytome.cli.options import NO_FLAG
from polytome.cli.spelling import arguments_for, flag_of
from polytome.cli.values import takes_several
from polytome.report.tables.table import Table

PAGES = [Path(__file__).with_name(name) for name in ("api.md", "command-line.md")]
_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.S)

Functions = Mapping[str, Callable[..., object]]


def declared_in(owner: object) -> Functions:
    names = vars(owner) if isinstance(owner, type) else dir(owner)
    return {name: getattr(owner, name) for name in names if hasattr(getattr(owner, name), "declared_parameters")}


METHODS = declared_in(pt.Fit)
FUNCTIONS = {name: function for name, function in declared_in(pt).items() if name not in MODELS}


def models() -> str:
    rows = []
    for name, model in MODELS.items():
        own = [parameter for parameter in _own(model) if parameter.name not in NO_FLAG]
        rows.append([f"`{name}`", _summary(model), ", ".join(map(_with_default, own))])
    return _table(["Function", "Model", "Its own options"], rows)


def model_options() -> str:
    return _options(MODELS, lambda parameter: not parameter.option.topic and parameter.name not in NO_FLAG)


def shared_options() -> str:
    return _options(MODELS, lambda parameter: parameter.option.topic == EVERY_MODEL)


def reading_options() -> str:
    return _options(MODELS, lambda parameter: parameter.option.topic == READING)


def methods() -> str:
    return _signatures("Method", METHODS)


def functions() -> str:
    return _signatures("Function", FUNCTIONS)


def table_methods() -> str:
    return _signatures("Method", declared_in(Table))


def result_methods() -> str:
    return _signatures("Method", declared_in(Result))


def other_options() -> str:
    everything = {**METHODS, **FUNCTIONS, **{f"Table.{name}": method for name, method in declared_in(Table).items()}}
    everything |= {f"Result.{name}": method for name, method in declared_in(Result).items()}
    return _options(everything, lambda parameter: parameter.option.topic != READING, alphabetical=True)


def spellings() -> str:
    """Each option that takes a list or a dict, in both forms."""
    rows = {}
    for function in (*MODELS.values(), *METHODS.values(), pt.table):
        for name, parameter in parameters_of(function).items():
            example = parameter.option.example
            if takes_several(parameter) and example is not None and name not in NO_FLAG:
                rows[f"`{name}={example!r}`"] = f"`{shlex.join(arguments_for(name, example))}`"
    return _table(["Python", "Command line"], rows.items())


def effect_flags() -> str:
    return _flags("`--show`", EFFECTS)


def test_flags() -> str:
    return _flags("TEST", TESTS)


def plot_flags() -> str:
    return _flags("PLOT", PLOTS)


def _flags(heading: str, offered: Mapping[str, Method]) -> str:
    rows = []
    for name, method in offered.items():
        parameters = parameters_of({**METHODS, **FUNCTIONS}[method.name])
        flags = [f"`{flag_of(option)}`" for option in parameters if option not in NO_FLAG]
        rows.append([f"`{name}`", f"`{method.name}`", ", ".join(flags)])
    return _table([heading, "Python", "Options"], rows)


def _signatures(heading: str, listed: Functions) -> str:
    rows = []
    for name, function in listed.items():
        names = [parameter.name for parameter in _own(function)]
        if any(parameter.option.topic == READING for parameter in parameters_of(function).values()):
            names.append("...")
        rows.append([f"`{name}({', '.join(names)})`", _summary(function)])
    return _table([heading, "Gives"], rows)


def _options(listed: Functions, wanted: Callable[[Parameter], bool], alphabetical: bool = False) -> str:
    """A row for each declaration. A name that has several says which functions each is for."""
    users: dict[tuple[str, str, str], list[str]] = {}
    for title, function in listed.items():
        for parameter in filter(wanted, parameters_of(function).values()):
            value = parameter.words + (f". Default `{parameter.default!r}`" if _has_default(parameter) else "")
            users.setdefault((parameter.name, value, parameter.option.help), []).append(f"`{title}`")
    names = [name for name, _, _ in users]
    rows = []
    for (name, value, meaning), titles in users.items():
        where = f" in {', '.join(titles)}" if names.count(name) > 1 else ""
        rows.append([f"`{name}`{where}", value, meaning])
    return _table(["Option", "Value", "Meaning"], sorted(rows) if alphabetical else rows)


def _own(function: object) -> list[Parameter]:
    parameters = parameters_of(function).values()
    return [parameter for parameter in parameters if parameter.option.topic not in (EVERY_MODEL, READING)]


def _has_default(parameter: Parameter) -> bool:
    return parameter.default not in (None, "", (), inspect.Parameter.empty)


def _with_default(parameter: Parameter) -> str:
    return f"`{parameter.name}`" + (" (required)" if parameter.required else "")


def _summary(function: object) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cell.removesuffix('.') for cell in row)} |" for row in (headings, *rows)]
    lines.insert(1, "|" + "---|" * len(headings))
    return "\n".join(lines) + "\n"


def filled(page: Path) -> str:
    return _BLOCK.sub(lambda block: f"{block[1]}\n{globals()[block[2]]()}\n{block[3]}", page.read_text("utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page), "utf-8")
