"""Following long work from another thread, and stopping it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Cancelled(BaseException):
    """Like KeyboardInterrupt, it passes through the handlers of ordinary errors."""


@dataclass
class Watch:
    text: str = ""
    """How far the work has come."""
    cancelled: bool = False
    """Once it is set, the work raises `Cancelled` at its next block of rows."""


_current: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watched(watch: Watch) -> Iterator[None]:
    token = _current.set(watch)
    try:
        checkpoint()
        yield
    finally:
        _current.reset(token)


def also_watched(function: Callable[[T], R]) -> Callable[[T], R]:
    """For another thread, which does not inherit the watch."""
    watch = _current.get()
    if watch is None:
        return function

    def on_that_thread(item: T) -> R:
        with watched(watch):
            return function(item)

    return on_that_thread


def checkpoint(text: str | None = None) -> None:
    if watch := _current.get():
        if watch.cancelled:
            raise Cancelled
        watch.text = text or watch.text
