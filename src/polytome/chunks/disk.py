"""The streamed executor: chunks wait in temporary files, and only the one in hand is in memory.

The files are the user's alone and have no name, so the system frees them when the last chunk is dropped, or the
process ends in any way. Arrays are read in place through a memory map, and are never written twice: where a new chunk
holds an array of the chunk that it came from, it points at the older file.
"""

import io
import mmap
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import reduce
from itertools import islice
from math import isqrt
from typing import NamedTuple, TypeVar

import numpy as np

from polytome.chunks.base import Chunks, Elsewhere
from polytome.chunks.progress import show
from polytome.chunks.threads import add
from polytome.errors import LimitError

T = TypeVar("T")
U = TypeVar("U")

_ALIGNMENT = 64
_MAPPED_AT_ONCE = 1 << 21
"""Reading one byte may map its neighbours up to this far away."""


class _File:
    """Written once, and then mapped. The map keeps the file alive."""

    def seal(self, stream: io.FileIO) -> None:
        self.map = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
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
        file = _File()
        with _writing():
            stream = tempfile.TemporaryFile(prefix="polytome-", buffering=0)  # noqa: SIM115
        with closing(stream):
            for item in items:
                with _writing():
                    self.records.append([_place(part, stream, file, older) for part in _serialised(item)])
                del item
            with _writing():
                file.seal(stream)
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


def _place(part: memoryview, stream: io.FileIO, file: _File, older: Sequence[_File]) -> _Span:
    address = _address(part)
    for other in older:
        if 0 <= address - other.address < len(other.map):
            return _Span(other, address - other.address, len(part))
    span = _Span(file, stream.seek(-stream.tell() % _ALIGNMENT, io.SEEK_CUR) if part else 0, len(part))
    while part:
        part = part[stream.write(part) :]
    return span


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LimitError(
            f"Cannot keep the rows in the temporary folder {tempfile.gettempdir()!r}: {error.strerror or error}. "
            "Make room there, or name a folder on a larger disk in the environment variable TMPDIR."
        ) from error
