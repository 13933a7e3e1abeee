"""Expressions in the rows of a result, with their derivatives. They need not be linear."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from polytome.arrays import Floats, Ints
from polytome.data.numerals import number_in
from polytome.errors import FormulaError, listing, suggestion
from polytome.inference.estimates.joint import selection
from polytome.inference.hypotheses.reading import INSIDE_WORD, NUMBER, ExpressionReader

Labels = Mapping[str, Sequence[str | None]]
"""By key column, each row's label."""

# Each function, and its derivative.
_FUNCTIONS: dict[str, tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]] = {
    "exp": (np.exp, np.exp),
    "log": (np.log, np.reciprocal),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "abs": (np.abs, np.sign),
    "logit": (special.logit, lambda p: 1 / (p * (1 - p))),
    "expit": (special.expit, lambda x: special.expit(x) * special.expit(-x)),
}
_SUMMARIES = ("sum", "mean")
_CALL = re.compile(r"(\w+)\(")
_POSITION = re.compile(r"b(\d{1,9})\b")
_STARTS_A_WORD = re.compile(r"[^\W\d]|`")
_ENDS_AN_ITEM = re.compile(r"\s*[,\]]")


class Values(NamedTuple):
    """One or more quantities, as functions of a result's rows."""

    values: Floats
    jacobian: sparse.csr_array
    labels: Labels
    """The key columns in which they differ. One quantity has none."""

    def chained(self, values: Floats, slopes: Floats | float) -> "Values":
        """A function of each, given its values and derivatives."""
        return Values(values, selection(np.arange(len(values)), len(values), slopes) @ self.jacobian, self.labels)

    def take(self, rows: Ints, labels: Labels) -> "Values":
        return Values(self.values[rows], selection(rows, len(self.values)) @ self.jacobian, labels)


class RowReader(ExpressionReader[Values]):
    """A row is named by its labels, as in `[age=30, Democrat]` or `race[black]`, or by its position, as in `b2`.

    Labels may hold brackets, commas and operators, so the longest known label is matched before anything else.
    """

    def __init__(self, labels: Labels, values: Floats) -> None:
        super().__init__()
        self.labels, self.values = labels, values
        self.rows: dict[str, dict[str, set[int]]] = {}
        """By label, and then by the column that has it."""
        for column, own in labels.items():
            for row, label in enumerate(own):
                for spelling in _spellings(label):
                    self.rows.setdefault(spelling, {}).setdefault(column, set()).add(row)
        self.longest = max((len(label or "") for own in labels.values() for label in own), default=0)

    def expression(self, text: str) -> Values:
        with np.errstate(all="ignore"):
            return self._with_a_row(self._whole(text))

    def restrictions(self, text: str) -> list[Values]:
        with np.errstate(all="ignore"):
            return list(map(self._with_a_row, self._equations(text)))

    def _begin(self, text: str) -> None:
        super()._begin(text)
        self.names_a_row = False

    def _with_a_row(self, found: Values) -> Values:
        if not self.names_a_row:
            raise self._error("no row is named. Write a label that is a number in square brackets, as in [30].")
        return found

    # Arithmetic

    def _number(self, value: float) -> Values:
        return Values(np.array([value]), sparse.csr_array((1, len(self.values))), {})

    def _added(self, left: Values, right: Values, sign: float) -> Values:
        left, right = self._paired(left, right)
        return Values(left.values + sign * right.values, left.jacobian + sign * right.jacobian, left.labels)

    def _product(self) -> Values:
        product = self._factor()
        while (times := self._take("*")) or self._take("/"):
            left, right = self._paired(product, self._factor())
            if times:
                product = _of_both(left, right, left.values * right.values, right.values, left.values)
            else:
                ratios = left.values / right.values
                product = _of_both(left, right, ratios, 1 / right.values, -ratios / right.values)
        return product

    def _operand(self) -> Values:
        if sign := self._sign():
            factor = self._factor()
            return factor.chained(sign * factor.values, sign)
        base = self._atom()
        if not (self._take("**") or self._take("^")):
            return base
        base, exponent = self._paired(base, self._factor())
        powers = base.values**exponent.values
        by_base = exponent.values * base.values ** (exponent.values - 1)
        return _of_both(base, exponent, powers, by_base, powers * np.log(base.values))

    def _atom(self) -> Values:
        if number := NUMBER.match(self.text, self.place):
            self.place = number.end()
            return self._number(float(number[0]))
        if self._take("("):
            return self._bracketed()
        label, end = self._bare_label()
        call = _CALL.match(self.text, self.place)
        if call and call.end() > end:
            return self._call(call)
        position = _POSITION.match(self.text, self.place)
        if position and label is None:
            return self._at_position(position)
        if position and label == position[0]:
            raise self._error(f"{label!r} is a label, and also a position. Write [{label}] for the label.")
        return self._named_rows()

    def _call(self, call: re.Match[str]) -> Values:
        name, self.place = call[1], call.end()
        if name not in (*_FUNCTIONS, *_SUMMARIES):
            raise self._error(f"{name!r} is not a function. There are {listing([*_FUNCTIONS, *_SUMMARIES])}.")
        inner = self._bracketed()
        if name in _SUMMARIES:
            count = len(inner.values)
            weights = sparse.csr_array(np.full((1, count), 1 / count if name == "mean" else 1.0))
            return Values(weights @ inner.values, weights @ inner.jacobian, {})
        function, derivative = _FUNCTIONS[name]
        return inner.chained(function(inner.values), derivative(inner.values))

    def _paired(self, left: Values, right: Values) -> tuple[Values, Values]:
        """Both with a quantity for each of the same labels."""
        if len(left.labels) < len(right.labels):
            return self._matched(left, right), right
        return left, self._matched(right, left)

    def _matched(self, few: Values, many: Values) -> Values:
        """For each of `many`, the one of `few` that agrees with it."""
        if not few.labels:
            return few.take(np.zeros(len(many.values), np.intp), many.labels)
        places = {key: place for place, key in enumerate(zip(*few.labels.values(), strict=True))}
        wanted = list(zip(*(many.labels[name] for name in few.labels if name in many.labels), strict=True))
        if set(wanted) != set(places):
            columns = listing(dict.fromkeys([*few.labels, *many.labels]))
            raise self._error(f"two names stand for rows that cannot be paired. Add labels from {columns}.")
        return few.take(np.array([places[key] for key in wanted]), many.labels)

    # Names

    def _at_position(self, position: re.Match[str]) -> Values:
        self.place, count = position.end(), len(self.values)
        if not 1 <= int(position[1]) <= count:
            raise self._error(f"there is no row {position[0]}. They run from b1 to b{count}.")
        return self._of_rows([int(position[1]) - 1])

    def _named_rows(self) -> Values:
        """The rows that have all the labels that stand together here."""
        start, rows = self.place, set(range(len(self.values)))
        while True:
            label, end = self._bare_label()
            if label is not None:
                self.place, rows = end, self._narrowed(rows, label, None)
            elif self.text.startswith("[", self.place):
                self.place += 1
                rows = self._listed(rows)
            elif self.place == start:
                raise self._unknown(r"[^\s=+*/^,;)\[-]*")
            else:
                return self._of_rows(sorted(rows))

    def _listed(self, rows: set[int]) -> set[int]:
        """Read up to the closing square bracket."""
        while True:
            self._skip_spaces()
            label, column = self._item(), None
            if label is None:
                column = self._column()
                label = self._item()
            if label is None:
                raise self._unknown(r"[^,\]]*")
            rows = self._narrowed(rows, label, column)
            if not self._take(","):
                self._take("]")
                return rows

    def _column(self) -> str | None:
        """Read "column =", if that comes next."""
        for column in sorted(self.labels, key=len, reverse=True):
            if found := re.compile(rf"`?{re.escape(column)}`?\s*=\s*").match(self.text, self.place):
                self.place = found.end()
                return column
        return None

    def _item(self) -> str | None:
        label, self.place = self._longest(lambda end: bool(_ENDS_AN_ITEM.match(self.text, end)))
        return label

    def _bare_label(self) -> tuple[str | None, int]:
        """Outside brackets, a label such as 30 or +1 is arithmetic."""
        if not _STARTS_A_WORD.match(self.text, self.place):
            return None, self.place
        return self._longest(lambda end: not INSIDE_WORD.match(self.text, end - 1))

    def _longest(self, can_end: Callable[[int], bool]) -> tuple[str | None, int]:
        """The longest label that starts here, and where it ends."""
        for end in range(min(len(self.text), self.place + self.longest + 2), self.place, -1):
            if (label := self.text[self.place : end].replace("`", "")) in self.rows and can_end(end):
                return label, end
        return None, self.place

    def _narrowed(self, rows: set[int], label: str, column: str | None) -> set[int]:
        found = {name: own & rows for name, own in self.rows[label].items() if column in (None, name) and own & rows}
        if not found:
            raise self._error(f"no row has the label {label!r} together with the others that are given.")
        (first, narrowed), *others = found.items()
        if any(own != narrowed for _, own in others):
            raise self._error(f"{label!r} is in the columns {listing(found)}. Say which, as in [{first}={label}].")
        return narrowed

    def _of_rows(self, rows: list[int]) -> Values:
        self.names_a_row = True
        labels = {name: [own[row] for row in rows] for name, own in self.labels.items()}
        labels = {name: own for name, own in labels.items() if len(set(own)) > 1}
        if len(rows) > 1 and len(set(zip(*labels.values(), strict=True))) < len(rows):
            raise self._error("several rows have the same labels. Name them by position, as b1, b2 and so on.")
        return Values(self.values[rows], selection(np.array(rows), len(self.values)), labels)

    def _unknown(self, pattern: str) -> FormulaError:
        rest = self.text[self.place :]
        word = next(re.finditer(pattern, rest))[0].strip()
        if not word:
            return self._error(f"a name or number is missing {f'before {rest!r}' if rest else 'at the end'}.")
        if word in self.rows:
            return self._error("a square bracket is not closed.")
        return self._error(
            f"{word!r} is not the label of a row. {suggestion(word, self.rows)} Rows can also be named by position, "
            "as b1, b2 and so on."
        )


def _spellings(label: str | None) -> set[str]:
    """A fraction, such as a mean in `at`, may also be written as it is printed."""
    if label is None:
        return set()
    number = number_in(label)
    is_fraction = number is not None and "." in label and label == repr(number)
    return {label, f"{number:.6g}"} if is_fraction else {label.replace("`", "")}


def _of_both(left: Values, right: Values, values: Floats, by_left: Floats, by_right: Floats) -> Values:
    """A function of two paired operands, given its values and partial derivatives."""
    return Values(
        values, left.chained(values, by_left).jacobian + right.chained(values, by_right).jacobian, left.labels
    )
