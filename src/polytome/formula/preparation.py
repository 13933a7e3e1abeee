"""One column changed or computed, for `prepare`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from polytome.arrays import Bools
from polytome.data.columns import Categorical, Column, DataTable, Numeric, label_of
from polytome.data.convert import in_labels_of, numbers_at, relabel
from polytome.data.distinct import distinct_values
from polytome.data.numerals import number_in
from polytome.data.recode import changes_by_column, recoded, unmatched_recodes
from polytome.errors import DataError, FormulaError, OptionError, listing
from polytome.formula.conditions import comparisons, unknown_value
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import LEARNT_FUNCTIONS, MISSING, Expression
from polytome.formula.levels import MOST_LEVELS, find_levels, too_many_levels


def with_new_values(table: DataTable, name: str, changes: Mapping[object, object]) -> Column:
    column = table[name]
    for _, value in sorted(unmatched_recodes(table, {name: changes})):
        raise OptionError(f"`recode` {unknown_value(name, value, column)}", "recode")
    for _, as_text in changes_by_column(table, {name: changes}):
        column = recoded(column, as_text)
    return column


def as_numbers(column: Column, name: str) -> Numeric:
    if isinstance(column, Numeric):
        return column
    if column.kind == "boolean":
        return numbers_at(column.codes, (0, 1))
    if column.numbers is not None:
        pairs = zip(column.numbers, column.labels, strict=True)
        labels = {code: label for code, label in pairs if number_in(label) != code}
        return replace(numbers_at(column.codes, column.numbers), value_labels=labels)
    if words := [label for label in column.labels if number_in(label) is None]:
        raise DataError(f"{name!r} has values that are no numbers: {listing(words, 5)}. Give each a number first.")
    return numbers_at(column.codes, [number_in(label) or 0.0 for label in column.labels])


def categories_of(column: Column, name: str) -> Categorical:
    """With the levels in the order that a model would give them."""
    if isinstance(column, Categorical):
        is_ordered = column.kind != "text"
        return column if is_ordered else in_labels_of(column, replace(column, labels=tuple(sorted(column.labels))))
    codes, values = distinct_values(column.values)
    if len(values) > MOST_LEVELS:
        raise too_many_levels(name, MOST_LEVELS)
    labels = [column.value_labels.get(float(value), label_of(value)) for value in values]
    numbers = dict(zip(labels[::-1], map(float, values[::-1]), strict=True))
    found = relabel(codes, labels, "declared")
    return replace(found, numbers=tuple(numbers[label] for label in found.labels))


def as_categories(column: Column, name: str, levels: Sequence[Hashable] | None, *, ranked: bool) -> Categorical:
    found = categories_of(column, name)
    order = found.labels
    if levels is not None:
        present = find_levels(name, found.take(found.codes >= 0))
        order = present.in_order(name, list(map(label_of, levels)), "ranked" if ranked else "categories")
    codes = dict(zip(found.labels, found.numbers or (), strict=False))
    numbers = tuple(codes[label] for label in order) if codes.keys() >= set(order) else None
    return in_labels_of(found, Categorical(found.codes, order, "ordered" if ranked else "declared", numbers))


def computed(table: DataTable, expression: Expression) -> Column:
    """It is missing where a column that it needs is."""
    _check(table, expression)
    if expression.column is not None:
        return table[expression.column]
    evaluator = Evaluator(table, {})
    if expression.is_condition:
        truth = np.nan_to_num(evaluator.condition(expression), nan=-1)
        return Categorical(truth.astype(np.int8), ("False", "True"), "boolean")
    if expression.factor_column is not None:
        return categories_of(table[expression.factor_column], expression.factor_column)
    complete = np.ones(table.rows, bool)
    for name in expression.columns:
        if (gaps := table[name].missing()) is not None and not expression.calls((MISSING,)):
            complete &= ~gaps
    values = np.full(table.rows, np.nan)
    values[complete] = Evaluator(table.take(np.flatnonzero(complete)), {}).numbers(expression).value
    return Numeric(values)


def rows_where(table: DataTable, condition: Expression) -> Bools:
    _check(table, condition)
    return Evaluator(table, {}).condition(condition) == 1


def _check(table: DataTable, expression: Expression) -> None:
    if expression.calls(LEARNT_FUNCTIONS):
        raise FormulaError(f"{expression.name} is learnt from a model's rows, so it belongs in the model's formula.")
    for comparison in comparisons(expression):
        if complaint := comparison.complaint(table[comparison.column]):
            raise FormulaError(f"The condition {complaint}")
