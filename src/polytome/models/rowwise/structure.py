"""The parts of a row-wise model: an outcome, a design and a family, and how rows are encoded for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import BLOCK_ROWS
from polytome.chunks.threads import sum_blocks
from polytome.data.columns import DataTable
from polytome.design.borrowed import owned_beside
from polytome.design.outcomes.base import Outcome
from polytome.design.sample import Selection, column_numbers, refuse_rows
from polytome.design.specification import Specification
from polytome.design.unstored import without_copies
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.engine.warm_start import collapsed, pilot_sample, sorted_by_cell
from polytome.families.base import Family
from polytome.families.origin import AtOrigin
from polytome.families.stable_sums import log_multinomial
from polytome.formula.expressions import Expression
from polytome.models.base import Model
from polytome.models.fitted import Fitted, Sample
from polytome.models.gather import Gathered
from polytome.models.parameters import Layout, Parameters, ReportedRows, equations_of, report
from polytome.models.rowwise.criteria import Criterion, criterion_of
from polytome.models.rowwise.curved_parameters import curved_parameters, origin_forms
from polytome.models.rowwise.firth import Firth
from polytome.models.rowwise.likelihood import RowLikelihood
from polytome.models.rowwise.start import starting_values

# Beyond this size, the rounding of a likelihood and of its constant reaches the seventh decimal of their sum.
_CANCELLING_LOGLIK = 1e7


def row_selection(spec: Specification, outcome: Outcome, variables: list[Expression]) -> Selection:
    columns, categories = outcome.columns, outcome.category_columns
    trials = [spec.trials] if spec.trials else []
    sizes = columns if len(outcome.variables) > 1 else trials
    ranked = outcome.ranked_columns(spec)
    return Selection(spec, [*outcome.variables, *variables], categories, sizes, [] if categories else columns, ranked)


@dataclass(frozen=True)
class RowStructure(Model):
    """The half of `RowModel` that a fit needs. The modules that serve the other half build on this one."""

    family: Family
    base: str | None = None
    """The outcome that a multinomial's coefficients are reported against."""
    nonparallel: tuple[str, ...] = ()
    """The terms of an ordered model that have a slope for each cut."""
    estimates: Floats | None = field(default=None, compare=False)
    """Theta, once it is known. Reported parameters that are curved functions of it are exact there."""

    @property
    def title(self) -> str:
        return self.family.title

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.family.outcomes

    @property
    def most_parameters(self) -> int:
        return self.schema.size * len(self.family.predictors)

    @cached_property
    def selection(self) -> Selection:
        selection = row_selection(self.specification, self.outcome, list(self.schema.variables.values()))
        return replace(selection, codings=self.schema.codings)

    @cached_property
    def _equations(self) -> tuple[Layout, Sequence[ReportedRows]]:
        aliased = tuple(self.design.basis.aliased)
        return equations_of(self.family, self.schema.numbering, aliased, self.nonparallel, self.base)

    @property
    def layout(self) -> Layout:
        return self._equations[0]

    @cached_property
    def parameters(self) -> Parameters:
        blocks = self._equations[1]
        linear = report(blocks, self.layout, self.design)
        if self.estimates is None or self.at_origin is None:
            return linear
        return curved_parameters(linear, blocks, self.design, self.origin_forms, self.at_origin, self.estimates)

    def parameters_at(self, theta: Floats) -> Parameters:
        return self.at(theta).parameters

    def at(self, theta: Floats) -> Self:
        """The model as it is reported at these estimates."""
        if not self.family.curved:
            return self
        model = replace(self, estimates=theta)
        # It does not depend on the estimates, and is a good part of a small fit's time.
        model.__dict__.update(likelihood=self.likelihood)
        return model

    @cached_property
    def origin_forms(self) -> Floats:
        return origin_forms(self.layout, self.design)

    @cached_property
    def at_origin(self) -> AtOrigin | None:
        return None if self.estimates is None else self.family.at_origin(self.origin_forms @ self.estimates)

    def null_test_df(self, by_ratio: bool) -> int | None:
        """The likelihood ratio is at most that of a model with every level's slopes free, so it gets those df."""
        if not self.family.scores:
            return None
        slopes = int(np.count_nonzero(self.layout.features))
        return slopes * (len(self.family.scores) + 1) if by_ratio else slopes

    @cached_property
    def likelihood(self) -> RowLikelihood:
        """Without any penalty."""
        design, spec = self.design, self.specification
        differ_in_size = spec.weights or spec.offset or spec.exposure or self.outcome.grouped
        # With a canonical link, a row's third derivative is no larger than its information.
        has_even_rows = design.has_light_tails and self.family.has_canonical_link and not differ_in_size
        return RowLikelihood(self.family, self.layout, design.storage, design.may_have_far_values, has_even_rows)

    @cached_property
    def criterion(self) -> Criterion:
        return criterion_of(self.family)

    @property
    def takes_penalty(self) -> bool:
        return self.family.has_bias_score

    @property
    def objective(self) -> Likelihood:
        """What the fit maximises."""
        return Firth(self.likelihood) if self.specification.penalty else self.likelihood

    def offset(self, table: DataTable) -> Floats | None:
        spec = self.specification
        offset = column_numbers(table, spec.offset) if spec.offset else None
        if not spec.exposure:
            return offset
        exposure = column_numbers(table, spec.exposure)
        refuse_rows(table, spec.exposure, exposure <= 0, "Exposure must be positive. Leave the row out with `subset`.")
        return np.log(exposure) if offset is None else np.log(exposure) + offset

    def encode(self, table: DataTable, weight_unit: float = 1.0) -> Chunk:
        """Complete rows, with their outcome and weights."""
        name = self.specification.weights
        weights = column_numbers(table, name) / weight_unit if name else None
        y = self.outcome.encode(table, self.schema.states)
        if least := self.family.least:
            advice = f"This model is for counts of {least} or more. Use `hurdle`, or leave such rows out with `subset`."
            refuse_rows(table, self.outcome.name, y < least, advice, y)
        return Chunk(self.design.encode(table), y, weights, self.offset(table), replicates=table.replicates)

    def observations(self, table: DataTable, weight_unit: float) -> list[tuple[Chunk, Ints]]:
        return [(self.encode(table, weight_unit), np.arange(table.rows))]

    def encode_sample(self, gathered: Gathered) -> Sample:
        survey, unit, in_memory = gathered.survey, gathered.weight_unit, gathered.tables.in_memory

        def encode(table: DataTable) -> Chunk:
            chunk = self.encode(table, unit)
            if not in_memory:
                chunk = replace(chunk, x=without_copies(chunk.matrix, self.design, table))
            if table.owner is not None:
                # These two may still be views of the user's arrays.
                chunk = replace(chunk, y=chunk.y.copy(), offset=None if chunk.offset is None else chunk.offset.copy())
            return chunk if survey is None else replace(chunk, units=survey.codes(table))

        chunks = gathered.tables.map(encode)
        few_patterns = len(self.design.storage.dense) == 1 and self.criterion.merges_rows
        compact = chunks.map(collapsed) if few_patterns else chunks
        equations = len(self.layout.wide)
        if in_memory and self.design.storage.gains_from_sorting(equations * (equations + 1) // 2):
            compact = compact.map(sorted_by_cell)
        pilot = pilot_sample(compact, self.likelihood.size, fewest=self.criterion.rows_worth_a_pilot)
        start = starting_values(self.likelihood, pilot or compact)
        other_uses = [*self.outcome.columns, *self.specification.role_columns]
        tables = owned_beside(gathered.tables, chunks.view(lambda chunk: chunk.matrix), self.design, other_uses)
        return Sample(gathered.source, tables, chunks, compact, pilot, survey, start)

    def count_people(self, gathered: Gathered) -> float:
        if not self.outcome.grouped:
            return gathered.nobs
        frequencies = self.specification.weighting.frequency_column

        def count(table: DataTable) -> float:
            people = self.outcome.encode(table, self.schema.states).sum(axis=0)
            return float(people @ column_numbers(table, frequencies) if frequencies else people.sum())

        return gathered.tables.reduce(count)

    def loglik_constant(self, sample: Sample) -> float:
        if self.specification.weighting.by_precision:
            return sample.chunks.reduce(lambda chunk: float(np.log(np.asarray(chunk.weights)).sum())) / 2

        def of_block(chunk: Chunk, rows: slice) -> float:
            if (values := self.family.constant(chunk.y[..., rows])) is None:
                return 0.0
            return float(values.sum() if chunk.weights is None else values @ chunk.weights[rows])

        return sample.compact.reduce(lambda chunk: sum_blocks(partial(of_block, chunk), len(chunk), BLOCK_ROWS))

    def loses_digits(self, value: float) -> bool:
        return self.outcome.grouped and self.family.independent_people and abs(value) >= _CANCELLING_LOGLIK

    def loglik_at_estimate(self, fitted: Fitted[Self], value: float, chunks: Chunks[Chunk]) -> float:
        """With many trials the value and its constant are huge and cancel, so each row is then worked out whole."""
        if not self.loses_digits(value):
            return self.full_loglik(fitted, value)
        prepared = self.likelihood.prepare(fitted.estimate.theta)

        def of_block(block: Chunk) -> float:
            eta = self.likelihood.predictors(prepared, block)
            chances = self.family.response(eta).value
            if not self.outcomes:
                failure = np.exp(self.family.terms(np.zeros(len(block)), eta, False).value)
                chances = np.vstack([failure, chances])
            values = log_multinomial(block.y, chances)
            return float(values.sum() if block.weights is None else values @ block.weights)

        total = chunks.reduce(lambda c: sum_blocks(lambda rows: of_block(c.take(rows)), len(c), BLOCK_ROWS))
        # A probability that underflows has its logarithm only in the value.
        return total * fitted.weight_unit if np.isfinite(total) else self.full_loglik(fitted, value)

    def full_loglik(self, fitted: Fitted[Self], value: float) -> float:
        return self.criterion.full_loglik(fitted, value)
