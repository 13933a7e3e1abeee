"""A row-wise model: an outcome, a design and a family, and how any table is encoded for them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polytome.arrays import Floats
from polytome.data.columns import Table
from polytome.design.encoding import Design
from polytome.design.outcome import CATEGORICAL, Outcome
from polytome.design.sample import Selection, column_numbers, refuse_rows
from polytome.design.schema import Schema
from polytome.design.specification import Specification
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.families.base import Family
from polytome.families.counts import Count
from polytome.formula.expressions import Expression
from polytome.models.parameters import (
    Block,
    Layout,
    Parameters,
    against_base,
    cut_equations,
    report,
    separate_equations,
)
from polytome.models.rowwise.firth import Firth
from polytome.models.rowwise.likelihood import RowLikelihood


def row_selection(spec: Specification, outcome: Outcome, variables: list[Expression]) -> Selection:
    columns = [name for variable in outcome.variables for name in variable.columns]
    sizes = columns if len(outcome.variables) > 1 else [spec.trials] if spec.trials else []
    categories = columns if outcome.reading in CATEGORICAL and not outcome.grouped else []
    return Selection(spec, [*outcome.variables, *variables], categories, sizes, [] if categories else columns)


@dataclass(frozen=True)
class RowModel:
    specification: Specification
    outcome: Outcome
    design: Design
    family: Family
    base: str | None = None
    """The outcome that a multinomial's coefficients are reported against."""

    @property
    def schema(self) -> Schema:
        return self.design.schema

    @property
    def title(self) -> str:
        return self.family.title

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.family.outcomes

    @cached_property
    def selection(self) -> Selection:
        return row_selection(self.specification, self.outcome, list(self.schema.variables.values()))

    @cached_property
    def _equations(self) -> tuple[Layout, list[Block]]:
        if self.outcome.reading == "ordinal":
            return cut_equations(self.family, self.design, self.specification.own.get("nonparallel") or ())
        layout, blocks = separate_equations(self.family, self.design)
        if self.base is not None:
            blocks = against_base(self.outcomes, self.base, self.schema.parts[0].features)
        return layout, blocks

    @property
    def layout(self) -> Layout:
        return self._equations[0]

    @cached_property
    def parameters(self) -> Parameters:
        return report(self._equations[1], self.layout, self.design)

    @cached_property
    def likelihood(self) -> RowLikelihood:
        """Without any penalty."""
        return RowLikelihood(self.family, self.layout, self.design.storage)

    @property
    def objective(self) -> Likelihood:
        """What the fit maximises."""
        return Firth(self.likelihood) if self.specification.penalty else self.likelihood

    def offset(self, table: Table) -> Floats | None:
        spec = self.specification
        offset = column_numbers(table, spec.offset) if spec.offset else None
        if not spec.exposure:
            return offset
        exposure = column_numbers(table, spec.exposure)
        refuse_rows(table, spec.exposure, exposure <= 0, "Exposure must be positive. Leave the row out with `subset`.")
        return np.log(exposure) if offset is None else np.log(exposure) + offset

    def encode(self, table: Table, weight_unit: float = 1.0) -> Chunk:
        """Complete rows, with their outcome and weights."""
        name = self.specification.weights
        weights = column_numbers(table, name) / weight_unit if name else None
        y = self.outcome.encode(table, self.schema.states)
        if isinstance(self.family, Count) and (least := self.family.least):
            advice = f"This model is for counts of {least} or more. Use `hurdle`, or leave such rows out with `subset`."
            refuse_rows(table, self.outcome.name, y < least, advice, y)
        return Chunk(self.design.encode(table), y, weights, self.offset(table))
