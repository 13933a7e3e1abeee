"""The Dask executor: chunks stay on the workers, and only functions and their sums travel.

Every chunk is the result of a task, never scattered data, so the scheduler can rebuild what a dead worker held.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from uuid import uuid4

from polytome.chunks.base import Chunks, Elsewhere
from polytome.chunks.progress import show
from polytome.chunks.threads import add
from polytome.errors import LimitError, OptionError

if TYPE_CHECKING:
    from distributed import Client, Future

T = TypeVar("T")
R = TypeVar("R")

_FAN_IN = 8
_GATHERED_AT_ONCE = 64
_SENT_ONCE_FROM = 100_000
"""A function of more bytes is sent as one task, which the others depend on."""


class Held(Generic[T]):
    """A value that Dask does not look into, as it does into tuples and lists."""

    def __init__(self, value: T) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        # The scheduler sends a task to where most of its bytes are, and workers spill by size.
        buffers: list[pickle.PickleBuffer] = []
        head = _pickled(self.value, buffers.append)
        return len(head) + sum(len(buffer.raw()) for buffer in buffers)


def _pickled(value: object, take_buffer: Callable[[pickle.PickleBuffer], None] | None = None) -> bytes:
    import cloudpickle  # type: ignore[import-untyped]

    return cloudpickle.dumps(value, protocol=5, buffer_callback=take_buffer)


def _apply(held: Held[T], function: bytes) -> Held[R]:
    return Held(pickle.loads(function)(held.value))


def _combine(parts: Sequence[Held[R]], function: bytes) -> Held[R]:
    return Held(reduce(pickle.loads(function), (part.value for part in parts)))


class OnCluster(Elsewhere[T]):
    def __init__(self, client: Client, futures: Sequence[Future], check: Callable[[], None]) -> None:
        """Each future gives a `Held` chunk. `check` runs before each pass."""
        self.client, self.futures, self.check = client, futures, check
        with _explained(futures):
            for future in futures:
                if error := future.exception():
                    raise error
                show()

    def _submit(
        self, task: Callable[..., Held[R]], inputs: Sequence[Future | list[Future]], function: Callable[..., R]
    ) -> list[Future]:
        if self.client.status != "running":
            raise OptionError("The Dask client that held this fit's rows is closed. Connect, and fit the model again.")
        # Pickled now, so that a task that is run again later sees the variables as they are now.
        payload = _pickled(function)
        if len(payload) > _SENT_ONCE_FROM:
            payload = self.client.submit(bytes, payload, pure=False)
        return list(self.client.map(task, inputs, key=f"polytome-{uuid4().hex}", pure=False, function=payload))

    def _run(self, function: Callable[[T], R]) -> list[Future]:
        self.check()
        return self._submit(_apply, self.futures, function)

    def map(self, function: Callable[[T], R]) -> Chunks[R]:
        return OnCluster(self.client, self._run(function), self.check)

    def results(self, function: Callable[[T], R]) -> Iterator[R]:
        futures = self._run(function)
        while futures:
            first, futures = futures[:_GATHERED_AT_ONCE], futures[_GATHERED_AT_ONCE:]
            yield from self._gather(first, first)

    def reduce(self, function: Callable[[T], R], combine: Callable[[R, R], R] = add) -> R:
        """The workers add up neighbours in a tree whose shape depends on nothing but the number of chunks."""
        level = leaves = self._run(function)
        while len(level) > _FAN_IN:
            groups = [level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN)]
            level = self._submit(_combine, groups, combine)
        return reduce(combine, self._gather(level, leaves))

    def _gather(self, futures: Sequence[Future], causes: Sequence[Future]) -> list[Any]:
        with _explained(causes):
            values = [held.value for held in self.client.gather(futures)]
        show()
        return values


@contextmanager
def _explained(causes: Sequence[Future]) -> Iterator[None]:
    """Raise the error of the first chunk that has one, whichever failed first."""
    import distributed

    try:
        yield
    except distributed.KilledWorker as error:
        raise LimitError(
            "Several Dask workers died on one partition, most likely for lack of memory. "
            "Use smaller partitions, or give the workers more memory."
        ) from error
    except Exception as error:
        failures = (future.exception() for future in causes if not future.cancelled())
        raise next(filter(None, failures), error) from None
