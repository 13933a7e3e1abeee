"""An outcome that ranks the rows of each set, with 1 for the best."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.data.distinct import distinct_values
from polytome.design.outcomes.base import Outcome, OutcomeKind
from polytome.design.sample import column_numbers
from polytome.design.specification import Specification
from polytome.design.units import Grouping, grouping
from polytome.formula.transforms import State


class Standings(NamedTuple):
    """Where each row stands in its set."""

    sets: Grouping
    ranks: Floats
    places: Ints
    """How many rows of its set have a better rank."""
    tied: Bools
    last: Bools
    """Whether no row of its set has a worse rank."""

    @classmethod
    def of(cls, sets: Grouping, ranks: Floats) -> "Standings":
        rank_codes, levels = distinct_values(ranks)
        # A cell holds the rows of one set and rank. Cells are in order of set, and then of rank.
        cells, _ = distinct_values(sets.codes.astype(np.int64) * len(levels) + rank_codes)
        counts, sizes = np.bincount(cells), np.bincount(sets.codes)
        equal, past = counts.take(cells), counts.cumsum().take(cells)
        worse = sizes.cumsum().take(sets.codes) - past
        return cls(sets, ranks, sizes.take(sets.codes) - worse - equal, equal > 1, worse == 0)


@dataclass(frozen=True)
class Ranks(Outcome):
    """Rows that share the last rank are unranked: all that is known is that they come after the others."""

    kind: ClassVar[OutcomeKind] = "rank"

    group: str = ""
    depth: int | None = None
    """Ranks past this one count as unranked."""

    def standings(self, table: DataTable) -> Standings:
        return Standings.of(grouping(table, self.group), column_numbers(table, self.columns[0]))

    def picked(self, standings: Standings) -> Bools:
        """The rows that are each the choice among those that are left."""
        return ~standings.tied & (standings.ranks <= (self.depth or np.inf))

    def encode(self, table: DataTable, states: Mapping[str, State]) -> Array:
        """1 for the first choice of each set, which is what predictions are about, and otherwise 0."""
        standings = self.standings(table)
        return (self.picked(standings) & (standings.places == 0)).astype(np.intp)

    def learn(self, tables: Chunks[DataTable], spec: Specification, states: Mapping[str, State]) -> Self:
        return self
