"""Which choice sets a model uses, and the checks that name a faulty one."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from polytome.arrays import Array, Bools, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import Numeric, Table
from polytome.design.outcome import Outcome
from polytome.design.sample import RowCounts, Selection, column_numbers, kept
from polytome.design.survey import build_survey, count_units, merge_units
from polytome.errors import DataError, listing
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression, column_expression
from polytome.models.choice.options import ChoiceOptions
from polytome.models.choice.sets import Grouping, grouping, identity_keys, raw_values, value_in
from polytome.models.choice.utility import alternative_variable
from polytome.models.gather import Gathered, Headcount

_MOST_KEYS = 8_000_000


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

    def sets(self, table: Table) -> Grouping:
        return grouping(table, *self.placing)

    def name_set(self, table: Table, row: int) -> str:
        return "the choice set with " + " and ".join(f"{name} = {value_in(table, name, row)}" for name in self.placing)

    def placed(self, table: Table) -> Bools | None:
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

    def refuse_repeats(self, table: Table, sets: Grouping, alternatives: Ints) -> None:
        keys = sets.codes * (int(alternatives.max(initial=0)) + 1) + alternatives
        ordered = np.sort(keys)
        if (twice := ordered[1:] == ordered[:-1]).any():
            first, second = np.flatnonzero(keys == ordered[twice.argmax()])[:2]
            raise DataError(
                f"{value_in(table, self.alternative, first)!r} is listed twice in {self.name_set(table, first)} (rows "
                f"{table.row_number(first):,} and {table.row_number(second):,}). Remove the repeat or, if these are "
                f"separate choices, give each its own value of {self.group!r}."
            )


class Account(NamedTuple):
    """It adds up over chunks."""

    row_counts: RowCounts
    sets: int
    set_weight: float
    units: int
    unit_weight: float
    incomplete_sets: int
    excluded_sets: int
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
    source: Chunks[Table], selection: Selection, names: Identifiers, outcome: Outcome, personal: list[str]
) -> Gathered:
    """Choose and check the sets. `personal` lists the columns of the chooser's own variables."""
    spec = selection.specification
    require_whole_units(source, names)
    selected = source.map(lambda raw: choose_sets(raw, selection, names, outcome, personal))
    account = selected.reduce(lambda result: result[1])
    account.row_counts.check()
    survey = build_survey(selected.reduce(lambda result: result[2], merge_units), spec) if spec.has_units else None
    sets, units = Headcount(account.sets, account.set_weight), Headcount(account.units, account.unit_weight)
    tables = selected.view(lambda result: result[0])
    return Gathered(spec, source, tables, account.row_counts, survey, sets, units, tuple(account.notes()))


def choose_sets(
    raw: Table, selection: Selection, names: Identifiers, outcome: Outcome, personal: list[str]
) -> tuple[Table, Account, Any | None]:
    """The rows of the sets used, their account, and the units of the sample. `personal` is the chooser's columns."""
    spec = selection.specification
    table, keep, row_counts = selection.choose(raw)
    if (placed := names.placed(table)) is not None:
        table, keep = kept(table, placed), None if keep is None else keep[placed]
    sets = everyone = names.sets(table)
    incomplete = excluded = 0
    if keep is not None:
        inside = np.ones(table.rows, bool)
        if selection.subset:
            inside = Evaluator(table, {}).condition(selection.subset) == 1
        gaps = [gap & inside for name in selection.needed if (gap := table[name].missing()) is not None]
        flawed = np.any(gaps, axis=0) if gaps else np.zeros(table.rows, bool)
        spoilt = sets.any(flawed)
        complete = inside & ~spoilt[sets.codes]
        _require_constant(table, complete, names, {spec.weights: "A weight belongs to the whole set."}, names.placing)
        keep = keep & complete
        chosen = np.zeros(table.rows, bool)
        chosen[keep] = outcome.encode(kept(table, keep), {}) == 1
        cut = sets.any(~inside) & sets.any(keep) & ~sets.any(chosen)
        outside = int(np.count_nonzero(keep & cut[sets.codes]))
        keep &= ~cut[sets.codes]
        incomplete, excluded = int(spoilt.sum()), int(cut.sum())
        row_counts = replace(
            row_counts,
            used=int(keep.sum()),
            outside_subset=row_counts.outside_subset + outside,
            incomplete=row_counts.incomplete + int(np.count_nonzero(inside & ~complete & ~flawed)),
        )
    used = kept(table, keep)
    sets = sets if used is table else names.sets(used)
    _check_sets(used, sets, names, outcome)
    advice = "`individual` is for the chooser's own variables. For a slope per alternative, put {0}:{1} in the formula."
    own: dict[str | None, str] = {name: advice.format(name, names.alternative) for name in personal}
    _require_constant(used, None, names, own, names.placing)
    whole = f"It has to hold one value for each {'person' if names.panel else 'set'}."
    _require_constant(used, None, names, dict.fromkeys([spec.weights, spec.cluster, spec.strata], whole), [names.unit])

    units = grouping(used, names.panel) if names.panel else sets
    weights = column_numbers(used, spec.weights) if spec.weights else np.broadcast_to(1.0, used.rows)
    counts = len(sets.first), float(weights[sets.first].sum()), len(units.first), float(weights[units.first].sum())
    account = Account(replace(row_counts, weight=float(weights.sum())), *counts, incomplete, excluded)
    if not spec.has_units:
        return used, account, None
    # One row stands for each observation: a row that is used, where it has any.
    leaders = (everyone := grouping(table, names.panel) if names.panel else everyone).first.copy()
    if keep is not None:
        leaders[everyone.codes[keep]] = np.flatnonzero(keep)
    return used, account, count_units(table.take(leaders), None if keep is None else keep[leaders], spec)


def _check_sets(table: Table, sets: Grouping, names: Identifiers, outcome: Outcome) -> None:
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
    table: Table, among: Bools | None, names: Identifiers, advice: dict[str | None, str], within: list[str]
) -> None:
    if not any(advice):
        return
    table = kept(table, among)
    groups = grouping(table, *within)
    for name in filter(None, advice):
        values = raw_values(table[name])
        leading = values[groups.first][groups.codes]
        if (differs := (values != leading) & ((values == values) | (leading == leading))).any():
            row = int(differs.argmax())
            person = f"the rows with {names.unit} = {value_in(table, names.unit, row)}"
            place = names.name_set(table, row) if names.group in within else person
            raise DataError(f"{name!r} varies within {place} (row {table.row_number(row):,}). {advice[name]}")


def require_whole_units(source: Chunks[Table], names: Identifiers) -> None:
    """Refuse a set, or a person in a panel, that has rows in two chunks."""

    def leaders(table: Table) -> Table:
        table = replace(table, columns={names.unit: table[names.unit]})
        table = table if (gaps := table[names.unit].missing()) is None else kept(table, ~gaps)
        return table.take(grouping(table, names.unit).first)

    def extent(table: Table) -> tuple[int, Any, Any]:
        column = table[names.unit]
        numeric = isinstance(column, Numeric) and table.rows
        return (table.rows, raw_values(column).min(), raw_values(column).max()) if numeric else (table.rows, None, None)

    def keys(table: Table) -> Array:
        return identity_keys(table, names.unit, np.arange(table.rows))

    if source.in_memory and source.reduce(lambda _: 1) == 1:
        return
    units = source.view(leaders)
    extents = [found for found in units.results(extent) if found[0]]
    if len(extents) < 2:
        return
    if all(low is not None for _, low, _ in extents):
        ends = [end for _, low, high in sorted(extents, key=lambda found: found[1]) for end in (low, high)]
        if all(high < low for high, low in zip(ends[1::2], ends[2::2], strict=False)):
            return
    # Identifiers are compared by their hashes, a share at a time, so that memory stays bounded.
    turns = -(-sum(found[0] for found in extents) // _MOST_KEYS)
    for turn in range(turns):

        def share(table: Table, turn: int = turn) -> Array:
            return (hashes := keys(table))[hashes % np.uint64(turns) == turn]

        seen = np.sort(np.concatenate(list(units.results(share))))
        if (twice := seen[1:] == seen[:-1]).any():
            repeated = seen[twice.argmax()]

            def named(table: Table, key: Any = repeated) -> list[str]:
                return [value_in(table, names.unit, row) for row in np.flatnonzero(keys(table) == key)]

            raise DataError(
                f"The rows with {names.unit} = {units.reduce(named)[0]} lie in more than one file or partition. Each "
                f"has to hold whole {'people' if names.panel else 'choice sets'}: split the data by {names.unit!r}, or "
                "load them into memory."
            )
