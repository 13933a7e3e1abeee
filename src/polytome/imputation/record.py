"""What the plot of an imputation shows. It travels with the stacked frame, in its `attrs`."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytome.arrays import Ints
from polytome.errors import DataError
from polytome.imputation.variables import Variable

_KEY = "imputation"
_MOST_BINS = 20
_ROWS_PER_BIN = 5


class Record(NamedTuple):
    """Of one imputed column."""

    method: str
    gaps: int
    means: list[list[float]]
    """By chain and iteration: the mean of the imputed values, or the share of the commonest observed category."""
    labels: list[str]
    """Its categories, if it has them."""
    edges: list[float]
    """Of its bins, if it holds numbers."""
    observed: list[float]
    imputed: list[list[float]]
    """The share of the values in each category or bin, by chain."""


def record_of(variable: Variable, donors: Sequence[Ints], means: list[list[float]]) -> Record:
    labels, edges = list(variable.labels), []
    seen = variable.values[variable.observed]
    if not labels:
        edges = _bin_edges(variable)
    bins = edges or np.arange(len(labels) + 1)
    observed = np.histogram(seen, bins)[0] / len(seen)
    imputed = [(np.histogram(variable.values[rows], bins)[0] / len(rows)).tolist() for rows in donors]
    return Record(variable.method.value, len(variable.gaps), means, labels, edges, observed.tolist(), imputed)


def _bin_edges(variable: Variable) -> list[float]:
    """Whole numbers get bins that each hold the same number of them."""
    seen = variable.values[variable.observed]
    low, high = seen.min(), seen.max()
    count = int(np.clip(len(variable.gaps) // _ROWS_PER_BIN, _MOST_BINS // 3, _MOST_BINS))
    if (seen != np.rint(seen)).any():
        return np.linspace(low, high, count + 1).tolist()
    width = np.ceil((high - low + 1) / count)
    return (low - 0.5 + width * np.arange((high - low) // width + 2)).tolist()


def attach(frame: pd.DataFrame, records: Mapping[str, Record]) -> None:
    """As one text, because pandas copies `attrs` deeply in every operation."""
    frame.attrs[_KEY] = json.dumps(records)


def records_in(frame: pd.DataFrame) -> dict[str, Record]:
    if not isinstance(text := frame.attrs.get(_KEY), str):
        raise DataError("This frame has no record of its imputation. Plot the frame that `impute` returned.")
    return {name: Record(*fields) for name, fields in json.loads(text).items()}
