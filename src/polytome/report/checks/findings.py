"""What a diagnostic check returns."""

from collections.abc import Sequence
from typing import NamedTuple

from polytome.data.advice import Advice, Remedy

OK, WARNING, NOT_RUN = "ok", "warning", "not run"


class Finding(NamedTuple):
    verdict: str
    finding: str
    advice: str | None = None
    remedies: tuple[Remedy, ...] = ()

    @property
    def message(self) -> str:
        if self.remedies:
            return Advice.of(self.finding, self.advice or "", None, self.remedies)
        return f"{self.finding} {self.advice or ''}".strip()


def p_words(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def first_few(phrases: Sequence[str], most: int = 4) -> str:
    shown = "; ".join(phrases[:most])
    return f"{shown}; and {len(phrases) - most:,} more" if len(phrases) > most else shown
