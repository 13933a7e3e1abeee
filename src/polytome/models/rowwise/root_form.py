"""Which row-wise fits are finished with their information and covariance as square roots."""

from dataclasses import replace
from functools import partial

from polytome.engine.maximise import Optimum
from polytome.engine.root_climb import climb_by_roots
from polytome.models.fitted import Sample
from polytome.models.rowwise.stiff_rows import StiffRows
from polytome.models.rowwise.structure import RowStructure

# A root is dense even with a wide factor, and factoring a larger one takes seconds at every step.
_MOST_PARAMETERS = 2_000


def maximum_by_roots(model: RowStructure, sample: Sample) -> Optimum | None:
    """From the sample's start, where other climbs have failed. None if this one cannot be tried, or fails too."""
    if not _has_roots(model):
        return None
    point = climb_by_roots(model.likelihood, sample.compact, sample.start)
    return None if point is None else Optimum(point)


def refined_by_roots(model: RowStructure, sample: Sample, rough: Optimum) -> Optimum | None:
    """The same maximum or limiting model, with the digits that stiff rows have cost. None if it cannot be bettered."""
    if not _has_roots(model):
        return None
    likelihood = model.likelihood
    chunks = sample.compact.view(partial(rough.marked, likelihood))
    if not StiffRows(likelihood, rough.theta, rough.compact_inverse.diagonal()).count(chunks):
        return None
    if (point := climb_by_roots(rough.limiting or likelihood, chunks, rough.point.theta)) is None:
        return None
    return replace(rough, point=point._replace(iterations=rough.point.iterations + point.iterations))


def _has_roots(model: RowStructure) -> bool:
    is_plain = model.family.has_information_root and not model.objective.penalised
    return is_plain and model.likelihood.size <= _MOST_PARAMETERS
