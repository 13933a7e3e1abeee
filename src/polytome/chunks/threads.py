"""Cache-sized blocks of rows on a pool of threads. Results come back in block order, so sums are repeatable."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial, reduce
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from polytome.chunks.watching import also_watched, checkpoint

if TYPE_CHECKING:
    from threadpoolctl import LibController, ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_THREAD_NAME = "polytome"
_TINY_PARAMETERS, _TINY_ROWS = 20, 2000
"""For so little work, finding and limiting BLAS would cost more than its threads do."""
_PARAMETERS_WORTH_THREADS = 1200
_ONE_BLOCK = 1.5
"""Handing out fewer blocks' worth of rows to threads costs more than it gains."""
_MATRIX_WORTH_THREADS = 3000
"""On a busy machine, threads make the factor of a smaller matrix several times slower."""
_Held = dict["LibController", int]
"""The threads that each BLAS library had."""
_blas_lock = threading.Lock()
_blas_holders: list[_Held | None] = []
"""One for each block that holds BLAS to one thread. The first gives the threads back."""


def add(left: Any, right: Any) -> Any:
    """Sum two results of the same shape: numbers, arrays, None, or (named) tuples of them."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        sums = map(add, left, right)
        return left._make(sums) if hasattr(left, "_make") else tuple(sums)
    return left + right


def thread_count() -> int:
    if setting := os.environ.get("POLYTOME_THREADS") or os.environ.get("OMP_NUM_THREADS"):
        return max(1, int(setting)) if setting.isdecimal() else 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Beyond this, threads only queue for the interpreter lock.
    return min(cores, 8)


@cache
def reuse_freed_memory() -> None:
    """Freeing one large buffer raises glibc's thresholds, so that it stops unmapping every temporary array."""
    np.empty(30 << 20, np.uint8)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    reuse_freed_memory()
    return ThreadPoolExecutor(threads, _THREAD_NAME)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _blas() -> "ThreadpoolController":
    import scipy.linalg  # noqa: F401 - SciPy brings a BLAS of its own, which has to be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that its threads do not compete with ours. Nests, across threads too."""
    with _blas_lock:
        _blas_holders.append(None if _blas_holders else _hold_blas())
    try:
        yield
    finally:
        with _blas_lock:
            if held := _blas_holders.pop():
                for library, threads in held.items():
                    library.set_num_threads(threads)


def _hold_blas() -> _Held:
    """`ThreadpoolController.limit` would first describe every library, which takes longer than limiting them."""
    held = {library: library.num_threads or 1 for library in _blas().lib_controllers}
    for library in held:
        library.set_num_threads(1)
    return held


def blas_for(parameters: int, rows: int = 0) -> AbstractContextManager[None]:
    """BLAS threads cost more than they give on small solves. Once woken they spin, and take a core from later work."""
    is_tiny = parameters <= _TINY_PARAMETERS and rows <= _TINY_ROWS
    return nullcontext() if is_tiny or parameters >= _PARAMETERS_WORTH_THREADS else serial_blas()


def blas_for_dense(size: int) -> AbstractContextManager[object]:
    """Give BLAS its threads back for the factor or the inverse of one large matrix, unless ours are at work."""
    # With a second holder, another thread may be relying on the limit.
    held = _blas_holders[0] if len(_blas_holders) == 1 else None
    if size < _MATRIX_WORTH_THREADS or not held or not _can_use_pool():
        return nullcontext()
    limits: AbstractContextManager[object] = _blas().limit(limits=min(held.values()))
    return limits


@np.errstate(all="ignore")
def quietly(function: Callable[[T], R], item: T) -> R:
    """One piece of work. Overflow and the like pass silently: callers test their results for finiteness."""
    checkpoint()
    return function(item)


def map_threads(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map` on the pool, `quietly`."""
    if len(items) < 2 or not _can_use_pool():
        yield from map(partial(quietly, function), items)
        return
    with serial_blas():
        yield from map_ahead(partial(quietly, function), items)


def map_ahead(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on the pool, for work that uses no BLAS. Only a few items are taken ahead of the results."""
    remaining = iter(items)
    first = list(islice(remaining, 2))
    if len(first) < 2 or not _can_use_pool():
        yield from map(function, chain(first, remaining))
        return
    threads = thread_count()
    running: deque[Future[R]] = deque()
    for item in chain(first, remaining):
        checkpoint()
        running.append(_pool(threads).submit(also_watched(function), item))
        if len(running) > 2 * threads:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _can_use_pool() -> bool:
    """One of the pool's own threads would wait for ever on work that is queued behind it."""
    return thread_count() > 1 and not threading.current_thread().name.startswith(_THREAD_NAME)


def _even_slices(rows: int, block_rows: int) -> list[slice]:
    count = 1 if rows <= _ONE_BLOCK * block_rows else 2 * -(-rows // (2 * block_rows))
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def map_blocks(function: Callable[[slice], R], rows: int, block_rows: int) -> Iterator[R]:
    """Apply `function` to even slices of about `block_rows` rows. With no rows it sees one empty slice."""
    return map_threads(function, _even_slices(rows, block_rows))


def sum_blocks(function: Callable[[slice], R], rows: int, block_rows: int) -> R:
    """The sum of `map_blocks`. The caller takes blocks too: waking it for each result would hold up the others."""
    if rows <= _ONE_BLOCK * block_rows:
        return quietly(function, slice(0, rows))
    if not _can_use_pool():
        return reduce(add, map_blocks(function, rows, block_rows))
    shared, threads = _SharedSum(also_watched(function), _even_slices(rows, block_rows)), thread_count()
    with serial_blas():
        others = [_pool(threads).submit(shared.work) for _ in range(threads - 1)]
        try:
            shared.work()
        finally:
            shared.waiting.clear()
            wait([other for other in others if not other.cancel()])
    if shared.errors:
        raise shared.errors[min(shared.errors)]
    return cast(R, shared.total)


def list_threads(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """As `map_threads`, with less overhead where the items are many and all the results are kept."""
    return sum_blocks(lambda some: [function(item) for item in items[some]], len(items), 1)


class _SharedSum:
    """Threads take blocks in turn, and add up the results in the blocks' order."""

    def __init__(self, function: Callable[[slice], object], blocks: Sequence[slice]) -> None:
        self.function, self.waiting = function, deque(enumerate(blocks))
        self.finished: dict[int, object] = {}
        self.errors: dict[int, BaseException] = {}
        self.total: object = None
        self.added = 0
        self.lock = threading.Lock()

    def work(self) -> None:
        while True:
            try:
                number, block = self.waiting.popleft()
            except IndexError:
                return
            try:
                self._add(number, quietly(self.function, block))
            except BaseException as error:  # The caller raises that of the first block.
                self.errors[number] = error
                self.waiting.clear()

    def _add(self, number: int, result: object) -> None:
        with self.lock, np.errstate(all="ignore"):
            self.finished[number] = result
            while self.added in self.finished:
                self.total = add(self.total, self.finished.pop(self.added))
                self.added += 1
