"""One line on standard error that shows how far a long fit has come, where someone is there to see it."""

import sys
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

from polytome.chunks.base import Chunks
from polytome.chunks.watching import checkpoint

if TYPE_CHECKING:
    from tqdm import tqdm

_Rows = TypeVar("_Rows", bound=Sized)

DELAY = 1.5
"""Seconds before anything is shown."""


class _Line:
    def __init__(self) -> None:
        self.started = monotonic()
        self.passes = 0
        self.text = "Preparing"
        self.bar: tqdm | None = None
        self.counted: tuple[int, int] = (0, 0)

    @property
    def due(self) -> bool:
        return monotonic() - self.started >= DELAY and _is_watched()

    def draw(self) -> None:
        if self.bar is None:
            # The plain bar works in notebooks too, where the widget would need another package.
            from tqdm import tqdm

            self.bar = tqdm(desc=self.text, bar_format="{desc} [{elapsed}]", file=sys.stderr, leave=False, miniters=0)
        self.bar.set_description_str(self.text, refresh=False)
        self.bar.update()


_current: ContextVar[_Line | None] = ContextVar("progress", default=None)


def _is_watched() -> bool:
    return sys.stderr is not None and (sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel"))


@contextmanager
def showing_progress() -> Iterator[None]:
    """Wraps or decorates a whole fit. The line is wiped at the end."""
    if _current.get() is not None:
        yield
        return
    line = _Line()
    token = _current.set(line)
    try:
        yield
    finally:
        _current.reset(token)
        if line.bar is not None:
            line.bar.close()


@contextmanager
def without_progress() -> Iterator[None]:
    """For the many small fits inside a larger job, which shows its own progress."""
    token = _current.set(None)
    try:
        yield
    finally:
        _current.reset(token)


def show(text: str | None = None) -> None:
    """Change the line or, with no text, let its clock move on."""
    checkpoint(text)
    if line := _current.get():
        line.text = text or line.text
        if line.due:
            line.draw()


def show_pass(chunks: Chunks[_Rows], loglik: float) -> None:
    """Count one evaluation of the likelihood."""
    if line := _current.get():
        line.passes += 1
        checkpoint(f"Pass {line.passes} over the rows")
        if line.due:
            if line.counted[0] != id(chunks):
                line.counted = id(chunks), chunks.reduce(len)
            show(f"Pass {line.passes}: {line.counted[1]:,} rows, log-likelihood {loglik:,.2f}")
