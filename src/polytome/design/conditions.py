"""Checks on the conditions of a formula or `subset`: labels that have no rank, and codes for no answer."""

import ast
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from polytome.arrays import Bools
from polytome.data.checks import NoAnswers, label_in_row, no_answers
from polytome.data.coding import Coding, Codings
from polytome.data.columns import Categorical, Column, DataTable, label_of
from polytome.data.recode import Recode
from polytome.errors import DataError, listing
from polytome.formula.conditions import comparisons
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import MISSING, Expression


def refuse_unranked_labels(variables: Iterable[Expression], table: DataTable, codings: Codings) -> None:
    """Raise if new data have a label that the fit never ranked, where a condition needs its rank or its number."""
    for variable in variables:
        for comparison in comparisons(variable):
            name = comparison.column
            column, coding = table.columns.get(name), codings.columns.get(name)
            if not isinstance(column, Categorical) or coding is None:
                continue
            if coding.kind == "quantity":
                raise DataError(
                    f"{name!r} holds labels ({listing(column.labels, 5)}), but {variable.name} was fitted on numbers. "
                    "Give it the numbers that it had in the fit."
                )
            if coding.kind != "ordered" or comparison.is_equality or comparison.is_by_code(column):
                continue
            if (unranked := column.codes >= len(coding.labels)).any():
                row = int(unranked.argmax())
                raise DataError(
                    f"{name!r} is {column.labels[column.codes[row]]!r} in row {table.row_number(row):,}, which has no "
                    f"rank in {variable.name}. The model was fitted on {listing(coding.labels)}. Recode the value, or "
                    "leave the row out."
                )


def check_no_answers(
    condition: Expression, table: DataTable, used: Bools | None, recode: Recode, is_subset: bool = False
) -> list[str]:
    """Refuse a condition that ranks a code for no answer in a row that is used.

    An equality such as `vote == 'Yes'` is literally false for "Refused", so it only gets a note, which is returned.
    Codes that the condition or `recode` names are there on purpose.
    """
    notes = []
    for name in condition.columns:
        if name not in table.columns:
            continue
        own = [comparison for comparison in comparisons(condition) if comparison.column == name]
        named = [comparison.value for comparison in own if comparison.is_equality]
        found = no_answers(table, name, recode.get(name, {}))
        if found is None:
            continue
        is_ranked = len(named) < _uses(condition, name)
        unnamed = found.without(named, table[name])
        if unnamed is None or (not is_ranked and (unnamed != found or not Coding.of(table[name]).numbers)):
            continue
        rows = unnamed.rows(table[name])
        if is_subset and rows.any():
            # Only the rows that would be left out if the code were missing have entered through it.
            rows &= Evaluator(table.with_columns({name: _blanked(table[name], rows)}), {}).condition(condition) != 1
        if used is not None:
            rows &= used
        if not rows.any():
            continue
        where = f"The subset {condition.name}" if is_subset else condition.name
        if is_ranked:
            raise _ranked_no_answer(where, unnamed, table, int(rows.argmax()))
        notes.append(f"{where} counts {listing(unnamed.labels)} in {name!r} as an answer. {unnamed.remedy}.")
    return notes


def _uses(condition: Expression, name: str) -> int:
    """How often the column is compared or computed with. Each member of a list counts."""
    uses = sum(isinstance(node, ast.Name) and node.id == name for node in ast.walk(condition.tree))
    for node in ast.walk(condition.tree):
        match node:
            case ast.Compare(left=ast.Name(id=column), comparators=[ast.List(elts=listed) | ast.Tuple(elts=listed)]):
                uses += len(listed) - 1 if column == name else 0
            case ast.Call(func=ast.Name(id=function), args=asked) if function == MISSING:
                uses -= sum(isinstance(each, ast.Name) and each.id == name for each in asked)
    return uses


def _blanked(column: Column, rows: Bools) -> Column:
    if isinstance(column, Categorical):
        return replace(column, codes=np.where(rows, -1, column.codes))
    return replace(column, values=np.where(rows, np.nan, column.values))


def _ranked_no_answer(where: str, found: NoAnswers, table: DataTable, row: int) -> DataError:
    label = label_in_row(table[found.name], row)
    code = f" (code {label_of(found.codes[label])})" if label in found.codes else ""
    return DataError(
        f"{where} would rank {label!r}{code} among the values of {found.name!r}, first in row "
        f"{table.row_number(row):,}. {found.remedy}. {found.keeping(label)}"
    )
