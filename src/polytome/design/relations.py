"""Exact relations among the columns of the rows fitted, and the results that they leave unknown.

A variable that only repeats others is simply left out of the model. If it stays in through another term, taking its
lost coefficient as zero would make predictions depend on the coding, so a row that breaks the relation has none. If a
factor only loses some levels, rows keep their predictions, and only contrasts of coefficients are checked.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.design.encoding import Design
from polytome.design.matrix import Matrix
from polytome.design.numbering import CodedTerm
from polytome.design.schema import Schema
from polytome.linalg.forms import Forms, general_position

BROKEN = 1e-5
"""Features are of order one, and a row that is further than this from a relation breaks it."""
_BLENDS = 2


def _columns(term: CodedTerm) -> set[str]:
    return {name for variable in term.variables for name in variable.columns}


class Losses(NamedTuple):
    """The aliased features of variables that stay in the model."""

    binding: list[int]
    """Those of an empty cell, or of a variable that has another term. Every row has to keep their relations."""
    nested: list[int]
    """Those of a factor that only loses some levels, as districts do beside regions. They act as further references."""


def losses(schema: Schema, aliased: Mapping[int, tuple[int, ...]]) -> Losses:
    kept = [term for term in schema.terms if any(feature not in aliased for feature in term.features)]
    term_of = {feature: term for term in schema.terms for feature in term.features}
    found = Losses([], [])
    for feature in filter(term_of.__contains__, aliased):
        term = term_of[feature]
        own, others = _columns(term), [_columns(term_of[other]) for other in aliased[feature] if other]
        is_alone = len(term.variables) == 1
        if is_alone and others and all(columns == own for columns in others):
            # A power that repeats other powers of its column does so wherever that column moves.
            continue
        keeps_levels = is_alone and term in kept
        elsewhere = [other for other in kept if not (keeps_levels and other.variables == term.variables)]
        if term.factors > 1 or own <= set().union(*map(_columns, elsewhere)):
            found.binding.append(feature)
        elif keeps_levels:
            found.nested.append(feature)
    return found


def blended(relations: Floats) -> Floats:
    """At most two. Whatever breaks any of many breaks these blends too."""
    if len(relations) <= _BLENDS:
        return relations
    return general_position(_BLENDS * len(relations)).reshape(_BLENDS, -1) @ relations


def all_relations(design: Design) -> Floats | None:
    """Those that no change of a row may break."""
    found = [each for each in (design.basis.empty_cells, design.basis.within_groups) if each is not None]
    return np.vstack(found) if found else None


def depend_on_coding(design: Design, weights: Forms) -> Bools:
    """Which combinations (rows, F) of the user's coefficients change with the choice of column to drop."""
    found = [each for each in (all_relations(design), design.basis.nested) if each is not None]
    if not found:
        return np.zeros(weights.shape[0], bool)
    in_columns = design.to_user(sparse=True) @ np.vstack(found).T
    shares = np.abs(in_columns) / design.basis.scales[:, None]
    in_columns *= shares > BROKEN * shares[1:].max(axis=0)
    return np.asarray((np.abs(weights @ in_columns) > BROKEN * (abs(weights) @ np.abs(in_columns))).any(axis=1))


def unidentified(design: Design, weights: Forms) -> Bools:
    """The same, or they need a column that is left out whole."""
    left_out = np.zeros(design.schema.size)
    left_out[list(design.basis.aliased)] = 1
    lost = losses(design.schema, design.basis.aliased)
    if all_relations(design) is not None:
        left_out[lost.binding] = 0
    if design.basis.nested is not None:
        left_out[lost.nested] = 0
    return depend_on_coding(design, weights) | (abs(weights) @ left_out > 0)


def distances(relations: Floats, x: Matrix) -> Floats:
    """Of each row from the `blended` relations, with a sign: (k, n)."""
    return x.times(x.storage.spread(blended(relations)))


def breaking(relations: Floats, x: Matrix) -> Bools:
    """Which rows break any of them."""
    return np.asarray((np.abs(distances(relations, x)) > BROKEN).any(axis=0))


def leaving(relations: Floats, after: Matrix, before: Matrix | None = None) -> Bools:
    """Which rows a change moves off any of them, however small it is. With no `before`, `after` is a derivative."""
    moves, numbers = distances(relations, after), after.numbers
    if before is not None:
        moves, numbers = moves - distances(relations, before), numbers - before.numbers
    return np.asarray((np.abs(moves) > least_move(numbers)).any(axis=0))


def least_move(changes: Floats) -> float:
    """How far from a relation rounding cannot take a row whose features change by so much."""
    return BROKEN * min(float(np.abs(changes).max(initial=0.0)) or 1.0, 1.0)
