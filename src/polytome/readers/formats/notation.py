"""How a file writes its numbers: which decimal mark, and whether it groups thousands."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{grouping} '’][0-9]{{3}})+(?:[{decimal}][0-9]*)?"
    plain = rf"(?:[0-9]+[{decimal}]?[0-9]*|[{decimal}][0-9]+)(?:e[+-]?[0-9]+)?"
    return re.compile(rf"[+-]?(?:{plain}|{grouped}|inf|infinity)", re.IGNORECASE)


OTHER_MARK = {".": ",", ",": "."}
_PATTERNS = {mark: _pattern(mark, other) for mark, other in OTHER_MARK.items()}
_TO_PLAIN = {mark: str.maketrans(mark, ".", f"{other} '’") for mark, other in OTHER_MARK.items()}


@dataclass(frozen=True)
class Notation:
    decimal: str | None = None
    """None where nothing shows which mark it is."""
    grouped: bool = False
    """Whether the other mark is known to separate thousands."""
    stated: bool = False
    """Whether the user gave the mark, so that no column can show otherwise."""


def ascii_digits(text: str) -> str:
    """Replace typographic minus signs, full-width digits and no-break spaces."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")


def plain_number(text: str, decimal: str, grouped: bool) -> str | None:
    """The number respelt with a decimal point and no grouping, or None if the text is no number in this notation."""
    if (grouped or OTHER_MARK[decimal] not in text) and _PATTERNS[decimal].fullmatch(text):
        return text.translate(_TO_PLAIN[decimal])
    return None


def shown_marks(texts: Iterable[str]) -> dict[str, bool]:
    """The decimal marks that some text can only be read with, and for each whether such a text groups thousands."""
    shown: dict[str, bool] = {}
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text)]
            if len(marks) == 1:
                shown[marks[0]] = shown.get(marks[0], False) or OTHER_MARK[marks[0]] in text
    return shown


def file_notation(cells: Iterable[str], separator: str | None, stated: str | None) -> Notation:
    """The notation of a file, from a sample of its cells. Semicolons are the sign of a decimal-comma locale."""
    if stated:
        return Notation(stated, grouped=True, stated=True)
    shown = shown_marks(ascii_digits(cell.strip()) for cell in cells)
    if not shown:
        return Notation(None if separator == ";" else ".")
    mark = next(iter(shown)) if len(shown) == 1 else "," if separator == ";" else "."
    return Notation(mark, shown[mark])


def column_notation(texts: Iterable[str], file: Notation) -> Notation:
    """The notation of one column. Its own values may show what the file's sample did not."""
    shown = {} if file.stated else shown_marks(texts)
    if len(shown) != 1:
        return Notation() if shown else file
    [(mark, grouped)] = shown.items()
    if mark == "," and file.decimal == "." and not grouped:
        # Among decimal points, "1,2" is more likely a slip or a list of answers.
        return file
    return Notation(mark, grouped or (file.grouped and file.decimal == mark))
