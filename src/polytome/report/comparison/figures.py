"""How one estimate is written: over its error, or beside its interval as medical journals have it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from polytome.errors import OptionError
from polytome.report.estimates.base import EstimateRow
from polytome.report.tables.numbers import Precision, p_cell, percent, statistic_cell
from polytome.report.tables.table import Cell

_USUAL_STARS = (0.05, 0.01, 0.001)
_WORDS = {"reference": "ref.", "aliased": "aliased", "undetermined": "undetermined"}
_MOST_DECIMALS = 6

Stars = bool | str | float | Sequence[float] | None


@dataclass(frozen=True)
class Figures:
    """The estimate, with its error or the like in a row below."""

    precision: Precision
    cutoffs: tuple[float, ...]
    """Falling. Each one that p is below earns a star."""
    show: str | None
    level: float

    @property
    def is_wide(self) -> bool:
        return False

    def for_row(self, entries: Sequence[EstimateRow]) -> "Figures":
        """Estimates in one row read best with the same decimals."""
        return replace(self, precision=self.precision.shared(entry.std_error for entry in entries))

    def headings(self, estimate_name: str) -> list[str]:
        """Those of the columns that one estimate takes."""
        return [""]

    def cells(self, entry: EstimateRow | None, ratio: bool) -> list[Cell]:
        if entry is None:
            return [Cell()]
        if entry.status in _WORDS:
            return [Cell(_WORDS[entry.status])]
        return [self.precision.cell(entry.estimate, entry.std_error, self._stars(entry))]

    def _stars(self, entry: EstimateRow) -> str:
        return "*" * sum(entry.p_value < cutoff for cutoff in self.cutoffs)

    def below(self, entry: EstimateRow | None) -> Cell:
        if entry is None or entry.status != "ok" or math.isnan(entry.std_error) or not self.show:
            return Cell("infinite" if self.show and entry and entry.status == "infinite" else "")
        if self.show == "ci":
            ends = entry.conf_low, entry.conf_high
            return Cell(f"[{', '.join(cell.text for cell in self.precision.interval(*ends, entry.std_error))}]", ends)
        cell = self.precision.cell(entry.std_error)
        if self.show != "se":
            cell = p_cell(entry.p_value) if self.show == "p" else statistic_cell(entry.statistic)
        return Cell(f"({cell.text})", cell.values) if cell.values else cell

    @property
    def parts(self) -> tuple[str, ...]:
        if self.show == "ci":
            return f"Lower {percent(self.level)}", f"Upper {percent(self.level)}"
        return ({"se": "Std. error", "p": "p-value"}.get(self.show or "", "Statistic"),)

    @property
    def explanation(self) -> str:
        details = {
            "se": "Standard errors in parentheses.",
            "ci": f"{percent(self.level)} confidence intervals in brackets.",
            "statistic": "z or t statistics in parentheses.",
            "p": "p-values in parentheses.",
        }
        return details.get(self.show or "", "")

    def legend(self, has_tests: bool) -> str:
        stars = ", ".join(f"{'*' * count} p < {cutoff:g}" for count, cutoff in enumerate(self.cutoffs, 1))
        return f"{self.explanation} {stars if has_tests else ''}".strip()


class WideFigures(Figures):
    """The medical form: "1.54 (1.16, 2.06)" in one cell, and the p-value in the next if it is shown."""

    @property
    def is_wide(self) -> bool:
        return True

    def for_row(self, entries: Sequence[EstimateRow]) -> Figures:
        """Enough decimals to part each estimate from its limits, even if fewer were asked for and they would meet."""
        margins = [(entry.conf_high - entry.conf_low) / 2 for entry in entries]
        margin = min((margin for margin in margins if 0 < margin < math.inf), default=1.0)
        decimals, needed = self.precision.decimals, -math.floor(math.log10(margin))
        if not self.precision.adaptive and 2 * margin >= 10.0**-decimals:
            return self
        return replace(self, precision=replace(self.precision, decimals=max(decimals, min(needed, _MOST_DECIMALS))))

    def headings(self, estimate_name: str) -> list[str]:
        heading = f"{estimate_name} ({percent(self.level)} CI)" if self.show else estimate_name
        return [heading, "p"] if self.show == "p" else [heading]

    def cells(self, entry: EstimateRow | None, ratio: bool) -> list[Cell]:
        first = Cell() if entry is None else self._estimate(entry, ratio)
        return [first, p_cell(entry.p_value if entry else math.nan)] if self.show == "p" else [first]

    def _estimate(self, entry: EstimateRow, ratio: bool) -> Cell:
        if entry.status == "reference" and ratio:
            return Cell("1 (ref.)")
        if entry.status in _WORDS:
            return Cell(_WORDS[entry.status])
        numbers = entry.estimate, entry.conf_low, entry.conf_high
        estimate, low, high = self._numbers(entry)
        if entry.status == "infinite":
            return Cell(f"{entry.estimate:g} (infinite)")
        if not (self.show and low and high):
            return Cell(estimate, (entry.estimate,), self._stars(entry))
        parts = "estimate", f"lower {percent(self.level)}", f"upper {percent(self.level)}"
        return Cell(f"{estimate} ({low}, {high})", numbers, self._stars(entry), parts=parts)

    def _numbers(self, entry: EstimateRow) -> list[str]:
        """The estimate and its limits. Where a small estimate needs more decimals, its limits get them too."""
        numbers = entry.estimate, entry.conf_low, entry.conf_high
        texts = [self._number(number, entry.std_error) for number in numbers]
        if not self.precision.adaptive or any("e" in text for text in texts):
            return texts
        decimals = len(texts[0].partition(".")[2])
        even = replace(self, precision=replace(self.precision, decimals=max(decimals, self.precision.decimals)))
        return [even._number(number, entry.std_error) for number in numbers]

    def _number(self, value: float, error: float) -> str:
        """The row has chosen the decimals, so a small error adds none."""
        too_small = 10.0**-self.precision.decimals
        if self.precision.decimals == _MOST_DECIMALS and error < too_small:
            return replace(self.precision, adaptive=True).text(value, error)
        return self.precision.text(value, max(error, too_small))

    def below(self, entry: EstimateRow | None) -> Cell:
        return Cell()

    @property
    def explanation(self) -> str:
        return "CI, confidence interval." if self.show else ""


def figures_for(layout: str, digits: int | None, stars: Stars, show: str | None, level: float) -> Figures:
    wide = layout == "wide"
    if wide and show == "statistic":
        raise OptionError("layout='wide' shows intervals, and p-values too with show='p'. Leave out `show`.", "show")
    if isinstance(stars, str):
        stars = not wide
    if stars is True:
        stars = _USUAL_STARS
    cutoffs = [stars] if isinstance(stars, float) else stars or []
    precision = replace(Precision.given(digits, 2 if wide else 3), keeps_small=True)
    kind = WideFigures if wide else Figures
    return kind(precision, tuple(sorted(set(cutoffs), reverse=True)), show, level)
