"""How a file writes its numbers: which decimal mark, and whether it groups thousands."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{grouping} '’][0-9]{{3}})+(?:[{decimal}][0-9]*)?"
    plain = rf"(?:[0-9]+[{decimal}]?[0-9]*|[{decimal}][0-9]+)(?:e[+-]?[0-9]+)?"
    return re.compile(rf"[+-]?(?:{plain}|{grouped}|inf|infinity)", re.IGNORECASE)


OTHER_MARK = {".": ",", ",": "."}
_PATTERNS = {mark: _pattern(mark, other) for mark, other in OTHER_MARK.items()}
_TO_PLAIN = {mark: str.maketrans(mark, ".", f"{other} '’") for mark, other in OTHER_MARK.items()}
_DIGIT = re.compile("[0-9]")
_LIST = re.compile(r"[0-9]+(,[0-9]+){2,}")
_PAIR = re.compile(r"([1-9][0-9]?),([1-9][0-9]?)")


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


def lists_answers(texts: Iterable[str]) -> bool:
    """Whether some text is a list of three or more answers, such as 1,2,3, so that 1,2 beside it is a list too."""
    return any(_LIST.fullmatch(text) and not _PATTERNS["."].fullmatch(text) for text in texts)


def _may_list_answers(texts: Iterable[str]) -> bool:
    """Whether each text with a comma could be two ticked answers, which survey tools write in ascending order."""
    pairs = (_PAIR.fullmatch(text) for text in texts if "," in text)
    return all(pair is not None and int(pair[1]) < int(pair[2]) for pair in pairs)


def _column_marks(texts: Sequence[str], commas_expected: bool) -> dict[str, bool]:
    """`shown_marks`, but lists of answers show nothing."""
    shown = shown_marks(texts)
    if "," in shown and (lists_answers(texts) or (not commas_expected and _may_list_answers(texts))):
        del shown[","]
    return shown


def _is_mostly_numbers(texts: Sequence[str]) -> bool:
    """Words without a digit are not counted, as they may stand for missing values."""
    with_digits = list(filter(_DIGIT.search, texts))
    numbers = sum(bool(_PATTERNS["."].fullmatch(text) or _PATTERNS[","].fullmatch(text)) for text in with_digits)
    return 2 * numbers > len(with_digits)


def file_notation(columns: Iterable[Iterable[str]], separator: str | None, stated: str | None) -> Notation:
    """The notation of a file, from the first cells of its columns. Only columns of numbers are evidence."""
    if stated:
        return Notation(stated, grouped=True, stated=True)
    # Semicolons are the sign of a locale with decimal commas.
    commas_expected = separator == ";"
    shown: dict[str, bool] = {}
    for cells in columns:
        texts = [ascii_digits(cell.strip()) for cell in set(cells)]
        marks = _column_marks(texts, commas_expected)
        if marks and _is_mostly_numbers(texts):
            shown |= {mark: grouped or shown.get(mark, False) for mark, grouped in marks.items()}
    if not shown:
        return Notation(None if commas_expected else ".")
    if len(shown) > 1:
        mark = "," if commas_expected else "."
    else:
        [mark] = shown
    return Notation(mark, shown[mark])


def column_notation(texts: Sequence[str], file: Notation) -> Notation:
    """The notation of one column. Its own values may show what the file's sample did not."""
    if file.decimal != "." and lists_answers(texts):
        return Notation()
    shown = {} if file.stated else _column_marks(texts, commas_expected=file.decimal != ".")
    if len(shown) != 1:
        return Notation() if shown else file
    [(mark, grouped)] = shown.items()
    if mark == "," and file.decimal == "." and not grouped:
        # Among decimal points, "2,1" is more likely a slip or a list of answers.
        return file
    return Notation(mark, grouped or (file.grouped and file.decimal == mark))
