"""Exact relations among the columns of the rows fitted. The data say nothing about a row that breaks one.

A variable that only repeats others is simply left out of the model. But if it stays in, through another level or term,
then taking the lost coefficient as zero would make results depend on the coding.
"""

from collections.abc import Mapping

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


def binding(schema: Schema, aliased: Mapping[int, tuple[int, ...]]) -> list[int]:
    """The aliased features whose relations a row has to keep."""
    kept = [term for term in schema.terms if any(feature not in aliased for feature in term.features)]
    in_use = set().union(*map(_columns, kept))
    term_of = {feature: term for term in schema.terms for feature in term.features}

    def binds(feature: int) -> bool:
        term = term_of[feature]
        own, others = _columns(term), [_columns(term_of[other]) for other in aliased[feature] if other]
        # A power that repeats other powers of its column does so wherever that column moves.
        is_identity = len(term.variables) == 1 and bool(others) and all(columns == own for columns in others)
        return term.factors > 1 or (own <= in_use and not is_identity)

    return [feature for feature in aliased if feature in term_of and binds(feature)]


def blended(relations: Floats) -> Floats:
    """At most two. Whatever breaks any of many breaks these blends too."""
    if len(relations) <= _BLENDS:
        return relations
    return general_position(_BLENDS * len(relations)).reshape(_BLENDS, -1) @ relations


def all_relations(design: Design) -> Floats | None:
    """Those that no change of a row may break."""
    found = [each for each in (design.basis.empty_cells, design.basis.within_groups) if each is not None]
    return np.vstack(found) if found else None


def unidentified(design: Design, weights: Forms) -> Bools:
    """Which combinations (rows, F) of the user's coefficients have no estimate, whichever columns are dropped."""
    relations, aliased = all_relations(design), design.basis.aliased
    left_out = np.zeros(design.schema.size)
    left_out[list(aliased)] = 1
    if relations is None:
        return np.asarray(abs(weights) @ left_out > 0)
    left_out[binding(design.schema, aliased)] = 0
    in_columns = design.to_user(sparse=True) @ relations.T
    shares = np.abs(in_columns) / design.basis.scales[:, None]
    in_columns *= shares > BROKEN * shares[1:].max(axis=0)
    breaks = np.abs(weights @ in_columns) > BROKEN * (abs(weights) @ np.abs(in_columns))
    return np.asarray(breaks.any(axis=1) | (abs(weights) @ left_out > 0))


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
