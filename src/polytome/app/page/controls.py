"""A control for any declared option."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from polytome.api.declarations import Parameter, kinds
from polytome.app.analysis.catalog import in_words
from polytome.app.analysis.description import Options
from polytome.app.analysis.entries import Shape, as_entry, member_of, shape_of, takes

MOST_IN_MENU = 300
"""With more columns, a name is typed, and the browser completes it."""
_COLUMN = kinds.Text("the name of a column")
_LABELS = {
    "at": "With these values",
    "base": "Base",
    "by": "Separately by",
    "cluster": "Clusters",
    "dist": "Distribution",
    "exponentiate": "Show as ratios",
    "fay": "Fay's coefficient",
    "fpc": "Finite-population correction",
    "kind": "Quantity",
    "level": "Confidence level",
    "m": "Data sets",
    "recode": "the tools under Data",
    "single_psu": "Strata with one PSU",
    "subset": "Keep only some rows",
    "text": "Sum",
    "vcov": "Standard errors",
    "x": "Along",
}


def label_of(option: str) -> str:
    return _LABELS.get(option, in_words(option))


@dataclass(frozen=True)
class Control:
    scope: str
    name: str
    help: str
    shape: Shape
    entries: Sequence[tuple[str, str]]
    """Keys, which only a dict has, and values. An option that takes several ends in an empty entry."""
    choices: Sequence[str] | None
    """None where the value is typed."""
    hints: Sequence[str]
    """What the browser offers while a value is typed."""
    names_columns: bool
    placeholder: str
    is_set: bool

    @property
    def id(self) -> str:
        return f"{self.scope}-{self.name}"

    @property
    def label(self) -> str:
        return label_of(self.name)


def controls(
    scope: str, parameters: Iterable[Parameter], given: Options, columns: Sequence[str], levels: Sequence[str] = ()
) -> list[Control]:
    """`levels` are those of the outcome, for the options that name one."""
    return [_control(scope, parameter, given, columns, levels) for parameter in parameters]


def _control(
    scope: str, parameter: Parameter, given: Options, columns: Sequence[str], levels: Sequence[str]
) -> Control:
    shape = shape_of(parameter)
    value = given.get(parameter.name)
    entries = [("", as_entry(value))]
    if shape == "flag":
        entries = [("", "on" if (parameter.default if value is None else value) else "")]
    elif shape == "pairs":
        pairs = value.items() if isinstance(value, Mapping) else ()
        entries = [*((key, as_entry(each)) for key, each in pairs), ("", "")]
    elif shape == "many":
        members = value if isinstance(value, list) else [value]
        entries = [*(("", as_entry(each)) for each in members if each is not None), ("", "")]
    kind = member_of(parameter.kind, kinds.DictOf) if shape == "pairs" else parameter.kind
    allowed = kinds.alternatives(kind)
    hints = [choice for each in allowed if isinstance(each, kinds.Choice) for choice in each.choices]
    choices: Sequence[str] | None = None
    if len(allowed) == 1 and hints:
        choices = hints
    elif _COLUMN in allowed and not takes(kind, kinds.Whole, kinds.Number) and len(columns) <= MOST_IN_MENU:
        choices = columns
    elif levels and parameter.name in ("base", "event", "order", "outcomes"):
        choices = levels
    return Control(
        scope,
        parameter.name,
        parameter.option.help,
        shape,
        entries,
        choices,
        hints,
        names_columns=takes(kind, kinds.Text) and not hints,
        placeholder=_placeholder(parameter, is_menu=choices is not None),
        is_set=value is not None,
    )


def _placeholder(parameter: Parameter, is_menu: bool) -> str:
    if isinstance(parameter.default, str | int | float) and parameter.default != "":
        return str(parameter.default)
    if "By default" in parameter.option.help and not parameter.required:
        return "Default"
    if is_menu:
        return "Choose…" if parameter.required else "None"
    example = parameter.option.example
    return f"such as {example}" if isinstance(example, str | int) else ""
