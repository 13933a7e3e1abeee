"""Numbers written as text."""

import re
from collections.abc import Iterable
from decimal import Decimal

EXACT_DIGITS = 15
SPREADSHEET_ERRORS = frozenset({"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"})
"""What a formula that failed leaves in its cell. #N/A is not among them: it means missing."""

_PLAIN = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)", re.IGNORECASE)
_PADDED = re.compile(r"0[0-9]+")
_EITHER_WAY = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def number_in(text: str) -> float | None:
    """The number that a text spells with a decimal point and no grouping, or None."""
    return float(text) if _PLAIN.fullmatch(text.strip()) else None


def is_identifier(text: str) -> bool:
    """Whether digits would lose something as a number: leading zeros, or more digits than a float holds."""
    return _PADDED.fullmatch(text) is not None or is_long_identifier(text)


def is_long_identifier(text: str) -> bool:
    """A hash may have a sign."""
    digits = text.removeprefix("-")
    return len(digits) > EXACT_DIGITS and digits.isdecimal()


def is_long_whole_decimal(text: str) -> bool:
    """A long identifier as a database exports it, with .00 at its end, that a float would change."""
    whole, point, decimals = text.partition(".")
    return bool(point) and is_long_identifier(whole) and not decimals.strip("0") and Decimal(whole) != float(whole)


def is_fraction(text: str) -> bool:
    number = number_in(text)
    return number is not None and not number.is_integer()


def twin_spellings(texts: Iterable[str]) -> tuple[str, str] | None:
    """The first two fractions that differ only in their last zeros, as the codes 1.1 and 1.10 do.

    Other pairs, such as 1 and 1.0 or .5 and 0.5, are one number as two people type it.
    """
    spellings: dict[tuple[float, str], str] = {}
    for text in filter(is_fraction, texts):
        first = spellings.setdefault((float(text), text.rstrip("0")), text)
        if first != text:
            return first, text
    return None


def reads_either_way(text: str) -> bool:
    """Whether the mark in a text such as 1,234 could be a decimal mark or a thousands separator."""
    return _EITHER_WAY.fullmatch(text) is not None
