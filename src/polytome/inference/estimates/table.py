"""The one object behind every table of estimates. Only its `frame` makes tests and intervals."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from polytome.arrays import Bools, Floats, Ints
from polytome.errors import OptionError
from polytome.inference.estimates.frame import EstimateFrame, KeyColumn, Source
from polytome.inference.estimates.joint import Joint
from polytome.inference.estimates.scales import DIFFERENCE, RATIO, IntervalScale
from polytome.inference.intervals import exponentiated, tidy


class Beside(NamedTuple):
    """Another quantity for each row, in a column after the interval."""

    joint: Joint
    error_column: str | None = None
    """The heading of its standard error, if that is shown."""


@dataclass(frozen=True, eq=False)
class EstimateTable:
    keys: Mapping[str, KeyColumn]
    """The columns that say what each quantity is."""
    joint: Joint
    content: str
    """The kind of table, such as "effects"."""
    title: str
    scale: IntervalScale = DIFFERENCE
    about: Mapping[str, object] = field(default_factory=dict)
    """More for the frame's `attrs`. It has to be fit for JSON, in which pandas saves it."""
    beside: Mapping[str, Beside] = field(default_factory=dict)
    exponentiate: Bools | bool = False
    """The rows that hold logarithms, and are shown as ratios."""
    aliased: Bools | None = None
    """Given for coefficients, whose frames have the column `status`."""

    @property
    def _has_ratios(self) -> bool:
        return bool(np.count_nonzero(self.exponentiate))

    def take(self, rows: Ints) -> Self:
        keys = {
            name: column[rows] if isinstance(column, np.ndarray) else [column[row] for row in rows.tolist()]
            for name, column in self.keys.items()
        }
        return replace(
            self,
            keys=keys,
            joint=self.joint.take(rows),
            beside={name: other._replace(joint=other.joint.take(rows)) for name, other in self.beside.items()},
            exponentiate=np.broadcast_to(self.exponentiate, len(self.joint.values))[rows],
            aliased=None if self.aliased is None else self.aliased[rows],
        )

    def merged(self, others: Sequence[Self], merge: Callable[[Sequence[Joint]], Joint]) -> Self:
        """One table from this and others of the same quantities, such as those of several imputed data sets."""
        tables = [self, *others]
        beside = {
            name: other._replace(joint=merge([table.beside[name].joint for table in tables]))
            for name, other in self.beside.items()
        }
        return replace(self, joint=merge([table.joint for table in tables]), beside=beside)

    def frame(self, level: float = 0.95) -> EstimateFrame:
        return self.frame_with(self.numbers(level), level)

    def numbers(self, level: float) -> dict[str, Floats]:
        """The estimate, error, test and limits, before any is exponentiated."""
        errors, df = self.joint.uncertainty()
        numbers = self.scale.columns(self.joint.values.copy(), errors, df, level)
        return {**numbers, "df": df} if isinstance(df, np.ndarray) else numbers

    def frame_with(
        self, numbers: Mapping[str, Floats], level: float, own_limits: bool = False, **last: Sequence[str | None]
    ) -> EstimateFrame:
        """`own_limits` says that the caller changed the limits, so that they do not follow from the errors."""
        if self._has_ratios:
            numbers = exponentiated(numbers, self.exponentiate)
        columns: dict[str, KeyColumn] = {**self.keys, **numbers, **self.joint.further_columns()}
        for name, (joint, error_column) in self.beside.items():
            columns[name] = joint.values.copy()
            if error_column is not None:
                columns[error_column] = joint.uncertainty().errors
        if self.aliased is not None:
            columns["status"] = statuses(self.joint.values, self.aliased)
        frame = tidy({**columns, **last})
        # A new frame would take longer than making this one did.
        frame.__class__ = EstimateFrame
        # Copies, since the user may edit the frame in place.
        shown = numbers["estimate"].copy(), numbers["std_error"].copy()
        keys = {name: column.copy() if isinstance(column, np.ndarray) else column for name, column in self.keys.items()}
        frame._source = Source(self.joint, self.exponentiate, keys, *shown)
        frame.attrs = self._attributes(level, own_limits)
        return frame

    def _attributes(self, level: float, own_limits: bool) -> dict[str, object]:
        scale = RATIO if self._has_ratios else self.scale
        attributes = {"content": self.content, "title": self.title, "keys": list(self.keys), "level": level}
        if not own_limits:
            attributes["range"] = [float(bound) if math.isfinite(bound) else None for bound in (scale.low, scale.high)]
        return {**attributes, "null": scale.null, **self.about}


def statuses(values: Floats, aliased: Bools | bool = False) -> list[str]:
    if np.count_nonzero(np.isfinite(values)) == len(values) and not np.count_nonzero(aliased):
        return ["ok"] * len(values)
    status = np.array(["ok"] * len(values), object)
    status[np.isnan(values)] = "undetermined"
    status[np.isinf(values)] = "infinite"
    status[aliased] = "aliased"
    return list(status)


def at_level(frame: pd.DataFrame, level: float) -> pd.DataFrame:
    """A frame of estimates with the limits of another confidence level, on the scale of its own."""
    about = frame.attrs
    if about.get("level", level) == level:
        return frame
    if "range" not in about:
        raise OptionError(f"These intervals are at level={about['level']}. Compute them with level={level}.", "level")
    low, high = about["range"]
    scale = IntervalScale(-np.inf if low is None else low, np.inf if high is None else high, about["null"])
    df = frame["df"].to_numpy(float) if "df" in frame and "df" not in about["keys"] else about.get("df")
    columns = scale.columns(frame["estimate"].to_numpy(float), frame["std_error"].to_numpy(float), df, level)
    changed = frame.assign(conf_low=columns["conf_low"], conf_high=columns["conf_high"])
    changed.attrs = {**about, "level": level}
    return changed
