"""Columns of text for the pandas frames that we return.

Never ask pandas for the type "str": pandas 2 would turn a missing label into the text "None".
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from polytome.arrays import Ints

_TEXT = pd.Index(["text"]).dtype
"""What the installed pandas keeps text in: `object` in pandas 2, and `str` from pandas 3."""
_MOST_KEPT = 200


def text_column(labels: Iterable[str | None]) -> ExtensionArray:
    """The labels, in which None becomes NaN."""
    labels = tuple(labels)
    return _kept_column(labels).copy() if len(labels) <= _MOST_KEPT else _new_column(labels)


def _new_column(labels: tuple[str | None, ...]) -> ExtensionArray:
    if isinstance(_TEXT, pd.StringDtype):
        # In less than half the time of `pd.array`.
        return _TEXT.__from_arrow__(pa.array(labels, pa.large_string(), from_pandas=True))
    return pd.array([np.nan if label is None else label for label in labels], _TEXT)


_kept_column = lru_cache(maxsize=32)(_new_column)
"""A model's tables repeat its terms and outcomes, and converting them is a third of the time of a small table."""


def text_at(codes: Ints, labels: Iterable[str | None]) -> ExtensionArray:
    """The label of each code, and NaN for the code -1."""
    return text_column(labels).take(codes, allow_fill=True)
