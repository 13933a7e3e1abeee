"""Numbers as table cells."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from polytome.report.tables.grid import MINUS, Cell

_MOST_DECIMALS = 6
_MOST_DF = 9_999
_HUGE = 1e7
"""From here on a number is shown with an exponent, unless the user chose the decimals."""
ALL_DIGITS_BELOW = 1e15
"""A double has too few digits for a larger number to be written out."""
_TINY = 1e-3
"""A smaller number gets an exponent when its decimals would be too many."""
_ONE_DECIMAL_FROM = 100
_ROUNDING_ERROR = 1e-6
"""Estimates are exact to this share of their errors, so a smaller one is zero."""


def _decimals_for(size: float) -> int:
    """Enough to show two digits."""
    return 1 - math.floor(math.log10(size))


@dataclass(frozen=True)
class Precision:
    decimals: int = 4
    adaptive: bool = True
    """Tiny numbers get more decimals or an exponent, and large ones fewer."""
    keeps_small: bool = False
    """Whether a number that would round to zero gets the decimals that show it, whatever the others have."""

    @classmethod
    def given(cls, digits: int | None, usual: int) -> "Precision":
        """Exactly the decimals that the user asks for or, if none, the usual number where that is enough."""
        if digits is None:
            return cls(usual)
        return cls(digits, False)

    def shared(self, errors: Iterable[float]) -> "Precision":
        """For estimates in one row, which read best with the same decimals."""
        small = [error for error in errors if 0 < error < 10.0**-self.decimals]
        if not (self.adaptive and small) or (decimals := _decimals_for(min(small))) > _MOST_DECIMALS:
            return self
        return replace(self, decimals=decimals)

    def text(self, value: float, error: float = math.nan) -> str:
        """The value, to as many decimals as its standard error needs in order to show."""
        if not math.isfinite(value):
            return "" if math.isnan(value) else str(float(value))
        size, decimals = abs(value), self.decimals
        scale = error if 0 < error < math.inf else size
        if size >= (_HUGE if self.adaptive else ALL_DIGITS_BELOW):
            return f"{value:.3e}"
        if self.adaptive and 0 < scale < 10.0**-decimals:
            decimals = _decimals_for(scale)
            if decimals > _MOST_DECIMALS and 0 < size < _TINY:
                return f"{value:.2e}"
            decimals = min(decimals, _MOST_DECIMALS + 1)
        elif self.adaptive and scale >= _ONE_DECIMAL_FROM:
            decimals = min(decimals, 1)
        if self.keeps_small and round(size, decimals) == 0 and size > _ROUNDING_ERROR * scale:
            decimals = -math.floor(math.log10(size))
            if decimals > _MOST_DECIMALS:
                return f"{value:.1e}"
        return f"{value:z.{decimals}f}"

    def cell(self, value: float, error: float = math.nan, stars: str = "") -> Cell:
        return Cell() if math.isnan(value) else Cell(self.text(value, error), (float(value),), stars)

    def interval(self, low: float, high: float, error: float) -> tuple[Cell, Cell]:
        """The lower end of a ratio's interval can be tiny beside its error, and is not shown as zero."""
        return self.cell(low, min(error, low) if low > 0 else error), self.cell(high, error)


def distinct_figures(estimate: float, low: float, high: float, null: float) -> list[str]:
    """An estimate and its limits, with the same decimals: enough to tell them apart, and the limits from the null."""
    values = [estimate, low, high]
    finite = [value for value in values if math.isfinite(value)]
    from_null = [10 * abs(limit - null) for limit in (low, high)]
    gaps = [abs(high - low) / 2, *from_null, *(10 * abs(value) for value in finite)]
    least = min((gap for gap in gaps if 0 < gap < math.inf), default=1.0)
    precision = Precision(min(max(_decimals_for(least), 0 if null == 0 else 2), _MOST_DECIMALS))
    return [precision.text(value, least).replace("inf", "∞").replace("-", MINUS) for value in values]


def count_cell(value: float) -> Cell:
    if not math.isfinite(value):
        return Precision().cell(value)
    return Cell(f"{value:,.0f}" if float(value).is_integer() else f"{value:,.1f}", (float(value),))


def df_cell(value: float) -> Cell:
    """Estimated degrees of freedom, whose last digits mean nothing."""
    if math.isnan(value):
        return Cell()
    if value > _MOST_DF:
        return Cell(f">{_MOST_DF:,}", (float(value),) if math.isfinite(value) else ())
    return count_cell(round(value, 1 if value < 100 else 0))


def share_cell(value: float) -> Cell:
    return Cell() if math.isnan(value) else Cell(f"{value:.2f}", (float(value),))


def p_cell(value: float) -> Cell:
    if math.isnan(value):
        return Cell()
    return Cell("<0.001" if value < 0.001 else f"{value:.3f}", (float(value),))


def statistic_cell(value: float) -> Cell:
    return Cell(f"{value:.2e}", (float(value),)) if _HUGE <= abs(value) < math.inf else Precision(2, False).cell(value)


def percent(level: float) -> str:
    return f"{100 * level:.6g}%"
