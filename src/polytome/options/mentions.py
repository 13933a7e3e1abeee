"""Where a message names an option, so that each interface can spell it its own way.

Messages use one notation, which is Python's: an option is `name` in backticks, or name=value, or an argument of a
call such as test_terms(method='lr'). Users' text is always quoted, with `!r`, and what is quoted is never a mention.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

# A quotation mark that follows a letter is an apostrophe.
_QUOTED = r"""(?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_START = re.compile(rf"{_QUOTED}|`(?P<named>\w+)`|(?<![\w.])(?P<word>[A-Za-z_][\w.]*)(?P<sign>\(|=(?!=))")
_SCALAR = re.compile(rf"{_QUOTED}|-?\d+(?:\.\d+)?|True|False|None|\.\.\.")
_BRACKET = re.compile(rf"{_QUOTED}|[][(){{}}]")


class OptionMention(NamedTuple):
    text: str
    """As the message has it."""
    name: str
    value: object = ...
    """An ellipsis if none is given."""


class CallMention(NamedTuple):
    text: str
    name: str
    options: tuple[OptionMention, ...]


MessagePart = str | OptionMention | CallMention


def message_parts(message: str) -> Iterator[MessagePart]:
    """The message as plain text and mentions, in order. Whether a name is known is for the caller to say."""
    done = 0
    while found := _START.search(message, done):
        yield message[done : found.start()]
        part = _part_at(message, found)
        yield part
        done = found.start() + len(part if isinstance(part, str) else part.text)
    yield message[done:]


def _part_at(message: str, found: re.Match[str]) -> MessagePart:
    if found["named"]:
        return OptionMention(found[0], found["named"])
    if found["sign"] == "(":
        text = message[found.start() : _end_of_value(message, found.end() - 1)]
        inside = message_parts(text[len(found[0]) :])
        return CallMention(text, found["word"], tuple(part for part in inside if isinstance(part, OptionMention)))
    if found["sign"] == "=":
        text = message[found.start() : _end_of_value(message, found.end())]
        try:
            return OptionMention(text, found["word"], ast.literal_eval(text[len(found[0]) :] or "..."))
        except (ValueError, SyntaxError, TypeError):
            return text
    return found[0]


def _end_of_value(message: str, start: int) -> int:
    """Where the Python literal that starts here ends. It is `start` if there is none."""
    if scalar := _SCALAR.match(message, start):
        return scalar.end()
    if not message.startswith(("(", "[", "{"), start):
        return start
    depth = 0
    for token in _BRACKET.finditer(message, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth == 0:
            return token.end()
    return start
