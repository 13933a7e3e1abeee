"""A model that has slopes and no intercept: how they are reported, and whether it holds a smaller one."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import linalg

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.encoding import Design, plan_design
from polytome.design.outcomes.base import Outcome
from polytome.design.sample import column_numbers
from polytome.design.schema import Schema, learn_schema
from polytome.design.specification import Specification
from polytome.design.units import identity_keys
from polytome.errors import LimitError, listing
from polytome.families.roles import COEFFICIENT
from polytome.formula.parse import RightSide
from polytome.linalg.forms import general_position
from polytome.models.aliasing import dropped_column_notes
from polytome.models.base import Model
from polytome.models.diagnostics.collinearity import check_size, inflation_factors
from polytome.models.fitted import Fitted
from polytome.models.gather import Gathered, check_parameter_count
from polytome.models.parameters import Parameters, estimated
from polytome.models.sketches import (
    Hashes,
    buckets_for,
    require_offsets_reproduced,
    require_same,
    require_terms_reproduced,
    sketch,
)

MOST_CELLS = 1_000_000_000
"""Rows times columns in one chunk. Differences within groups fill in a factor's zeros, so they take 8 GB."""


def slope_features(design: Design) -> Ints:
    """Those with a coefficient. The groups' own levels take the place of the constant, feature 0."""
    return np.flatnonzero(estimated(design))[1:]


def slope_parameters(design: Design) -> Parameters:
    schema, count = design.schema, design.schema.size - 1
    loadings = design.to_user(sparse=False)[1:, slope_features(design)]
    aliased = ~estimated(design)[1:]
    return Parameters([None] * count, schema.names[1:], schema.term_names[1:], [COEFFICIENT] * count, loadings, aliased)


def aliasing_notes(design: Design, within: str, spanned: str) -> list[str]:
    """`within` names the groups, and `spanned` is the reason for a column that their levels explain alone."""
    names, reasons = design.schema.names, {}
    for feature, others in design.basis.aliased.items():
        named = [names[other] for other in others if other]
        reasons[names[feature]] = f"within {within} it is a combination of {listing(named, 6)}" if named else spanned
    return dropped_column_notes(design.schema, reasons)


def inflation_within(design: Design, gram: Floats) -> dict[str, float]:
    """Variance inflation factors, from the cross-product of the slopes' features within groups."""
    schema, features = design.schema, slope_features(design)
    check_size(schema)
    to_internal = np.linalg.inv(design.to_user(sparse=False)[np.ix_(features, features)])
    covariance = np.zeros((schema.size, schema.size))
    covariance[np.ix_(features, features)] = to_internal.T @ gram @ to_internal
    return inflation_factors(schema, covariance, covariance.diagonal() > 0)


def require_nested_slopes(larger: Fitted[Model], smaller: Fitted[Model], group_columns: Sequence[str]) -> None:
    """Refuse two fits, whose groups these columns make, unless the larger one's terms reproduce the smaller's."""
    buckets = buckets_for(larger.model.schema)
    large, small = (
        sketch(fitted.rows("lr_test").tables, buckets, partial(_sums, fitted.model, group_columns))
        for fitted in (larger, smaller)
    )
    for what, first, second in zip(("rows or outcome", "weights", "groups"), large, small, strict=False):
        require_same(f"their {what}", first, second)
    (large_offset, span), (small_offset, own) = large[3:], small[3:]
    span = (span / np.maximum(np.linalg.norm(span, axis=1, keepdims=True), np.finfo(float).tiny)).T
    # If the larger model reproduces the smaller one at a point in general position, it does so everywhere.
    anywhere = general_position(smaller.model.schema.size)[estimated(smaller.model.design)] @ own
    targets = np.column_stack([anywhere, small_offset - large_offset])
    terms_left, offsets_left = (targets - span @ linalg.lstsq(span, targets)[0]).T
    require_terms_reproduced(larger.model.schema, smaller.model.schema, anywhere, terms_left)
    require_offsets_reproduced(large_offset, small_offset, offsets_left)


def _sums(
    model: Model, group_columns: Sequence[str], table: DataTable, hashes: Hashes
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Those of the outcome, the weights, the groups, the offset and the design."""
    spec = model.specification
    weights = column_numbers(table, spec.weights) if spec.weights else 1.0
    groups = [hashes.sums(identity_keys(table, name, np.arange(table.rows)) / 2.0**64) for name in group_columns]
    offset = column_numbers(table, spec.offset) if spec.offset else np.zeros(table.rows)
    if spec.exposure:
        offset = offset + np.log(column_numbers(table, spec.exposure))
    x = model.design.encode(table).unit_sums(hashes.multipliers[None], hashes.buckets, hashes.size)[0]
    outcome = hashes.sums(model.outcome.encode(table, model.schema.states))
    return outcome, hashes.sums(weights), np.array(groups), hashes.sums(offset), x[estimated(model.design)]


def learn_slopes(side: RightSide, outcome: Outcome, spec: Specification, gathered: Gathered) -> tuple[Outcome, Design]:
    schema = learn_schema([side], gathered.tables, spec, outcome.variables)
    outcome = outcome.learn(gathered.tables, spec, schema.states)
    _check_dense_size(schema, gathered.tables)
    return outcome, plan_design(schema, gathered.tables, gathered.row_counts.used)


def _check_dense_size(schema: Schema, tables: Chunks[DataTable]) -> None:
    check_parameter_count(schema, schema.size)
    rows = tables.reduce(len, max)
    if rows * schema.size > MOST_CELLS:
        widest = max(schema.terms, key=lambda term: term.width)
        raise LimitError(
            f"{rows:,} rows of {schema.size:,} columns pass the limit of {MOST_CELLS:,} numbers. The term "
            f"{widest.name!r} alone has {widest.width:,} columns. Merge its levels with `recode`, or absorb it."
        )


def infinite_terms(parameters: Parameters, values: Floats) -> tuple[str, list[str]]:
    """Under separation: the terms that have no finite values, as the subject of a sentence, and their columns."""
    rows = np.flatnonzero(~np.isfinite(values) & ~parameters.aliased).tolist()
    terms = list(dict.fromkeys(parameters.terms[row] for row in rows))
    subject = f"a combination of {listing(terms, 8)}" if len(terms) > 1 else listing(terms)
    return subject, [parameters.names[row] for row in rows]
