"""Refusing the rows of totals, means and the like that people add under a table."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import isclose, nan, sqrt

import numpy as np
import pyarrow.compute as pc

from polytome.arrays import Array, Floats
from polytome.errors import DataError
from polytome.readers.cells.column_types import Texts

_CLOSING_ROWS = 8
"""How many rows at the end are looked at."""
_TOP_ROWS = 1_000
_ROWS_OF_TOTALS = 3
"""A row named as totals is refused among so many last rows, whatever follows it."""
_FEWEST_ROWS = 5
"""Among fewer rows, one may be the sum or the mean of the others by chance."""
_SMALL_TABLE = 20
"""A table of up to so many rows may have one for each category, such as Poor, Average and Good."""
_AS_ROUNDED = 0.02
"""How far a statistic may be from its value, as a spreadsheet shows two or three digits."""
_AS_COMPUTED = 1e-7


@dataclass(frozen=True)
class Moments:
    """What the statistics of some numbers need."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    low: float = np.inf
    high: float = -np.inf

    @classmethod
    def of(cls, values: Floats) -> "Moments":
        with np.errstate(all="ignore"):
            total = values.sum()
            if np.isnan(total):
                values = values[~np.isnan(values)]
                total = values.sum()
            squares = np.einsum("i,i", values, values)
        low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
        return cls(len(values), float(total), float(squares), float(low), float(high))

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.count + other.count,
            self.total + other.total,
            self.squares + other.squares,
            min(self.low, other.low),
            max(self.high, other.high),
        )

    @property
    def mean(self) -> float:
        return self.total / self.count if self.count else nan

    @property
    def variance(self) -> float:
        return max(self.squares - self.total * self.mean, 0) / (self.count - 1) if self.count > 1 else nan


@dataclass(frozen=True)
class ColumnEnd:
    """A column's last numbers, and the moments of those before them. Those of consecutive chunks add up."""

    earlier: Moments
    last: Floats

    @classmethod
    def of(cls, values: Array) -> "ColumnEnd":
        values = values.astype(np.float64, copy=False)
        return cls(Moments.of(values[:-_CLOSING_ROWS]), values[-_CLOSING_ROWS:].copy())

    def __add__(self, later: "ColumnEnd") -> "ColumnEnd":
        joined = ColumnEnd.of(np.concatenate([self.last, later.last]))
        return ColumnEnd(self.earlier + joined.earlier + later.earlier, joined.last)

    def above(self, back: int) -> Moments:
        """Of all rows but the last `back`."""
        return self.earlier + Moments.of(self.last[:-back])


@dataclass(frozen=True)
class _Statistic:
    names: str
    """A pattern, in the commonest languages of the files."""
    value: Callable[[Moments], float] = lambda _: nan
    is_plain: bool = False
    """Whether the name can hardly be anything else. Max may be a person, and SD a state."""


_TOTAL = _Statistic("totals?|totale|totaal|sum|summe|gesamt|insgesamt", lambda rows: rows.total, is_plain=True)
_STATISTICS = (
    _TOTAL,
    _Statistic("averages?|avg|means?|mittelwert|durchschnitt|moyenne|promedio|gemiddelde", lambda r: r.mean, True),
    _Statistic("m|media|média", lambda rows: rows.mean),
    _Statistic(r"st(andar)?d?\.? ?dev(iation)?|standardabweichung|écart.type", lambda r: sqrt(r.variance), True),
    _Statistic(r"s\.?d|std", lambda rows: sqrt(rows.variance)),
    _Statistic(r"s\.?e|sem|st(andar)?d\.? ?err(or)?", lambda rows: sqrt(rows.variance / rows.count)),
    _Statistic("variance", lambda rows: rows.variance, is_plain=True),
    _Statistic("median", is_plain=True),
    _Statistic("min(imum)?", lambda rows: rows.low),
    _Statistic("max(imum)?", lambda rows: rows.high),
    _Statistic("n|count", lambda rows: rows.count),
)


@dataclass(frozen=True)
class RowNames:
    """What the text in a table's last rows says of them."""

    statistics: dict[int, tuple[str, int]]
    """By a row's distance from the end, counting from 1: its name, and that statistic's place in `_STATISTICS`."""
    last_is_unnamed: bool

    @classmethod
    def of(cls, columns: Iterable[Texts]) -> "RowNames":
        """From the columns where such a row would be named, or from their last thousands of cells."""
        statistics, last_is_unnamed = {}, False
        for column in columns:
            for back, cell in enumerate(reversed(column[-_CLOSING_ROWS:].to_pylist()), start=1):
                text = (cell or "").strip()
                last_is_unnamed |= back == 1 and not text
                place = _statistic_named(text)
                # A label that other rows have too is a category.
                if place is not None and pc.sum(pc.equal(column, cell)).as_py() == 1:
                    statistics[back] = text, place
        return cls(statistics, last_is_unnamed)


_NAMES = re.compile(
    "(?:(?:grand|overall|column) )?(?:{})\\.?(?: ?\\(.*\\))?:?".format(
        "|".join(f"(?P<s{place}>{statistic.names})" for place, statistic in enumerate(_STATISTICS))
    ),
    re.IGNORECASE,
)


def _statistic_named(text: str) -> int | None:
    found = _NAMES.fullmatch(text)
    return int(found.lastgroup[1:]) if found and found.lastgroup else None


def may_end_in_summary(names: RowNames, columns: Iterable[Array]) -> bool:
    """False for most tables, at a glance: the last rows have ordinary names, and numbers like those at the top."""
    large = sum(column[-1] > np.fmax.reduce(column[:-1][:_TOP_ROWS], initial=0) for column in columns if len(column))
    return bool(names.statistics) or names.last_is_unnamed or large > 1


def refuse_summary_rows(names: RowNames, columns: Sequence[ColumnEnd], rows: int, place: str = "the data") -> None:
    """Raise if the last rows summarise those above, as their names or the numbers in `columns` show."""
    for back in sorted(names.statistics, reverse=True):
        text, number = names.statistics[back]
        statistic = _STATISTICS[number]
        closes = all(later in names.statistics for later in range(1, back))
        if statistic is _TOTAL:
            by_name = closes or back <= _ROWS_OF_TOTALS
        else:
            by_name = closes and statistic.is_plain and rows > _SMALL_TABLE
        if by_name or _holds(statistic, columns, back):
            kind = "totals" if statistic is _TOTAL else "statistics"
            raise _refusal(rows - back + 1, place, f"{kind}: it says {text!r}", back)
    lasts = [(float(column.last[-1]), column.above(1)) for column in columns if len(column.last)]
    lasts = [(value, above) for value, above in lasts if above.count >= _FEWEST_ROWS and np.isfinite(value)]
    sums = sum(_is_sum(value, above) for value, above in lasts)
    if sums >= (1 if names.last_is_unnamed else 2):
        raise _refusal(rows, place, "totals: it holds the sums of the rows above", 1)
    means = sum(_is_mean(value, above) for value, above in lasts)
    # A missing value is often replaced by the mean, but not in every column of a row with no name.
    if names.last_is_unnamed and means == len(lasts) > 1:
        raise _refusal(rows, place, "statistics: it holds the means of the rows above", 1)


def _is_sum(value: float, above: Moments) -> bool:
    """In a column of a few ones among zeros, a count may equal the sum by chance."""
    if not value > max(above.high, -above.low) or not isclose(value, above.total, rel_tol=_AS_COMPUTED):
        return False
    # The numbers that are not zero are at least total² / squares.
    return above.total * above.total > (_FEWEST_ROWS - 2) * above.squares


def _is_mean(value: float, above: Moments) -> bool:
    return not value.is_integer() and isclose(value, above.mean, rel_tol=_AS_COMPUTED)


def _holds(statistic: _Statistic, columns: Sequence[ColumnEnd], back: int) -> bool:
    """Whether each number in the row so far from the end is this statistic of the rows above it."""
    pairs = [(column.last[-back], column.above(back)) for column in columns if not np.isnan(column.last[-back])]
    # In columns of zeros and ones, every row holds extremes.
    if not any(above.high - above.low != 1 or value % 1 for value, above in pairs):
        return False
    return all(
        above.count >= _FEWEST_ROWS and isclose(value, statistic.value(above), rel_tol=_AS_ROUNDED)
        for value, above in pairs
    )


def _refusal(row: int, place: str, reason: str, footer: int) -> DataError:
    return DataError(
        f"Row {row:,} of {place} looks like a row of {reason}. Delete it, or leave it out with "
        f"skip_footer={footer}. If it is data, skip_footer=0 keeps it."
    )
