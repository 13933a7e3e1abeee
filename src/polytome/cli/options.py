"""A command's flags, made from the declared options of the functions that it calls."""

import inspect
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import wraps
from typing import Annotated, Any

import cyclopts
from cyclopts import Group

import polytome
from polytome.api import declarations
from polytome.api.declarations import Parameter, kinds, parameters_of
from polytome.api.fit import Fit
from polytome.api.models import MODELS
from polytome.cli.inputs import Reading
from polytome.cli.spelling import UNSPLIT, arguments_for, flag_of, has_flag, negative_of, respelt
from polytome.cli.values import read_value, takes_several
from polytome.errors import OptionError

Command = Callable[..., None]
Given = bool | float | str | list[str]

_GROUPS = {
    "": Group("Options", sort_key=1),
    declarations.EVERY_MODEL: Group(declarations.EVERY_MODEL, sort_key=2),
    declarations.OUTPUT: Group(declarations.OUTPUT, sort_key=3),
    declarations.READING: Group(declarations.READING, sort_key=4),
}
OUTPUT = _GROUPS[declarations.OUTPUT]
NO_FLAG = ("formula", "data", "path", "fits", "first", "second", "restrictions", "expressions", "text", "ax")
"""Parameters that the commands fill from arguments of their own."""
_READING = {
    name: parameter
    for name, parameter in parameters_of(polytome.load).items()
    if parameter.option.topic == declarations.READING
}
_Scheduler = Annotated[
    str | None,
    cyclopts.Parameter(
        group=_GROUPS[declarations.READING], help="The address of a Dask scheduler whose workers read the files."
    ),
]

has_flag.update(name for model in MODELS.values() for name in parameters_of(model) if name not in NO_FLAG)

GROUP = replace(parameters_of(Fit.for_group)["group"], default=None)
"""Without the flag, results are for the population."""


@dataclass
class Options:
    """The declared flags that were given, still as text, since two functions may read one flag differently."""

    given: dict[str, Given]

    def take(self, function: object, names: Collection[str] | None = None) -> dict[str, Any]:
        """Remove the options that the function has, or those of them that are named, and give their checked values."""
        return {
            name: _value(parameter, self.given.pop(name))
            for name, parameter in parameters_of(function).items()
            if name in self.given and (names is None or name in names)
        }

    def take_all(self, function: object, purpose: str) -> dict[str, Any]:
        """As `take`, but every option that is left has to apply, and none that is required may be missing."""
        values = self.take(function)
        for name in self.given:
            raise OptionError(f"`{name}` does not apply to {purpose}. Leave it out.", name)
        for name, parameter in parameters_of(function).items():
            if parameter.required and name not in values and name not in NO_FLAG:
                raise parameter.missing(purpose)
        return values

    def read_as(self, name: str, other: str) -> None:
        """Let one flag stand for another."""
        if name in self.given and other not in self.given:
            self.given[other] = self.given.pop(name)


def with_options(functions: Mapping[str, object], extra: Iterable[Parameter] = ()) -> Callable[[Command], Command]:
    """Give a command a flag for each option of the functions, and for each option of reading.

    The command gets them as `options: Options` and `reading: Reading`. Where there are several functions, the help
    says by their keys which of them an option is for.
    """
    uses: dict[str, dict[str, Parameter]] = {}
    for label, function in functions.items():
        for name, parameter in parameters_of(function).items():
            if name not in NO_FLAG and name not in _READING:
                uses.setdefault(name, {})[label] = parameter
    uses |= {parameter.name: dict.fromkeys(functions, parameter) for parameter in (*extra, *_READING.values())}
    has_flag.update(uses)

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(*arguments: object, scheduler: str | None = None, **keywords: Given) -> None:
            given = {name: keywords.pop(name) for name in uses if name in keywords}
            how = {name: _value(_READING[name], given.pop(name)) for name in _READING if name in given}
            memory = how.pop("memory", None)
            reading = Reading(how, None if memory is None else str(memory), scheduler)
            command(*arguments, options=Options(given), reading=reading, **keywords)

        own = inspect.signature(command).parameters
        parameters = [parameter for name, parameter in own.items() if name not in ("options", "reading")]
        parameters += [_keyword(name, _annotation(name, by_label, len(functions))) for name, by_label in uses.items()]
        parameters.append(_keyword("scheduler", _Scheduler))
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        del vars(run)["__wrapped__"]
        return run

    return decorate


def _value(parameter: Parameter, given: Given) -> object:
    if isinstance(given, str):
        given = [given]
    return parameter.checked(read_value(parameter, given) if isinstance(given, list) else given)


def _keyword(name: str, annotation: object) -> inspect.Parameter:
    """A flag that is not given is not passed on, so the function's own default applies."""
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _annotation(name: str, by_label: Mapping[str, Parameter], functions: int) -> object:
    first = next(iter(by_label.values()))
    parsed = list[str] if any(map(takes_several, by_label.values())) else _parsed_type(first)
    details = cyclopts.Parameter(
        name=flag_of(name),
        help=_help(by_label, functions),
        group=_GROUPS[first.option.topic],
        negative=negative_of(name) if parsed is bool else (),
        allow_leading_hyphen=name in UNSPLIT,
    )
    return Annotated[parsed | None, details]


def _parsed_type(parameter: Parameter) -> type:
    match kinds.alternatives(parameter.kind):
        case [kinds.Flag()]:
            return bool
        case [kinds.Whole()]:
            return int
        case [kinds.Number()]:
            return float
    return str


def _help(by_label: Mapping[str, Parameter], functions: int) -> str:
    labels: dict[str, list[str]] = {}
    for label, parameter in by_label.items():
        labels.setdefault(help_line(parameter), []).append(label)
    return " ".join(
        line if len(users) == functions else f"For {', '.join(f'`{user}`' for user in users)}: {line}"
        for line, users in labels.items()
    )


def help_line(parameter: Parameter) -> str:
    sentences = ["Required."] if parameter.required else []
    sentences.append(respelt(parameter.option.help))
    if parameter.choices:
        # A choice such as the decimal comma would be lost among the sentence's own marks.
        choices = [f"`{choice}`" if choice[0].isalnum() else repr(choice) for choice in parameter.choices]
        sentences.append(f"One of {', '.join(choices)}." if len(choices) > 1 else f"It takes {choices[0]}.")
    elif parameter.option.example is not None:
        sentences.append(f"As in `{shlex.join(arguments_for(parameter.name, parameter.option.example))}`.")
    if parameter.default is True:
        sentences.append("On by default.")
    elif parameter.default not in (None, "", inspect.Parameter.empty) and parameter.default is not False:
        sentences.append(f"The default is `{parameter.default}`.")
    return " ".join(sentences)
