"""A survey's replicate weights: which columns hold them, and what each replicate counts for in a variance."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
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
_NUMBERED = re.compile(r"(?P<stem>.*?)(?P<number>[0-9]+)(?P<end>[^0-9]*)")
_RANGE = re.compile(r"(?P<first>[^-*?[]*[0-9][^-*?[ ]*) *- *(?P<last>[^-*?[]+)")
# These come from a Hadamard matrix, so that their number is a multiple of four.
_BY_HADAMARD = ("brr", "fay", "sdr")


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
        """With each pattern or range replaced by the columns that it matches, in the data's order."""
        full_weight = resolve_name(full_weight, available)
        columns = [name for entry in self.columns for name in _columns_meant(entry, available, full_weight, self.kind)]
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


def numbered_series(names: Iterable[str]) -> dict[str, dict[str, int]]:
    """Names that differ only in their last number, each with that number, under a pattern that matches them."""
    series: dict[str, dict[str, int]] = {}
    for name in names:
        if parts := _NUMBERED.fullmatch(name):
            series.setdefault(fold(f"{parts['stem']}[0-9]*{parts['end']}"), {})[name] = int(parts["number"])
    return series


def _columns_meant(entry: str, available: Sequence[str], full_weight: str, kind: str) -> list[str]:
    if match_name(entry, available):
        return [resolve_name(entry, available)]
    if ends := _RANGE.fullmatch(entry):
        return _in_range(resolve_name(ends["first"], available), resolve_name(ends["last"], available), available)
    if not _WILDCARD.search(entry):
        return [resolve_name(entry, available)]
    # The full weight often has the same stem, as PWGTP does beside PWGTP1 to PWGTP80.
    others = [name for name in available if name != full_weight]
    matches = [name for name in others if fnmatchcase(fold(name), fold(entry))]
    if not matches:
        raise OptionError(
            f"No column matches {entry!r} in `replicates`. In a pattern, * stands for any text, as in 'repwt*'. The "
            f"data have {listing(available)}."
        )
    _check_matches(entry, matches, others, kind)
    return matches


def _in_range(first: str, last: str, available: Sequence[str]) -> list[str]:
    for numbers in numbered_series(available).values():
        if first in numbers and last in numbers:
            return [name for name, number in numbers.items() if numbers[first] <= number <= numbers[last]]
    raise OptionError(f"{first!r} and {last!r} in `replicates` are not of one numbered series.", "replicates")


def _check_matches(pattern: str, matches: Sequence[str], available: Sequence[str], kind: str) -> None:
    """A pattern that takes too many columns or too few would give wrong errors that look right."""
    series = numbered_series(matches)
    if not series:
        return
    numbers = max(series.values(), key=len)
    in_order = sorted(numbers, key=numbers.__getitem__)
    if strays := [name for name in matches if name not in numbers]:
        fault, meant = f"also {listing(strays)}", in_order
    elif kind in _BY_HADAMARD and numbers[in_order[0]] == 0 and len(numbers) % 4 == 1:
        fault, meant = f"among them {in_order[0]!r}, which is usually a copy of the full weight", in_order[1:]
    else:
        whole = numbered_series(available)[next(iter(series))]
        meant = sorted((name for name in whole if whole[name] >= numbers[in_order[0]]), key=whole.__getitem__)
        if len(meant) == len(numbers):
            return
        fault = f"not {listing([name for name in meant if name not in numbers])}"
    raise OptionError(
        f"{pattern!r} matches numbered columns and {fault}. List the replicate weights, or give their range, as in "
        f"'{meant[0]}-{meant[-1]}'.",
        "replicates",
    )
