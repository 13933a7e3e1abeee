"""Encoded rows that know their groups."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from polytome.arrays import Array, Floats, Ints
from polytome.data.columns import DataTable
from polytome.design.matrix import Matrix
from polytome.design.units import grouping
from polytome.engine.likelihood import Chunk
from polytome.models.mixed.factors import Factor
from polytome.models.rowwise.model import RowModel


class FactorRows(NamedTuple):
    """What the rows of one chunk hold of a grouping factor."""

    codes: Ints
    """Each row's group. A chunk numbers its own groups, in the order in which they first appear."""
    groups: int
    """How many the chunk has. After `take`, some may have no rows."""
    columns: Floats
    """(c, n): what the effects multiply."""

    def take(self, rows: Array | slice) -> "FactorRows":
        return FactorRows(self.codes[rows], self.groups, self.columns[:, rows])


@dataclass(frozen=True)
class GroupedMatrix(Matrix):
    """The design matrix of the fixed effects, which a row-wise likelihood can use as it is, and the rows' groups."""

    factors: tuple[FactorRows, ...] = ()

    def take(self, rows: Array | slice) -> "GroupedMatrix":
        return with_factors(super().take(rows), tuple(factor.take(rows) for factor in self.factors))


def with_factors(matrix: Matrix, factors: tuple[FactorRows, ...]) -> GroupedMatrix:
    return GroupedMatrix(matrix.storage, matrix.dense, matrix.cells, matrix.multipliers, factors)


def factor_rows(chunk: Chunk) -> tuple[FactorRows, ...]:
    assert isinstance(chunk.x, GroupedMatrix)
    return chunk.x.factors


@dataclass(frozen=True)
class FixedPart(RowModel):
    """The model without its random effects. Its encoded rows carry the groups, so that both fits share them."""

    factors: tuple[Factor, ...] = field(default=(), kw_only=True)

    @property
    def takes_penalty(self) -> bool:
        return False

    def encode(self, table: DataTable, weight_unit: float = 1.0) -> Chunk:
        chunk = super().encode(table, weight_unit)
        factors = []
        for factor in self.factors:
            groups = grouping(table, *factor.groups)
            factors.append(FactorRows(groups.codes, len(groups.first), factor.columns(table)))
        return replace(chunk, x=with_factors(chunk.matrix, tuple(factors)))
