"""The cause of aliasing or separation, in the data's own words."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array
from polytome.chunks.base import Chunks
from polytome.data.advice import FIRTH, Advice, Remedy, merges_of
from polytome.data.columns import DataTable, label_of
from polytome.design.numbering import INTERCEPT, CodedTerm
from polytome.design.sample import column_numbers
from polytome.engine.likelihood import Chunk
from polytome.errors import listing
from polytome.models.aliasing import MOST_NAMED
from polytome.models.fitted import Fitted
from polytome.models.rowwise.structure import RowStructure


class EmptyCell(NamedTuple):
    """Rows that lack an outcome in a way that no finite coefficient can fit."""

    term: str
    cause: str
    is_reference: bool
    """Whether the rows are those at a factor's reference level."""
    column: str | None = None
    merges: tuple[Remedy, ...] = ()
    """Of the factor's level, and of the category that it lacks: with the one before, and with the one after."""


def separation_note(fitted: Fitted[RowStructure], mark: Callable[[Chunk], Chunk]) -> str:
    """`mark` gives a chunk its divergence."""
    model, parameters = fitted.model, fitted.model.parameters
    values = fitted.estimate.values(parameters.loadings)
    affected = [index for index in np.flatnonzero(~np.isfinite(values)).tolist() if not parameters.aliased[index]]
    names = [parameters.names[i] + (f" in {eq}" if (eq := parameters.equations[i]) else "") for i in affected]
    effect = f"No finite estimate exists for {listing(names, 4)}; all that is still identified is reported as usual."

    def count(chunk: Chunk) -> tuple[int, int, int]:
        """The rows, those that are separated, and those in which a part of the model has vanished."""
        divergence = np.asarray(mark(chunk).divergence)
        vanishing = model.family.vanishing
        off = 0 if vanishing is None else np.count_nonzero(divergence[vanishing] < 0)
        return len(chunk), int(np.count_nonzero(divergence.any(axis=0))), int(off)

    rows, separated, off = fitted.rows("naming the cause").chunks.reduce(count)
    if off and (finding := model.family.switched_off(off, rows)):
        return f"{finding} {effect}"
    if not separated:
        return f"Some parameters have no rows to inform them. {effect} Merge levels with `recode`, or remove the term."

    terms = {parameters.terms[i] for i in affected}
    tables = fitted.rows("naming the cause").tables
    cells = empty_cells(model, tables, [term for term in model.schema.terms if term.name in terms])
    causes = [cell.cause for cell in cells]
    infinite = {parameters.terms[i] for i in affected if np.isinf(values[i])} - {None, INTERCEPT}
    if not (infinite or cells):
        infinite = terms
    others = _unexplained_terms(model, infinite, cells)
    if others or not cells:
        which = listing(others, 8) or "the constant"
        if len(others) > 1:
            which = f"a combination of {which}"
        extent = f"perfectly, in whole or part, in {separated:,} of {rows:,} rows"
        causes.insert(0, f"{which} predicts {model.outcome.name} {extent}")
    if len(causes) > MOST_NAMED:
        causes[MOST_NAMED:] = [f"and {len(causes) - MOST_NAMED:,} more"]
    remedy = "use penalty='firth' for finite estimates" if model.takes_penalty else "remove the term"
    in_words = f"Merge levels with `recode`, or {remedy}."
    if any(cell.is_reference for cell in cells):
        in_words += " That level is the reference: another `reference` leaves more coefficients finite."
    column, remedies = (cells[0].column, list(cells[0].merges)) if cells else (None, [])
    if model.takes_penalty:
        remedies.append(FIRTH)
    return Advice.of(f"Separation: {'; '.join(causes)}. {effect}", in_words, column, remedies)


def _unexplained_terms(model: RowStructure, infinite: set[str | None], cells: Sequence[EmptyCell]) -> list[str]:
    """The terms with an infinite coefficient that share no variable with an empty cell."""
    terms, with_cells = model.schema.terms, {cell.term for cell in cells}
    named = {variable for term in terms if term.name in with_cells for variable in term.variables}
    return list(dict.fromkeys(t.name for t in terms if t.name in infinite and named.isdisjoint(t.variables)))


def empty_cells(model: RowStructure, tables: Chunks[DataTable], terms: Sequence[CodedTerm]) -> list[EmptyCell]:
    """Those of these terms. An interaction's cell is left out where one of its margins says the same."""
    splits = splits_of(model, tables, {variable.name for term in terms for variable in term.variables})
    terms = [term for term in terms if all(variable.name in splits for variable in term.variables)]
    words = model.outcome.sorts_in_words(model.family.least)

    def tabulate(table: DataTable) -> tuple[Array, ...]:
        sorts = model.outcome.sorts(model.outcome.encode(table, model.schema.states), model.family.least)
        has = sorts > 0 if sorts.ndim == 2 else None
        found = []
        for term in terms:
            shape = [len(splits[variable.name].words) for variable in term.variables]
            cells = np.ravel_multi_index([splits[variable.name].codes(table) for variable in term.variables], shape)
            if has is None:
                counts = np.bincount(cells * len(words) + sorts, minlength=prod(shape) * len(words))
            else:
                counts = np.column_stack([np.bincount(cells[rows], minlength=prod(shape)) for rows in has])
            found.append(counts.reshape(*shape, len(words)))
        return tuple(found)

    empty = []
    said: dict[str, Array] = {}
    for term, counts in zip(terms, tables.reduce(tabulate) if terms else (), strict=True):
        absent = _fatal_gaps(model, term, counts > 0)
        for cell in np.argwhere(absent.any(axis=-1)).tolist():
            conditions = [splits[v.name].words[level] for v, level in zip(term.variables, cell, strict=True)]
            new = absent[*cell].copy()
            for condition in said.keys() & conditions:
                new &= ~said[condition]
            if new.any():
                said[" and ".join(conditions)] = new
                lacking = " or ".join(words[kind] for kind in np.flatnonzero(new))
                cause = f"no row with {' and '.join(conditions)} has {lacking}"
                is_reference = cell == [0] and term.variables[0].name in model.schema.levels
                empty.append(EmptyCell(term.name, cause, is_reference, *_merges(model, term, cell, new)))
    return empty


def _merges(
    model: RowStructure, term: CodedTerm, cell: Sequence[int], lacking: Array
) -> tuple[str | None, tuple[Remedy, ...]]:
    """The column of a cell's first variable, and the merges that leave two levels or more."""
    name, level = term.variables[0].name, cell[0]
    variable = model.schema.variables[name]
    column, levels = variable.column or variable.factor_column, model.schema.levels.get(name, ())
    merges = merges_of(column, levels, level)
    if np.count_nonzero(lacking) == 1 and len(lacking) == len(model.outcomes) and len(model.outcome.variables) == 1:
        merges += merges_of(model.outcome.variables[0].column, model.outcomes, int(lacking.argmax()))
    return column, merges


def _fatal_gaps(model: RowStructure, term: CodedTerm, present: Array) -> Array:
    """Which absent kinds of outcome (cells..., kinds) send a coefficient of this term to infinity."""
    absent = ~present & present.any(axis=-1, keepdims=True)
    if model.family.cut_loadings is not None and term.name not in model.nonparallel:
        at_one_end = absent[..., 1:].all(axis=-1) | absent[..., :-1].all(axis=-1)
        return absent & np.expand_dims(at_one_end, -1)
    return model.outcome.fatal_gaps(absent, model.family.needed_counts)


class _Split(NamedTuple):
    codes: Callable[[DataTable], Array]
    words: list[str]


def splits_of(model: RowStructure, tables: Chunks[DataTable], names: set[str]) -> dict[str, _Split]:
    """The variables that divide the rows into cells: factors, and numbers with two values."""
    schema, splits = model.schema, {}
    for name in names:
        variable = schema.variables[name]
        if name in schema.levels:
            quoted = [
                label if variable.factor_column and label.isdecimal() else repr(label) for label in schema.levels[name]
            ]
            words = [f"{variable.factor_column or name} = {label}" for label in quoted]
            splits[name] = _Split(partial(schema.codes, name), words)
        elif variable.column and (values := _two_values(tables, name)):
            splits[name] = _Split(partial(_is_above, name, values[0]), [f"{name} = {label_of(v)}" for v in values])
    return splits


def _is_above(name: str, low: float, table: DataTable) -> Array:
    return column_numbers(table, name) > low


def _two_values(tables: Chunks[DataTable], name: str) -> list[float] | None:
    def some_values(table: DataTable) -> set[float]:
        values = column_numbers(table, name)
        ends = {float(values.min()), float(values.max())} if len(values) else set()
        return ends | set(values[~np.isin(values, list(ends))][:1].tolist())

    values = set[float]().union(*tables.results(some_values))
    return sorted(values) if len(values) == 2 else None
