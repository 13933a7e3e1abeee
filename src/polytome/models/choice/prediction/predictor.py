"""A choice model's predictor. A row is one alternative of a set, and is predicted only with the rest of its set."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import ClassVar, Self

import numpy as np

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import Categorical, Column, DataTable, Numeric
from polytome.data.names import match_name
from polytome.design.sample import column_numbers
from polytome.design.units import Grouping, raw_values
from polytome.errors import OptionError
from polytome.families.residuals import ResidualKind, normal_score
from polytome.formula.evaluate import Evaluator
from polytome.models.choice.prediction.probabilities import (
    ChoiceProbabilities,
    ChoiceSets,
    SetBlock,
    alternative_codes,
    binned,
    choice_sets,
    offered_labels,
    whole_sets,
)
from polytome.models.choice.prediction.simulate import simulated_choices
from polytome.models.choice.sample import Identifiers
from polytome.models.choice.sets import set_grids
from polytome.models.choice.structure import ChoiceStructure
from polytome.models.fitted import Fitted
from polytome.models.prediction.base import EffectSums, Predictions, Predictor, Purpose, Quantity
from polytome.models.prediction.changes import Change, Slope, uses_of
from polytome.models.prediction.means import MeanColumn, rows_of_means
from polytome.models.prediction.rows import GroupTotal, GroupTotals, LevelShares, Rows


def choice_predictor(
    fitted: Fitted[ChoiceStructure], kind: str, counts: int | Iterable[int] | None
) -> "ChoicePredictor":
    if kind not in ("response", "probability") or counts is not None:
        raise OptionError("A choice model predicts probabilities only. Leave out `kind` and `counts`.")
    quantity = Quantity("probability", fitted.model.outcomes, averages="shares")
    return ChoicePredictor(quantity, fitted.estimate, fitted.variance, fitted.model)


@dataclass(frozen=True)
class ChoicePredictions(Predictions):
    probabilities: ChoiceProbabilities
    sets: ChoiceSets

    def take(self, rows: Ints) -> Self:
        return replace(super().take(rows), sets=self.sets.take(rows))

    def likeliest(self) -> Ints:
        """In each row, the likeliest alternative of its set."""
        found = np.empty(self.table.rows, np.intp)
        for rows, present, chances in self._by_place():
            best = self.sets.codes[rows[chances.argmax(axis=0), np.arange(rows.shape[1])]]
            found[rows] = np.where(np.isnan(chances).any(axis=0, where=present), -1, best)
        return found

    def residuals(self, kind: ResidualKind, uniform: Floats) -> Floats:
        """Pearson's divide by the row's binomial deviation. A set's deviance or quantile is on its chosen row."""
        chances, chosen = self.values, self.probabilities.model.chosen(self.table)
        if kind == "quantile":
            return np.where(chosen, self._normal_scores(uniform), np.nan)[None]
        with np.errstate(divide="ignore", invalid="ignore"):
            if kind == "deviance":
                return np.sqrt(np.abs(2 * np.log(np.where(chosen, chances, 1.0))))
            gaps = chosen - chances
            return gaps if kind == "response" else np.where(gaps == 0, 0.0, gaps / np.sqrt(chances * (1 - chances)))

    def simulate(self, rng: np.random.Generator) -> Floats:
        return simulated_choices(self.probabilities, self.sets, rng)[None]

    def _normal_scores(self, uniform: Floats) -> Floats:
        """The quantile residual that each row would have if it were chosen, with the alternatives in their order."""
        scores = np.empty(self.table.rows)
        for rows, present, chances in self._by_place():
            below, above = np.zeros((2, *chances.shape))
            below[1:] = np.cumsum(chances[:-1], axis=0)
            above[:-1] = np.cumsum(chances[:0:-1], axis=0)[::-1]
            scores[rows[present]] = normal_score(below, chances, above, uniform[rows])[present]
        return scores

    def _by_place(self) -> Iterable[tuple[Ints, Bools, Floats]]:
        """For sets of like size, arrays (J, n): the rows, which places hold one, and their probabilities."""
        for grid in set_grids(self.sets.sets, self.sets.codes):
            rows, present = grid.rows[0], grid.present[0]
            yield rows, present, np.where(present, self.values[0, rows], 0.0)


@dataclass(frozen=True)
class ChoicePredictor(Predictor):
    """Its sums have a row for each group and alternative, so that one pass over the sets serves all groups."""

    model: ChoiceStructure
    calibration: Floats | None = field(default=None, kw_only=True)
    """What is added to each alternative's utility, so that the shares are known ones."""

    elasticity_of_average: ClassVar[bool] = True

    @property
    def probabilities(self) -> ChoiceProbabilities:
        return ChoiceProbabilities(self.model, self.estimate, self.calibration)

    def choice_sets(self, rows: Rows) -> ChoiceSets:
        if isinstance(rows, ChoiceSets):
            return rows
        sets = choice_sets(self.model, rows.table, self.quantity.labels, rows.weights)
        if rows.groups is not None and sets.varies_within(rows.groups):
            raise OptionError("A column in `by` varies within a choice set. Group by the chooser's own variables.")
        return replace(sets, groups=rows.groups, group_count=rows.group_count)

    def _sets_of(self, table: DataTable) -> ChoiceSets:
        return choice_sets(self.model, table, self.quantity.labels)

    # Which rows can be predicted

    def _identifiers(self, available: Sequence[str]) -> Identifiers:
        """New data may lack the panel."""
        names = self.model.identifiers
        return names if names.panel and match_name(names.panel, available) else replace(names, panel=None)

    def identifiers(self, available: Sequence[str]) -> list[str]:
        names = self._identifiers(available)
        labelled = self.model.needs_labels or match_name(names.alternative, available)
        return list(filter(None, [names.group, names.alternative if labelled else None, names.panel]))

    def unit(self, available: Sequence[str]) -> str:
        return self._identifiers(available).unit

    def require_whole_units(self, tables: Chunks[DataTable], available: Sequence[str]) -> None:
        # Part of a set would get probabilities that sum to one.
        self._identifiers(available).require_whole(tables)

    def predictable(self, table: DataTable, needed: Sequence[str]) -> Bools:
        return whole_sets(self.model, table, needed)

    def for_new_data(self, tables: Chunks[DataTable]) -> Self:
        return replace(self, quantity=replace(self.quantity, labels=offered_labels(self.model, tables)))

    # A result for each row

    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    def alternatives_of(self, table: DataTable) -> Ints:
        return alternative_codes(self.model, table, self.quantity.labels)

    def block_rows(self, purpose: Purpose) -> int:
        """All, since a cut could part a set. `ChoiceProbabilities` makes its own blocks."""
        return sys.maxsize

    def predict(self, table: DataTable) -> ChoicePredictions:
        sets = self._sets_of(table)
        return ChoicePredictions(table, self.probabilities.by_row(sets), self.probabilities, sets)

    def with_jacobian(self, table: DataTable) -> tuple[Floats, Floats]:
        stack = self.probabilities.stacked_by_row(self._sets_of(table), lambda stack: stack, 1 + self._size)
        return stack[:1], stack[None, 1:]

    def with_errors(self, table: DataTable) -> tuple[Floats, Floats]:
        both = self.probabilities.by_row(self._sets_of(table), self.variance)
        return both[:1], both[1:]

    @property
    def _size(self) -> int:
        return len(self.estimate.theta)

    # Attributes of alternatives

    @property
    def alternative_column(self) -> str:
        return self.model.identifiers.alternative

    def is_attribute(self, names: Sequence[str], tables: Chunks[DataTable]) -> bool:
        return bool(self._attributes(names, tables).any())

    def _attributes(self, names: Sequence[str], tables: Chunks[DataTable]) -> Bools:
        """A column that the data lack, since `at` sets it, is taken for an attribute."""

        def varying(table: DataTable) -> Array:
            sets = self._sets_of(table)
            flags = [name not in table.columns or sets.varies_within(raw_values(table[name])) for name in names]
            return np.array(flags, np.intp)

        return tables.reduce(varying) > 0

    def one_row_each(self, rows: Rows) -> Rows:
        return rows.take(self.choice_sets(rows).sets.first)

    def set(self, rows: Rows, name: str, values: Column, alternative: str | None = None) -> ChoiceSets:
        sets = self.choice_sets(rows)
        if alternative is None:
            return sets.set({name: values})
        own = sets.codes == sets.labels.index(alternative)
        if isinstance(values, Numeric):
            return sets.set({name: Numeric(np.where(own, values.values, column_numbers(sets.table, name)))})
        label = values.labels[values.codes[0]]
        changed = sets.set({name: self._with_level(sets.table, name, values, own)})
        if sets.mean_factors is None or name not in sets.mean_factors:
            return changed
        levels, shares = sets.mean_factors[name]
        assert isinstance(levels, Categorical)
        only = np.array([levels.labels[code] == label for code in levels.codes], float)
        factor = LevelShares(levels, np.where(own[:, None], only, shares))
        return replace(changed, mean_factors={**sets.mean_factors, name: factor})

    def _with_level(self, table: DataTable, name: str, level: Categorical, rows: Bools) -> Categorical:
        """The column, or the factor that the formula makes of it, with this level in these rows."""
        old, label = table.columns.get(name), level.labels[level.codes[0]]
        if not isinstance(old, Categorical):
            old = Evaluator(table, self.model.schema.states).factor(uses_of(self.model.schema, name)[0])
        if label not in old.labels:
            numbers = old.numbers and level.numbers and (*old.numbers, level.numbers[level.codes[0]])
            old = replace(old, labels=(*old.labels, label), numbers=numbers)
        return replace(old, codes=np.where(rows, np.intp(old.labels.index(label)), old.codes))

    # Sums over rows

    def group_totals(
        self, rows: Rows, sums: Callable[[Rows], Floats], sort_by: Callable[[Rows], Ints] | None = None
    ) -> GroupTotals:
        sets = self.choice_sets(rows)
        by_group = np.split(sums(sets), sets.group_count, axis=-2)
        return tuple(map(GroupTotal, self.choosers(sets).tolist(), by_group))

    def people(self, rows: Rows) -> Floats:
        return self.choosers(self.choice_sets(rows)).astype(float)

    def choosers(self, sets: ChoiceSets) -> Array:
        """The weight of each group's sets."""
        first = sets.sets.first
        return np.bincount(sets.group_codes[first], sets.weights[first], sets.group_count)

    def means(self, chunks: Chunks[Rows], columns: Sequence[MeanColumn]) -> ChoiceSets:
        """One set for each group, of all the alternatives that it is offered.

        An attribute is at each alternative's own mean, over the sets that offer it. A variable of the chooser is at
        its mean over all sets.
        """
        labels = self.quantity.labels
        attributes = self._attributes([column.name for column in columns], chunks.view(lambda rows: rows.table))

        def sums(rows: Rows) -> tuple[Array, ...]:
            sets = self.choice_sets(rows)
            table, count = sets.table, sets.group_count
            once = np.zeros(table.rows)
            once[sets.sets.first] = sets.weights[sets.sets.first]
            by_alternative = (sets.weights, sets.cells, count * len(labels))
            by_chooser = (once, sets.group_codes, count)
            totals = [
                column.sums(table, *(by_alternative if is_attribute else by_chooser))
                for column, is_attribute in zip(columns, attributes, strict=True)
            ]
            return np.bincount(sets.cells, sets.weights, count * len(labels)), self.choosers(sets), *totals

        offers, choosers, *totals = chunks.reduce(sums)
        cells = np.flatnonzero(offers)
        groups, codes = np.divmod(cells, len(labels))
        means = [
            total[cells] / offers[cells, None] if is_attribute else total[groups] / choosers[groups, None]
            for total, is_attribute in zip(totals, attributes, strict=True)
        ]
        rows = rows_of_means(columns, means, groups, len(choosers))
        # A row has one alternative, which the table already holds.
        factors = {
            name: shares for name, shares in (rows.mean_factors or {}).items() if name != self.alternative_column
        }
        sets = Grouping(groups, np.searchsorted(groups, np.arange(len(choosers))))
        return ChoiceSets(
            rows.table, rows.weights, groups, len(choosers), factors, sets=sets, labels=labels, codes=codes, like=codes
        )

    def sums(self, rows: Rows) -> Floats:
        return self._summed(self.choice_sets(rows), [self.probabilities.respond])[0]

    def slope_sums(self, rows: Rows, slope: Slope) -> Floats:
        return self._slopes_in_one_column(self.choice_sets(rows), [slope])[0]

    def effect_sums(self, changes: Sequence[Change], example: Callable[[], Rows]) -> EffectSums:
        """The slopes in each alternative's value of a column share one encoding of the sets."""
        by_column = [list(run) for _, run in groupby(changes, lambda change: change.name)]

        def of_rows(rows: Rows) -> Floats:
            sets, parts = self.choice_sets(rows), []
            for run in by_column:
                slopes = [change for change in run if isinstance(change, Slope)]
                if len(slopes) == len(run):
                    parts.append(self._slopes_in_one_column(sets, slopes))
                else:
                    parts.extend(self.change_sums(sets, change) for change in run)
            return np.concatenate(parts)

        return EffectSums(of_rows)

    def _slopes_in_one_column(self, sets: ChoiceSets, slopes: Sequence[Slope]) -> Floats:
        name = slopes[0].name
        values = column_numbers(sets.table, name)

        def stack(slope: Slope, block: SetBlock) -> Floats:
            rates = values[block.rows] if slope.elasticity else np.ones(block.rows.shape)
            if slope.alternative is not None:
                rates = rates * (sets.codes[block.rows] == sets.labels.index(slope.alternative))
            return self.probabilities.slopes(block, rates)

        return self._summed(sets, [partial(stack, slope) for slope in slopes], name)

    def _summed(
        self, sets: ChoiceSets, stacks: Sequence[Callable[[SetBlock], Floats]], along: str | None = None
    ) -> Floats:
        """The sums of each function, which gives values and then their gradients (1 + size, J, n)."""
        cells, count = sets.cells, sets.group_count * len(sets.labels)

        def of_block(block: SetBlock) -> Floats:
            return np.array([binned(stack(block), block, sets.weights, cells, count) for stack in stacks])

        nothing = np.zeros((len(stacks), 1 + self._size, count))
        return sum(self.probabilities.blocks(sets, of_block, along=along), nothing).swapaxes(1, 2)
