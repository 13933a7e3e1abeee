"""What a fitted model answers about any rows: its predictions for each, and their weighted sums with gradients.

A model writes `Predictor.with_jacobian`. All else has a default that follows from it, or that refuses.
A *sum* is an array (K, 1 + size): for each of K outcomes a weighted total over rows, and then its gradient in theta.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import JACOBIAN_NUMBERS
from polytome.data.columns import Column, DataTable, Numeric
from polytome.design.sample import column_numbers, complete_rows
from polytome.engine.variance.base import Variance
from polytome.errors import OptionError
from polytome.families.residuals import ResidualKind
from polytome.models.fitted import Estimate
from polytome.models.prediction.changes import Change, Contrast, Slope, Step
from polytome.models.prediction.means import MeanColumn
from polytome.models.prediction.rows import GroupTotals, Rows, group_totals

Purpose = Literal["values", "residuals", "errors", "sums"]


@dataclass(frozen=True)
class Quantity:
    """What is predicted, and the range that it stays in."""

    name: str
    labels: tuple[str, ...] = ()
    """The K outcomes that it is found for, or nothing where it is one mean or the probability of one event."""
    low: float = 0.0
    high: float = 1.0
    averages: Literal["predictions", "shares"] = "predictions"
    """What its averages are called."""

    @property
    def outcomes(self) -> list[str | None]:
        return list(self.labels) or [None]


@dataclass(frozen=True)
class Predictions:
    """The predictions for some rows, from which their classes, residuals and simulated outcomes follow."""

    table: DataTable
    values: Floats
    """A row for each of `Predictor.columns`, or (1, n). NaN where the data do not determine a value."""

    def take(self, rows: Ints) -> Self:
        return replace(self, table=self.table.take(rows), values=self.values[:, rows])

    def likeliest(self) -> Ints:
        """Each row's position in `Predictor.classes`, or -1 where it is not known."""
        return likeliest(self.values)

    def residuals(self, kind: ResidualKind, uniform: Floats) -> Floats:
        """A row for each of `Predictor.residual_columns`, or (1, n). `uniform` randomises quantile residuals."""
        raise OptionError("This model has no residuals. See `predict` for its fitted values.")

    def simulate(self, rng: np.random.Generator) -> Floats:
        """New outcomes, as `Outcome.encode` gives them: (k, n) if grouped, and else (1, n)."""
        raise OptionError("This model has no way to simulate outcomes. See `predict` for its fitted values.")


def likeliest(chances: Floats) -> Ints:
    """Each row's likeliest category, the first of any that tie, or -1 where that is not known."""
    if len(chances) == 1:
        chances = np.concatenate([1 - chances, chances])
    known = np.nan_to_num(chances)
    # Categories that are undetermined may share out the rest in any way.
    doubtful = np.isnan(chances).any(axis=0) & (known.max(axis=0) <= 1 - known.sum(axis=0))
    return np.where(doubtful, -1, known.argmax(axis=0))


class EffectSums(NamedTuple):
    of_rows: Callable[[Rows], Floats]
    """(effects, K, 1 + size), in the order of the changes."""
    sort_by: Callable[[Rows], Ints] | None = None
    """A key by which sorted rows are summed more quickly."""


@dataclass(frozen=True)
class Predictor(ABC):
    """One quantity of a fitted model. It holds no rows, so that it can be pickled and sent to them."""

    quantity: Quantity
    estimate: Estimate
    variance: Variance
    own_rows: bool = field(default=False, kw_only=True)
    """Whether it is given only rows that the model was fitted on."""

    elasticity_of_average: ClassVar[bool] = False
    """Whether an elasticity is that of the average prediction, and not the average of the rows' elasticities.

    If so, the sums for an elasticity are of the slope times the column, and the caller divides by the average.
    """

    @abstractmethod
    def with_jacobian(self, table: DataTable) -> tuple[Floats, Floats]:
        """The quantity (K, n) on complete rows, and its derivatives in theta (K, size, n)."""

    def at_estimate(self, estimate: Estimate) -> Self:
        """The same quantity under other values of theta, such as a replicate's."""
        return replace(self, estimate=estimate)

    # Which rows can be predicted

    def identifiers(self, available: Sequence[str]) -> list[str]:
        """The columns outside the formula that say which rows belong together, in data that have these columns."""
        return []

    def unit(self, available: Sequence[str]) -> str | None:
        """The column whose rows have to be predicted together, in data that have these columns."""
        return None

    def require_whole_units(self, tables: Chunks[DataTable], available: Sequence[str]) -> None:
        """Refuse new data in which rows that have to be predicted together lie in different chunks."""
        return

    def predictable(self, table: DataTable, needed: Sequence[str]) -> Bools | None:
        """The rows that get a result that needs these columns, or None for all."""
        return complete_rows(table, needed)[0]

    def for_new_data(self, tables: Chunks[DataTable]) -> Self:
        """The predictor for these predictable rows, which may bring outcomes of their own."""
        return self

    # A result for each row

    @property
    def columns(self) -> tuple[str, ...]:
        """The labels of a row's predictions, or nothing where it has one."""
        return self.quantity.labels

    @property
    def classes(self) -> tuple[str, ...]:
        """The categories that a row can be assigned to."""
        return self.quantity.labels if self.quantity.name == "probability" else ()

    def residual_columns(self, kind: ResidualKind) -> tuple[str, ...]:
        """The labels of a row's residuals, or nothing where it has one."""
        return ()

    def block_rows(self, purpose: Purpose) -> int:
        """How many rows to take at a time."""
        return max(JACOBIAN_NUMBERS // (len(self.quantity.outcomes) * (1 + len(self.estimate.theta))), 1)

    def predict(self, table: DataTable) -> Predictions:
        return Predictions(table, self.with_jacobian(table)[0])

    def with_errors(self, table: DataTable) -> tuple[Floats, Floats]:
        """The values of `predict`, and their standard errors by the delta method."""
        values, jacobian = self.with_jacobian(table)
        errors = np.array([self.variance.of_forms(gradients.T).errors for gradients in jacobian])
        return values, np.where(np.isfinite(values), errors, np.nan)

    def degrees_of_freedom(self, table: DataTable) -> Floats:
        """Those of each value of `predict`, under a variance that gives each quantity its own."""
        return np.array([self.variance.of_forms(gradients.T).df for gradients in self.with_jacobian(table)[1]])

    # Attributes of alternatives

    @property
    def alternative_column(self) -> str | None:
        """The column that names a row's outcome, where each outcome has a row and so attributes of its own."""
        return None

    def alternatives_of(self, table: DataTable) -> Ints:
        """Where there is such a column, each row's position among the quantity's outcomes."""
        raise NotImplementedError

    def is_attribute(self, names: Sequence[str], tables: Chunks[DataTable]) -> bool:
        """Whether any of these columns differs between the alternatives that one person has."""
        return False

    def one_row_each(self, rows: Rows) -> Rows:
        """A row for each observation, so that a chooser counts once however many alternatives they have."""
        return rows

    def set(self, rows: Rows, name: str, values: Column, alternative: str | None = None) -> Rows:
        """The rows with a column replaced, for one alternative or for all. `values` has one row, or all rows."""
        return rows.set({name: values})

    # Sums over rows

    def group_totals(
        self, rows: Rows, sums: Callable[[Rows], Floats], sort_by: Callable[[Rows], Ints] | None = None
    ) -> GroupTotals:
        """Each group's people and total in one chunk. `sums` stacks this predictor's sums along leading axes."""
        return group_totals(rows, sums, self.block_rows("sums"), sort_by)

    def people(self, rows: Rows) -> Floats:
        """Those of `group_totals`, for each group."""
        groups = np.zeros(rows.table.rows, np.intp) if rows.groups is None else rows.groups
        return np.bincount(groups, rows.weights, rows.group_count).astype(float)

    def small_group_totals(self, rows: Rows, sums: Callable[[Self], Callable[[Rows], Floats]]) -> tuple[Floats, Floats]:
        """Each group's people (groups,) and total with no gradient (..., K, groups), where groups are single units.

        `sums` gives what to sum, for this predictor or one like it. Every group has rows.
        """
        totals = [total for total in self.group_totals(rows, sums(self)) if total is not None]
        return np.array([total.people for total in totals]), np.stack([total.sums[..., 0] for total in totals], -1)

    def means(self, chunks: Chunks[Rows], columns: Sequence[MeanColumn]) -> Rows:
        """Rows that stand for the means of these columns in each group."""
        raise OptionError("This model has no predictions at the means. Set columns to 'mean' one by one in `at`.")

    def sums(self, rows: Rows) -> Floats:
        values, jacobian = self.with_jacobian(rows.table)
        return np.column_stack([values @ rows.weights, jacobian @ rows.weights])

    def slope_sums(self, rows: Rows, slope: Slope) -> Floats:
        """The sums of the derivative in a column, or of the derivative of the log in the column's log."""
        raise OptionError(f"This model has no derivative in {slope.name!r}. Give a step, such as change='unit'.")

    def change_sums(self, rows: Rows, change: Change) -> Floats:
        """(effects, K, 1 + size)"""
        if isinstance(change, Slope):
            return self.slope_sums(rows, change)[None]
        if isinstance(change, Step):
            return (self.sums(self.stepped(rows, change)) - self.sums(rows))[None]
        totals = np.array([self.sums(self.at(rows, change, place)) for place in range(len(change.values))])
        return totals[1:] - totals[0]

    def stepped(self, rows: Rows, step: Step) -> Rows:
        return self.set(rows, step.name, Numeric(column_numbers(rows.table, step.name) + step.size), step.alternative)

    def at(self, rows: Rows, contrast: Contrast, place: int) -> Rows:
        """The rows at one of a contrast's values."""
        return self.set(rows, contrast.name, contrast.values.take(slice(place, place + 1)), contrast.alternative)

    def effect_sums(self, changes: Sequence[Change], example: Callable[[], Rows]) -> EffectSums:
        """Prepare to sum the effects of many changes. `example` gives one row like those to come."""
        return EffectSums(lambda rows: np.concatenate([self.change_sums(rows, change) for change in changes]))
