"""Which choice sets a model uses, and the checks that name a faulty one."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytome.arrays import Bools, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable, Numeric
from polytome.design.outcomes.base import Outcome
from polytome.design.row_counts import RowCounts
from polytome.design.sample import Selection, column_numbers, kept
from polytome.design.survey import UnitCounts, build_survey, count_units, merge_units
from polytome.design.units import (
    Grouping,
    first_varying_row,
    grouping,
    raw_values,
    require_constant_replicates,
    require_whole_units,
    value_in,
)
from polytome.errors import DataError, listing
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression, column_expression
from polytome.models.choice.options import POSITION, ChoiceOptions
from polytome.models.choice.utility import alternative_variable
from polytome.models.gather import Gathered, Headcount


@dataclass(frozen=True)
class Identifiers:
    """The columns that place a row. In a panel, sets may be numbered afresh for each person."""

    group: str
    alternative: str
    panel: str | None = None

    @classmethod
    def of(cls, options: ChoiceOptions) -> "Identifiers":
        return cls(options.group, options.alternative, options.panel)

    @property
    def placing(self) -> list[str]:
        return [name for name in (self.panel, self.group) if name]

    @property
    def unit(self) -> str:
        """The column that names the independent observations."""
        return self.panel or self.group

    @property
    def variables(self) -> list[Expression]:
        return [*map(column_expression, self.placing), alternative_variable(self.alternative)]

    def sets(self, table: DataTable) -> Grouping:
        return grouping(table, *self.placing)

    def among(self, columns: Collection[str]) -> "Identifiers":
        """New data may lack the panel."""
        return self if self.panel in columns else replace(self, panel=None)

    def numbered(self, table: DataTable) -> DataTable:
        """With each row's position in its set as its alternative, unless the table names the alternatives."""
        if self.alternative in table.columns or self.group not in table.columns:
            return table
        keys = [raw_values(table[name]) for name in self.among(table.columns).placing]
        positions = pd.Series(np.zeros(table.rows)).groupby(keys, sort=False, dropna=False).cumcount()
        return table.with_columns({self.alternative: Numeric(positions.to_numpy() + 1)})

    def require_whole(self, source: Chunks[DataTable]) -> None:
        """Refuse a set, or a person in a panel, that has rows in two chunks."""
        require_whole_units(source, self.unit, "people" if self.panel else "choice sets")

    def name_set(self, table: DataTable, row: int) -> str:
        return "the choice set with " + " and ".join(f"{name} = {value_in(table, name, row)}" for name in self.placing)

    def placed(self, table: DataTable) -> Bools | None:
        """The rows that have a set, or None for all. Only a row with no alternative either may lack one."""
        placed, blank = None, table[self.alternative].missing()
        for name in self.placing:
            if (gaps := table[name].missing()) is not None:
                if (wrong := gaps if blank is None else gaps & ~blank).any():
                    raise DataError(
                        f"{name!r} is missing in row {table.row_number(int(wrong.argmax())):,}, so the choice set "
                        "that the row belongs to is unknown. Fill it in, or remove that set from the data."
                    )
                placed = ~gaps if placed is None else placed & ~gaps
        return placed

    def refuse_repeats(self, table: DataTable, sets: Grouping, alternatives: Ints) -> None:
        keys = sets.codes * (int(alternatives.max(initial=0)) + 1) + alternatives
        ordered = np.sort(keys)
        if (twice := ordered[1:] == ordered[:-1]).any():
            first, second = np.flatnonzero(keys == ordered[twice.argmax()])[:2]
            raise DataError(
                f"{value_in(table, self.alternative, first)!r} is listed twice in {self.name_set(table, first)} (rows "
                f"{table.row_number(first):,} and {table.row_number(second):,}). Remove the repeat or, if these are "
                f"separate choices, give each its own value of {self.group!r}."
            )


@dataclass(frozen=True)
class ChoiceSelection(Selection):
    """Rows that do not name their alternative are numbered within their set."""

    names: Identifiers = field(kw_only=True)

    @property
    def columns(self) -> list[str]:
        return [name for name in super().columns if name != POSITION]

    def _recoded(self, table: DataTable, factors: Collection[str] = ()) -> DataTable:
        return self.names.numbered(super()._recoded(table, factors))


class SetCounts(NamedTuple):
    """How many rows, sets and units are used or left out. It adds up over chunks."""

    row_counts: RowCounts
    sets: Headcount = Headcount(0, 0.0)
    units: Headcount = Headcount(0, 0.0)
    incomplete_sets: int = 0
    excluded_sets: int = 0
    """Those whose chosen alternative is outside the subset, although others are inside."""

    def notes(self) -> list[str]:
        reasons = {
            f"for a missing value in {listing(self.row_counts.missing)}": self.incomplete_sets,
            "because the chosen alternative is outside the subset": self.excluded_sets,
        }
        return [
            f"{count:,} whole choice {'sets are' if count > 1 else 'set is'} left out {reason}."
            for reason, count in reasons.items()
            if count
        ]


def gather_sets(
    source: Chunks[DataTable], selection: Selection, names: Identifiers, outcome: Outcome, personal: list[str]
) -> Gathered:
    """Choose and check the sets. `personal` lists the columns of the chooser's own variables."""
    spec = selection.specification
    names.require_whole(source)
    selected = source.map(lambda raw: choose_sets(raw, selection, names, outcome, personal))
    counts = selected.reduce(lambda result: result[1])
    counts.row_counts.check()
    survey = None
    if spec.has_units:
        survey = build_survey(selected.reduce(lambda result: result[2], merge_units), spec, [names.unit])
    tables = selected.view(lambda result: result[0])
    return Gathered(spec, source, tables, counts.row_counts, survey, counts.sets, counts.units, tuple(counts.notes()))


def choose_sets(
    raw: DataTable, selection: Selection, names: Identifiers, outcome: Outcome, personal: list[str]
) -> tuple[DataTable, SetCounts, UnitCounts]:
    """The rows of the sets used, their counts, and the units of the sample. `personal` is the chooser's columns."""
    spec = selection.specification
    table, keep, row_counts = selection.choose(raw)
    inside = selection.inside(raw, table)
    if (placed := names.placed(table)) is not None:
        inside = None if inside is None else inside[placed]
        table = kept(table, placed)
        keep = None if keep is None else keep[placed]
    all_sets = names.sets(table)
    counts = SetCounts(row_counts)
    if keep is not None:
        keep, counts = _whole_sets(table, all_sets, keep, inside, row_counts, selection, names, outcome)
    used = kept(table, keep)
    sets = all_sets if used is table else names.sets(used)
    _check_sets(used, sets, names, outcome)
    advice = "`individual` is for the chooser's own variables. For a slope per alternative, put {0}:{1} in the formula."
    own: dict[str | None, str] = {name: advice.format(name, names.alternative) for name in personal}
    _require_constant(used, None, names, own, names.placing)
    whole = f"It has to hold one value for each {'person' if names.panel else 'set'}."
    of_units = [spec.weights, *spec.cluster_columns, spec.strata]
    _require_constant(used, None, names, dict.fromkeys(of_units, whole), [names.unit])

    units = grouping(used, names.panel) if names.panel else sets
    require_constant_replicates(used, spec, names.unit)
    weights = column_numbers(used, spec.weights) if spec.weights else np.broadcast_to(1.0, used.rows)
    counts = counts._replace(
        row_counts=replace(counts.row_counts, weight=float(weights.sum())),
        sets=Headcount(len(sets.first), float(weights[sets.first].sum())),
        units=Headcount(len(units.first), float(weights[units.first].sum())),
    )
    if not spec.has_units:
        return used, counts, {}
    # One row stands for each observation: a row that is used, where it has any.
    all_units = grouping(table, names.panel) if names.panel else all_sets
    leaders = all_units.first.copy()
    if keep is not None:
        leaders[all_units.codes[keep]] = np.flatnonzero(keep)
    return used, counts, count_units(table.take(leaders), None if keep is None else keep[leaders], spec, [names.unit])


def _whole_sets(
    table: DataTable,
    sets: Grouping,
    keep: Bools,
    inside: Bools | None,
    row_counts: RowCounts,
    selection: Selection,
    names: Identifiers,
    outcome: Outcome,
) -> tuple[Bools, SetCounts]:
    """`keep` without each set that has a missing value, or whose chosen alternative is outside the subset."""
    if inside is None:
        inside = np.ones(table.rows, bool)
    gaps = [gap & inside for name in selection.needed if (gap := table[name].missing()) is not None]
    has_gap = np.any(gaps, axis=0) if gaps else np.zeros(table.rows, bool)
    incomplete = sets.any(has_gap)
    complete = inside & ~incomplete[sets.codes]
    weight_advice = {selection.specification.weights: "A weight belongs to the whole set."}
    _require_constant(table, complete, names, weight_advice, names.placing)
    keep = keep & complete

    chosen = np.zeros(table.rows, bool)
    chosen[keep] = outcome.encode(kept(table, keep), {}) == 1
    excluded = sets.any(~inside) & sets.any(keep) & ~sets.any(chosen)
    outside = int(np.count_nonzero(keep & excluded[sets.codes]))
    keep &= ~excluded[sets.codes]
    row_counts = replace(
        row_counts,
        used=int(keep.sum()),
        outside_subset=row_counts.outside_subset + outside,
        incomplete=row_counts.incomplete + int(np.count_nonzero(inside & ~complete & ~has_gap)),
    )
    return keep, SetCounts(row_counts, incomplete_sets=int(incomplete.sum()), excluded_sets=int(excluded.sum()))


def _check_sets(table: DataTable, sets: Grouping, names: Identifiers, outcome: Outcome) -> None:
    alternatives = Evaluator(table, {}).factor(alternative_variable(names.alternative)).codes
    names.refuse_repeats(table, sets, alternatives)
    chosen = outcome.encode(table, {}) == 1
    counts = np.bincount(sets.codes[chosen], minlength=len(sets.first))
    if (wrong := counts != 1).any():
        faulty = int(wrong.argmax())
        picks = [value_in(table, names.alternative, row) for row in np.flatnonzero(chosen & (sets.codes == faulty))]
        found = f"{len(picks)} alternatives ({listing(picks)}) are" if picks else "No alternative is"
        others = f", and {wrong.sum() - 1:,} other sets are faulty too" if wrong.sum() > 1 else ""
        raise DataError(
            f"{found} chosen in {names.name_set(table, sets.first[faulty])}{others}. Each set needs exactly one row "
            f"where {outcome.name} is {outcome.labels[1]!r}. Correct the set, or leave it out with `subset`."
        )


def _require_constant(
    table: DataTable, among: Bools | None, names: Identifiers, advice: dict[str | None, str], within: list[str]
) -> None:
    """Refuse each column in `advice` that varies within the groups that the columns `within` make."""
    if not any(advice):
        return
    table = kept(table, among)
    groups = grouping(table, *within)
    for name in filter(None, advice):
        if (row := first_varying_row(table, name, groups)) is not None:
            person = f"the rows with {names.unit} = {value_in(table, names.unit, row)}"
            place = names.name_set(table, row) if names.group in within else person
            raise DataError(f"{name!r} varies within {place} (row {table.row_number(row):,}). {advice[name]}")
