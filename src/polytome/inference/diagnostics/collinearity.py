"""Variance inflation: how much each predictor overlaps with the others."""

from dataclasses import replace

import numpy as np

from polytome.chunks.block_sizes import BLOCK_ROWS
from polytome.chunks.threads import sum_blocks
from polytome.design.encoding import Design
from polytome.design.schema import Part
from polytome.engine.likelihood import Chunk
from polytome.errors import LimitError
from polytome.models.fitted import Fitted
from polytome.models.parameters import estimated
from polytome.models.rowwise.model import RowModel

MOST_COLUMNS = 3_000


def variance_inflation(fitted: Fitted[RowModel]) -> dict[str, float]:
    """Fox and Monette's (1992) generalised factor, to the power 1 / columns, for each predictor's main effects.

    A variable's powers and levels are one predictor, and interactions are left out: their overlap is by construction.
    """
    model, sample = fitted.model, fitted.rows("variance inflation")
    if model.schema.size > MOST_COLUMNS:
        raise LimitError(f"The design has over {MOST_COLUMNS:,} columns.")
    design, chunks, unit = model.design, sample.compact, fitted.weight_unit
    if design.basis.refinements:
        # The fit has replaced overlapping columns by their residuals.
        design = Design(model.schema, replace(design.basis, refinements=()))
        plain = replace(model, design=design)
        chunks = sample.tables.view(lambda table: plain.encode(table, unit))

    def block_sums(block: Chunk) -> tuple[np.ndarray, ...]:
        people = np.ones(len(block)) if block.y.ndim == 1 else block.y.sum(axis=0)
        return tuple(block.x.cross_sums((people if block.weights is None else people * block.weights)[None]))

    size = max(BLOCK_ROWS // 4, design.storage.cell_count)
    sums = chunks.reduce(lambda chunk: sum_blocks(lambda rows: block_sums(chunk.take(rows)), len(chunk), size))
    gram = design.storage.collect_cross(sums)[0]
    covariance = gram - np.outer(gram[0], gram[0]) / gram[0, 0]
    usable = estimated(model.design) & (covariance.diagonal() > 1e-12 * gram.diagonal())
    found: dict[str, float] = {}
    for part in model.schema.parts:
        groups = {name: kept for name, own in _predictors(part).items() if (kept := [f for f in own if usable[f]])}
        if len(groups) < 2:
            continue
        features = np.concatenate(list(groups.values()))
        spreads = np.sqrt(covariance.diagonal()[features])
        correlation = covariance[np.ix_(features, features)] / np.outer(spreads, spreads)
        # A full set of dummies is singular within its own block, where the ridge cancels.
        correlation += 1e-10 * np.eye(len(features))
        inverse, start = np.linalg.inv(correlation), 0
        for name, own in groups.items():
            block = np.s_[start : start + len(own), start : start + len(own)]
            logarithm = np.linalg.slogdet(correlation[block])[1] + np.linalg.slogdet(inverse[block])[1]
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
