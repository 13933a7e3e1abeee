"""The parts of a model with absorbed effects: which rows it uses, and how they are encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.borrowed import owned
from polytome.design.outcomes.base import Outcome
from polytome.design.sample import Selection
from polytome.design.specification import Specification
from polytome.design.survey import Survey
from polytome.design.units import require_whole_units
from polytome.engine.likelihood import Chunk
from polytome.errors import OptionError
from polytome.families.base import Family
from polytome.formula.expressions import Expression, column_expression
from polytome.formula.parse import RightSide
from polytome.models.base import Model
from polytome.models.fitted import Fitted, Sample
from polytome.models.fixed_effects.absorbed.dummies import Dummies
from polytome.models.fixed_effects.absorbed.likelihood import ProfileLikelihood, profile_likelihood
from polytome.models.fixed_effects.absorbed.maximum import find_maximum
from polytome.models.fixed_effects.absorbed.projection import sums_of_squares
from polytome.models.fixed_effects.absorbed.rows import Rows
from polytome.models.fixed_effects.groups import (
    ALL_ZERO,
    CONSTANT_OUTCOME,
    SINGLE_ROW,
    Factor,
    InformativeRows,
    groups_of,
)
from polytome.models.fixed_effects.slopes import slope_features, slope_parameters
from polytome.models.gather import Gathered, gather
from polytome.models.parameters import Parameters
from polytome.models.rowwise.structure import RowStructure, row_selection

_RULES = {"number": [SINGLE_ROW], "count": [SINGLE_ROW, ALL_ZERO], "binary": [SINGLE_ROW, CONSTANT_OUTCOME]}
"""By the kind of outcome, the groups whose effect fits all of their rows exactly."""


def absorbed_selection(
    spec: Specification, outcome: Outcome, factors: Sequence[Factor], variables: Sequence[Expression]
) -> Selection:
    columns = columns_of(factors)
    plain = row_selection(spec, outcome, [*variables, *map(column_expression, columns)])
    identifiers = set(columns).difference(name for variable in variables for name in variable.columns)
    plain = replace(plain, categories=[*plain.categories, *identifiers])
    return InformativeRows(**vars(plain), factors=factors, rules=_RULES[outcome.kind])


def columns_of(factors: Sequence[Factor]) -> list[str]:
    return list(dict.fromkeys(name for factor in factors for name in factor))


def unit_of(factors: Sequence[Factor]) -> str | None:
    """A column that every factor has. Chunks that keep its values together hold whole groups."""
    return next((name for name in factors[0] if all(name in factor for factor in factors)), None)


def gather_absorbed(source: Chunks[DataTable], selection: Selection, factors: Sequence[Factor]) -> Gathered:
    if (unit := unit_of(factors)) is not None:
        require_whole_units(source, unit, "groups")
    elif source.reduce(lambda _: 1) > 1:
        raise OptionError(
            "Several absorbed factors link all rows to each other, so the data cannot be taken in parts. Give more "
            "`memory`, or absorb the largest factor alone and put the others in the formula, as in C(year).",
            "absorb",
        )
    return gather(source, selection)


class EffectCounts(NamedTuple):
    """They add up over chunks."""

    levels: tuple[int, ...] = ()
    """For each factor."""
    rank: int = 0
    """The effects that are free parameters."""
    unnested: int = 0
    """Those that clustered errors count: one, and the levels less one of each factor that is in no cluster column."""


class Levels(NamedTuple):
    """One factor's effects."""

    labels: tuple[tuple[str, ...], ...]
    """For each of its columns, every level's value."""
    effects: Floats
    """For the internal features."""
    freedom: Floats
    """(2, levels): two ways of changing the effects that change no row fitted."""


@dataclass(frozen=True)
class AbsorbedStructure(Model):
    """The half of `AbsorbedModel` that a fit needs."""

    family: Family
    factors: tuple[Factor, ...]
    counts: EffectCounts = field(default_factory=EffectCounts)
    total_squares: float = np.nan
    """In least squares, the outcome's about its mean."""
    separated: int = 0
    """The rows that are predicted perfectly."""
    estimates: Floats | None = field(default=None, compare=False)
    saved_levels: tuple[Levels, ...] | None = field(default=None, compare=False)
    """The effects, where a model file holds them. A fit works them out from its rows."""

    @property
    def title(self) -> str:
        return f"{self.family.title} with absorbed effects"

    @property
    def unit(self) -> str | None:
        return unit_of(self.factors)

    @property
    def applies(self) -> frozenset[str]:
        return frozenset({"weights", "offset", "exposure"})

    @cached_property
    def plain(self) -> RowStructure:
        """The model without the effects, which reads outcomes and offsets as this one does."""
        return RowStructure(self.specification, self.outcome, self.design, self.family)

    @cached_property
    def selection(self) -> Selection:
        variables = list(self.schema.variables.values())
        selection = absorbed_selection(self.specification, self.outcome, self.factors, variables)
        return replace(selection, codings=self.schema.codings)

    @cached_property
    def features(self) -> Ints:
        return slope_features(self.design)

    @cached_property
    def parameters(self) -> Parameters:
        slopes, further = slope_parameters(self.design), self.family.predictors[1:]
        if not further:
            return slopes
        size = self.likelihood.size
        loadings = np.pad(slopes.rows(slice(None)), [(0, 0), (0, len(further))])
        return Parameters(
            [*slopes.equations, *[None] * len(further)],
            [*slopes.names, *(str(each.label) for each in further)],
            [*slopes.terms, *[None] * len(further)],
            [*slopes.roles, *(each.role for each in further)],
            np.vstack([loadings, np.eye(size)[size - len(further) :]]),
            np.append(slopes.aliased, np.zeros(len(further), bool)),
        )

    @cached_property
    def likelihood(self) -> ProfileLikelihood:
        return profile_likelihood(self.family, len(self.features), self.counts.rank, self.counts.unnested)

    def with_sides(self, sides: Sequence[RightSide], gathered: Gathered) -> Self:
        return replace(super().with_sides(sides, gathered), separated=0, estimates=None, saved_levels=None)

    def dummies(self, table: DataTable) -> Dummies:
        return Dummies([groups_of(table, factor) for factor in self.factors])

    def encode(self, table: DataTable, weight_unit: float, survey: Survey | None) -> Chunk:
        chunk = self.plain.encode(table, weight_unit)
        x = chunk.matrix.columns(self.features)
        encoded = replace(
            chunk,
            x=Rows(x, self.dummies(table), sums_of_squares(x, chunk.weights)),
            offset=np.zeros(table.rows) if chunk.offset is None else chunk.offset,
            units=None if survey is None else survey.codes(table),
        )
        return self.likelihood.started(encoded)

    def gather(self, source: Chunks[DataTable]) -> Gathered:
        return gather_absorbed(source, self.selection, self.factors)

    def encode_sample(self, gathered: Gathered) -> Sample:
        """A model that has been solved before gets its effects back."""
        # The outcome and the groups' codes stay views of the columns, which have to be the fit's own.
        tables = owned(gathered.tables)
        chunks = tables.map(partial(self.encode, weight_unit=gathered.weight_unit, survey=gathered.survey))
        if self.separated:
            chunks = find_maximum(self.likelihood, chunks, self.parameters.rows(slice(None))).chunks
        elif self.estimates is not None:
            chunks = chunks.map(partial(self.likelihood.settled, self.estimates))
        start = np.maximum(self.likelihood.lower, 0.0)
        return Sample(gathered.source, tables, chunks, chunks, None, gathered.survey, start)

    def observations(self, table: DataTable, weight_unit: float) -> list[tuple[Chunk, Ints]]:
        raise OptionError(
            "With absorbed effects a row's influence depends on the other rows of its groups, which this method "
            "cannot follow. Use `coef` and `wald`, or put the factor in the formula, as in C(group)."
        )

    def loglik_constant(self, sample: Sample) -> float:
        return self.plain.loglik_constant(sample)

    def full_loglik(self, fitted: Fitted[Self], value: float) -> float:
        return self.plain.criterion.full_loglik(fitted, value)
