"""A control for any declared option."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from polytome.api.declarations import Named, Parameter, kinds
from polytome.app.analysis.catalog import in_words, is_needed
from polytome.app.analysis.description import Options
from polytome.app.analysis.entries import Shape, as_entry, as_listed, member_of, shape_of, takes

MOST_IN_MENU = 300
"""With more columns, a name is typed, and the browser completes it."""
_LABELS = {
    "at": "With these values",
    "base": "Base level",
    "by": "Separately by",
    "cluster": "Clusters",
    "dist": "Distribution",
    "exponentiate": "Show as ratios",
    "fay": "Fay's coefficient",
    "fpc": "Finite-population correction",
    "group": "Choice set",
    "individual": "The chooser's variables",
    "kind": "Quantity",
    "level": "Confidence level",
    "m": "Data sets",
    "predict": "Download: the data with predictions",
    "random": "Random terms",
    "recode": "the tools under Data",
    "replicates": "Replicate weights",
    "restrictions": "Restriction",
    "single_psu": "Strata with one PSU",
    "subset": "Keep only some rows",
    "text": "Sum",
    "vcov": "Standard errors",
    "wtp": "Price as the unit",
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
    key_placeholder: str
    is_set: bool
    is_awaited: bool
    """Whether there can be no result until it is set."""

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
        is_split = takes(member_of(parameter.kind, kinds.DictOf), kinds.ListOf, kinds.Anything)
        entries = [*((key, as_listed(each) if is_split else as_entry(each)) for key, each in pairs), ("", "")]
    elif shape == "many":
        members = value if isinstance(value, list) else [value]
        entries = [*(("", as_entry(each)) for each in members if each is not None), ("", "")]
    kind = member_of(parameter.kind, kinds.DictOf) if shape == "pairs" else parameter.kind
    allowed = kinds.alternatives(kind)
    hints = [choice for each in allowed if isinstance(each, kinds.Choice) for choice in each.choices]
    choices: Sequence[str] | None = None
    takes_only_columns = parameter.names is Named.COLUMNS and not takes(kind, kinds.Whole, kinds.Number)
    names_levels = parameter.names in (Named.CATEGORIES, Named.OUTCOME_VALUES)
    if len(allowed) == 1 and hints:
        choices = hints
    elif takes_only_columns and len(columns) <= MOST_IN_MENU:
        choices = columns
    elif levels and names_levels and shape != "pairs":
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
        key_placeholder=next((f"such as {key}" for key in _example(parameter)), "name"),
        is_set=value is not None,
        is_awaited=value is None and is_needed(parameter),
    )


def _example(parameter: Parameter) -> Options:
    return example if isinstance(example := parameter.option.example, Mapping) else {}


def _placeholder(parameter: Parameter, is_menu: bool) -> str:
    if shape_of(parameter) == "pairs":
        return "Choose…" if is_menu else next(map(as_entry, _example(parameter).values()), "") or "value"
    if isinstance(parameter.default, str | int | float) and parameter.default != "":
        return str(parameter.default)
    if "By default" in parameter.option.help and not parameter.required:
        return "Default"
    if is_menu:
        return "Choose…" if parameter.required else "Not set"
    example = parameter.option.example
    return f"such as {example}" if isinstance(example, str | int) else ""
