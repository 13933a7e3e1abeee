"""The streamed executor: chunks wait in temporary files, and only the one in hand and the one being
written are in memory.

The files are the user's alone and have no name, so the system frees them when the last chunk is dropped, or the
process ends in any way. Arrays are read in place through a memory map, and are never written twice: where a new chunk
holds an array of the chunk that it came from, it points at the older file.
"""

import io
import mmap
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import reduce
from itertools import islice
from math import isqrt
from typing import NamedTuple, TypeVar

import numpy as np

from polytome.chunks.base import Chunks, Elsewhere
from polytome.chunks.progress import show
from polytome.chunks.threads import add, thread_count
from polytome.errors import LimitError

T = TypeVar("T")
U = TypeVar("U")

_ALIGNMENT = 64
# In bytes. Fewer are written before another thread could wake.
_WORTH_A_THREAD = 1 << 17
# More writers would only wait for memory, and each file holds a descriptor open.
_MOST_FILES = 4
_MAPPED_AT_ONCE = 1 << 21
"""Reading one byte may map its neighbours up to this far away."""


class _File:
    """Written once, and then mapped. The map keeps the file alive."""

    def __init__(self) -> None:
        self.stream = tempfile.TemporaryFile(prefix="polytome-", buffering=0)  # noqa: SIM115
        self.size = 0
        self.waiting: list[tuple[int, memoryview]] = []

    def reserve(self, part: memoryview) -> "_Span":
        """Where the part will lie after the next `flush`."""
        if not part:
            return _Span(self, 0, 0)
        start = self.size + -self.size % _ALIGNMENT
        self.waiting.append((start, part))
        self.size = start + len(part)
        return _Span(self, start, len(part))

    def bytes_waiting(self) -> int:
        return sum(len(part) for _, part in self.waiting)

    def flush(self) -> None:
        for start, part in self.waiting:
            self.stream.seek(start)
            while part:
                part = part[self.stream.write(part) :]
        self.waiting.clear()

    def seal(self) -> None:
        self.map = mmap.mmap(self.stream.fileno(), 0, access=mmap.ACCESS_READ)
        self.address = _address(self.map)


class _Span(NamedTuple):
    file: _File
    start: int
    size: int

    def view(self) -> memoryview:
        return memoryview(self.file.map)[self.start : self.start + self.size]

    def release(self) -> None:
        """Hand the pages that were read back to the system's cache, so that resident memory stays flat."""
        if self.size and hasattr(mmap, "MADV_DONTNEED"):
            start = max(self.start // _MAPPED_AT_ONCE - 1, 0) * _MAPPED_AT_ONCE
            self.file.map.madvise(mmap.MADV_DONTNEED, start, self.start + self.size + _MAPPED_AT_ONCE - start)


def _address(buffer: mmap.mmap | memoryview) -> int:
    return int(np.frombuffer(buffer, np.uint8).ctypes.data)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> tuple[Callable[..., object], tuple[object, ...]]:
        if type(value) is np.ndarray and value.size > 1 and not any(value.strides):
            # A constant that is broadcast over the rows would otherwise be written out in full.
            return np.broadcast_to, (value.flat[0], value.shape)
        return NotImplemented


class Spilled(Elsewhere[T]):
    def __init__(self, items: Iterable[T], check: Callable[[], None], older: Sequence[_File] = ()) -> None:
        """`check` runs before each pass. `older` are the files that the items' arrays may lie in."""
        self.check = check
        self.records: list[list[_Span]] = []
        with closing(_Writer(older)) as writer:
            for item in items:
                with _writing():
                    self.records.append(writer.write(_serialised(item)))
                del item
            with _writing():
                writer.seal()
        self.files = list(dict.fromkeys(span.file for record in self.records for span in record))

    def map(self, function: Callable[[T], U]) -> Chunks[U]:
        return Spilled(self.results(function), self.check, self.files)

    def reduce(self, function: Callable[[T], U], combine: Callable[[U, U], U] = add) -> U:
        """In two levels, so that a result which grows, such as a list of clusters, is not rebuilt for every chunk."""
        results, run = self.results(function), isqrt(len(self.records))
        return reduce(combine, (reduce(combine, islice(results, run)) for _ in range(0, len(self.records), run)))

    def results(self, function: Callable[[T], U]) -> Iterator[U]:
        self.check()
        for head, *buffers in self.records:
            try:
                yield function(pickle.loads(head.view(), buffers=[span.view() for span in buffers]))
            finally:
                for span in (head, *buffers):
                    span.release()
            show()


def _serialised(item: object) -> list[memoryview]:
    """The pickle, and then the arrays that it refers to."""
    head = io.BytesIO()
    buffers: list[pickle.PickleBuffer] = []
    _Pickler(head, protocol=5, buffer_callback=buffers.append).dump(item)
    return [head.getbuffer(), *(buffer.raw() for buffer in buffers)]


class _Writer:
    """Writes one item while the next is computed. Each thread has a file, as a system lets only one write to each."""

    def __init__(self, older: Sequence[_File]) -> None:
        self.older = older
        self.files: list[_File] = []
        self.threads = min(thread_count(), _MOST_FILES)
        self.pool = ThreadPoolExecutor(self.threads)
        self.running: list[Future[None]] = []

    def write(self, parts: Sequence[memoryview]) -> list[_Span]:
        self._wait()
        spans = [self._in_older_file(part) or self._file_for(part).reserve(part) for part in parts]
        for file in self.files:
            if self.threads > 1 and file.bytes_waiting() >= _WORTH_A_THREAD:
                self.running.append(self.pool.submit(file.flush))
            else:
                file.flush()
        return spans

    def seal(self) -> None:
        self._wait()
        for file in self.files:
            file.seal()

    def close(self) -> None:
        self.pool.shutdown()
        for file in self.files:
            file.stream.close()

    def _wait(self) -> None:
        while self.running:
            self.running.pop().result()

    def _in_older_file(self, part: memoryview) -> _Span | None:
        address = _address(part)
        for file in self.older:
            if 0 <= address - file.address < len(file.map):
                return _Span(file, address - file.address, len(part))
        return None

    def _file_for(self, part: memoryview) -> _File:
        """For a large part, the file with the least waiting to be written."""
        is_large = len(part) >= _WORTH_A_THREAD
        all_busy = all(file.bytes_waiting() >= _WORTH_A_THREAD for file in self.files)
        if not self.files or (is_large and all_busy and len(self.files) < self.threads):
            self.files.append(_File())
        if not is_large:
            return self.files[0]
        return min(self.files, key=_File.bytes_waiting)


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LimitError(
            f"Cannot keep the rows in the temporary folder {tempfile.gettempdir()!r}: {error.strerror or error}. "
            "Make room there, or name a folder on a larger disk in the environment variable TMPDIR."
        ) from error
