"""What a person typed or picked, as the value of a declared option."""

import csv
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import polytome as pt
from polytome.api.declarations import Parameter, kinds
from polytome.api.frontend import number_or_label
from polytome.app.analysis.description import Value

Shape = Literal["flag", "one", "many", "pairs"]


@dataclass(frozen=True)
class Form:
    """The fields of a form or a button. A name may repeat."""

    fields: Sequence[tuple[str, str]]

    def texts(self, name: str) -> list[str]:
        return [text for key, text in self.fields if key == name]

    def text(self, name: str) -> str:
        return next(iter(self.texts(name)), "")

    def position(self, name: str, count: int) -> int:
        """A place among so many items."""
        text = self.text(name)
        if not text.isdecimal() or int(text) >= count:
            raise pt.OptionError("That item is no longer there. The page is now up to date.")
        return int(text)


def takes(kind: kinds.Kind, *wanted: type[kinds.Kind]) -> bool:
    return any(isinstance(each, wanted) for each in kinds.alternatives(kind))


def shape_of(parameter: Parameter) -> Shape:
    """A dict that may also be a choice, such as `change`, is entered as the choice."""
    allowed = kinds.alternatives(parameter.kind)
    if all(isinstance(kind, kinds.Flag) for kind in allowed):
        return "flag"
    if isinstance(allowed[0], kinds.DictOf):
        return "pairs"
    return "many" if takes(parameter.kind, kinds.ListOf) and not takes(parameter.kind, kinds.Choice) else "one"


def member_of(kind: kinds.Kind, container: type[kinds.ListOf] | type[kinds.DictOf]) -> kinds.Kind:
    return next(each.member for each in kinds.alternatives(kind) if isinstance(each, container))


def number_or_text(text: str) -> Value:
    value = number_or_label(text.strip())
    return value if isinstance(value, str) or math.isfinite(value) else text


def _single(kind: kinds.Kind, text: str) -> Value:
    if takes(kind, kinds.Flag) and text.casefold() in ("true", "false"):
        return text.casefold() == "true"
    return number_or_text(text) if takes(kind, kinds.Whole, kinds.Number, kinds.Anything) else text


def _several(kind: kinds.Kind, texts: Sequence[str]) -> Value:
    """One entry stands alone, where the option allows that."""
    if len(texts) == 1 and not all(isinstance(each, kinds.ListOf) for each in kinds.alternatives(kind)):
        return _single(kind, texts[0])
    member = member_of(kind, kinds.ListOf) if takes(kind, kinds.ListOf) else kind
    return [_single(member, text) for text in texts]


def entered(parameter: Parameter, form: Form) -> Value:
    """None if the control is empty, or is at the option's default."""
    texts = [text for text in form.texts("value") if text.strip()]
    shape = shape_of(parameter)
    value: Value = None
    if shape == "flag":
        value = bool(texts)
    elif shape == "pairs":
        member = member_of(parameter.kind, kinds.DictOf)
        pairs = [pair for pair in zip(form.texts("key"), form.texts("value"), strict=False) if all(pair)]
        value = {key: _inner_pairs(member, text) or _several(member, _split(member, text)) for key, text in pairs}
        value = value or None
    elif texts:
        value = _several(parameter.kind, texts)
    return None if value == parameter.default else value


def _inner_pairs(kind: kinds.Kind, text: str) -> dict[str, Value]:
    """Such as "air = 1.1, bus = 0.9"."""
    parts = [part.partition(" = ") for part in text.split(",")]
    if not (takes(kind, kinds.DictOf, kinds.Anything) and all(sign for _, sign, _ in parts)):
        return {}
    return {key.strip(): number_or_text(given.strip()) for key, _, given in parts}


def _split(kind: kinds.Kind, text: str) -> list[str]:
    """At commas, except within a label in double quotes."""
    if not takes(kind, kinds.ListOf, kinds.Anything):
        return [text]
    return [part.strip() for part in next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))]


def as_listed(value: Value) -> str:
    """The text that gives a value back, in a box that takes several."""
    if isinstance(value, list):
        return ", ".join(map(as_listed, value))
    if isinstance(value, str) and ("," in value or value.startswith('"')):
        return '"{}"'.format(value.replace('"', '""'))
    return as_entry(value)


def as_entry(value: Value) -> str:
    """The text that gives a value back."""
    if isinstance(value, Sequence) and not isinstance(value, str):
        return ", ".join(map(as_entry, value))
    if isinstance(value, Mapping):
        return ", ".join(f"{key} = {as_entry(each)}" for key, each in value.items())
    return "" if value is None else str(value)
