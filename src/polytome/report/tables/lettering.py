"""Users' text, made printable and measured in the columns of a terminal."""

import re
import unicodedata

# Controls, line and direction marks, surrogates and non-characters. Joiners stay, because some scripts need them.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
_PIECES = re.compile(r"[^ :\[]*[ :]+|[^ :\[]+|\[[^ :\[]*[ :]*")


def visible(text: str) -> str:
    """The text with each control character spelt out, so that none acts and no two labels come to look alike."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def width_of(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_character_width, text))


def _character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def pad(text: str, width: int, side: str = "left") -> str:
    """The text on the `left`, `right` or `centre` of a field."""
    room = max(width - width_of(text), 0)
    before = {"left": 0, "right": room, "centre": (room + 1) // 2}[side]
    return " " * before + text + " " * (room - before)


def wrap(text: str, width: int, hang: int = 0) -> list[str]:
    """Lines of at most `width` columns that keep every character but spaces at a break.

    They break between words or the parts of a term where they can. All but the first are indented by `hang`.
    """
    if width_of(text) <= width:
        return [text]
    hang = hang if width > hang + 4 else 0
    lines = [""]
    for word in re.findall(r" *[^ ]+ *", text):
        for piece in [word] if width_of(word.rstrip()) <= width - hang else _PIECES.findall(word):
            for part in [piece] if width_of(piece.rstrip()) <= width - hang else piece:
                if lines[-1].strip() and part.strip() and width_of(lines[-1] + part.rstrip()) > width:
                    lines.append(" " * hang)
                lines[-1] += part
    return [line.rstrip() for line in lines]
