"""A survey's replicate weights: which columns hold them, and what each replicate counts for in a variance."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Self

import numpy as np

from polytome.arrays import Floats
from polytome.data.names import fold, match_name, resolve_name
from polytome.errors import LimitError, OptionError, listing

MOST_REPLICATES = 10_000
"""Of any kind. Each is a fit to all the rows, so a jackknife by row costs the square of their number."""

_TITLES = {
    "brr": "balanced repeated replication",
    "fay": "Fay's balanced repeated replication",
    "jk1": "jackknife (JK1)",
    "jk2": "paired jackknife (JK2)",
    "jkn": "stratified jackknife (JKn)",
    "sdr": "successive differences",
    "bootstrap": "bootstrap",
    "other": "replication",
}
_WITHOUT_OWN_SCALE = ("jkn", "other")
_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class Replication:
    columns: tuple[str, ...]
    """Names or, until `among` has seen the data, patterns."""
    kind: str
    fay: float | None = None
    scale: tuple[float, ...] | None = None
    """The agency's own multiplier of the squared deviations: one for all replicates, or one for each."""

    @classmethod
    def of(
        cls,
        columns: str | Sequence[str] | None,
        kind: str | None,
        fay: float | None,
        scale: float | Sequence[float] | None,
    ) -> Self | None:
        """From the options `replicates`, `replicate_type`, `fay` and `replicate_scale`, which have to agree."""
        if columns is None:
            for option, value in {"replicate_type": kind, "fay": fay, "replicate_scale": scale}.items():
                if value is not None:
                    raise OptionError(f"`{option}` needs `replicates`, which names the columns.", "replicates")
            return None
        if kind is None:
            raise OptionError(
                f"Say in `replicate_type` how the replicate weights were made: {listing(_TITLES)}. The survey's "
                "documentation tells which, and a wrong one can make errors several times too large or too small.",
                "replicate_type",
            )
        if fay is not None and kind != "fay":
            raise OptionError(f"`fay` is for replicate_type='fay', and this is {kind!r}. Leave it out.", "fay")
        if fay is not None and scale is not None:
            raise OptionError("`fay` and `replicate_scale` both set the multiplier. Give one of them.", "fay")
        if kind == "fay" and fay is None and scale is None:
            raise OptionError("replicate_type='fay' needs `fay`, the survey's coefficient, such as 0.5.", "fay")
        if kind in _WITHOUT_OWN_SCALE and scale is None:
            raise OptionError(
                f"replicate_type={kind!r} needs `replicate_scale`: the survey's multiplier of each squared deviation.",
                "replicate_scale",
            )
        names = (columns,) if isinstance(columns, str) else tuple(columns)
        return cls(names, kind, fay, None if scale is None else tuple(np.atleast_1d(scale).astype(float).tolist()))

    def among(self, available: Sequence[str], full_weight: str) -> Self:
        """With each pattern replaced by the columns that it matches, in the data's order."""
        full_weight = resolve_name(full_weight, available)
        columns = [name for entry in self.columns for name in _columns_meant(entry, available, full_weight)]
        for name, count in Counter([full_weight, *columns]).items():
            if count > 1:
                raise OptionError(f"{name!r} is named twice in `weights` and `replicates`. Name it once.", "replicates")
        if len(columns) < 2:
            found = f"only {columns[0]!r}" if columns else "no column"
            raise OptionError(
                f"`replicates` names {found}. List all the replicate weights, or give a pattern such as 'repwt*'.",
                "replicates",
            )
        if len(columns) > MOST_REPLICATES:
            raise LimitError(f"There are {len(columns):,} replicate weights, and the limit is {MOST_REPLICATES:,}.")
        if self.scale is not None and len(self.scale) not in (1, len(columns)):
            raise OptionError(
                f"`replicate_scale` has {len(self.scale):,} values for {len(columns):,} replicates. Give one for all, "
                "or one for each.",
                "replicate_scale",
            )
        return replace(self, columns=tuple(columns))

    @property
    def scales(self) -> Floats:
        """What each replicate's squared deviation from the full sample's estimate is multiplied by."""
        count = len(self.columns)
        if self.scale is not None:
            return np.broadcast_to(self.scale, count)
        by_kind = {
            "brr": 1 / count,
            "fay": 1 / (count * (1 - (self.fay or 0.0)) ** 2),
            "jk1": (count - 1) / count,
            "jk2": 1.0,
            "sdr": 4 / count,
            "bootstrap": 1 / count,
        }
        return np.full(count, by_kind[self.kind])

    @property
    def title(self) -> str:
        if self.scale is not None:
            return f"{_TITLES[self.kind]} with given multipliers"
        return _TITLES[self.kind] if self.fay is None else f"{_TITLES[self.kind]} ({self.fay:g})"


def _columns_meant(entry: str, available: Sequence[str], full_weight: str) -> list[str]:
    if match_name(entry, available) or not _WILDCARD.search(entry):
        return [resolve_name(entry, available)]
    # The full weight often has the same stem, as PWGTP does beside PWGTP1 to PWGTP80.
    matches = [name for name in available if name != full_weight and fnmatchcase(fold(name), fold(entry))]
    if not matches:
        raise OptionError(f"No column matches {entry!r} in `replicates`. The data have {listing(available)}.")
    unnumbered = [name for name in matches if not re.search(r"\d", name)]
    if 0 < len(unnumbered) < len(matches):
        raise OptionError(
            f"{entry!r} matches numbered columns and also {listing(unnumbered)}. List the replicate weights, or ask "
            f"for a digit, as in {entry.rstrip('*') + '[0-9]*'!r}.",
            "replicates",
        )
    return matches
