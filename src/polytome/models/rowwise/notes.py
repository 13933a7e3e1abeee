"""The cause of aliasing or separation, in the data's own words."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array
from polytome.chunks.base import Chunks
from polytome.data.columns import Table, label_of
from polytome.design.encoding import Design
from polytome.design.sample import column_numbers
from polytome.design.schema import INTERCEPT, CodedTerm
from polytome.engine.likelihood import Chunk
from polytome.errors import listing
from polytome.families.counts import Count, Poisson
from polytome.families.two_part import Hurdle, TwoPart, ZeroInflated
from polytome.models.fitted import Fitted
from polytome.models.rowwise.structure import RowStructure

_MOST_NAMED = 5


def aliasing_notes(design: Design) -> list[str]:
    schema, aliased = design.schema, design.basis.aliased
    notes = [
        f"{name!r} is {levels[0]!r} in every row used, so it has no coefficient."
        for name, levels in schema.levels.items()
        if len(levels) == 1
    ]
    for feature, others in list(aliased.items())[:_MOST_NAMED]:
        reason = f"a combination of {listing((schema.names[other] for other in others), 6)}"
        reason = {(): "zero in every row used", (0,): "constant in the rows used"}.get(others, reason)
        notes.append(f"{schema.names[feature]!r} is dropped (aliased): it is {reason}.")
    if len(aliased) > _MOST_NAMED:
        notes.append(f"{len(aliased) - _MOST_NAMED:,} more columns are dropped in the same way.")
    return notes


def separation_note(fitted: Fitted[RowStructure], mark: Callable[[Chunk], Chunk]) -> str:
    """`mark` gives a chunk its divergence."""
    model, parameters = fitted.model, fitted.model.parameters
    values = fitted.estimate.values(parameters.loadings)
    affected = [index for index in np.flatnonzero(~np.isfinite(values)).tolist() if not parameters.aliased[index]]
    names = [parameters.names[i] + (f" in {eq}" if (eq := parameters.equations[i]) else "") for i in affected]
    effect = f"No finite estimate exists for {listing(names, 4)}; all that is still identified is reported as usual."

    def count(chunk: Chunk) -> tuple[int, int, int]:
        divergence = np.asarray(mark(chunk).divergence)
        return len(chunk), int(np.count_nonzero(divergence.any(axis=0))), int(np.count_nonzero(divergence[-1] < 0))

    rows, separated, lowered = fitted.rows("naming the cause").chunks.reduce(count)
    if lowered and isinstance(model.family, ZeroInflated):
        dist = "poisson" if isinstance(model.family.count, Poisson) else "negbin"
        which, simpler = "The data show", f"so the fit is that of `{dist}`"
        if lowered < rows:
            which, simpler = f"{lowered:,} of the {rows:,} rows show", "so give `zero` fewer terms or merge levels"
        return f"{which} no excess zeros: their chance of a structural zero goes to 0, {simpler}. {effect}"
    if not separated:
        return f"Some parameters have no rows to inform them. {effect} Merge levels with `recode`, or remove the term."

    terms = {parameters.terms[i] for i in affected}
    cells = empty_cells(fitted, [term for term in model.schema.terms if term.name in terms])
    causes = [cause for found in cells.values() for cause in found]
    infinite = {parameters.terms[i] for i in affected if np.isinf(values[i])} - {None, INTERCEPT}
    infinite = infinite or (set() if causes else terms)
    named = {name for term in model.schema.terms if term.name in cells for name in term.variables}
    others = [t.name for t in model.schema.terms if t.name in infinite and not named.intersection(t.variables)]
    if others or not causes:
        which = f"{'a combination of ' * (len(set(others)) > 1)}{listing(dict.fromkeys(others), 8) or 'the constant'}"
        extent = f"perfectly, in whole or part, in {separated:,} of {rows:,} rows"
        causes.insert(0, f"{which} predicts {model.outcome.name} {extent}")
    more = f"; and {len(causes) - _MOST_NAMED:,} more" if len(causes) > _MOST_NAMED else ""
    firth = ", or use penalty='firth' for finite estimates" if model.family.has_bias_score else ", or remove the term"
    references = [f"with {name} = {levels[0]!r} has" for name, levels in model.schema.levels.items()]
    if any(reference in cause for reference in references for cause in causes):
        firth += ". That level is the reference: another `reference` leaves more coefficients finite"
    return f"Separation: {'; '.join(causes[:_MOST_NAMED])}{more}. {effect} Merge levels with `recode`{firth}."


def empty_cells(fitted: Fitted[RowStructure], terms: Sequence[CodedTerm]) -> dict[str, list[str]]:
    """By term, each of its cells that lacks an outcome in a way that no finite coefficient can fit."""
    model = fitted.model
    tables = fitted.rows("naming the cause").tables
    splits = _splits(model, tables, {variable.name for term in terms for variable in term.variables})
    terms = [term for term in terms if all(variable.name in splits for variable in term.variables)]
    words = _outcomes_in_words(model)

    def tabulate(table: Table) -> tuple[Array, ...]:
        y = model.outcome.encode(table, model.schema.states)
        has = y > 0 if y.ndim == 2 else None
        kinds = y if model.outcome.labels else np.minimum(y - _least_count(model), len(words) - 1).astype(np.intp)
        found = []
        for term in terms:
            shape = [len(splits[variable.name].words) for variable in term.variables]
            cells = np.ravel_multi_index([splits[variable.name].codes(table) for variable in term.variables], shape)
            if has is None:
                counts = np.bincount(cells * len(words) + kinds, minlength=prod(shape) * len(words))
            else:
                counts = np.column_stack([np.bincount(cells[rows], minlength=prod(shape)) for rows in has])
            found.append(counts.reshape(*shape, len(words)))
        return tuple(found)

    causes: dict[str, list[str]] = {}
    said: dict[str, Array] = {}
    for term, counts in zip(terms, tables.reduce(tabulate) if terms else (), strict=True):
        absent = _fatal_gaps(model, term, counts > 0)
        for cell in np.argwhere(absent.any(axis=-1)).tolist():
            conditions = [splits[v.name].words[level] for v, level in zip(term.variables, cell, strict=True)]
            new = absent[*cell] & ~np.any([said.get(condition, absent[*cell] & False) for condition in conditions], 0)
            if new.any():
                said[" and ".join(conditions)] = new
                lacking = " or ".join(words[kind] for kind in np.flatnonzero(new))
                causes.setdefault(term.name, []).append(f"no row with {' and '.join(conditions)} has {lacking}")
    return causes


def _fatal_gaps(model: RowStructure, term: CodedTerm, present: Array) -> Array:
    """Which absent kinds of outcome (cells..., kinds) send a coefficient of this term to infinity."""
    absent = ~present & present.any(axis=-1, keepdims=True)
    if model.outcome.reading == "ordinal" and term.name not in model.nonparallel:
        at_one_end = absent[..., 1:].all(axis=-1) | absent[..., :-1].all(axis=-1)
        return absent & np.expand_dims(at_one_end, -1)
    if model.outcome.reading == "count":
        # The kinds are 0, 1 and more. A gap at 1 stands for "above 0", and one at more for "above 1".
        none_positive = absent[..., 1] & absent[..., 2]
        two_part = isinstance(model.family, TwoPart)
        only_ones = absent[..., 2] & ~none_positive & isinstance(model.family, Hurdle)
        return np.stack([absent[..., 0] & two_part, none_positive, only_ones], axis=-1)
    return absent


def _outcomes_in_words(model: RowStructure) -> list[str]:
    outcome = model.outcome
    if outcome.grouped:
        return [f"any {label}" for label in outcome.labels] or ["any failure", f"{outcome.name} > 0"]
    plain = [label if label_of(outcome.numbers.get(label)) == label else repr(label) for label in outcome.labels]
    least = _least_count(model)
    endings = [f"= {label}" for label in plain] or [f"= {least}", f"> {least}", f"> {least + 1}"]
    return [f"{outcome.name} {ending}" for ending in endings]


def _least_count(model: RowStructure) -> int:
    return model.family.least if isinstance(model.family, Count) else 0


class _Split(NamedTuple):
    codes: Callable[[Table], Array]
    words: list[str]


def _splits(model: RowStructure, tables: Chunks[Table], names: set[str]) -> dict[str, _Split]:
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


def _is_above(name: str, low: float, table: Table) -> Array:
    return column_numbers(table, name) > low


def _two_values(tables: Chunks[Table], name: str) -> list[float] | None:
    def some_values(table: Table) -> set[float]:
        values = column_numbers(table, name)
        ends = {float(values.min()), float(values.max())} if len(values) else set()
        return ends | set(values[~np.isin(values, list(ends))][:1].tolist())

    values = set[float]().union(*tables.results(some_values))
    return sorted(values) if len(values) == 2 else None
