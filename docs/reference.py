"""Write the manual's reference from the docstrings and the declarations of options. Run it after changing either.

Each list stands between `<!-- generated: NAME -->` and `<!-- end -->`, and is made by the function of that name.
"""

import inspect
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from functools import cache
from pathlib import Path

import polytome as pt
from polytome.api.declarations import EVERY_MODEL, READING, Parameter, parameters_of
from polytome.api.models import MODELS
from polytome.api.result import Result
from polytome.cli.methods import EFFECTS, PLOTS, TESTS, Method
from polytome.cli.spelling import arguments_for
from polytome.report.tables.table import Table

PAGES = [Path(__file__).with_name(name) for name in ("api.md", "command-line.md")]
_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.S)
_SECTION_OF_CLASS = re.compile(r"^    # ([^.\n]+).*$", re.M)
_NEED_NO_ENTRY = {"formula", "data", "path", "fit", "first", "second", "column", "text", "title", "restrictions"}
_ONE_OPTION_OF_EACH_SHAPE = {
    "order": ["low", "mid", "high"],
    "reference": {"race": "White"},
    "nests": {"public": ["bus", "train"]},
    "recode": {"answer": {"Maybe": "No", "Refused": None}},
    "scale": {"cost": {"air": 1.1}},
    "missing": ["-99", "Refused"],
    "rows": {"Controls": ["No", "Yes"]},
}

Functions = Mapping[str, Callable[..., object]]


def declared_in(owner: object, prefix: str = "") -> Functions:
    names = vars(owner) if isinstance(owner, type) else dir(owner)
    members = {prefix + name: getattr(owner, name) for name in names}
    return {name: member for name, member in members.items() if hasattr(member, "declared_parameters")}


METHODS = declared_in(pt.Fit)
FUNCTIONS = {f"pt.{name}": function for name, function in declared_in(pt).items() if name not in MODELS}
RESULT_METHODS = {**declared_in(Result, "result."), **declared_in(Table, "table.")}
EVERYTHING = {**MODELS, **METHODS, **FUNCTIONS, **RESULT_METHODS}


def models() -> str:
    return "".join(_entry(name, model) for name, model in MODELS.items())


def methods() -> str:
    """The attributes and methods of a fit, under the comments that divide its class into sections."""
    _, *parts = _SECTION_OF_CLASS.split(inspect.getsource(pt.Fit))
    sections = []
    for heading, source in zip(parts[::2], parts[1::2], strict=True):
        names = re.findall(r"^    def ([a-z]\w*)", source, re.M)
        sections.append(f"### {heading}\n\n" + "".join(_entry(name, getattr(pt.Fit, name)) for name in names))
    return "\n".join(sections)


def functions() -> str:
    return "".join(_entry(name, function) for name, function in FUNCTIONS.items())


def result_methods() -> str:
    return "".join(_entry(name, method) for name, method in RESULT_METHODS.items())


def shared_options() -> str:
    return _options_under(EVERY_MODEL)


def reading_options() -> str:
    return _options_under(READING)


def model_options() -> str:
    return _common_options(MODELS)


def other_options() -> str:
    return _common_options([title for title in EVERYTHING if title not in MODELS])


def spellings() -> str:
    rows = [
        f"| `{name}={value!r}` | `{shlex.join(arguments_for(name, value))}` |\n"
        for name, value in _ONE_OPTION_OF_EACH_SHAPE.items()
    ]
    return "| Python | Command line |\n|---|---|\n" + "".join(rows)


def commands() -> str:
    return (
        f"- `effects --show`: {_offered(EFFECTS, '')}.\n"
        f"- `test`: {_offered(TESTS, 'test_')}.\n"
        f"- `plot`: {_offered(PLOTS, 'plot_')}.\n"
    )


def _offered(offered: Mapping[str, Method], prefix: str) -> str:
    """Each name on the command line, with its method where that is called something else."""
    entries = []
    for name, method in offered.items():
        is_alike = method.name.removeprefix(prefix) == name.replace("-", "_")
        entries.append(f"`{name}`" if is_alike else f"`{name}` (`{method.name}`)")
    return ", ".join(entries)


def _entry(title: str, member: object) -> str:
    """A signature and a summary, over the options that nothing else has."""
    summary = (inspect.getdoc(member) or "").partition("\n")[0]
    if isinstance(member, property):
        return f"- **`{title}`**: {summary}\n"
    listed = [_in_signature(parameter) for parameter in _own(title)]
    if title in MODELS:
        listed = [entry for entry in listed if entry not in ("formula", "data")]
    elif len(listed) < len(parameters_of(member)):
        listed.append("...")
    unique = [
        f"  - `{parameter.name}`: {_meaning(parameter)}\n"
        for parameter in _explained(title)
        if len(_users()[parameter.name, _meaning(parameter)]) == 1
    ]
    return f"- **`{title}`**`({', '.join(listed)})`: {summary}\n" + "".join(unique)


def _in_signature(parameter: Parameter) -> str:
    if parameter.required or parameter.repeated:
        return parameter.name
    return f"{parameter.name}=" + ("" if parameter.default in (None, "", ()) else repr(parameter.default))


def _own(title: str) -> list[Parameter]:
    parameters = parameters_of(EVERYTHING[title]).values()
    return [parameter for parameter in parameters if parameter.option.topic not in (EVERY_MODEL, READING)]


def _explained(title: str) -> list[Parameter]:
    return [parameter for parameter in _own(title) if parameter.name not in _NEED_NO_ENTRY]


@cache
def _users() -> dict[tuple[str, str], list[str]]:
    """The functions that take an option, by its name and meaning."""
    users: dict[tuple[str, str], list[str]] = {}
    for title in EVERYTHING:
        for parameter in _explained(title):
            users.setdefault((parameter.name, _meaning(parameter)), []).append(title)
    return users


def _options_under(topic: str) -> str:
    parameters = [parameter for parameter in parameters_of(pt.linear).values() if parameter.option.topic == topic]
    return "".join(f"- **`{parameter.name}`**: {_meaning(parameter)}\n" for parameter in parameters)


def _common_options(titles: Collection[str]) -> str:
    """The options that several functions take. A name's rarer meanings say which functions have them."""
    common = [(key, users) for key, users in _users().items() if len(users) > 1 and users[0] in titles]
    entries, previous = [], None
    for (name, meaning), users in sorted(common, key=lambda item: (item[0][0], -len(item[1]))):
        where = ", ".join(f"`{user}`" for user in users)
        entries.append(f"  - In {where}: {meaning}\n" if name == previous else f"- **`{name}`**: {meaning}\n")
        previous = name
    return "".join(entries)


def _meaning(parameter: Parameter) -> str:
    """Its help, and any words to choose from that the help does not show. Types are left to `help`."""
    meaning = parameter.option.help.removesuffix(".")
    choices = re.findall(r"'([^' ]+)'", parameter.words)
    if all(f"'{choice}'" in meaning for choice in choices):
        return f"{meaning}."
    if parameter.option.words:
        return f"{meaning} ({parameter.words})."
    return f"{meaning} ({', '.join(f'`{choice}`' for choice in choices)})."


def filled(page: Path) -> str:
    return _BLOCK.sub(lambda block: f"{block[1]}\n{globals()[block[2]]()}\n{block[3]}", page.read_text("utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page), "utf-8")
