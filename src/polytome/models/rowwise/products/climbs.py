"""How a model's maximum is reached. A family that multiplies or bounds its predictors has a climb of its own."""

import math
from dataclasses import replace
from typing import TypeVar

from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.engine.maximise import maximise
from polytome.engine.optimum import Optimum
from polytome.families.base import Family
from polytome.models.fitted import Sample
from polytome.models.rowwise.products.ceiling import maximise_below_ceiling
from polytome.models.rowwise.products.scores import maximise_with_scores
from polytome.models.rowwise.products.spread import centred_at_means, maximise_with_spread
from polytome.models.rowwise.structure import RowStructure

M = TypeVar("M", bound=RowStructure)


class RowClimb:
    """Directly, from the sample's start."""

    def prepared(self, model: M, tables: Chunks[DataTable]) -> M:
        """The model whose rows are to be encoded."""
        return model

    def maximise(self, model: M, sample: Sample) -> tuple[M, Sample, Optimum]:
        """The maximum, with the model and the sample in its parameters."""
        return model, sample, maximise(model.objective, sample.compact, sample.start, sample.pilot)


class _WithScores(RowClimb):
    def maximise(self, model: M, sample: Sample) -> tuple[M, Sample, Optimum]:
        return maximise_with_scores(model, sample)


class _WithSpread(RowClimb):
    def prepared(self, model: M, tables: Chunks[DataTable]) -> M:
        return replace(model, design=centred_at_means(model, tables))

    def maximise(self, model: M, sample: Sample) -> tuple[M, Sample, Optimum]:
        return model, sample, maximise_with_spread(model, sample)


class _BelowCeiling(RowClimb):
    def maximise(self, model: M, sample: Sample) -> tuple[M, Sample, Optimum]:
        return model, sample, maximise_below_ceiling(model, sample)


def climb_of(family: Family) -> RowClimb:
    if math.isfinite(family.ceiling):
        return _BelowCeiling()
    if family.scores:
        return _WithScores()
    return RowClimb() if family.spread is None else _WithSpread()
