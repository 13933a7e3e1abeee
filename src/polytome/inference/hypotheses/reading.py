"""What the readers of expressions share: a place in the text, and the grammar of sums and equations."""

import re
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from polytome.errors import FormulaError, LimitError

NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
INSIDE_WORD = re.compile(r"\w\w")
# Each level of brackets takes a few Python frames, of which there may be a thousand.
_DEEPEST = 50

Value = TypeVar("Value")


class ExpressionReader(ABC, Generic[Value]):
    """Recursive descent. Nothing is evaluated as code."""

    def __init__(self) -> None:
        self.text, self.place, self.depth = "", 0, 0

    @abstractmethod
    def _product(self) -> Value:
        """Read what stands between two signs."""

    @abstractmethod
    def _operand(self) -> Value:
        """Read a name, a number or a bracket."""

    @abstractmethod
    def _added(self, left: Value, right: Value, sign: float) -> Value: ...

    @abstractmethod
    def _number(self, value: float) -> Value: ...

    def _equations(self, text: str) -> list[Value]:
        """Expressions that are zero under a hypothesis such as "a = b = c, d"."""
        self._begin(text)
        found = []
        while True:
            sides = [self._sum()]
            while self._take("==") or self._take("="):
                sides.append(self._sum())
            last = sides.pop() if len(sides) > 1 else self._number(0.0)
            found += [self._added(side, last, -1.0) for side in sides]
            if not (self._take(",") or self._take(";")):
                self._end()
                return found

    def _whole(self, text: str) -> Value:
        self._begin(text)
        value = self._sum()
        self._end()
        return value

    def _begin(self, text: str) -> None:
        if not isinstance(text, str):
            raise FormulaError(f"Write each expression as text, such as 'x - z', not as a {type(text).__name__}.")
        self.text, self.place, self.depth = text, 0, 0

    def _end(self) -> None:
        if rest := self.text[self.place :].strip():
            raise self._error(f"{rest!r} is not understood. Join names and numbers with +, -, * and /.")

    def _error(self, problem: str) -> FormulaError:
        return FormulaError(f"In {self.text!r}, {problem}")

    def _skip_spaces(self) -> None:
        while self.text[self.place : self.place + 1].isspace():
            self.place += 1

    def _take(self, symbol: str) -> bool:
        self._skip_spaces()
        found = self.text.startswith(symbol, self.place)
        if found:
            self.place += len(symbol)
        return found

    def _sign(self) -> int:
        """1 or -1 for the sign that comes next, and 0 if none does."""
        if self._take("+"):
            return 1
        return -1 if self._take("-") else 0

    def _sum(self) -> Value:
        total = self._product()
        while sign := self._sign():
            total = self._added(total, self._product(), sign)
        return total

    def _factor(self) -> Value:
        self.depth += 1
        if self.depth > _DEEPEST:
            raise LimitError(f"An expression may nest {_DEEPEST} deep. Multiply its brackets out.")
        factor = self._operand()
        self.depth -= 1
        return factor

    def _bracketed(self) -> Value:
        """Read up to the closing bracket."""
        inner = self._sum()
        if not self._take(")"):
            raise self._error("a bracket is not closed.")
        return inner
