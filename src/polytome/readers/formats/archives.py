"""Compressed files, and zip archives that hold one table."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple, Protocol

import pyarrow as pa

from polytome.errors import DataError, listing
from polytome.readers.formats.expansion import MOST_TIMES, require_expansion_within_limit

BLOCK_BYTES = 1 << 21
"""Each block costs a call of the parser, and several are in memory at once."""
_HEAD_BYTES = 1024
_USUAL_LINE_BYTES = 1 << 14
_TELLING_BYTES = 1 << 18
"""Once so much of a packed file is read, it shows how far it expands."""
_NOTES = (".md", ".pdf", ".doc", ".docx", ".rtf", ".htm", ".html", ".do", ".sps", ".sas", ".r")
"""Endings of the files that often lie beside a table in an archive."""
_NOTES_OR_TABLES = (".txt", "")
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class _Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


DECOMPRESSORS: dict[str, Callable[[BinaryIO], _Readable]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}


class ByteBlock(NamedTuple):
    content: bytes
    stored_so_far: int
    """How many of the file's own bytes had been read by the end of this block."""


class _ToLineEnds:
    """Reads on to the end of a line, if one is near, which saves copying each block of text to cut it there."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file

    def read(self, size: int, /) -> bytes:
        start = self.file.tell()
        self.file.seek(start + size)
        rest_of_line = self.file.readline(_USUAL_LINE_BYTES)
        self.file.seek(start)
        return self.file.read(size + len(rest_of_line))


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in (*DECOMPRESSORS, ".zip")


def inner_name(path: Path) -> str:
    """The name of the table that a file holds, whose ending gives the format."""
    if path.suffix.lower() == ".zip":
        with _unpacking(path), zipfile.ZipFile(path) as archive:
            return PurePosixPath(_only_table(archive, path).filename.replace("\\", "/")).name
    return path.stem if is_packed(path) else path.name


def byte_blocks(path: Path) -> Generator[ByteBlock, None, None]:
    """A file's bytes, unpacked if its name says that they are packed."""
    ending = path.suffix.lower()
    with ExitStack() as opened:
        stored = opened.enter_context(path.open("rb"))
        opened.enter_context(_unpacking(path))
        stream: _Readable = _ToLineEnds(stored)
        if ending == ".zip":
            archive = opened.enter_context(zipfile.ZipFile(stored))
            stream = opened.enter_context(archive.open(_only_table(archive, path)))
        elif ending in DECOMPRESSORS:
            stream = DECOMPRESSORS[ending](stored)
        size = 0
        while content := stream.read(BLOCK_BYTES):
            size += len(content)
            require_expansion_within_limit(path, size, stored.tell())
            yield ByteBlock(content, stored.tell())


def first_bytes(path: Path) -> bytes:
    """The start of a file's content. One that expands too far is refused now, before time is spent on its rows."""
    if not is_packed(path):
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    head = b""
    size = 0
    with closing(byte_blocks(path)) as blocks:
        for content, stored in blocks:
            head = head or content[:_HEAD_BYTES]
            size += len(content)
            if stored > _TELLING_BYTES and size <= MOST_TIMES * stored:
                break
    return head


def _only_table(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    # macOS adds hidden files of its own.
    files = [entry for entry in archive.infolist() if not entry.is_dir()]
    files = [entry for entry in files if not PurePosixPath(entry.filename).name.startswith(".")]
    tables = files
    for endings in (_NOTES, _NOTES_OR_TABLES):
        tables = [entry for entry in tables if PurePosixPath(entry.filename).suffix.lower() not in endings] or tables
    if not tables:
        raise DataError(f"{str(path)!r} holds no file. Check how it was saved.")
    if len(tables) > 1:
        names = listing(entry.filename for entry in tables)
        raise DataError(f"{str(path)!r} holds {len(tables):,} files: {names}. Unpack it, and give those that you want.")
    [table] = tables
    if table.flag_bits & 1:
        raise DataError(f"{str(path)!r} is protected by a password. Unpack it first.")
    require_expansion_within_limit(path, table.file_size)
    return table


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise DataError(f"Cannot unpack {str(path)!r}: {str(error).lower()}. Unpack it first.") from error
    except _DAMAGE as error:
        # An error with a number is the system's, and says nothing of the contents.
        if not is_packed(path) or getattr(error, "errno", None):
            raise
        raise DataError(
            f"Cannot unpack {str(path)!r}: it is cut short or damaged, or is no {path.suffix} file ({error}). "
            "Copy or download it again, or correct the ending of its name."
        ) from error
