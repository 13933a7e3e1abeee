"""Observed against predicted outcomes: the data of a calibration plot and of a rootogram."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.inference.intervals import critical_value, tidy
from polytome.models.base import Model
from polytome.models.diagnostics.observations import Observations, observed_and_expected, score_groups
from polytome.models.fitted import Fitted


class _Groups(NamedTuple):
    people: Floats
    predicted: Floats
    observed: Floats
    conf_low: Floats
    conf_high: Floats


def calibration_table(fitted: Fitted[Model], groups: int = 10, level: float = 0.95) -> pd.DataFrame:
    """A row per `outcome` and `group` of like predictions: `people`, `predicted`, `observed`, `conf_low`, `conf_high`.

    The values are shares or means. `outcome` is missing for a mean or an event, and an alternative is judged on the
    sets that offer it. The interval is for `observed`. It is missing unless the observations are independent.
    """
    diagnostics, outcomes = fitted.model.diagnostics(fitted), fitted.model.outcomes
    observations = diagnostics.observations("calibration")
    z = np.nan if diagnostics.dependence else critical_value(level, None)
    panels: dict[str | None, _Groups]
    if outcomes:
        panels = {name: _shares(observations, category, groups, z) for category, name in enumerate(outcomes)}
    elif diagnostics.categories:
        panels = {None: _shares(observations, 1, groups, z)}
    else:
        panels = {None: _means(observations, groups, z)}
    columns = dict(zip(_Groups._fields, np.concatenate(list(panels.values()), axis=1), strict=True))
    columns["people"] *= fitted.weight_unit
    names = [name for name, panel in panels.items() for _ in panel.people]
    numbers = np.concatenate([np.arange(1, len(panel.people) + 1) for panel in panels.values()])
    return tidy({"outcome": names, "group": numbers, **columns})


def _shares(observations: Chunks[Observations], category: int, groups: int, z: float) -> _Groups:
    """With Wilson's (1927) interval."""
    binary = observations.view(lambda part: part.against_the_rest(category))
    observed, expected = observed_and_expected(binary, np.array([0.0, 1.0]), groups)
    people, events = observed.sum(axis=0), observed[1]
    share = events / people
    centre = (events + z * z / 2) / (people + z * z)
    margin = z * np.sqrt(people * share * (1 - share) + z * z / 4) / (people + z * z)
    low, high = np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1)
    return _Groups(people, expected[1] / people, share, low, high)


def _means(observations: Chunks[Observations], groups: int, z: float) -> _Groups:
    group_of = score_groups(observations, np.ones(1), groups)

    def sums(part: Observations) -> Floats:
        codes, residual = group_of(part), part.y - part.predicted[0]
        columns = (1.0, part.predicted[0], residual, residual**2)
        return np.array([np.bincount(codes, part.weights * values, groups) for values in columns])

    totals = observations.reduce(sums)
    totals = totals[:, totals[0] > 0]
    people = totals[0]
    predicted, gap, square = totals[1:] / people
    margin = z * np.sqrt(np.maximum(square - gap**2, 0) / np.where(people > 1, people - 1, np.nan))
    observed = predicted + gap
    return _Groups(people, predicted, observed, observed - margin, observed + margin)


def rootogram_table(fitted: Fitted[Model], top: int | None = None) -> pd.DataFrame:
    """A row per `count` from 0 to `top`: the `observed` number of rows, and the number `expected` under the model."""
    observed, expected = fitted.model.diagnostics(fitted).count_frequencies("A rootogram", top)
    unit = fitted.weight_unit
    return pd.DataFrame({"count": np.arange(len(observed)), "observed": observed * unit, "expected": expected * unit})
