"""Variance inflation: how much each predictor overlaps with the others."""

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.design.numbering import Part
from polytome.design.schema import Schema
from polytome.errors import LimitError

MOST_COLUMNS = 3_000
"""The check inverts a dense matrix of this order, which takes about a second."""
# A full set of dummies is singular within its own block. This ridge lets it through, and cancels there.
_RIDGE = 1e-10


def check_size(schema: Schema) -> None:
    if schema.size > MOST_COLUMNS:
        raise LimitError(f"The design has over {MOST_COLUMNS:,} columns.")


def inflation_factors(schema: Schema, covariance: Floats, usable: Bools) -> dict[str, float]:
    """Fox and Monette's (1992) generalised factor, to the power 1 / columns, from the covariance of the features.

    A variable's powers and levels are one predictor, and interactions are left out: their overlap is by construction.
    """
    found: dict[str, float] = {}
    for part in schema.parts:
        kept = {name: [feature for feature in own if usable[feature]] for name, own in _predictors(part).items()}
        predictors = {name: own for name, own in kept.items() if own}
        if len(predictors) < 2:
            continue
        features = np.concatenate(list(predictors.values()))
        spreads = np.sqrt(covariance.diagonal()[features])
        correlation = covariance[np.ix_(features, features)] / np.outer(spreads, spreads)
        correlation += _RIDGE * np.eye(len(features))
        inverse = np.linalg.inv(correlation)
        start = 0
        for name, own in predictors.items():
            block = slice(start, start + len(own))
            logarithm = np.linalg.slogdet(correlation[block, block])[1] + np.linalg.slogdet(inverse[block, block])[1]
            found[name] = max(found.get(name, 1.0), float(np.exp(logarithm / len(own))))
            start += len(own)
    return found


def _predictors(part: Part) -> dict[str, list[int]]:
    """The features of the main effects, by the column that they come from."""
    mains = [term for term in part.terms if len(term.variables) == 1]
    alone = {term.variables[0].columns[0] for term in mains if len(term.variables[0].columns) == 1}
    groups: dict[str, list[int]] = {}
    for term in mains:
        columns = term.variables[0].columns
        if len(columns) == 1 or not alone.intersection(columns):
            groups.setdefault(columns[0] if len(columns) == 1 else term.name, []).extend(term.features)
    return groups
