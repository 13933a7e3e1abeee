"""From the annotations of a public function to its checks and its docstring."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, wraps
from numbers import Number
from typing import ParamSpec, TypeVar, get_args

from polytome.errors import LimitError, OptionError, listing, suggestion, with_article
from polytome.options.habits import advice_on_option, advice_on_value
from polytome.options.kinds import COLUMN, Choice, Kind, UnsuitableError, alternatives, kind_of

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Class = TypeVar("Class", bound=type)
_EXAMPLES = "Examples\n--------"
_LONGEST_SHOWN = 60


class Named(Enum):
    """What an option names in the data. The app offers such names in menus, and follows them when they change."""

    COLUMNS = auto()
    TERMS = auto()
    """Columns, or text that is written with them, such as 'log(age)' or a restriction."""
    PREDICTORS = auto()
    """The terms of a further equation, which need not be in the formula."""
    CATEGORIES = auto()
    """The levels of the outcome or, in a choice model, the alternatives."""
    OUTCOME_VALUES = auto()
    """The levels of the outcome, even in a choice model."""
    LEVELS_OF_KEY = auto()
    """In a dict by column, the levels of each column."""


@dataclass(frozen=True, eq=False)
class Option:
    """What is declared of an option besides its type."""

    help: str
    """One line. Other options are named in backticks, so that each interface can spell them its own way."""
    example: object = None
    """A value, for an option whose shape is not obvious."""
    topic: str = ""
    """The heading under which it is listed, if many functions share it."""
    words: str = ""
    """What it takes, where the words of its type would not help."""
    names: Named | None = None
    """What its value names, or each value in its list or dict. The type `Column` says so by itself."""
    keys: Named | None = None
    """What the keys of its dict name."""


@dataclass(frozen=True)
class Parameter:
    """An option, as one function takes it."""

    name: str
    option: Option
    kind: Kind
    default: object
    repeated: bool = False
    """Whether it is a `*name`, which takes any number of values."""

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty and not self.repeated

    @property
    def words(self) -> str:
        return self.option.words or self.kind.words

    @property
    def names(self) -> Named | None:
        return Named.COLUMNS if COLUMN in alternatives(self.kind) else self.option.names

    @property
    def choices(self) -> tuple[str, ...]:
        """Its choices, if it takes nothing else."""
        match alternatives(self.kind):
            case [Choice(choices)]:
                return choices
        return ()

    def checked(self, value: object) -> object:
        """The value in its plain form, such as a list for an array."""
        if value is None and self.default is None:
            return None
        try:
            return self.kind.accept(value)
        except UnsuitableError as error:
            raise OptionError(self._refusal(error), self.name) from None
        except LimitError as error:
            raise LimitError(f"`{self.name}` {error}") from None

    def missing(self, function: str) -> OptionError:
        return OptionError(f"{function} needs `{self.name}`: {self.words}. {self.option.help}{self._hint}", self.name)

    def _refusal(self, error: UnsuitableError) -> str:
        if self.choices and isinstance(error.value, str):
            advice = _with_choices(advice_on_value(self.name, error.value), error.value, self.choices)
            return f"{self.name}={error.value!r} is not available. {advice}"
        link = "but it holds" if error.inside else "not"
        return f"`{self.name}` must be {self.words}, {link} {_shown(error.value)}.{self._hint}"

    @property
    def _hint(self) -> str:
        return "" if self.option.example is None else f" For example: {self.name}={self.option.example!r}."


def declared(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Check every argument of a public function, and list its parameters in its docstring."""
    signature = inspect.signature(function)
    parameters = {name: _parameter(given) for name, given in signature.parameters.items() if name != "self"}
    by_position = [name for name, given in signature.parameters.items() if given.kind is given.POSITIONAL_OR_KEYWORD]
    required = [parameter for parameter in parameters.values() if parameter.required]
    repeated = next((parameter for parameter in parameters.values() if parameter.repeated), None)
    title = function.__name__

    @wraps(function)
    def checking(*values: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        for name in keywords:
            if name not in parameters:
                advice = advice_on_option(name, keywords[name], parameters)
                advice = _with_choices(advice, name, parameters) if parameters else "It takes none."
                raise OptionError(f"{title} has no option {name!r}. {advice}", name)
        given = dict(zip(by_position, values, strict=False)) | keywords
        for parameter in required:
            if given.get(parameter.name) is None:
                raise parameter.missing(title)
        in_order = [parameters.get(name) for name in by_position] + [repeated] * len(values)
        plain_values = [
            value if parameter is None else parameter.checked(value)
            for parameter, value in zip(in_order, values, strict=False)
        ]
        plain_keywords = {name: parameters[name].checked(value) for name, value in keywords.items()}
        return function(*plain_values, **plain_keywords)  # type: ignore[arg-type]

    checking.__doc__ = _with_parameters(inspect.getdoc(function) or "", parameters)
    # `help` would print each declaration whole. The docstring gives the types in words instead.
    bare = [given.replace(annotation=given.empty) for given in signature.parameters.values()]
    vars(checking).update(__signature__=signature.replace(parameters=bare), declared_parameters=parameters)
    return checking


def declared_attributes(cls: Class) -> Class:
    """For a scikit-learn estimator, whose constructor may only store its arguments, and whose `fit` checks them."""
    parameters = {name: _parameter(given) for name, given in inspect.signature(cls).parameters.items()}
    cls.__doc__ = _with_parameters(inspect.getdoc(cls) or "", parameters)
    cls.declared_parameters = parameters  # type: ignore[attr-defined]
    return cls


def parameters_of(function: object) -> Mapping[str, Parameter]:
    """The parameters of a function or method that is `declared`, in order."""
    return function.declared_parameters  # type: ignore[attr-defined]


def changed(function: object, **arguments: object) -> dict[str, object]:
    """Those of the arguments that are not the function's defaults."""
    defaults = {name: parameter.default for name, parameter in parameters_of(function).items()}
    return {
        name: value
        for name, value in arguments.items()
        if value is not None and (defaults[name] is None or value != defaults[name])
    }


def _with_choices(advice: str | None, name: str, choices: Collection[str]) -> str:
    """Advice on a habit from another program takes the place of a guess at a misspelling."""
    if advice is None:
        return suggestion(name, choices)
    return f"{advice} The choices are {listing(choices, len(choices))}."


def _parameter(given: inspect.Parameter) -> Parameter:
    option, kind = _read(given.annotation)
    return Parameter(given.name, option, kind, given.default, given.kind is given.VAR_POSITIONAL)


@cache
def _read(annotation: object) -> tuple[Option, Kind]:
    for part in get_args(annotation):
        if isinstance(part, Option):
            return part, kind_of(annotation)
    raise TypeError(f"{annotation!r} is not a declared option. Annotate it with an Option.")


def _with_parameters(text: str, parameters: Mapping[str, Parameter]) -> str:
    if not parameters:
        return text
    lines = ["Parameters", "----------"]
    for name, parameter in parameters.items():
        heading = f"{name} : {parameter.words}"
        if parameter.required:
            heading += "; required"
        elif parameter.default not in (None, "", (), inspect.Parameter.empty):
            heading += f"; default {parameter.default!r}"
        lines += [heading, f"    {parameter.option.help}"]
        if parameter.option.example is not None:
            lines.append(f"    For example, {parameter.option.example!r}.")
    description, heading, examples = text.partition(_EXAMPLES)
    return "\n\n".join([description.rstrip(), "\n".join(lines), heading + examples]).rstrip()


def _shown(value: object) -> str:
    """A short value itself, and otherwise its type."""
    if isinstance(value, str):
        return repr(value[:_LONGEST_SHOWN])
    if value is None or isinstance(value, Number):
        return str(value)
    return with_article(type(value).__name__)
