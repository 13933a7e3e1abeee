"""Which rows of a Firth fit's default table get profile intervals, where profiling them all would be slow."""

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.threads import map_blocks
from polytome.engine.likelihood import Chunk
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.rowwise.structure import RowStructure

# What the table may cost, in the units of `_pass_cost`: a few seconds.
_BUDGET = 4e9
_PASSES_PER_ROW = 15
# However large the data, so many sparse coefficients get their right intervals.
_ALWAYS_AFFORDABLE = 16
# If one standard error moves no log odds by more, Wald's limits are within about 3% of the profile's.
_NEARLY_QUADRATIC = 0.1


def worth_profiling(model: RowStructure, fitted: Fitted[Model], rows: Ints) -> Ints:
    """All rows if that is cheap. Otherwise those whose likelihood is furthest from quadratic: the sparse ones."""
    chunks = fitted.rows("profiling").compact
    affordable = int(_BUDGET / (_PASSES_PER_ROW * _pass_cost(model, chunks.reduce(len))))
    if len(rows) <= affordable:
        return rows
    forms, likelihood = model.parameters.rows(rows), model.likelihood
    directions = (fitted.variance.compact_covariance @ forms.T).T
    directions /= np.sqrt((directions * forms).sum(axis=1, keepdims=True))
    prepared = [likelihood.prepare(direction) for direction in directions]

    def widest(chunk: Chunk) -> Floats:
        def of_block(part: slice) -> list[float]:
            x = chunk.matrix.take(part)
            return [np.abs(likelihood.linear(direction, x)).max(initial=0.0) for direction in prepared]

        return np.max(list(map_blocks(of_block, len(chunk), likelihood.block_rows())), axis=0)

    reach = np.max(list(chunks.results(widest)), axis=0)
    worst = np.argsort(-reach, kind="stable")[: max(affordable, _ALWAYS_AFFORDABLE)]
    return np.sort(rows[worst[reach[worst] > _NEARLY_QUADRATIC]])


def _pass_cost(model: RowStructure, rows: int) -> float:
    """Roughly the nanoseconds of one penalised pass. It is a count, so the table never depends on the machine."""
    storage, pairs = model.design.storage, len(model.family.pairs[0])
    width = len(storage.dense) + 3 * sum(map(len, storage.groups))
    overhead = 3e5
    per_row = 60 + pairs * (6 * width + 0.15 * width**2)
    factorisation = 0.2 * model.likelihood.size**3
    return float(overhead + rows * per_row + factorisation)
