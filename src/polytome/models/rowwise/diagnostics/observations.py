"""The rows that were fitted, beside their predictions, and the measures that compare the two."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.threads import map_blocks, sum_blocks
from polytome.data.columns import DataTable
from polytome.engine.likelihood import Chunk
from polytome.errors import OptionError
from polytome.families.records import NOT_COMPUTED
from polytome.families.residuals import FittedRows
from polytome.models.diagnostics.measures import Classified, ratio
from polytome.models.diagnostics.observations import Observations
from polytome.models.fitted import Fitted
from polytome.models.rowwise.prediction.responses import FittedResponse
from polytome.models.rowwise.structure import RowStructure

R = TypeVar("R")


def predicts_one_event(model: RowStructure) -> bool:
    """Whether the response is the probability of the second of two categories."""
    return bool(model.family.categories) and not model.outcomes


def observer(fitted: Fitted[RowStructure]) -> Callable[[Chunk], tuple[Observations, Floats]]:
    """A function from a block to its observations and linear predictors. It holds no rows, so it can travel to them."""
    response, one_event = FittedResponse(fitted, own_rows=True), predicts_one_event(fitted.model)

    def observe(block: Chunk) -> tuple[Observations, Floats]:
        eta = response.predictors(block.matrix, block.offset).eta
        predicted = response.family.response(eta).value
        if one_event:
            predicted = np.concatenate([1 - predicted, predicted])
        weights = np.ones(len(block)) if block.weights is None else block.weights
        return Observations(block.y, weights, predicted), eta

    return observe


def table_observer(fitted: Fitted[RowStructure]) -> Callable[[DataTable], list[tuple[Observations, Ints]]]:
    observe, model, unit = observer(fitted), fitted.model, fitted.weight_unit
    return lambda table: [(observe(chunk)[0], rows) for chunk, rows in model.observations(table, unit)]


def sum_over_blocks(chunks: Chunks[Chunk], function: Callable[[Chunk], R], size: int) -> R:
    return chunks.reduce(lambda chunk: sum_blocks(lambda rows: function(chunk.take(rows)), len(chunk), size))


def sum_rows(fitted: Fitted[RowStructure], purpose: str, function: Callable[[Observations, Floats], R]) -> R:
    """One pass that adds up a function of the observations and their linear predictors. Equal rows are merged."""
    observe, size = observer(fitted), fitted.model.likelihood.block_rows()
    return sum_over_blocks(fitted.rows(purpose).compact, lambda block: function(*observe(block)), size)


def kept_observations(fitted: Fitted[RowStructure], purpose: str) -> Chunks[Observations]:
    """Correlated people count as so many independent ones as would give their row's variance."""
    family = fitted.model.family
    observe, size = observer(fitted), fitted.model.likelihood.block_rows()

    def of_block(block: Chunk) -> Observations:
        part, eta = observe(block)
        return part._replace(weights=part.weights / family.design_effect(part.y, eta))

    def of_chunk(chunk: Chunk) -> Observations:
        blocks = list(map_blocks(lambda rows: of_block(chunk.take(rows)), len(chunk), size))
        weights = np.concatenate([block.weights for block in blocks])
        return Observations(chunk.y, weights, np.concatenate([block.predicted for block in blocks], axis=1))

    return fitted.rows(purpose).compact.map(of_chunk)


def measure_rows(fitted: Fitted[RowStructure]) -> dict[str, float]:
    family = fitted.model.family
    found = _category_measures(fitted) if family.categories else {}
    if fitted.model.criterion.deviance(fitted) is None:
        with suppress(OptionError):
            found["deviance"] = _deviance(fitted)
    return {name: float(value) if np.isfinite(value) else np.nan for name, value in found.items()}


def _deviance(fitted: Fitted[RowStructure]) -> float:
    """Refused by a family that has no deviance residuals."""
    family, one_event = fitted.model.family, predicts_one_event(fitted.model)

    def squares(part: Observations, eta: Floats) -> float:
        mean = part.predicted[1:] if one_event else part.predicted
        residuals = family.residuals("deviance", FittedRows(part.y, eta, mean), NOT_COMPUTED)
        return float(residuals[0] ** 2 @ part.weights)

    return sum_rows(fitted, "stats", squares) * fitted.weight_unit


def _category_measures(fitted: Fitted[RowStructure]) -> dict[str, float]:
    model = fitted.model
    categories, one_event = len(model.family.categories), predicts_one_event(model)
    latent_variance = None if model.nonparallel else model.family.latent_variance

    def sums(part: Observations, eta: Floats) -> tuple[Classified, Floats | None, Floats | None]:
        chances = _event_chances(part) if one_event else None
        moments = None if latent_variance is None else np.array([eta[0], eta[0] ** 2]) @ part.people
        return Classified.of(part, categories), chances, moments

    classified, chances, moments = sum_rows(fitted, "stats", sums)
    found, people = classified.measures(fitted.weight_unit), classified.by_category
    if chances is not None:
        found["tjur"] = ratio(chances[1], people[1]) - ratio(chances[0], people[0])
    if latent_variance is not None and moments is not None:
        mean, square = moments / people.sum() if fitted.estimate.limit is None else (np.nan, np.nan)
        explained = np.maximum(square - mean**2, 0.0)
        found["mckelvey_zavoina"] = explained / (explained + latent_variance)
    return found


def _event_chances(part: Observations) -> Floats:
    """The sum of the event's probability over the people without the event, and over those with it."""
    events = part.weights * (part.y if part.y.ndim == 1 else part.y[1])
    return np.array([(part.people - events) @ part.predicted[1], events @ part.predicted[1]])
