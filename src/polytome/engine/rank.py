"""Collinear columns: drop those that repeat others, and orthogonalise those that nearly do.

A cross-product squares the condition number, so it only raises suspicion. A suspect column is then replaced, in the
data, by its residual on the earlier columns. That residual is as accurate as a QR factorisation's, and can be found
in passes over chunks.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.threads import sum_blocks
from polytome.design.encoding import Design, Refinement
from polytome.design.matrix import Matrix
from polytome.errors import DataError
from polytome.linalg.arrowhead import submatrix
from polytome.linalg.cholesky import Solver, dependent_columns

ALIASED_BELOW = 1e-7
"""A column is dropped if its residual is this small beside its spread, as in R."""
_SUSPECT_DENSE, _SUSPECT_CODED, _EXACT_CODED = 1e-4, 1e-7, 1e-11
_WIDEST_TO_EXPAND = 256


def gram_matrix(matrices: Chunks[Matrix], design: Design) -> Any:
    rows = max(1_000_000 // (2 * len(design.storage.dense) + 8), design.storage.cell_count)

    def chunk_sums(x: Matrix) -> tuple[Floats, ...]:
        return sum_blocks(lambda part: x.take(part).cross_sums(np.ones((1, part.stop - part.start))), len(x), rows)

    return design.storage.collect_compactly(matrices.reduce(chunk_sums))


def _tolerances(design: Design) -> Floats:
    tolerances = np.full(design.schema.size, _SUSPECT_CODED)
    tolerances[design.storage.dense[1:]] = _SUSPECT_DENSE
    return tolerances


def _badly_scaled(design: Design, gram: Floats) -> list[int]:
    mean_squares = gram.diagonal()[design.storage.dense] / gram.diagonal()[0]
    return design.storage.dense[(mean_squares < 1e-8) | (mean_squares > 1e4)].tolist()


def is_well_posed(design: Design, gram: Floats) -> bool:
    """If this holds for some of the rows, it holds for all."""
    if _badly_scaled(design, gram) or not np.isfinite(gram.diagonal()).all():
        return False
    tolerances = _tolerances(design)
    parts = [part.features for part in design.schema.parts]
    return all((Solver(submatrix(gram, p), np.ones(len(p), bool)).pivots > tolerances[p]).all() for p in parts)


def untangled(
    design: Design, gram_of: Callable[[Design], Floats], expand: Callable[[tuple[int, ...]], Design]
) -> Design:
    """A design with independent, well-conditioned features. `expand` plans one with the given terms stored densely."""
    expanded: tuple[int, ...] = ()
    while isinstance(result := _untangle(design, gram_of), tuple):
        expanded += result
        design = expand(expanded)
    return result


def _untangle(design: Design, gram_of: Callable[[Design], Floats]) -> Design | tuple[int, ...]:
    """The settled design or, failing that, the coded terms that have to be dense first."""
    schema, basis = design.schema, design.basis
    term_of = {feature: term for term in schema.terms for feature in term.features}
    dense = set(design.storage.dense.tolist())
    gram = np.asarray(gram_of(design))
    if not np.isfinite(overflow := gram.diagonal()).all():
        raise DataError(
            f"{schema.names[int(np.isfinite(overflow).argmin())]!r} has values too large to square. Rescale it."
        )
    # The second term allows for the rounding of values that lie far from zero.
    negligible = np.maximum(
        ALIASED_BELOW**2 * gram.diagonal(), (1e-15 * basis.centres * basis.scales) ** 2 * gram[0, 0]
    )
    relations: dict[int, Floats] = {}
    for _ in range(schema.size + 2):
        changes: dict[int, Floats] = {}
        for part in schema.parts:
            for feature in part.features[gram.diagonal()[part.features] <= negligible[part.features]].tolist():
                relations.setdefault(feature, _unit(feature, schema.size))
            features = np.array([f for f in part.features.tolist() if f not in relations], np.intp)
            found = dependent_columns(gram[np.ix_(features, features)], _tolerances(design)[features])
            for feature, left, weights in zip(features[found.columns].tolist(), *found[1:], strict=True):
                residual = np.zeros(schema.size)
                residual[features] = weights
                term = term_of[feature]
                dummy = all(variable.name in schema.levels for variable in term.variables)
                if feature in dense:
                    changes[feature] = residual
                elif left < _EXACT_CODED and (dummy or term.width > _WIDEST_TO_EXPAND):
                    relations[feature] = residual
                elif term.width <= _WIDEST_TO_EXPAND:
                    return (term.start,)
        for feature in set(_badly_scaled(design, gram)) - set(relations) - set(changes):
            scale = np.sqrt(gram[0, 0] / gram[feature, feature])
            changes[feature] = scale * _unit(feature, schema.size)
            negligible[feature] *= scale**2
        if not changes:
            break
        refinement = Refinement(np.array(list(changes)), np.array(list(changes.values())))
        # Relations found so far are carried into the new basis.
        for relation in relations.values():
            own = np.linalg.solve(refinement.weights[:, refinement.features].T, relation[refinement.features])
            relation -= own @ refinement.weights
            relation[refinement.features] = own
        design = Design(schema, replace(design.basis, refinements=(*design.basis.refinements, refinement)))
        gram = np.asarray(gram_of(design))
    return _with_aliased(design, relations)


def _unit(feature: int, size: int) -> Floats:
    return np.eye(1, size, feature)[0]


def _with_aliased(design: Design, relations: dict[int, Floats]) -> Design:
    schema, to_user = design.schema, design.to_user(sparse=True)
    aliased = {}
    for feature, relation in sorted(relations.items()):
        shares = np.abs(to_user @ relation) / design.basis.scales
        aliased[feature] = tuple(f for f in np.flatnonzero(shares > 1e-6 * shares[feature]).tolist() if f != feature)
    interactions = [t for t in schema.terms if sum(variable.name in schema.levels for variable in t.variables) > 1]
    empty = [relations[feature] for term in interactions for feature in term.features if feature in relations]
    result = Design(schema, replace(design.basis, aliased=aliased, empty_cells=np.array(empty) if empty else None))
    if all(feature in aliased for feature in schema.parts[0].features.tolist()):
        raise DataError("Every predictor is zero in the rows used, and there is no intercept. Add one.")
    return result
