"""Options and their values, written as the command line takes them. `values` reads them back."""

import ast
import re
import shlex
from collections.abc import Mapping, Sequence

from polytome.api.declarations import CallMention, OptionMention, message_parts
from polytome.cli.methods import COMMANDS

TERMS = ("nonparallel", "individual", "membership", "zero", "scale")
"""Options whose lists are terms, joined by + as in a formula."""
UNSPLIT = ("missing", "notes")
"""Options whose flag is given once for each value, so that a value may hold commas."""
_SINGULAR = {"nests": "nest", "rows": "row", "notes": "note"}
_FUNCTION_CALL = re.compile(r"""pt\.\w+\((?:data|fits|(?:formula|'.*'|".*"), data)[,)]""")
_DATA = "a data file (FILE)"

has_flag: set[str] = set()
"""The options that a message may name as flags: those of the models, and of the commands that are loaded."""


def flag_of(option: str) -> str:
    return "--" + _SINGULAR.get(option, option).replace("_", "-")


def negative_of(option: str) -> str:
    return flag_of(option).replace("--", "--no-", 1)


def arguments_for(option: str, value: object) -> list[str]:
    """The command's arguments that give the option this value."""
    flag = flag_of(option)
    if isinstance(value, bool):
        return [flag if value else negative_of(option)]
    return [
        word
        for text in _texts(option, value)
        for word in ([f"{flag}={text}"] if text.startswith("-") else [flag, text])
    ]


def respelt(message: str) -> str:
    """The message, with each option and method that it mentions spelt as on the command line."""
    return "".join(map(_spelt, message_parts(message)))


def _spelt(part: str | OptionMention | CallMention) -> str:
    match part:
        case str():
            return part
        case OptionMention(name="data"):
            return _DATA
        case OptionMention(name="groups", value=True):
            return "--save-groups"
        case OptionMention(_, name, value) if name in has_flag:
            return flag_of(name) if value is ... else shlex.join(arguments_for(name, value))
        case OptionMention(text, name) if name in COMMANDS and text == f"`{name}`":
            return f"`{COMMANDS[name]}`"
        case CallMention(_, name, options) if name in COMMANDS:
            flags = [word for option in options for word in arguments_for(option.name, option.value)]
            return f"`{COMMANDS[name]} {shlex.join(flags)}".rstrip() + "`"
        case CallMention(text, name, options) if name.startswith("pt.") and _FUNCTION_CALL.match(text):
            return _command(name.removeprefix("pt."), text, options)
    return part.text


def _command(function: str, call: str, options: Sequence[OptionMention]) -> str:
    """A call such as pt.poisson('y ~ x', data), which a message gives to be typed as it stands."""
    flags = [word for option in options for word in arguments_for(option.name, option.value)]
    match ast.parse(call, mode="eval").body:
        case ast.Call(args=[ast.Name(id="data")]):
            words = [function, "FILE"]
        case ast.Call(args=[ast.Name(id="fits")]):
            words = [function, "MODEL..."]
        case ast.Call(args=[ast.Constant(value=str(formula)), *_]):
            words = ["fit", function, formula, "FILE"]
        case _:
            words = ["fit", function, "FORMULA", "FILE"]
    return f"`{shlex.join(['polytome', *words, *flags])}`"


def _texts(option: str, value: object) -> list[str]:
    """What follows the flag, for each time that it is given."""
    if isinstance(value, Mapping):
        return [_entry(key, member) for key, member in value.items()]
    if not isinstance(value, list | tuple):
        return ["none" if value is None else _placeholder(value)]
    if option in UNSPLIT:
        return list(map(str, value))
    return [" + ".join(value) if option in TERMS else _listed(value)]


def _placeholder(value: object) -> str:
    return "..." if value is ... else str(value)


def _entry(key: object, value: object) -> str:
    if isinstance(value, Mapping):
        return f"{_escaped(key)}:" + ",".join(_entry(inner, member) for inner, member in value.items())
    return f"{_escaped(key)}={_listed(value)}"


def _listed(value: object) -> str:
    return ",".join(map(_escaped, value)) if isinstance(value, list | tuple) else _escaped(value)


def _escaped(value: object) -> str:
    if value is None:
        return ""
    return "..." if value is ... else re.sub(r"[\\,:=]", r"\\\g<0>", str(value))
