"""One model for all the data sets, so that a coefficient means the same in each."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from polytome.chunks.base import Chunks
from polytome.chunks.chained import Chained
from polytome.data.columns import DataTable
from polytome.design.encoding import Design
from polytome.design.schema import learn_states
from polytome.design.stacks import DataSets, named_sets
from polytome.errors import DataError, PolytomeError
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression
from polytome.models.base import Model
from polytome.models.gather import Gathered
from polytome.models.plan import Plan

M = TypeVar("M", bound=Model)


@contextmanager
def naming_the_set(label: str) -> Iterator[None]:
    """Say where the data or the search failed. A fault in an option is the same in every data set."""
    try:
        yield
    except (DataError, ArithmeticError) as error:
        if isinstance(error, PolytomeError):
            error.args = (f"In data set {label}: {error}",)
        raise


def learn_shared(plan: Plan[M], sets: DataSets) -> tuple[M, dict[str, Gathered]]:
    """The model with the levels that all data sets have, and with knots and centres from all their rows."""
    first, *others = sets
    with naming_the_set(first):
        model, gathered = plan.learn(sets[first])
    rows = {first: gathered}
    for label in others:
        with naming_the_set(label):
            rows[label] = model.gather(sets[label])
    _require_same_gaps(rows)
    if model.schema.states:
        variables = [*model.schema.variables.values(), *model.outcome.variables]
        tables = Chained([each.tables for each in rows.values()])
        states = learn_states(variables, tables, model.specification, copies=len(rows))
        model = replace(model, design=Design(replace(model.schema, states=states), model.design.basis))
    _require_same_levels(model, {label: each.tables for label, each in rows.items()})
    return model, rows


def _require_same_gaps(rows: Mapping[str, Gathered]) -> None:
    """Within a subset that rests on imputed values, the gaps that remain may differ by chance."""
    if next(iter(rows.values())).specification.subset:
        return
    fewest = min(each.row_counts.incomplete for each in rows.values())
    for label, each in rows.items():
        if (counts := each.row_counts).incomplete > fewest:
            columns = ", ".join(f"{name}: {count:,}" for name, count in counts.missing.items())
            raise DataError(
                f"Data set {label} has {counts.incomplete:,} rows with missing values ({columns}), and another has "
                f"{fewest:,}. If it is the original data, number it 0 or remove it. If a column applies to some "
                "people only, choose them with `subset`."
            )


def _require_same_levels(model: Model, tables: Mapping[str, Chunks[DataTable]]) -> None:
    schema, outcome = model.schema, model.outcome
    factors = [schema.variables[name] for name in schema.levels]
    if outcome.category_columns and not (outcome.grouped or outcome.one_vs_rest):
        factors += outcome.variables
    for factor in factors:
        found = {label: rows.reduce(partial(_levels, model, factor), operator.or_) for label, rows in tables.items()}
        for level in sorted(set.union(*found.values()) - set.intersection(*found.values())):
            lacking = named_sets([label for label, levels in found.items() if level not in levels])
            raise DataError(
                f"No row used has {factor.name} = {level!r} in {lacking}, but some have in the others, so the "
                "coefficients cannot be pooled. Merge it with another level with `recode`, or leave it out with "
                "`subset`."
            )


def _levels(model: Model, factor: Expression, table: DataTable) -> set[str]:
    if not table.rows:
        return set()
    column = Evaluator(table, model.schema.states).factor(factor)
    return {column.labels[code] for code in np.flatnonzero(np.bincount(column.codes))}


def require_same_parameters(models: Mapping[str, Model]) -> None:
    """A coefficient changes its meaning where another is dropped, so all data sets have to drop the same."""
    estimated = {label: _estimated(model) for label, model in models.items()}
    every = dict.fromkeys(name for names in estimated.values() for name in names)
    for name in every:
        if lacking := [label for label, names in estimated.items() if name not in names]:
            raise DataError(
                f"{name!r} has no coefficient in {named_sets(lacking)}, where it is collinear or has no rows, but has "
                "one in the others, so the coefficients cannot be pooled. Remove the term, or merge rare levels with "
                "`recode`."
            )


def _estimated(model: Model) -> dict[str, None]:
    parameters = model.parameters
    pairs: Sequence[tuple[str, bool]] = list(zip(parameters.labels, parameters.aliased.tolist(), strict=True))
    return {label: None for label, aliased in pairs if not aliased}
