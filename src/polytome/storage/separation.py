"""What a model file may say about separation.

Each facet of the cone in which the estimates run off is a row that lies on the boundary, and the directions that do
not run off are spanned by the other rows. Where factors separate the outcome, those name only cells. Otherwise they
can give rows away, so the file keeps no more than the tables of coefficients and contrasts show.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import linalg

from polytome.arrays import Floats
from polytome.design.numbering import INTERCEPT
from polytome.engine.likelihood import Chunk, indices_of
from polytome.engine.separation.cone import Limit, project
from polytome.engine.separation.facets import facets_only
from polytome.engine.separation.programs import ZERO, interior_point
from polytome.engine.variance.base import Covariance
from polytome.inference.effects.variables import binary_columns
from polytome.linalg.forms import general_position, unit_rows
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.parameters import Parameters

FEWEST_PEOPLE = 5
"""A cell with fewer counts as those people's rows, as is usual in the control of statistical disclosure."""
_MOST_CONTRAST_ENTRIES = 20_000_000
"""Past this size of their forms, the contrasts are left out. It is part of the file format."""
_ROUNDING = 1e-13


def reported_forms(parameters: Parameters) -> Floats:
    """The linear form of each row of the coefficient table, and then of each contrast between two equations."""
    forms = parameters.rows(slice(None))
    rows_by_name = defaultdict(list)
    for row, name in enumerate(parameters.names):
        rows_by_name[name].append(row)
    count = sum(len(rows) * (len(rows) - 1) // 2 for rows in rows_by_name.values())
    if not 0 < count * forms.shape[1] <= _MOST_CONTRAST_ENTRIES:
        return forms
    first, second = np.array([pair for rows in rows_by_name.values() for pair in combinations(rows, 2)]).T
    return np.vstack([forms, forms[second] - forms[first]])


def limit_from_signs(forms: Floats, signs: Floats) -> Limit:
    """The widest limit in which these forms have these signs: 0 if finite, 1 or -1 if infinite, and otherwise NaN."""
    space = _null_space(forms[signs == 0])
    infinite = np.abs(signs) == 1
    constraints = unit_rows(project(forms[infinite] * signs[infinite, None], space))
    interior = interior_point(constraints)[0] if len(constraints) else np.ones(space.shape[1])
    if interior is None:
        raise ValueError("its infinite estimates contradict each other")
    return Limit(space, constraints, interior, undetermined=unit_rows(project(forms[np.isnan(signs)], space)))


def _null_space(forms: Floats) -> Floats:
    """Orthonormal directions that move none of the forms, with exact zeros for parameters that the forms fix."""
    involved, free = forms != 0, np.ones(forms.shape[1], bool)
    # A form with one free parameter fixes it. That settles most, and without the rounding of a factorisation.
    while (fixed := free & involved[(involved & free).sum(axis=1) == 1].any(axis=0)).any():
        free &= ~fixed
    rest = forms[(involved & free).any(axis=1)][:, free]
    directions = np.eye(int(free.sum()))
    if len(rest):
        # The triangle of a QR factorisation has the same null space, and no more rows than columns.
        directions = linalg.null_space(np.linalg.qr(unit_rows(rest), mode="r"), rcond=_ROUNDING)
    space = np.zeros((len(free), directions.shape[1]))
    space[free] = np.where(np.abs(directions) < _ROUNDING, 0.0, directions)
    return space


def with_safe_limit(fitted: Fitted[Model]) -> Fitted[Model]:
    """The fit with a limit, if it has one, from which no row can be rebuilt."""
    limit = fitted.estimate.limit
    if limit is None or limit.undetermined is not None:
        return fitted
    terms = _separating_factors(fitted)
    if terms is not None and not _may_spell_rows(fitted, terms):
        return _with_limit(fitted, facets_only(limit))
    forms = reported_forms(fitted.model.parameters)
    reported = limit_from_signs(forms, limit.signs(forms))
    if terms is not None:
        limit = facets_only(limit)
        # Where a facet follows from the table's signs, it tells nothing new.
        facets = limit.constraints @ np.linalg.pinv(limit.space)
        same_space = reported.space.shape == limit.space.shape
        shown = same_space & (replace(reported, undetermined=None).signs(facets) > 0)
        if (shown | (_people_on_facets(fitted, limit) >= FEWEST_PEOPLE)).all():
            return _with_limit(fitted, limit)
    if reported.space.shape[1] > limit.space.shape[1]:
        fitted = _projected_off(fitted, reported.space)
    return _with_limit(fitted, reported)


def _with_limit(fitted: Fitted[Model], limit: Limit) -> Fitted[Model]:
    return replace(fitted, estimate=replace(fitted.estimate, limit=limit))


def _separating_factors(fitted: Fitted[Model]) -> list[set[str]] | None:
    """The variables of each term without finite estimates, less terms within others. None if any is a quantity."""
    schema, parameters = fitted.model.schema, fitted.model.parameters
    diverging = ~np.isfinite(fitted.estimate.values(parameters.loadings)) & ~parameters.aliased
    names = {parameters.terms[row] for row in np.flatnonzero(diverging).tolist()} - {None, INTERCEPT}
    terms = [_variables_of(fitted, name) for name in names if name]
    indicators = {name for name, variable in schema.variables.items() if variable.column in binary_columns(fitted)}
    if not all(term <= {*schema.levels, *indicators} for term in terms):
        return None
    return [term for term in terms if not any(term < other for other in terms)]


def _may_spell_rows(fitted: Fitted[Model], terms: list[set[str]]) -> bool:
    """A cell of one term is what the note on separation names. One of several is a row if they cover the model."""
    every_term = set(fitted.model.parameters.terms) - {None, INTERCEPT}
    variables = set().union(*(_variables_of(fitted, name) for name in every_term if name))
    return len(terms) > 1 and variables <= set().union(*terms)


def _variables_of(fitted: Fitted[Model], name: str) -> set[str]:
    """Those of a term of the coefficient table. A chooser's variable there is no term of the schema by itself."""
    for term in fitted.model.schema.terms:
        if term.name == name:
            return {variable.name for variable in term.variables}
    return {name}


def _people_on_facets(fitted: Fitted[Model], limit: Limit) -> Floats:
    """How many people's rows give each facet. Without the rows, none are known to."""
    if fitted.sample is None or not len(limit.constraints) or fitted.model.likelihood.separable is None:
        return np.zeros(len(limit.constraints))
    likelihood, grouped = fitted.model.likelihood, fitted.model.outcome.grouped
    by_frequency = fitted.weighting.by_frequency
    # A form is known, up to its length, by the ratio of its moves along two directions.
    directions = np.array([limit.generic_direction, limit.direction])
    keys = (limit.constraints @ general_position(len(limit.interior))) / (limit.constraints @ limit.interior)

    def count(chunk: Chunk) -> Floats:
        across, along = indices_of(likelihood).linear_indices(directions, chunk)
        people = chunk.y.sum(axis=0) if grouped else np.ones(len(chunk))
        if by_frequency and chunk.weights is not None:
            people = people * chunk.weights
        moving = np.abs(along).max(axis=0, initial=0.0) > ZERO
        with np.errstate(all="ignore"):
            ratios = across[:, moving] / along[:, moving]
        return np.array([people[moving] @ np.isclose(ratios, key, rtol=1e-7).any(axis=0) for key in keys])

    return fitted.sample.chunks.reduce(count)


def _projected_off(fitted: Fitted[Model], space: Floats) -> Fitted[Model]:
    """The fit with no trace of its estimates and their covariance along these orthonormal directions."""
    projection = np.eye(len(space)) - space @ space.T
    # The checks on the rows were taken at the old estimates.
    summaries = replace(fitted.summaries, row_checks=fitted.summaries.row_checks._replace(logliks=()))
    return replace(transformed(fitted, projection), summaries=summaries)


def transformed(fitted: Fitted[Model], matrix: Floats) -> Fitted[Model]:
    """The fit with `matrix @ theta` for its estimates, and the variance of that."""

    def carried(covariance: Covariance) -> Floats:
        return matrix @ (covariance @ matrix.T)

    variance = fitted.variance
    unestimable = None if variance.unestimable is None else carried(variance.unestimable)
    return replace(
        fitted,
        estimate=replace(fitted.estimate, theta=matrix @ fitted.estimate.theta),
        variance=replace(variance, compact_covariance=carried(variance.compact_covariance), unestimable=unestimable),
    )
