"""A pandas frame of estimates that still knows their covariance."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, Self, TypeAlias

import numpy as np
import pandas as pd

from polytome.arrays import Bools, Floats, Ints
from polytome.errors import OptionError
from polytome.inference.estimates.joint import Joint

KeyColumn: TypeAlias = Floats | Sequence[str | None]
"""Numbers, or labels in which None is missing."""
MOST_WITH_COVARIANCE = 200
"""Predictions for each row keep their gradients up to this many: enough for typical cases, and never a whole sample."""
_KEPT_WHEN_JOINED = ("content", "title", "keys", "level", "null")


class Source(NamedTuple):
    """The quantities that a frame was made of, and its rows as they then stood."""

    joint: Joint
    exponentiate: Bools | bool
    keys: Mapping[str, KeyColumn]
    estimates: Floats
    errors: Floats


class _Joined(Protocol):
    """What `pd.concat` hands to `__finalize__`."""

    objs: Sequence[pd.DataFrame]


class EstimateFrame(pd.DataFrame):
    """Rows are traced to their source by their labels and numbers, never by the index, which pandas may renumber.

    So a frame may be filtered and sorted, while a row that was edited, or that came from elsewhere, is refused.
    """

    _metadata = ["_source"]  # noqa: RUF012
    _source: Source | None = None

    @property
    def _constructor(self) -> type[Self]:
        return type(self)

    def __finalize__(self, other: "pd.DataFrame | _Joined", method: str | None = None, **options: object) -> Self:
        """pandas drops all the `attrs` of joined frames if any differ. Those that say how to print them are kept."""
        super().__finalize__(other, method, **options)
        if method == "concat" and not self.attrs:
            first, *others = (part.attrs for part in other.objs)
            for name in _KEPT_WHEN_JOINED:
                if name in first and all(name in each and each[name] == first[name] for each in others):
                    self.attrs[name] = first[name]
        return self


def joint_of(frame: EstimateFrame) -> Joint:
    """The quantities in the frame's rows, in their present order and on the scale that is shown."""
    source = frame._source
    if source is None:
        raise OptionError(
            "These rows have no joint covariance. It is kept by estimates and averages from one call, also when they "
            "are filtered or sorted, but not by tests, by frames that were joined, or by predictions for each row that "
            f"number over {MOST_WITH_COVARIANCE} or are for a given group. Ask for all the quantities in one call, "
            "with `at` or `by`. For two models, see `pt.compare`."
        )
    joint = source.joint.exponentiated(source.exponentiate) if np.any(source.exponentiate) else source.joint
    return joint.take(_source_rows(frame, source))


def _source_rows(frame: pd.DataFrame, source: Source) -> Ints:
    if "estimate" not in frame or not frame.columns.is_unique:
        raise OptionError("The frame's columns were changed, so its rows cannot be traced. Use it as it was returned.")
    original = {**source.keys, "estimate": source.estimates, "std_error": source.errors}
    names = [name for name in original if name in frame]
    places: dict[tuple[object, ...], list[int]] = {}
    for place, row in enumerate(zip(*(comparable(original[name]) for name in names), strict=True)):
        places.setdefault(row, []).append(place)
    rows = []
    for number, row in enumerate(zip(*(comparable(frame[name].tolist()) for name in names), strict=True), 1):
        if row not in places:
            raise OptionError(
                f"Row {number} was edited or added, so its covariance is not known. Use the result as it was returned "
                "(it may be filtered and sorted), and do any arithmetic in the expression."
            )
        # Rows with all the same labels are one quantity, which was asked for twice.
        if len(places[row]) > 1 and len(names) < len(original):
            raise OptionError(f"Row {number} cannot be told from another. Keep the columns {', '.join(original)}.")
        rows.append(places[row][0])
    return np.array(rows, np.intp)


def comparable(column: KeyColumn) -> list[object]:
    """With None for NaN, which is not equal to itself."""
    return [None if pd.isna(value) else value for value in column]
