"""Collinear columns: drop those that repeat others, and orthogonalise those that nearly do.

A cross-product squares the condition number, so it only raises suspicion. A suspect column is then replaced, in the
data, by its residual on the earlier columns. That residual is as accurate as a QR factorisation's, and can be found
in passes over chunks.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.design.encoding import Design, Refinement
from polytome.design.matrix import Matrix
from polytome.design.numbering import CodedTerm
from polytome.design.relations import losses
from polytome.errors import DataError
from polytome.linalg.arrowhead import Information, submatrix
from polytome.linalg.cholesky import Solver, dependent_columns

ALIASED_BELOW = 1e-7
"""A column is dropped if its residual is this small beside its spread, as in R."""
# A column is suspect if the earlier ones leave less than this share of its sum of squares. Sums of dummies are exact.
_SUSPECT_DENSE = 1e-4
_SUSPECT_CODED = 1e-7
# A coded column with less left than this repeats the others, and needs no second look.
_EXACT_CODED = 1e-11
# A wider term would take too much memory as plain columns.
_WIDEST_TO_EXPAND = 256
# The optimiser expects features of order one: mean squares in this range.
_LEAST_MEAN_SQUARE, _MOST_MEAN_SQUARE = 1e-8, 1e4
# The relative rounding of a stored value.
_ROUNDING = 1e-15
# Each round of orthogonalising gains eight digits or so.
_MOST_ROUNDS = 6
# A column is named as part of a relation if it has at least this share in it.
_LEAST_SHARE = 1e-6

GramOf = Callable[[Design], Information]
Expand = Callable[[tuple[int, ...]], Design]
"""Plans a design in which the terms that start at these features are stored densely."""


def gram_matrix(matrices: Chunks[Matrix], design: Design) -> Information:
    return design.storage.collect_compactly(matrices.reduce(lambda x: x.gram_sums))


def _tolerances(design: Design) -> Floats:
    tolerances = np.full(design.schema.size, _SUSPECT_CODED)
    tolerances[design.storage.dense[1:]] = _SUSPECT_DENSE
    return tolerances


def _badly_scaled(design: Design, gram: Information) -> list[int]:
    squares = gram.diagonal().tolist()
    least, most = _LEAST_MEAN_SQUARE * squares[0], _MOST_MEAN_SQUARE * squares[0]
    return [feature for feature in design.placement.rows if squares[feature] < least or squares[feature] > most]


def is_well_posed(design: Design, gram: Information) -> bool:
    """If this holds for some of the rows, the columns are independent in all."""
    if _badly_scaled(design, gram) or not np.isfinite(gram.diagonal()).all():
        return False
    return _are_independent(design, gram, _tolerances(design))


def _are_independent(design: Design, gram: Information, tolerances: Floats) -> bool:
    """Whether no feature that is kept is suspect."""
    parts = [part.features for part in design.schema.parts]
    if aliased := list(design.basis.aliased):
        parts = [np.setdiff1d(features, aliased) for features in parts]
    return all((Solver(submatrix(gram, p), np.ones(len(p), bool)).pivots > tolerances[p]).all() for p in parts)


def untangled(design: Design, gram_of: GramOf, expand: Expand) -> Design:
    """A design with independent, well-conditioned features."""
    return _settled(partial(_untangle, gram_of=gram_of), design, expand)


def orthogonalised(design: Design, gram_of: GramOf, expand: Expand) -> Design | None:
    """The features that `design` keeps, well conditioned in a weighted cross-product. None if nothing would change."""
    gram, aliased = gram_of(design), design.basis.aliased
    tolerances = np.full(design.schema.size, _SUSPECT_DENSE)
    if not np.isfinite(gram.diagonal()).all() or _are_independent(design, gram, tolerances):
        return None
    # Refinements for other weights are part of the trouble.
    plain = Design(design.schema, replace(design.basis, refinements=()))
    dense = tuple(term.start for term in design.schema.terms if term.start not in design.basis.coded)

    def gram_once(other: Design) -> Information:
        return gram if other is plain and not design.basis.refinements else gram_of(other)

    result = _settled(partial(_orthogonalise, gram_of=gram_once, aliased=set(aliased)), plain, expand, dense)
    if not (result.basis.refinements or design.basis.refinements):
        return None
    empty, nested = (_carried(each, design, result) for each in (design.basis.empty_cells, design.basis.nested))
    return Design(design.schema, replace(result.basis, aliased=aliased, empty_cells=empty, nested=nested))


def _carried(relations: Floats | None, old: Design, new: Design) -> Floats | None:
    if relations is None:
        return None
    return np.linalg.solve(new.to_user(sparse=False), old.to_user(sparse=False) @ relations.T).T


def _settled(
    attempt: Callable[[Design], Design | int], design: Design, expand: Expand, dense: tuple[int, ...] = ()
) -> Design:
    """An attempt gives a design or, failing that, the coded term that has to be dense first."""
    while isinstance(result := attempt(design), int):
        dense = (*dense, result)
        design = expand(dense)
    return result


def _orthogonalise(design: Design, gram_of: GramOf, aliased: set[int]) -> Design | int:
    """As `_untangle`, but nothing more is dropped: a column that these weights slight may yet be needed."""
    for _ in range(_MOST_ROUNDS):
        gram = np.asarray(gram_of(design))
        ignored = aliased.union(np.flatnonzero(gram.diagonal() <= 0).tolist())
        changes: dict[int, Floats] = {}
        for part in design.schema.parts:
            features = np.setdiff1d(part.features, list(ignored))
            for suspect in _suspects(design, gram, features, _SUSPECT_DENSE):
                if suspect.is_dense:
                    changes[suspect.feature] = suspect.residual
                elif suspect.can_be_dense:
                    return suspect.term.start
        changes |= _rescalings(design, gram, {*ignored, *changes})
        if not changes:
            break
        design = _refined(design, changes, {})
    return design


def _rescalings(design: Design, gram: Floats, others: set[int]) -> dict[int, Floats]:
    """For each badly scaled feature but these others, the multiple of it that has a mean square of one."""
    return {
        feature: np.sqrt(gram[0, 0] / gram[feature, feature]) * _unit(feature, design.schema.size)
        for feature in set(_badly_scaled(design, gram)) - others
    }


def _untangle(design: Design, gram_of: GramOf) -> Design | int:
    schema = design.schema
    gram = np.asarray(gram_of(design))
    negligible = _negligible_squares(design, gram)
    # For each aliased feature, the combination of features that vanishes.
    relations: dict[int, Floats] = {}
    for _ in range(schema.size + 2):
        # For each dense feature to replace, the combination that takes its place.
        changes: dict[int, Floats] = {}
        for part in schema.parts:
            for feature in part.features[gram.diagonal()[part.features] <= negligible[part.features]].tolist():
                relations.setdefault(feature, _unit(feature, schema.size))
            features = np.array([feature for feature in part.features.tolist() if feature not in relations], np.intp)
            for suspect in _suspects(design, gram, features, _tolerances(design)[features]):
                if suspect.is_dense:
                    changes[suspect.feature] = suspect.residual
                elif suspect.is_exact_repeat:
                    relations[suspect.feature] = suspect.residual
                elif suspect.can_be_dense:
                    return suspect.term.start
        for feature, multiple in _rescalings(design, gram, {*relations, *changes}).items():
            changes[feature] = multiple
            negligible[feature] *= multiple[feature] ** 2
        if not changes:
            break
        design = _refined(design, changes, relations)
        gram = np.asarray(gram_of(design))
    return _with_aliased(design, relations)


def _negligible_squares(design: Design, gram: Floats) -> Floats:
    """For each feature, the sum of squares below which its residual counts as zero."""
    squares, basis = gram.diagonal(), design.basis
    if not np.isfinite(squares).all():
        name = design.schema.names[int(np.isfinite(squares).argmin())]
        raise DataError(f"{name!r} has values too large to square. Rescale it.")
    # Values that lie far from zero carry the rounding of their centre.
    rounding = (_ROUNDING * basis.centres * basis.scales) ** 2 * gram[0, 0]
    return np.maximum(ALIASED_BELOW**2 * squares, rounding)


class _Suspect(NamedTuple):
    """A feature that the earlier ones all but explain."""

    feature: int
    term: CodedTerm
    is_dense: bool
    left: float
    """The share of its sum of squares that they leave."""
    residual: Floats
    """As a combination of all the features."""

    @property
    def can_be_dense(self) -> bool:
        return self.term.width <= _WIDEST_TO_EXPAND

    @property
    def is_exact_repeat(self) -> bool:
        """Of a coded feature, in a cross-product without weights."""
        return self.left < _EXACT_CODED and (self.term.is_dummy or not self.can_be_dense)


def _suspects(design: Design, gram: Floats, features: Ints, tolerances: Floats | float) -> Iterator[_Suspect]:
    term_of = {feature: term for term in design.schema.terms for feature in term.features}
    found = dependent_columns(gram[np.ix_(features, features)], tolerances)
    for feature, left, weights in zip(features[found.columns].tolist(), found.left, found.residuals, strict=True):
        residual = np.zeros(design.schema.size)
        residual[features] = weights
        yield _Suspect(feature, term_of[feature], feature in design.placement.rows, left, residual)


def _refined(design: Design, changes: dict[int, Floats], relations: dict[int, Floats]) -> Design:
    """The design with these features replaced. The relations are carried into its basis, in place."""
    refinement = Refinement(np.array(list(changes)), np.array(list(changes.values())))
    for relation in relations.values():
        own = np.linalg.solve(refinement.weights[:, refinement.features].T, relation[refinement.features])
        relation -= own @ refinement.weights
        relation[refinement.features] = own
    return Design(design.schema, replace(design.basis, refinements=(*design.basis.refinements, refinement)))


def _unit(feature: int, size: int) -> Floats:
    return np.eye(1, size, feature)[0]


def _with_aliased(design: Design, relations: dict[int, Floats]) -> Design:
    if not relations and not design.basis.aliased:
        return design
    schema, to_user = design.schema, design.to_user(sparse=True)
    aliased = {}
    for feature, relation in sorted(relations.items()):
        shares = np.abs(to_user @ relation) / design.basis.scales
        aliased[feature] = tuple(
            f for f in np.flatnonzero(shares > _LEAST_SHARE * shares[feature]).tolist() if f != feature
        )
    empty, nested = (np.array([relations[f] for f in lost]) if lost else None for lost in losses(schema, aliased))
    result = Design(schema, replace(design.basis, aliased=aliased, empty_cells=empty, nested=nested))
    if all(feature in aliased for feature in schema.parts[0].features.tolist()):
        raise DataError("Every predictor is zero in the rows used, and there is no intercept. Add one.")
    return result
