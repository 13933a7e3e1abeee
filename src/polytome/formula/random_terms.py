"""The random effects of a formula, written as in lme4: `(1 + x | school)`, `(x || person)`, `(1 | school/class)`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from polytome.errors import FormulaError
from polytome.formula.parse import RightSide, parse_right_side

_QUOTED = re.compile(r"`[^`]*`|'[^']*'|\"[^\"]*\"")
_EXAMPLE = "y ~ x + (1 | group)"


@dataclass(frozen=True)
class RandomTerm:
    side: RightSide
    """The coefficients that vary."""
    groups: tuple[str, ...]
    """The columns whose combinations are the groups."""
    correlated: bool = True


class SplitFormula(NamedTuple):
    fixed: str
    """The formula without its random effects."""
    random: tuple[RandomTerm, ...]


def split_random(formula: str) -> SplitFormula:
    if not isinstance(formula, str) or "|" not in formula:
        return SplitFormula(formula, ())
    return _split(formula)


@lru_cache(maxsize=16)
def _split(formula: str) -> SplitFormula:
    """A fit asks several times, and parsing takes longer than a small fit's passes."""
    # Signs inside names and texts mean nothing. Blanking them keeps every position.
    plain = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), formula)
    terms: list[RandomTerm] = []
    kept, position = "", 0
    for start, bar, end in _bracketed_bars(plain):
        before, after = plain[:start].rstrip(), plain[end + 1 :].lstrip()
        if "~" not in before or before[-1] not in "~+" or after[:1] not in ("", "+", "-"):
            raise FormulaError(f"{formula[start : end + 1]} has to be a term of its own, as in {_EXAMPLE!r}.")
        correlated = plain[bar + 1] != "|"
        grouping = formula[bar + 1 : end].removeprefix("|")
        terms += _terms(formula[start + 1 : bar], grouping, correlated)
        kept += formula[position:start].rstrip().removesuffix("+").rstrip()
        position = end + 1
    if not terms:
        return SplitFormula(formula, ())
    fixed = re.sub(r"~\s*\+", "~", kept + formula[position:], count=1).strip()
    return SplitFormula(f"{fixed} 1" if fixed.endswith("~") else fixed, tuple(terms))


def _bracketed_bars(text: str) -> Iterator[tuple[int, int, int]]:
    """The positions of each outermost pair of brackets that directly holds a bar and is no call, and of that bar."""
    depth = start = 0
    bar = None
    for position, sign in enumerate(text):
        if sign == "(":
            depth += 1
            if depth == 1:
                start, bar = position, None
        elif sign == "|" and depth == 1 and bar is None:
            bar = position
        elif sign == ")":
            depth -= 1
            if depth == 0 and bar is not None and not re.search(r"\w\s*$", text[:start]):
                yield start, bar, position


def _terms(effects: str, grouping: str, correlated: bool) -> list[RandomTerm]:
    """One term, or one for each level of `a/b`."""
    written = f"({effects.strip()} | {grouping.strip()})"
    if not effects.strip() or not grouping.strip():
        raise FormulaError(f"{written} needs effects before the bar and groups after it, as in {_EXAMPLE!r}.")
    side = parse_right_side(effects)
    if not side.terms and not side.intercept:
        raise FormulaError(f"{written} has no effect that could vary. Write 1 for the intercept, or name a slope.")
    levels = parse_right_side(grouping).terms
    if not levels:
        raise FormulaError(f"{written} needs a column after the bar, as in {_EXAMPLE!r}.")
    terms = []
    for level in levels:
        names = [variable.column or variable.factor_column for variable in level]
        if None in names:
            raise FormulaError(f"The groups of {written} have to be columns, such as g, a:b or a/b. Make one first.")
        terms.append(RandomTerm(side, tuple(filter(None, names)), correlated))
    return terms
