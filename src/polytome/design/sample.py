"""Which rows a model uses, and an account of the others."""

import ast
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.threads import map_threads
from polytome.data.checks import recode_and_check, refuse_missing_codes, unmatched_recodes
from polytome.data.columns import Categorical, Column, Numeric, Table, label_of
from polytome.design.specification import Specification
from polytome.errors import DataError, OptionError
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression, column_expression, parse_expression

_THREADED_ROWS = 100_000


@dataclass(frozen=True)
class Census:
    """What became of the rows. It adds up over chunks."""

    read: int
    used: int
    outside_subset: int
    incomplete: int
    weight: float
    """The sum of the weights of the rows used."""
    missing: Mapping[str, int]
    variable_labels: Mapping[str, str]
    notes: tuple[str, ...]
    unmatched: frozenset[tuple[str, str, str]] = frozenset()
    """(option, column, value) for each value that an option names and no row has."""

    def __add__(self, other: "Census") -> "Census":
        return Census(
            self.read + other.read,
            self.used + other.used,
            self.outside_subset + other.outside_subset,
            self.incomplete + other.incomplete,
            self.weight + other.weight,
            dict(Counter(self.missing) + Counter(other.missing)),
            {**other.variable_labels, **self.variable_labels},
            tuple(dict.fromkeys(self.notes + other.notes)),
            self.unmatched & other.unmatched,
        )

    def dropped(self) -> list[str]:
        """The rows that were left out, in words."""
        columns = ", ".join(f"{name}: {count:,}" for name, count in self.missing.items())
        reasons = {
            "outside the subset": self.outside_subset,
            f"with missing values ({columns})": self.incomplete,
            "with no weight, trials or counts": self.read - self.used - self.outside_subset - self.incomplete,
        }
        return [f"{count:,} row{'s' * (count > 1)} {reason}" for reason, count in reasons.items() if count]

    def check(self) -> None:
        for option, column, value in sorted(self.unmatched):
            raise OptionError(f"{option} names {value!r}, but no row of {column!r} has it. Check its spelling.")
        if not self.used:
            reasons = (
                f"Of {self.read:,}, there are {' and '.join(self.dropped())}." if self.read else "The data are empty."
            )
            raise DataError(f"No rows are left to fit. {reasons} Check `subset`, or leave out a column with many gaps.")


@dataclass(frozen=True)
class Selection:
    specification: Specification
    variables: Sequence[Expression]
    """Everything that a row needs, apart from the columns that options name."""
    categories: Collection[str] = ()
    """Columns that are categories on purpose, beyond those in C()."""
    sizes: Sequence[str] = ()
    """Columns of counts, of which a row needs one above zero."""
    quantities: Collection[str] = ()
    """Columns that are used as numbers even if they have labels."""

    @property
    def subset(self) -> Expression | None:
        return parse_expression(self.specification.subset) if self.specification.subset else None

    @property
    def needed(self) -> list[str]:
        spec = self.specification
        roles = [name for name in (spec.weights, spec.offset, spec.exposure, spec.trials) if name]
        return list(dict.fromkeys([*(name for variable in self.variables for name in variable.columns), *roles]))

    @property
    def columns(self) -> list[str]:
        """Every column to load."""
        chooser = self.subset.columns if self.subset else ()
        return list(dict.fromkeys([*self.needed, *self.specification.role_columns, *chooser]))

    def keyed_by(self, available: Sequence[str]) -> "Selection":
        """With the columns in `recode`, `levels` and `reference` spelt as the formula spells them."""
        return replace(self, specification=self.specification.keyed_by(self.columns, available))

    def settled(self, table: Table, factors: Collection[str] = ()) -> Table:
        """Recode the table, and refuse what is ambiguous in it."""
        spec = self.specification
        on_purpose = {*factors, *self.categories, spec.cluster, spec.strata}
        on_purpose |= {variable.factor_column for variable in self.variables}
        on_purpose |= set(table.columns).difference(self.needed, spec.role_columns)
        table = recode_and_check(table, recode=spec.recode, levels=spec.levels, factors=set(filter(None, on_purpose)))
        computed = [v for v in self.variables if not (v.column or v.factor_column or v.is_condition)]
        for name in {*self.quantities, *(name for variable in computed for name in variable.columns)}:
            if name in table.columns:
                refuse_missing_codes(table, name)
        return table

    def choose(self, raw: Table) -> tuple[Table, Bools | None, Census]:
        """The settled table, which of its rows are used (None for all), and the account."""
        spec = self.specification
        unmatched = {("recode", *pair) for pair in unmatched_recodes(raw, spec.recode)}
        table = self.settled(raw)
        keep = None
        if self.subset:
            unmatched |= {("subset", *pair) for pair in _unknown_labels(self.subset, table)}
            keep = Evaluator(table, {}).condition(self.subset) == 1
        if spec.against:
            outcome = Evaluator(table, {}).factor(self.variables[0])
            in_pair = np.array([*(label in (spec.event, *spec.against) for label in outcome.labels), True])
            keep = in_pair[outcome.codes] & (True if keep is None else keep)
        inside = _count(keep, table)
        keep, missing = complete_rows(table, self.needed, keep)
        complete = _count(keep, table)
        weights = checked_amounts(table, spec.weights, "weights", keep, spec.weighting.by_frequency)
        sizes: Any = [checked_amounts(table, name, "counts", keep, whole=True) for name in self.sizes]
        for amounts in (weights, np.sum(sizes, axis=0) if sizes else None):
            if amounts is not None and not (positive := amounts > 0).all():
                keep = positive if keep is None else keep & positive
        used = _count(keep, table)
        weight = used if weights is None else weights.sum(where=True if keep is None else keep)
        counts = (table.rows, used, table.rows - inside, inside - complete, float(weight))
        return table, keep, Census(*counts, missing, table.variable_labels, table.notes, frozenset(unmatched))


def kept(table: Table, keep: Bools | None) -> Table:
    if keep is None or keep.all():
        return table
    rows = np.flatnonzero(keep)
    return table.view(rows) if len(rows) > max(_THREADED_ROWS, table.rows / 2) else table.take(rows)


def _count(keep: Bools | None, table: Table) -> int:
    return table.rows if keep is None else int(np.count_nonzero(keep))


def complete_rows(
    table: Table, names: Sequence[str], among: Bools | None = None
) -> tuple[Bools | None, dict[str, int]]:
    """The rows with no missing value in these columns, and each column's number of gaps. Infinity is an error."""
    columns = [table[name] for name in names]
    with np.errstate(all="ignore"):
        flaws = list(map_threads(_flawed, columns) if table.rows > _THREADED_ROWS else map(_flawed, columns))
    keep, missing = among, {}
    for name, column, flawed in zip(names, columns, flaws, strict=True):
        if flawed and (gaps := column.missing()) is not None:
            keep = ~gaps if keep is None else keep & ~gaps
            if count := int(np.count_nonzero(gaps if among is None else gaps & among)):
                missing[name] = count
    for name, column, flawed in zip(names, columns, flaws, strict=True):
        if flawed and isinstance(column, Numeric):
            infinite = np.isinf(column.values) & (True if keep is None else keep)
            refuse_rows(table, name, infinite, "Correct it, or leave the row out with `subset`.")
    return keep, missing


def _flawed(column: Column) -> bool:
    if isinstance(column, Categorical):
        return bool(column.codes.min(initial=0) < 0)
    return column.values.dtype.kind == "f" and not np.isfinite(column.values.sum())


def refuse_rows(table: Table, name: str, wrong: Bools, advice: str, values: Floats | None = None) -> None:
    """Raise for the first wrong row, if there is one."""
    if wrong.any():
        row = int(wrong.argmax())
        value = (column_numbers(table, name) if values is None else values)[row]
        raise DataError(f"{name!r} is {label_of(value)} in row {table.row_number(row):,}. {advice}")


def column_numbers(table: Table, name: str) -> Floats:
    return Evaluator(table, {}).numbers(column_expression(name)).value


def checked_amounts(table: Table, name: str | None, what: str, keep: Bools | None, whole: bool) -> Floats | None:
    if name is None:
        return None
    values = column_numbers(table, name)
    among = True if keep is None else keep
    refuse_rows(table, name, (values < 0) & among, f"{what.capitalize()} cannot be negative.")
    if whole:
        advice = "For survey weights use weight_type='sampling'." if what == "weights" else "Give counts, not shares."
        refuse_rows(table, name, (values != np.rint(values)) & among, f"These {what} must be whole numbers. {advice}")
    return values


def _unknown_labels(condition: Expression, table: Table) -> set[tuple[str, str]]:
    """Quoted labels that the condition compares a column with, and that the column lacks."""
    unknown = set()
    for node in ast.walk(condition.tree):
        if isinstance(node, ast.Compare):
            parts = list(ast.walk(node))
            columns = [part.id for part in parts if isinstance(part, ast.Name) and part.id in table.columns]
            quoted = [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]
            if len(columns) == 1 and isinstance(column := table[columns[0]], Categorical):
                unknown |= {(columns[0], label) for label in quoted if label not in column.labels}
    return unknown
