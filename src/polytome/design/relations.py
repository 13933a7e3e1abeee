"""Exact relations among the columns of the rows fitted. The data say nothing about a row that breaks one.

A variable that only repeats others is simply left out of the model. But if it stays in through another term, or the
dropped column is an empty cell, then taking the lost coefficient as zero would make results depend on the coding.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.design.encoding import Design
from polytome.design.matrix import Matrix
from polytome.design.numbering import CodedTerm
from polytome.design.schema import Schema
from polytome.linalg.forms import Forms

BROKEN = 1e-5
"""Features are of order one, and a row that is further than this from a relation breaks it."""


def _columns(term: CodedTerm) -> set[str]:
    return {name for variable in term.variables for name in variable.columns}


def _terms_with(schema: Schema, features: Mapping[int, object]) -> Iterator[CodedTerm]:
    return (term for term in schema.terms if any(feature in features for feature in term.features))


def binding(schema: Schema, aliased: Mapping[int, tuple[int, ...]]) -> list[int]:
    """The aliased features whose relations a row has to keep."""
    kept = [term for term in schema.terms if any(feature not in aliased for feature in term.features)]
    term_of = {feature: term for term in schema.terms for feature in term.features}
    found = []
    for term in _terms_with(schema, aliased):
        is_interaction, own = len(term.variables) > 1, _columns(term)
        # A factor that only loses some levels, as when it is nested in another, has merely more references.
        is_recoded = term in kept and not is_interaction
        elsewhere = [other for other in kept if not (is_recoded and other.variables == term.variables)]
        stays_in = own <= set().union(*map(_columns, elsewhere))
        for feature in filter(aliased.__contains__, term.features):
            others = [_columns(term_of[other]) for other in aliased[feature] if other]
            # A power that repeats other powers of its column does so wherever that column moves.
            is_identity = not is_interaction and bool(others) and all(columns == own for columns in others)
            if term.factors > 1 or (stays_in and not is_identity):
                found.append(feature)
    return found


def all_relations(design: Design) -> Floats | None:
    """Those that no change of a row may break."""
    found = [each for each in (design.basis.empty_cells, design.basis.within_groups) if each is not None]
    return np.vstack(found) if found else None


def unidentified(design: Design, weights: Forms) -> Bools:
    """Which combinations (rows, F) of the user's coefficients would change with the choice of column to drop."""
    if (relations := all_relations(design)) is None:
        return np.zeros(weights.shape[0], bool)
    in_columns = design.to_user(sparse=True) @ relations.T
    shares = np.abs(in_columns) / design.basis.scales[:, None]
    in_columns *= shares > BROKEN * shares[1:].max(axis=0)
    return np.asarray((np.abs(weights @ in_columns) > BROKEN * (abs(weights) @ np.abs(in_columns))).any(axis=1))


def distances(relations: Floats, x: Matrix) -> Floats:
    """Of each row from each relation, with a sign: (k, n)."""
    return x.times(x.storage.spread(relations))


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
