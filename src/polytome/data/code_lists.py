"""Variable labels that list their own codes, as in "Race (1=white, 2=black)". Stata files often have them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_CODE = re.compile(r"(?<![\w.<>=/*+-])(-?\d{1,3}) ?(?:=|: ) *(?=[^=])")
_CODE_LAST = re.compile(r"([^\W\d][\w-]*) ?= ?(-?\d{1,3})(?![\w.])")
_CLOSERS = {"(": ")", "[": "]"}
_PUNCTUATION = " ,;:.-–…"


class CodedLabel(NamedTuple):
    text: str
    """The label without its list, which may leave nothing."""
    meanings: dict[str, str]
    """By code."""


@lru_cache(maxsize=4096)
def split_codes(label: str) -> CodedLabel:
    """Part a label from its list of codes. "Prices (1982=100)" and "Pain (10=worst)" have none."""
    first = min(filter(None, (_CODE.search(label), _CODE_LAST.search(label))), key=re.Match.start, default=None)
    if first is None:
        return CodedLabel(label, {})
    before, listed, after = label[: first.start()].rstrip(), label[first.start() :], ""
    if closer := _CLOSERS.get(before[-1:]):
        before = before[:-1]
        listed, _, after = listed.rpartition(closer) if closer in listed else (listed, "", "")
    meanings = _meanings(listed) if first.re is _CODE else {code: word for word, code in _CODE_LAST.findall(listed)}
    is_indicator = first.re is _CODE and "=" in first[0] and meanings.get("1", "")[:1].isalpha()
    if len(meanings) < 2 and not is_indicator:
        return CodedLabel(label, {})
    return CodedLabel(f"{before.rstrip(_PUNCTUATION)} {after.strip()}".strip(), meanings)


def _meanings(listed: str) -> dict[str, str]:
    pieces = _CODE.split(listed)[1:]
    return {code: meaning.strip(_PUNCTUATION) for code, meaning in zip(pieces[::2], pieces[1::2], strict=True)}


def level_labels(name: str, label: str, levels: Iterable[str]) -> dict[str, str]:
    """What a label's list calls each code, by names such as `race[2]`. A list that lacks a level is not trusted."""
    meanings = split_codes(label).meanings
    if not set(levels) <= set(meanings):
        return {}
    return {f"{name}[{code}]": meaning for code, meaning in meanings.items()}


def plain_label(name: str, label: str | None) -> str:
    """What to call a column: its label without any list of codes, or else its name."""
    return split_codes(label or "").text or name
