"""The left side: checked against the model, and encoded as a family expects it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

import numpy as np

from polytome.arrays import Array, Floats
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.sample import refuse_rows
from polytome.design.specification import Specification
from polytome.errors import FormulaError
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression
from polytome.formula.parse import RightSide
from polytome.formula.transforms import State

OutcomeKind = Literal["nominal", "ordinal", "binary", "successes", "count", "proportion", "number", "rank"]
CaseName = tuple[str, str]
"""What one case is called, and what several are."""


@dataclass(frozen=True)
class Outcome(ABC):
    """The left side of a formula, and how its values are read."""

    kind: ClassVar[OutcomeKind]
    """Its name in a model file."""
    mean_range: ClassVar[tuple[float, float] | None] = None
    """The limits of its mean, if that is what is predicted, and not probabilities."""
    separator: ClassVar[str] = ", "
    """What stands between its categories in a list."""

    variables: tuple[Expression, ...]
    """One expression or, for grouped counts, one per category."""
    labels: tuple[str, ...] = ()
    """The categories in the order of their codes. A binary outcome's event is last."""
    numbers: Mapping[str, float] = field(default_factory=dict)
    """The value behind each label, where there is one."""
    trials: str | float | None = None
    one_vs_rest: bool = False
    """Every value but the event counts as the first label."""
    is_zero_one: bool = False
    """Whether it is a count that is only ever 0 or 1, so that its mean is a risk."""

    @property
    def name(self) -> str:
        return " + ".join(variable.name for variable in self.variables)

    @property
    def grouped(self) -> bool:
        """Whether a row counts people by category."""
        return False

    # Reading and checking

    @abstractmethod
    def encode(self, table: DataTable, states: Mapping[str, State]) -> Array:
        """Codes of categories (n,), numbers (n,) or, for grouped rows, counts by category (K, n)."""

    @abstractmethod
    def learn(self, tables: Chunks[DataTable], spec: Specification, states: Mapping[str, State]) -> Self:
        """Find the categories, and check that the outcome varies."""

    @property
    def columns(self) -> list[str]:
        return [name for variable in self.variables for name in variable.columns]

    @property
    def category_columns(self) -> list[str]:
        """The columns that are read as categories."""
        return []

    def ranked_columns(self, spec: Specification) -> list[str]:
        """The columns whose own order ranks the categories."""
        return []

    def check_columns(self, spec: Specification) -> None:
        if len(self.variables) > 1:
            raise FormulaError(
                f"{spec.model} takes one outcome. To add columns up write I(a + b); for counts of categories, "
                "`multinomial`."
            )

    def check_offset(self, spec: Specification) -> None:
        return

    # What it asks of the right side

    def right_side(self, side: RightSide) -> RightSide:
        return side

    def sets_of_slopes(self, predictors: int) -> int:
        """How many times each column has a coefficient, given a family with so many linear predictors."""
        return 1

    def base_category(self, spec: Specification) -> str | None:
        """The one that coefficients are reported against."""
        return None

    # In words

    @property
    def event(self) -> str | None:
        return None

    @property
    def facts(self) -> dict[str, str]:
        """Lines for the head of the printed table."""
        return {}

    @property
    def ranking(self) -> tuple[str, ...]:
        """The categories from the lowest to the highest, if they have an order."""
        return ()

    def tally(self, y: Array) -> dict[str, Array]:
        """What each encoded row adds to the counts that a table shows beside a level, by their headings."""
        return {"n": np.ones(y.shape[-1])}

    # What an empty cell lacks

    def sorts_in_words(self, least: int) -> list[str]:
        """The sorts of value that a cell may lack. `least` is the smallest count that can occur."""
        return [f"{self.name} {ending}" for ending in (f"= {least}", f"> {least}", f"> {least + 1}")]

    def sorts(self, y: Array, least: int) -> Array:
        """Each row's sort (n,), or how much it holds of each (K, n)."""
        return np.minimum(y - least, 2).astype(np.intp)

    def fatal_gaps(self, absent: Array, needed_counts: tuple[bool, bool, bool]) -> Array:
        """Which of the absent sorts (cells..., sorts) leave a cell with no finite estimate."""
        return absent

    # The cases that slopes rest on, where people fall into categories

    def case_name(self, category: str) -> CaseName:
        unit = "case" if self.grouped else "row"
        return f"{unit} of {category!r}", f"{unit}s of {category!r}"

    def needed_cases(self, categories: Sequence[str], counts: Floats) -> tuple[list[CaseName], Floats]:
        """Those that every cell needs, and their numbers, from the people in each category (K, cells)."""
        return [self.case_name(category) for category in categories], counts

    def limiting_cases(self, categories: Sequence[str], counts: Floats) -> tuple[float, str]:
        """The number and name of those that limit how many slopes the people in each category (K,) can support."""
        _, several = self.case_name(categories[int(counts.argmin())])
        return counts.min(), f"{several}, the rarest outcome,"


def single_column(variable: Expression, evaluator: Evaluator) -> Floats:
    values: Floats = evaluator.numbers(variable).value
    if values.ndim != 1:
        raise FormulaError(f"The outcome {variable.name} must be a single column.")
    return values


def whole_counts(variable: Expression, evaluator: Evaluator) -> Floats:
    values = single_column(variable, evaluator)
    if len(values) and (values.min() < 0 or (values != np.rint(values)).any()):
        advice = (
            "A count is a whole number, zero or more. For a proportion use `fractional`, or `binomial` with "
            "successes and `trials`; for a rate, the count with `exposure`; and for a measurement, `linear`."
        )
        refuse_rows(evaluator.table, variable.name, (values < 0) | (values != np.rint(values)), advice, values)
    return values
