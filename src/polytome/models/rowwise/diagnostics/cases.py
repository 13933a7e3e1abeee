"""How many cases each level and each slope has to go on."""

from math import prod

import numpy as np

from polytome.arrays import Floats
from polytome.data.columns import DataTable, label_of
from polytome.design.sample import column_numbers
from polytome.families.assumptions import Cases
from polytome.families.tallies import count_categories
from polytome.models.diagnostics.answers import CasesPerSlope, CellCounts
from polytome.models.diagnostics.observations import cross_tabulate
from polytome.models.fitted import Fitted
from polytome.models.rowwise.structure import RowStructure

# A number with more values than the months of a year is hardly a set of codes.
_FEW_VALUES = 12
# The first rows are enough to show that most columns have many values, which saves sorting them.
_FIRST_ROWS = 512
# A larger table of counts is not worth its memory.
_MOST_CELLS = 1_000_000


def few_valued(fitted: Fitted[RowStructure]) -> dict[str, list[float]]:
    """The values of each plain numeric predictor that has few, all of them whole."""
    schema = fitted.model.schema
    names = [v.name for v in schema.variables.values() if v.column and v.name not in schema.levels]
    found = fitted.rows("this check").tables.reduce(
        lambda table: [_distinct(column_numbers(table, name)) for name in names],
        lambda left, right: [np.union1d(a, b)[: _FEW_VALUES + 1] for a, b in zip(left, right, strict=True)],
    )
    return {
        name: values.tolist()
        for name, values in zip(names, found, strict=True)
        if len(values) <= _FEW_VALUES and (values == np.rint(values)).all()
    }


def _distinct(values: Floats) -> Floats:
    """All the different values, or enough of them to show that they are not few."""
    first = np.unique(values[:_FIRST_ROWS])
    enough = len(first) > _FEW_VALUES or np.isin(values, first).all()
    return (first if enough else np.unique(values))[: _FEW_VALUES + 1]


def _frequencies(model: RowStructure, table: DataTable) -> Floats | None:
    """Only frequencies add people. Other weights add no information."""
    column = model.specification.weighting.frequency_column
    return column_numbers(table, column) if column else None


def cell_counts(
    fitted: Fitted[RowStructure], categories: tuple[str, ...], few_values: dict[str, list[float]]
) -> list[CellCounts]:
    """A number with two values counts as a factor."""
    model, schema = fitted.model, fitted.model.schema
    dummies = {name: values for name, values in few_values.items() if len(values) == 2}
    levels = {**schema.levels, **{name: tuple(map(label_of, values)) for name, values in dummies.items()}}
    crossed = dict.fromkeys(tuple(v.name for v in term.variables if v.name in levels) for term in schema.terms)
    shapes = {names: [len(levels[name]) for name in names] for names in crossed if names}
    shapes = {names: shape for names, shape in shapes.items() if prod(shape) * (len(categories) or 2) <= _MOST_CELLS}
    if not shapes:
        return []

    def count(table: DataTable) -> tuple[Floats, ...]:
        y, weights = model.outcome.encode(table, schema.states), _frequencies(model, table)
        codes = {name: schema.codes(name, table) for name in schema.levels}
        codes |= {name: (column_numbers(table, name) == values[1]).astype(np.int8) for name, values in dummies.items()}
        found = []
        for names, shape in shapes.items():
            cells, size = np.ravel_multi_index([codes[name] for name in names], shape), prod(shape)
            if categories:
                found.append(cross_tabulate(y, weights, len(categories), cells, size))
            else:
                cases = model.family.cases_in(y) if weights is None else model.family.cases_in(y) * weights
                found.append(np.array([np.bincount(cells, weights, size), np.bincount(cells, cases, size)], float))
        return tuple(found)

    tables = fitted.rows("this check").tables.reduce(count)
    return [
        _needed_cases(model, categories, {name: levels[name] for name in names}, counts)
        for names, counts in zip(shapes, tables, strict=True)
    ]


def _needed_cases(
    model: RowStructure, categories: tuple[str, ...], levels: dict[str, tuple[str, ...]], counts: Floats
) -> CellCounts:
    """`counts` has a row for each category or, without them, one of people and one of the family's cases."""
    if not categories:
        return CellCounts(levels, counts[0], [model.family.cases], counts[1:])
    names, cases = model.outcome.needed_cases(categories, counts)
    return CellCounts(levels, counts.sum(axis=0), [Cases(*name) for name in names], cases)


def cases_per_slope(fitted: Fitted[RowStructure], categories: tuple[str, ...]) -> list[CasesPerSlope]:
    slopes = [int(np.count_nonzero(features)) for features in fitted.model.layout.wide]
    if not any(slopes):
        return []
    found = [_in_categories(fitted, categories, slopes)] if categories else _by_equation(fitted, slopes)
    return [equation for equation in found if equation.slopes]


def _in_categories(fitted: Fitted[RowStructure], categories: tuple[str, ...], slopes: list[int]) -> CasesPerSlope:
    model = fitted.model

    def count(table: DataTable) -> Floats:
        y = model.outcome.encode(table, model.schema.states)
        return count_categories(y, _frequencies(model, table), len(categories))

    counts = fitted.rows("this check").tables.reduce(count)
    cases, name = model.outcome.limiting_cases(categories, counts)
    # A cut has the parallel slopes, and those of its own equation if it has one.
    own = slopes[1] if model.nonparallel and len(slopes) > 1 else 0
    return CasesPerSlope(cases, name, slopes[0] + own)


def _by_equation(fitted: Fitted[RowStructure], slopes: list[int]) -> list[CasesPerSlope]:
    model, family = fitted.model, fitted.model.family

    def count(table: DataTable) -> tuple[Floats, ...]:
        y, weights = model.outcome.encode(table, model.schema.states), _frequencies(model, table)
        return tuple(held.sum(axis=1) if weights is None else held @ weights for _, held in family.cases_by_equation(y))

    totals = fitted.rows("this check").tables.reduce(count)
    names = [cases.several for cases, _ in family.cases_by_equation(np.zeros(0))]
    return [CasesPerSlope(total.min(), name, size) for total, name, size in zip(totals, names, slopes, strict=False)]
