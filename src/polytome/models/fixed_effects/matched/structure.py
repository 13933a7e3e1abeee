"""The parts of a model of matched sets: which rows it uses, and how they are encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from polytome.arrays import Bools, Floats, Ints, last_axis
from polytome.chunks.base import Chunks
from polytome.chunks.pieces import Pieces
from polytome.data.columns import DataTable
from polytome.design.borrowed import owned
from polytome.design.outcomes.base import Outcome
from polytome.design.sample import Selection, column_numbers
from polytome.design.specification import Specification
from polytome.design.survey import Survey
from polytome.design.units import (
    first_varying_row,
    grouping,
    require_constant_replicates,
    require_whole_units,
    value_in,
)
from polytome.engine.likelihood import Chunk
from polytome.errors import DataError
from polytome.formula.expressions import Expression, column_expression
from polytome.models.base import Model
from polytome.models.fitted import Sample
from polytome.models.fixed_effects.groups import CONSTANT_OUTCOME, InformativeRows, groups_of
from polytome.models.fixed_effects.matched.likelihood import MatchedLikelihood
from polytome.models.fixed_effects.matched.sets import Sets, grids, pilot_pieces
from polytome.models.fixed_effects.slopes import slope_features, slope_parameters
from polytome.models.gather import Gathered, Headcount, gather
from polytome.models.parameters import Parameters

# With fewer sets, a fit to a sample of them saves less than it costs.
_SETS_WORTH_A_PILOT = 5_000
_SETS_PER_PARAMETER = 200


def matched_selection(spec: Specification, outcome: Outcome, group: str, variables: Sequence[Expression]) -> Selection:
    needed = [*outcome.variables, *variables, column_expression(group)]
    return InformativeRows(spec, needed, [*outcome.columns, group], factors=[(group,)], rules=[CONSTANT_OUTCOME])


def gather_matched(source: Chunks[DataTable], selection: Selection, group: str) -> Gathered:
    """The observations are the sets that have both outcomes."""
    require_whole_units(source, group, "matched sets")
    gathered = gather(source, selection)
    sets = gathered.tables.reduce(partial(_count_sets, selection.specification, group))
    return replace(gathered, observations=sets, units=sets)


def _count_sets(spec: Specification, group: str, table: DataTable) -> Headcount:
    """Weights and the columns of the sampling design have to belong to whole sets."""
    require_constant_replicates(table, spec, group)
    others = (spec.offset, spec.imputation, group)
    of_sets = [name for name in spec.role_columns if name in table.columns and name not in others]
    if not of_sets:
        count = groups_of(table, (group,)).size
        return Headcount(count, count)
    sets = grouping(table, group)
    for name in of_sets:
        if (row := first_varying_row(table, name, sets)) is not None:
            raise DataError(
                f"{name!r} varies within the matched set with {group} = {value_in(table, group, row)} (row "
                f"{table.row_number(row):,}). A set is one observation, so give all of its rows the same value."
            )
    weight = column_numbers(table, spec.weights)[sets.first].sum() if spec.weights else len(sets.first)
    return Headcount(len(sets.first), float(weight))


@dataclass(frozen=True)
class MatchedStructure(Model):
    """The half of `MatchedModel` that a fit needs."""

    group: str

    @property
    def title(self) -> str:
        return "Conditional logit"

    @property
    def unit(self) -> str:
        return self.group

    @property
    def applies(self) -> frozenset[str]:
        return frozenset({"weights", "offset"})

    @cached_property
    def selection(self) -> Selection:
        variables = list(self.schema.variables.values())
        selection = matched_selection(self.specification, self.outcome, self.group, variables)
        return replace(selection, codings=self.schema.codings)

    @cached_property
    def features(self) -> Ints:
        return slope_features(self.design)

    @cached_property
    def parameters(self) -> Parameters:
        return slope_parameters(self.design)

    @cached_property
    def likelihood(self) -> MatchedLikelihood:
        return MatchedLikelihood(len(self.features))

    def columns(self, table: DataTable) -> Floats:
        """The features that have a slope: (P, rows)."""
        return self.design.encode(table).columns(self.features)

    def offset(self, table: DataTable) -> Floats | None:
        return column_numbers(table, self.specification.offset) if self.specification.offset else None

    def events(self, table: DataTable) -> Bools:
        return np.equal(self.outcome.encode(table, self.schema.states), 1)

    def observations(
        self, table: DataTable, weight_unit: float, survey: Survey | None = None
    ) -> list[tuple[Chunk, Ints]]:
        """A chunk for each piece. Its `y` is each set's number of events."""
        if not table.rows:
            return []
        x, offset, name = self.columns(table), self.offset(table), self.specification.weights
        weights = column_numbers(table, name) / weight_unit if name else None
        units = None if survey is None else survey.codes(table)
        pieces = []
        for grid in grids(groups_of(table, (self.group,)), self.events(table), len(x)):
            leaders = grid.rows[0]
            chunk = Chunk(
                Sets.laid_out(x, offset, grid),
                (grid.signs < 0).sum(axis=0),
                last_axis(weights, leaders),
                units=last_axis(units, leaders),
                replicates=table.replicates and table.replicates.take(leaders),
            )
            pieces.append((chunk, leaders))
        return pieces

    def gather(self, source: Chunks[DataTable]) -> Gathered:
        return gather_matched(source, self.selection, self.group)

    def encode_sample(self, gathered: Gathered) -> Sample:
        unit, survey = gathered.weight_unit, gathered.survey
        lists = gathered.tables.map(lambda table: [chunk for chunk, _ in self.observations(table, unit, survey)])
        chunks, start = Pieces(lists), np.zeros(self.likelihood.size)
        is_large = gathered.observations.number > max(_SETS_WORTH_A_PILOT, _SETS_PER_PARAMETER * len(start))
        pilot = Pieces(lists.map(pilot_pieces)) if is_large else None
        return Sample(gathered.source, owned(gathered.tables), chunks, chunks, pilot, survey, start)
