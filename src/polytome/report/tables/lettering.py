"""Users' text, made printable and measured in the columns of a terminal."""

import re
from collections.abc import Iterator
from typing import Literal

Side = Literal["left", "right", "centre"]

# Controls, line and direction marks, surrogates and non-characters. Joiners stay, because some scripts need them.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
_WORDS = re.compile(r" *[^ ]+ *")
_PARTS_OF_TERM = re.compile(r"[^ :\[]*[ :]+|[^ :\[]+|\[[^ :\[]*[ :]*")
"""`sex[f]:age` can break before its bracket and after its colon."""
_FIRST_COMBINING_MARK = "\u0300"
"""Every visible character before it is one column wide."""
_NARROWEST_HANGING_LINE = 5


def visible(text: str) -> str:
    """The text with each control character spelt out, so that none acts and no two labels come to look alike."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def width_of(text: str) -> int:
    """The columns that a visible text takes in a terminal."""
    if text.isascii() or max(text) < _FIRST_COMBINING_MARK:
        return len(text)
    # Imported here, so that tables in the Latin alphabet do not wait for it.
    from wcwidth import wcswidth

    return int(wcswidth(visible(text)))


def pad(text: str, width: int, side: Side = "left") -> str:
    """The text on the `left`, `right` or `centre` of a field."""
    room = max(width - width_of(text), 0)
    before = {"left": 0, "right": room, "centre": (room + 1) // 2}[side]
    return " " * before + text + " " * (room - before)


def wrap(text: str, width: int, hang: int = 0) -> list[str]:
    """Lines of at most `width` columns that keep every character but spaces at a break.

    They break between words or the parts of a term where they can, which wrapping libraries do not know. All but the
    first are indented by `hang`.
    """
    if width_of(text) <= width:
        return [text]
    if width - hang < _NARROWEST_HANGING_LINE:
        hang = 0
    lines = [""]
    for piece in _unbroken_pieces(text, width - hang):
        overflows = width_of(lines[-1] + piece.rstrip()) > width
        if overflows and lines[-1].strip() and piece.strip():
            lines.append(" " * hang)
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def _unbroken_pieces(text: str, width: int) -> Iterator[str]:
    """Words; the parts of a word that is too wide; and the characters of a part that is still too wide."""
    for word in _WORDS.findall(text):
        if width_of(word.rstrip()) <= width:
            yield word
            continue
        for part in _PARTS_OF_TERM.findall(word):
            if width_of(part.rstrip()) <= width:
                yield part
            else:
                yield from part
