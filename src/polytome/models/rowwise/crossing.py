"""Cumulative curves with slopes of their own can cross, which leaves the level between them no probability."""

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.block_sizes import BLOCK_ROWS
from polytome.chunks.threads import sum_blocks
from polytome.engine.likelihood import Chunk
from polytome.engine.separation.cone import distinct
from polytome.engine.separation.programs import ZERO
from polytome.errors import DataError, listing
from polytome.models.aliasing import MOST_NAMED
from polytome.models.fitted import Fitted
from polytome.models.rowwise.notes import empty_cells
from polytome.models.rowwise.structure import RowStructure

_ADVICE = "Merge sparse levels with `recode`, or use family='adjacent', whose curves cannot cross."
CROSSED_PREDICTIONS = (
    "The non-parallel curves cross in some of the rows to predict. The level between them has no probability there, "
    f"so what depends on it is missing. {_ADVICE}"
)


def crossed_levels(eta: Floats) -> Bools:
    """For cuts (M, n), the levels (M + 1, n) whose upper cut lies below their lower one."""
    return np.pad(eta[1:] < eta[:-1], [(1, 1), (0, 0)])


def crossing_notes(fitted: Fitted[RowStructure]) -> list[str]:
    """Warn of curves that cross, and refuse those that cross without end: that limit is no distribution."""
    model, limit, likelihood = fitted.model, fitted.estimate.limit, fitted.model.likelihood
    free = model.nonparallel
    if not (free and model.family.cuts_can_cross):
        return []
    prepared = likelihood.prepare(fitted.estimate.theta)
    cut_count = len(model.outcomes) - 1

    def crossings(block: Chunk) -> tuple[int, int]:
        crossed = np.diff(likelihood.linear(prepared, block.matrix)[:cut_count], axis=0) < 0
        if limit is None:
            return int(np.count_nonzero(crossed.any(axis=0))), 0
        indices = likelihood.separable
        generic_moves = np.diff(indices.linear_indices(limit.generic_direction[None], block)[0, :cut_count], axis=0)
        cuts, rows = np.nonzero(np.abs(generic_moves) > ZERO)
        crossed[cuts, rows] = False
        first = distinct(generic_moves[cuts, rows])[0]
        some = block.take(rows[first])
        gaps = indices.index_forms(some, cuts[first] + 1) - indices.index_forms(some, cuts[first])
        return int(np.count_nonzero(crossed.any(axis=0))), int(np.count_nonzero(limit.signs(gaps) < 0))

    chunks = fitted.rows("checking the cuts").chunks
    count, endless = chunks.reduce(lambda c: sum_blocks(lambda rows: crossings(c.take(rows)), len(c), BLOCK_ROWS))
    if endless:
        tables = fitted.rows("naming the cause").tables
        cells = empty_cells(model, tables, [term for term in model.schema.terms if term.name in free])
        cause = (
            "; ".join(cell.cause for cell in cells[:MOST_NAMED])
            or f"{listing(free)} can tell a middle level from a neighbour perfectly"
        )
        raise DataError(f"The non-parallel curves cross without end, because {cause}. {_ADVICE}")
    where = f"in {count:,} of the rows used, where the level between them has no probability and no prediction"
    return [f"The non-parallel curves cross {where}. {_ADVICE}"] if count else []
