"""Observed against predicted outcomes: the data of a calibration plot and of a rootogram."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.quantiles import Weighted, quantiles, value_range
from polytome.chunks.threads import map_blocks
from polytome.engine.likelihood import Chunk
from polytome.engine.variance.base import Procedure
from polytome.errors import LimitError, OptionError
from polytome.families.counts import Count
from polytome.inference.diagnostics.classification import Scored, categories, row_model, scorer, sum_scored
from polytome.inference.intervals import critical_value, tidy
from polytome.models.fitted import Fitted

MOST_GROUPS = 1_000
MOST_COUNT = 1_000
_USUAL_TOP = 50

Score = Callable[[Scored], Floats]


def kept_predictions(fitted: Fitted[Any], purpose: str) -> Chunks[Scored]:
    """The predictions of the rows used, computed once for methods that take several passes."""
    size, score_block = row_model(fitted, purpose).likelihood.block_rows(), scorer(fitted)

    def of_chunk(chunk: Chunk) -> Scored:
        blocks = map_blocks(lambda rows: score_block(chunk.take(rows)), len(chunk), size)
        return Scored(*(np.concatenate(parts, axis=-1) for parts in zip(*blocks, strict=True)))

    return fitted.rows(purpose).compact.map(of_chunk)


def grouping(scored: Chunks[Scored], score: Score, groups: int) -> Callable[[Scored], Ints]:
    """Codes for groups of about equal numbers of people, by rising score. Ties stay together, so some may be empty."""
    if groups > MOST_GROUPS:
        raise LimitError(f"groups={groups!r} is past the limit of {MOST_GROUPS:,}. Ask for fewer, such as 10.")
    scores = scored.map(lambda part: Weighted(score(part), part.people))
    cuts = quantiles(scores, np.arange(1, groups) / groups, *value_range(scores))
    # Equal rows can differ in their last digits, by where they stand in a matrix product.
    cuts = cuts + 1e-11 * np.abs(cuts)
    return lambda part: np.searchsorted(cuts, score(part))


def observed_and_expected(scored: Chunks[Scored], score: Score, groups: int) -> tuple[Floats, Floats]:
    """People (categories, groups) in the groups that are not empty."""
    code = grouping(scored, score, groups)

    def sums(part: Scored) -> tuple[Floats, Floats]:
        codes, people = code(part), part.people
        return part.tabulate(codes, groups), np.array([np.bincount(codes, p * people, groups) for p in part.predicted])

    observed, expected = scored.reduce(sums)
    filled = observed.sum(axis=0) > 0
    return observed[:, filled], expected[:, filled]


def predicted_row(index: int, scored: Scored) -> Floats:
    return scored.predicted[index]


def calibration_table(fitted: Fitted[Any], groups: int = 10, level: float = 0.95) -> Any:
    """A row per `outcome` and `group` of like predictions: `people`, `predicted`, `observed`, `conf_low`, `conf_high`.

    The values are shares or means. `outcome` is missing for a mean or an event. The interval is for `observed`:
    Wilson's for a share. It is missing under clusters and sampling weights.
    """
    scored, labels = kept_predictions(fitted, "calibration"), categories(fitted.model)
    z = critical_value(level, None) if fitted.variance.allows(Procedure.GOODNESS_OF_FIT) else np.nan
    if not labels:
        names, parts = [None], [_mean_calibration(scored, groups, z)]
    else:
        names = list(fitted.model.outcomes) or [None]
        parts = [share_calibration(scored, k, groups, z) for k in range(len(labels) - len(names), len(labels))]
    people, predicted, observed, low, high = np.concatenate(parts, axis=1)
    return tidy(
        {
            "outcome": [name for name, part in zip(names, parts, strict=True) for _ in part[0]],
            "group": np.concatenate([np.arange(1, part.shape[1] + 1) for part in parts]),
            "people": people * fitted.weight_unit,
            **{"predicted": predicted, "observed": observed, "conf_low": low, "conf_high": high},
        }
    )


def share_calibration(scored: Chunks[Scored], index: int, groups: int, z: float) -> Floats:
    observed, expected = observed_and_expected(scored, partial(predicted_row, index), groups)
    people = observed.sum(axis=0)
    share = observed[index] / people
    centre = (observed[index] + z * z / 2) / (people + z * z)
    margin = z * np.sqrt(people * share * (1 - share) + z * z / 4) / (people + z * z)
    low, high = np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1)
    return np.array([people, expected[index] / people, share, low, high])


def _mean_calibration(scored: Chunks[Scored], groups: int, z: float) -> Floats:
    code = grouping(scored, partial(predicted_row, 0), groups)

    def sums(part: Scored) -> Floats:
        codes, residual = code(part), part.y - part.predicted[0]
        columns = (1.0, part.predicted[0], residual, residual**2)
        return np.array([np.bincount(codes, part.weights * values, groups) for values in columns])

    totals = scored.reduce(sums)
    people = totals[0, totals[0] > 0]
    predicted, gap, square = totals[1:, totals[0] > 0] / people
    margin = z * np.sqrt(np.maximum(square - gap**2, 0) / np.where(people > 1, people - 1, np.nan))
    return np.array([people, predicted, predicted + gap, predicted + gap - margin, predicted + gap + margin])


def observed_counts(fitted: Fitted[Any], purpose: str, top: int | None = None) -> Floats:
    """The weight of each count from 0 to `top`, then of all larger ones. The default leaves out the largest 0.5%."""
    if not isinstance(row_model(fitted, purpose).family, Count):
        raise OptionError(f"{purpose} is for models of counts, and this is a {fitted.model.specification.model} model.")
    if top is not None and top > MOST_COUNT:
        raise LimitError(f"top={top!r} is past the limit of {MOST_COUNT:,} on the largest count shown.")
    if top is not None and top < 0:
        raise OptionError(f"The largest count shown must be a whole number from 0 to {MOST_COUNT:,}, not {top!r}.")
    rest = 1 + (_USUAL_TOP if top is None else top)
    counts = fitted.rows(purpose).compact.reduce(
        lambda chunk: np.bincount(np.minimum(chunk.y, rest).astype(np.intp), chunk.weights, rest + 1).astype(float)
    )
    if top is None:
        rest = min(int(np.searchsorted(np.cumsum(counts), 0.995 * counts.sum())) + 1, rest)
    return np.append(counts[:rest], counts[rest:].sum())


def rootogram_table(fitted: Fitted[Any], top: int | None = None) -> Any:
    """A row per `count` from 0 to `top`: the `observed` number of rows, and the number `expected` under the model."""
    observed = observed_counts(fitted, "A rootogram", top)[:-1]
    family, shown = fitted.model.family, range(len(observed))
    expected = sum_scored(
        fitted, "A rootogram", lambda scored: family.probabilities(shown, scored.eta).value @ scored.weights
    )
    unit = fitted.weight_unit
    counts: Any = np.array(shown)
    return tidy({"count": counts, "observed": observed * unit, "expected": expected * unit})
