"""Options' values, read from the text of their flags.

A backslash takes the special meaning from a comma, colon or equals sign.
"""

import re
import shlex
from collections.abc import Callable, Iterable
from typing import TypeVar

from polytome.api.declarations import Parameter, kinds
from polytome.api.frontend import number_or_label
from polytome.cli.spelling import TERMS, UNSPLIT, arguments_for, flag_of
from polytome.errors import OptionError

T = TypeVar("T")
Scalar = int | float | str | None


def takes_several(parameter: Parameter) -> bool:
    """Whether its flag can be repeated."""
    return any(isinstance(kind, kinds.ListOf | kinds.DictOf) for kind in kinds.alternatives(parameter.kind))


def read_value(parameter: Parameter, texts: list[str]) -> object:
    """The option's value in Python. Its kind decides how it is written, except for the few that are named here."""
    name = parameter.name
    if not takes_several(parameter):
        if len(texts) > 1:
            raise OptionError(f"Give `{name}` only once.", name)
        return _single(parameter, texts[0])
    # The `scale` of shares is a dict, and that of an ordered model a list.
    if name in TERMS and _among(parameter.kind, kinds.ListOf) is not None:
        return " + ".join(texts)
    if name in UNSPLIT:
        return texts
    if name == "stars" and texts in (["none"], ["auto"]):
        return "auto" if texts == ["auto"] else False
    if name == "medians" and texts == ["all"]:
        return True
    if (name, *texts) in (("at", "means"), ("group", "own")):
        return texts[0]
    if name == "change":
        for_all = len(texts) == 1 and "=" not in texts[0]
        return values_of(texts[0]) if for_all else by_name(texts, _example(parameter), values_of)
    if listed := _among(parameter.kind, kinds.ListOf):
        numeric = name == "values" or isinstance(listed.member, kinds.Number | kinds.Whole)
        return [value_of(part) if numeric else unescaped(part) for text in texts for part in _split(text, ",")]
    return _dict(parameter, texts)


def _single(parameter: Parameter, text: str) -> Scalar:
    if text == "none" and parameter.choices and "none" not in parameter.choices and parameter.default is not None:
        return None
    # A sheet may be named after a year, which only the workbook can tell.
    whole = _among(parameter.kind, kinds.Whole) and text.isdecimal() and parameter.name != "sheet"
    return int(text) if whole else text


def _dict(parameter: Parameter, texts: list[str]) -> object:
    entries = _among(parameter.kind, kinds.DictOf)
    assert entries is not None
    example = _example(parameter)
    match kinds.alternatives(entries.member):
        case [kinds.DictOf()]:
            return nested(texts, example, value_of)
        case [kinds.ListOf(), *_]:
            return by_name(texts, example, parse_labels)
        case [kinds.Label() | kinds.Text() | kinds.Choice()]:
            return by_name(texts, example, unescaped)
    return settings(texts, example)


def _among(kind: kinds.Kind, wanted: type[T]) -> T | None:
    return next((member for member in kinds.alternatives(kind) if isinstance(member, wanted)), None)


def _example(parameter: Parameter) -> str:
    if parameter.option.example is None:
        return f"{flag_of(parameter.name)} NAME=VALUE"
    return shlex.join(arguments_for(parameter.name, parameter.option.example))


def unescaped(text: str) -> str:
    return re.sub(r"\\([\\,:=])", r"\1", text.strip())


def _split(text: str, mark: str) -> list[str]:
    """The parts between the marks that have no backslash, still escaped."""
    cuts = [found.start() for found in re.finditer(rf"\\[\\,:=]|{mark}", text) if found[0] == mark]
    return [text[start + 1 : stop] for start, stop in zip([-1, *cuts], [*cuts, len(text)], strict=True)]


def _halves(text: str, mark: str, example: str) -> tuple[str, str]:
    first, *rest = _split(text, mark)
    if not rest or not first.strip():
        raise OptionError(f"Cannot read {text!r}. Write it as in: {example}")
    return unescaped(first), mark.join(rest)


def parse_labels(*texts: str) -> list[str]:
    """From `a,b`, given once or several times."""
    return [unescaped(label) for text in texts for label in _split(text, ",")]


def by_name(texts: Iterable[str], example: str, read: Callable[[str], T]) -> dict[str, T]:
    """From `name=value`, given once for each name."""
    found: dict[str, T] = {}
    for name, value in (_halves(text, "=", example) for text in texts):
        if name in found:
            raise OptionError(f"{name!r} is given twice. Give it once, as in: {example}")
        found[name] = read(value)
    return found


def nested(texts: Iterable[str], example: str, read: Callable[[str], T]) -> dict[str, dict[str, T]]:
    """From `outer:inner=value,inner=value`."""
    pairs: dict[str, list[str]] = {}
    for name, rest in (_halves(text, ":", example) for text in texts):
        pairs.setdefault(name, []).extend(_split(rest, ","))
    return {name: by_name(own, example, read) for name, own in pairs.items()}


def is_nested(text: str) -> bool:
    return len(_split(_split(text, "=")[0], ":")) > 1


def value_of(text: str) -> Scalar:
    """A number where the text is one, None where it is empty, and otherwise a label."""
    label = unescaped(text)
    return number_or_label(label) if label else None


def values_of(text: str) -> Scalar | list[Scalar]:
    """One value, or a list of them."""
    values = [value_of(part) for part in _split(text, ",")]
    return values if len(values) > 1 else values[0]


def settings(texts: Iterable[str], example: str) -> dict[str, object]:
    """From `column=values`, or `column:alternative=value` in a choice model."""
    texts = list(texts)
    own = nested(filter(is_nested, texts), example, value_of)
    general = by_name((text for text in texts if not is_nested(text)), example, values_of)
    for name in general.keys() & own.keys():
        raise OptionError(f"{name!r} is set both for all alternatives and for some. Set it one way.")
    return {**general, **own}
