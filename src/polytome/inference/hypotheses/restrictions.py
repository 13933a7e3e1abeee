"""Linear expressions in a model's coefficients, read from text. Nothing is evaluated as code."""

import re
from collections import defaultdict
from itertools import compress
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.design.numbering import INTERCEPT
from polytome.errors import FormulaError, listing, suggestion
from polytome.inference.hypotheses.reading import INSIDE_WORD, NUMBER, ExpressionReader
from polytome.models.base import Model


class Linear(NamedTuple):
    """One or more expressions: weights (k, reported rows + 1), of which the last column is the constant."""

    weights: Floats
    equations: tuple[str | None, ...] = ()
    names: tuple[str, ...] = ()
    """What each row stands for, where a name stands for several coefficients."""

    @property
    def constant(self) -> bool:
        return not self.names


def _squeezed(name: str) -> str:
    return re.sub(r"[\s`]", "", name)


def _unordered(name: str) -> tuple[str, ...]:
    return tuple(sorted(name.replace("`", "").split(":")))


class Reader(ExpressionReader[Linear]):
    """Names hold brackets, spaces and operators, so the longest known name is matched before anything else."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.parameters = parameters = model.parameters
        self.base = model.base
        self.has_aliased = bool(parameters.aliased.any())
        self.rows: dict[str, list[int]] = defaultdict(list)
        for row, (name, term) in enumerate(zip(parameters.names, parameters.terms, strict=True)):
            for key in {name, term or name}:
                self.rows[key].append(row)
        self.spellings = {_squeezed(name): name for name in self.rows if "(" in name}
        self.spellings |= {name.replace("`", ""): name for name in self.rows} | {name: name for name in self.rows}
        self.interactions = {_unordered(name): name for name in self.rows if ":" in name}
        self.longest = max(map(len, self.rows), default=0)
        self.equations = [label for label in dict.fromkeys([*parameters.equations, model.base]) if label is not None]

    def restrictions(self, text: str) -> Floats:
        """Weights on the reported rows and a constant, for expressions that are zero under the hypothesis."""
        return np.concatenate([self._estimable(linear).weights for linear in self._equations(text)])

    def expression(self, text: str) -> Linear:
        linear = self._whole(text)
        if linear.constant:
            raise self._error("no coefficient is named.")
        return self._estimable(linear)

    def _estimable(self, linear: Linear) -> Linear:
        """Without the rows that use an aliased column."""
        if not np.isfinite(linear.weights).all():
            raise self._error("a number is too large.")
        if not self.has_aliased:
            return linear
        used = (linear.weights[:, :-1] != 0) & self.parameters.aliased
        if not (keep := ~used.any(axis=1)).any():
            names = dict.fromkeys(self.parameters.names[row] for row in np.flatnonzero(used.any(axis=0)).tolist())
            raise self._error(f"{listing(names)} is aliased, and has no estimate. Leave it out.")
        if keep.all():
            return linear
        return Linear(
            linear.weights[keep], tuple(compress(linear.equations, keep)), tuple(compress(linear.names, keep))
        )

    def _added(self, left: Linear, right: Linear, sign: float) -> Linear:
        several = min(len(left.weights), len(right.weights)) > 1
        if several and left.names != right.names and (left.equations != right.equations or len(set(left.names)) > 1):
            raise self._error("the terms have different columns, which cannot be paired. Name single coefficients.")
        wider = max(left, right, key=lambda linear: len(linear.names))
        return wider._replace(weights=left.weights + sign * right.weights)

    def _product(self) -> Linear:
        product = self._factor()
        while (times := self._take("*")) or self._take("/"):
            other = self._factor()
            if times and product.constant:
                product, other = other, product
            if not other.constant:
                raise self._error(
                    "the expression is not linear. Multiply and divide by numbers only, or use coef().combination(...)."
                )
            number = float(other.weights[0, -1])
            if not (times or number):
                raise self._error("there is a division by zero.")
            with np.errstate(all="ignore"):
                product = product._replace(weights=product.weights * number if times else product.weights / number)
        return product

    def _operand(self) -> Linear:
        self._skip_spaces()
        name, end = self._name()
        number = NUMBER.match(self.text, self.place)
        if number and number.end() >= end:
            self.place = number.end()
            return self._number(float(number.group()))
        prefixes = [label for label in self.equations if self.text.startswith(f"[{label}]", self.place)]
        if prefixes and self.place + len(equation := max(prefixes, key=len)) + 2 >= end:
            self.place += len(equation) + 2
            self._skip_spaces()
            name, self.place = self._name()
            if name is None and re.match(r"[\w`]", self.text[self.place :]):
                raise self._unknown()
            return self._coefficients(name, equation)
        if name is not None:
            self.place = end
            return self._coefficients(name, None)
        if sign := self._sign():
            factor = self._factor()
            return factor._replace(weights=sign * factor.weights)
        if not self._take("("):
            raise self._unknown()
        return self._bracketed()

    def _name(self) -> tuple[str | None, int]:
        """The longest name that starts here, and where it ends."""
        for end in range(min(len(self.text), self.place + 2 * self.longest + 2), self.place, -1):
            piece = self.text[self.place : end]
            if INSIDE_WORD.match(self.text, end - 1) or piece.count("`") % 2:
                continue
            for spelling in (piece, piece.replace("`", ""), *([_squeezed(piece)] if "(" in piece else [])):
                if spelling in self.spellings:
                    return self.spellings[spelling], end
            if ":" in piece and _unordered(piece) in self.interactions:
                return self.interactions[_unordered(piece)], end
        return None, self.place

    def _unknown(self) -> FormulaError:
        rest = self.text[self.place :]
        if prefix := re.match(r"\[([^\]]*)\]", rest):
            advice = suggestion(prefix[1], self.equations) if self.equations else "This model has one equation."
            return self._error(f"{prefix[1]!r} is not an equation. {advice}")
        if not (word := re.match(r"[^\s=+*/,;)-]+", rest)):
            return self._error(f"a coefficient or number is missing {f'before {rest!r}' if rest else 'at the end'}.")
        return self._error(f"{word[0]!r} is not a coefficient or term. {suggestion(word[0], self.rows)}")

    def _number(self, value: float) -> Linear:
        weights = np.zeros((1, len(self.parameters.names) + 1))
        weights[0, -1] = value
        return Linear(weights)

    def _coefficients(self, name: str | None, equation: str | None) -> Linear:
        """With no name, all of an equation's slopes."""
        parameters = self.parameters
        slopes = (row for row, term in enumerate(parameters.terms) if term not in (None, INTERCEPT))
        rows = self.rows[name] if name else list(slopes)
        zero = equation is not None and equation == self.base and equation not in parameters.equations
        if equation is not None:
            # The base outcome has the same columns as any other, each with a coefficient of zero.
            wanted = self.equations[0] if zero else equation
            rows = [row for row in rows if parameters.equations[row] == wanted]
        if not rows:
            advice = f"Write {name!r} without the equation." if name else "Name a coefficient."
            raise self._error(f"the equation {equation!r} has no {repr(name) if name else 'slopes'}. {advice}")
        weights = np.zeros((len(rows), len(parameters.names) + 1))
        weights[np.arange(len(rows)), rows] = not zero
        equations = tuple(equation or parameters.equations[row] for row in rows)
        return Linear(weights, equations, tuple(parameters.names[row] for row in rows))
