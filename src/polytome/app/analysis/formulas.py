"""From the terms that were picked to a formula, and from a formula to its columns."""

import keyword
import re
from collections.abc import Collection
from typing import NamedTuple

import polytome as pt
from polytome.api.declarations import Named
from polytome.app.analysis.catalog import options_naming
from polytome.app.analysis.description import Model, Term


class Form(NamedTuple):
    title: str
    pattern: str


FORMS = {
    "plain": Form("Straight line", "{0}"),
    "quadratic": Form("Quadratic", "{0} + I({0}**2)"),
    "cubic": Form("Cubic", "{0} + I({0}**2) + I({0}**3)"),
    "spline": Form("Smooth curve", "ns({0}, 3)"),
    "log": Form("Logarithm", "log({0})"),
    "categories": Form("Categories", "C({0})"),
}
_NAME = re.compile(r"""'[^']*'|"[^"]*"|`([^`]*)`|([^\W\d][\w.]*)(?![\w.(])""")
_GROUPING = re.compile(r"\|(?:`[^`]*`|[^()])*\)")


def quoted(column: str) -> str:
    if "`" in column or column.endswith("\\"):
        sign = "backtick" if "`" in column else "backslash"
        raise pt.FormulaError(f"A formula cannot name {column!r}, because of its {sign}. Rename it under Data.")
    is_plain = column.isascii() and column.isidentifier() and not keyword.iskeyword(column)
    return column if is_plain else f"`{column}`"


def formula_of(model: Model) -> str:
    if model.written:
        return model.written
    texts = {term.column: _text(term) for term in model.terms}
    parts = list(texts.values())
    for columns in model.interactions:
        factors = [texts.get(column) or quoted(column) for column in columns]
        parts.append(":".join(f"({text})" if " + " in text else text for text in factors))
    for group in model.groups:
        parts.append(f"({' + '.join(['1', *map(quoted, group.slopes)])} | {quoted(group.column)})")
    return f"{quoted(model.outcome)} ~ {' + '.join(parts) or '1'}"


def _text(term: Term) -> str:
    return FORMS[term.form].pattern.format(quoted(term.column))


def outcome_in(formula: str) -> str:
    return formula.partition("~")[0].strip().strip("`")


def _name(found: re.Match[str]) -> str:
    """Empty for a label in quotes, and for a word such as `and`."""
    return found[1] or ("" if keyword.iskeyword(found[2] or "") else found[2] or "")


def names_in(text: str) -> list[str]:
    """Those that may be columns, in a formula or a condition."""
    return [name for found in _NAME.finditer(text) if (name := _name(found))]


def renamed_in(text: str, old: str, new: str) -> str:
    return _NAME.sub(lambda found: quoted(new) if _name(found) == old else found[0], text)


def predictors_of(model: Model, columns: Collection[str]) -> list[str]:
    """The columns on the right of the formula, other than groups, and those of further equations."""
    texts = [_GROUPING.sub(")", model.written.partition("~")[2])]
    texts += options_naming(Named.PREDICTORS, model)
    named = [name for text in texts for name in names_in(text)]
    picked = [] if model.written else [term.column for term in model.terms]
    return [name for name in dict.fromkeys([*picked, *named]) if name in columns]


def is_made_categories(model: Model, column: str) -> bool:
    if model.written:
        return f"C({column})" in model.written.replace("`", "")
    return Term(column, "categories") in model.terms
