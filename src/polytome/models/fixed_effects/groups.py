"""The groups that have a level of their own, and leaving out those that say nothing about the slopes."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.data.columns import DataTable
from polytome.data.distinct import offsets_of
from polytome.design.row_counts import RowCounts, Uninformative
from polytome.design.sample import Selection, column_numbers, kept
from polytome.design.units import raw_values
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression
from polytome.linalg.bins import bin_sums

# With more unused numbers between the groups' own, hashing is quicker than counting.
_CODES_PER_ROW = 2

Factor = tuple[str, ...]
"""The columns whose combinations of values are its levels."""


def factor_name(factor: Factor) -> str:
    return ":".join(factor)


class Groups(NamedTuple):
    codes: Ints
    """Each row's group. Every code has rows."""
    size: int

    def sums(self, values: Array | None = None) -> Floats:
        if values is None:
            return np.bincount(self.codes, minlength=self.size).astype(float)
        sums: Floats = bin_sums(self.codes, values[None], self.size)[0]
        return sums

    def representatives(self) -> Ints:
        """One row of each group."""
        rows = np.empty(self.size, np.intp)
        rows[self.codes] = np.arange(len(self.codes))
        return rows


def groups_of(table: DataTable, factor: Factor) -> Groups:
    """The rows that agree in these columns, none of which has gaps."""
    groups = numbered(raw_values(table[factor[0]]))
    for name in factor[1:]:
        inner = numbered(raw_values(table[name]))
        groups = numbered(groups.codes * inner.size + inner.codes)
    return groups


def numbered(values: Array) -> Groups:
    if (close := offsets_of(values, _CODES_PER_ROW * len(values))) is None:
        codes, distinct = pd.factorize(values)
        return Groups(codes, len(distinct))
    values = close.codes.astype(np.intp, copy=False)
    present = np.bincount(values) > 0
    if present.all():
        return Groups(values, len(present))
    return Groups((np.cumsum(present) - 1).take(values), int(present.sum()))


class Rule(NamedTuple):
    """Which groups say nothing about the slopes."""

    reason: str
    """Ends "groups of school ...". `{outcome}` is the outcome's name."""
    values: Callable[[DataTable, Expression, str | None], Array | None]
    """What it judges each row by, given the outcome and the column of frequency weights."""
    applies: Callable[[Groups, Array | None], Bools]


def _frequencies(table: DataTable, outcome: Expression, frequencies: str | None) -> Array | None:
    return column_numbers(table, frequencies) if frequencies else None


def _categories(table: DataTable, outcome: Expression, frequencies: str | None) -> Array:
    return Evaluator(table, {}).factor(outcome).codes


def _nonzero(table: DataTable, outcome: Expression, frequencies: str | None) -> Array:
    return np.not_equal(Evaluator(table, {}).numbers(outcome).value, 0)


def _alone(groups: Groups, frequencies: Array | None) -> Bools:
    return np.equal(groups.sums(frequencies), 1)


def _constant(groups: Groups, values: Array | None) -> Bools:
    values = np.asarray(values)
    return _none(groups, values != values[groups.representatives()][groups.codes])


def _none(groups: Groups, flags: Array | None) -> Bools:
    return np.equal(groups.sums(flags), 0)


SINGLE_ROW = Rule("with a single row", _frequencies, _alone)
CONSTANT_OUTCOME = Rule("in which {outcome} never varies", _categories, _constant)
ALL_ZERO = Rule("in which {outcome} is always 0", _nonzero, _none)


@dataclass(frozen=True)
class InformativeRows(Selection):
    """Leaves out the groups that a rule applies to, until none is left. Its first variable is the outcome."""

    factors: Sequence[Factor] = ()
    rules: Sequence[Rule] = ()

    def choose(self, raw: DataTable) -> tuple[DataTable, Bools | None, RowCounts]:
        table, keep, row_counts = super().choose(raw)
        if not row_counts.used or row_counts.unmatched:
            return table, keep, row_counts
        complete = kept(table, keep)
        informative, left_out = self._informative(complete)
        if not left_out:
            return table, keep, row_counts
        if keep is None:
            keep = informative
        else:
            keep = keep.copy()
            keep[keep] = informative
        used, weights = int(informative.sum()), self.specification.weights
        weight = column_numbers(complete, weights).sum(where=informative) if weights else used
        return table, keep, replace(row_counts, used=used, weight=float(weight), uninformative=left_out)

    def _informative(self, table: DataTable) -> tuple[Bools, dict[str, Uninformative]]:
        outcome, frequencies = self.variables[0], self.specification.weighting.frequency_column
        values = [rule.values(table, outcome, frequencies) for rule in self.rules]
        factors = [groups_of(table, factor) for factor in self.factors]
        places = np.arange(table.rows)
        rows: Counter[str] = Counter()
        groups: Counter[str] = Counter()
        turn = settled = 0
        # Dropping one factor's groups can leave another's uninformative, so the factors take turns.
        while settled < len(factors):
            own = factors[turn]
            dropped = np.zeros(own.size, bool)
            for rule, judged in zip(self.rules, values, strict=True):
                if (found := rule.applies(own, judged) & ~dropped).any():
                    reason = f"of {factor_name(self.factors[turn])} {rule.reason.format(outcome=outcome.name)}"
                    rows[reason] += int(np.count_nonzero(found[own.codes]))
                    groups[reason] += int(found.sum())
                    dropped |= found
            settled += 1
            if dropped.any():
                left = np.flatnonzero(~dropped[own.codes])
                places = places[left]
                factors = [numbered(each.codes[left]) for each in factors]
                values = [None if each is None else each[left] for each in values]
                settled = 1
            turn = (turn + 1) % len(factors)
        informative = np.zeros(table.rows, bool)
        informative[places] = True
        return informative, {reason: Uninformative(rows[reason], groups[reason]) for reason in rows}
