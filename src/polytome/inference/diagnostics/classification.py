"""How the predictions agree with the outcomes of the rows used."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from polytome.arrays import Array, Floats
from polytome.chunks.threads import sum_blocks
from polytome.engine.likelihood import Chunk
from polytome.errors import OptionError
from polytome.families.base import NOT_COMPUTED
from polytome.families.binomial import Binomial
from polytome.families.counts import Count
from polytome.families.links import LINKS
from polytome.families.ordered import Cumulative
from polytome.inference.diagnostics.residuals import residual_values
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel
from polytome.models.rowwise.predict import Responder

R = TypeVar("R")


class Scored(NamedTuple):
    """A block of the rows used, beside its predictions."""

    y: Array
    weights: Floats
    eta: Floats
    predicted: Floats
    """(K, n): the probability of each category, both of a binary outcome included, or one mean."""

    @property
    def people(self) -> Floats:
        """The weighted number of people in each row."""
        return self.weights if self.y.ndim == 1 else self.weights * self.y.sum(axis=0)

    def tabulate(self, groups: Array, count: int) -> Floats:
        return tabulate(self.y, self.weights, len(self.predicted), groups, count)


def tabulate(y: Array, weights: Floats | None, size: int, groups: Array, count: int) -> Floats:
    """The weighted number of people (size, count) by observed category and by a code for each row."""
    if y.ndim == 1:
        return np.bincount(y.astype(np.intp) * count + groups, weights, size * count).reshape(size, count).astype(float)
    return np.array([np.bincount(groups, row, count) for row in (y if weights is None else y * weights)], float)


def categories(model: Any) -> tuple[str, ...]:
    """The labels of a categorical outcome, with the event last. A count or a measurement has none."""
    if isinstance(model, RowModel) and isinstance(model.family, Binomial):
        return model.outcome.labels or ("failure", "success")
    return tuple(model.outcomes)


def row_model(fitted: Fitted[Any], purpose: str) -> RowModel:
    if not isinstance(fitted.model, RowModel):
        raise OptionError(f"{purpose} is not available for a {fitted.model.specification.model} model.")
    return fitted.model


def scorer(fitted: Fitted[RowModel]) -> Callable[[Chunk], Scored]:
    """A function from a block to its predictions. It holds no rows, so that it can travel to them."""
    responder, binary = Responder(fitted, own_rows=True), isinstance(fitted.model.family, Binomial)

    def score_block(block: Chunk) -> Scored:
        at = responder.predictors(block.x, block.offset)
        predicted = responder.family.response(at.eta).value
        weights = np.ones(len(block)) if block.weights is None else block.weights
        return Scored(block.y, weights, at.eta, np.concatenate([1 - predicted, predicted]) if binary else predicted)

    return score_block


def sum_scored(fitted: Fitted[RowModel], purpose: str, function: Callable[[Scored], R]) -> R:
    """One pass that adds up a function of the predictions. It must be linear in the weights: equal rows are merged."""
    score_block, size = scorer(fitted), fitted.model.likelihood.block_rows()
    return fitted.rows(purpose).compact.reduce(
        lambda chunk: sum_blocks(lambda rows: function(score_block(chunk.take(rows))), len(chunk), size)
    )


def _classified(scored: Scored) -> Floats:
    return scored.tabulate(scored.predicted.argmax(axis=0), len(scored.predicted))


def confusion_table(fitted: Fitted[Any]) -> Any:
    """People by observed outcome (rows) and likeliest outcome (columns)."""
    model = row_model(fitted, "confusion")
    if not (labels := categories(model)):
        raise OptionError("confusion is for outcomes that are categories. For counts, see `test_fit`.")
    return confusion_frame(fitted, sum_scored(fitted, "confusion", _classified), labels)


def confusion_frame(fitted: Fitted[Any], counts: Floats, labels: tuple[str, ...]) -> Any:
    sampled = fitted.weighting.by_sampling
    table = counts * fitted.weight_unit if sampled else np.rint(counts).astype(np.int64)
    return pd.DataFrame(table, pd.Index(labels, name="observed"), pd.Index(labels, name="predicted"))


def accuracy_measures(counts: Floats, weight_unit: float) -> dict[str, float]:
    """From a confusion table. Relative accuracy is against always choosing the commonest outcome."""
    correct, total, modal = np.trace(counts), counts.sum(), counts.sum(axis=1).max()
    return {"correct": correct * weight_unit, "accuracy": correct / total, "relative_accuracy": correct / modal}


def row_agreement(fitted: Fitted[RowModel]) -> dict[str, float]:
    model = fitted.model
    found = _of_categories(fitted) if categories(model) else {}
    if model.outcome.grouped or isinstance(model.family, Count):
        rowless = replace(fitted, sample=None)

        def deviance(scored: Scored) -> float:
            mean = scored.predicted[-1:] if isinstance(rowless.model.family, Binomial) else scored.predicted
            residuals = residual_values(rowless, "deviance", scored.y, scored.eta, mean, NOT_COMPUTED, NOT_COMPUTED)
            return float(residuals[0] ** 2 @ scored.weights)

        found["deviance"] = sum_scored(fitted, "stats", deviance) * fitted.weight_unit
    return {name: float(value) if np.isfinite(value) else np.nan for name, value in found.items()}


def _of_categories(fitted: Fitted[RowModel]) -> dict[str, float]:
    family = fitted.model.family
    binary = isinstance(family, Binomial)
    latent = isinstance(family, Binomial | Cumulative) and not fitted.model.nonparallel

    def sums(scored: Scored) -> tuple[Floats, Floats | None, Floats | None]:
        people, y, eta = scored.people, scored.y, scored.eta[0]
        by_outcome = None
        if binary:
            events = scored.weights * (y if y.ndim == 1 else y[1])
            by_outcome = np.array([(people - events) @ scored.predicted[1], events @ scored.predicted[1]])
        return _classified(scored), by_outcome, np.array([people @ eta, people @ eta**2]) if latent else None

    counts, by_outcome, moments = sum_scored(fitted, "stats", sums)
    found = {"weight": counts.sum() * fitted.weight_unit, **accuracy_measures(counts, fitted.weight_unit)}
    if by_outcome is not None:
        found["tjur"] = np.diff(by_outcome / counts.sum(axis=1))[0]
    if isinstance(family, Binomial | Cumulative) and moments is not None and family.link != "cauchit":
        mean, square = moments / counts.sum() if fitted.estimate.limit is None else (np.nan, np.nan)
        explained = np.maximum(square - mean**2, 0.0)
        found["mckelvey_zavoina"] = explained / (explained + LINKS[family.link].variance)
    return found
