"""Choosing a file's reader by the ending of its name."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from polytome.errors import DataError, LimitError, PolytomeError, nearest
from polytome.readers.fields import Contents
from polytome.readers.formats.archives import byte_blocks, first_bytes, inner_name, is_packed
from polytome.readers.formats.arrow_tables import FeatherFile, JsonLinesFile
from polytome.readers.formats.base import FileSource, reading
from polytome.readers.formats.delimited.file import CsvFile
from polytome.readers.formats.labelled import LabelledFile
from polytome.readers.formats.parquet import ParquetFile
from polytome.readers.formats.r_data import RFile
from polytome.readers.formats.signatures import require_named_kind
from polytome.readers.formats.workbook import Workbook
from polytome.readers.options import AS_FOUND, ReadOptions

_ENDINGS: dict[type[FileSource], tuple[str, ...]] = {
    ParquetFile: (".parquet", ".pq"),
    Workbook: (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    LabelledFile: (".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"),
    RFile: (".rds", ".rda", ".rdata"),
    FeatherFile: (".feather", ".arrow"),
    JsonLinesFile: (".jsonl", ".ndjson", ".json"),
}
_UNREADABLE = (".pkl", ".pickle", ".pdf", ".docx")
_ARCHIVES_OF_MANY = (".tar", ".tgz", ".7z", ".rar")


def reader_for(path: Path) -> type[FileSource]:
    """Any ending that is not known means delimited text."""
    with reading(path):
        name = Path(inner_name(path))
    ending = name.suffix.lower()
    if ending in _UNREADABLE:
        raise DataError(f"Cannot read {ending} files. Save {str(path)!r} as CSV or Parquet, or pass a data frame.")
    if ending in _ARCHIVES_OF_MANY or is_packed(name):
        raise DataError(f"Cannot read {str(path)!r}, which is packed as {ending}. Unpack it first.")
    return next((reader for reader, endings in _ENDINGS.items() if ending in endings), CsvFile)


def open_file(path: str | os.PathLike[str], options: ReadOptions = AS_FOUND) -> FileSource:
    """The source for one file. Its column names are read, and its rows are not."""
    file = Path(path).expanduser()
    with reading(file):
        _require_file(file)
        reader = reader_for(file)
        options.require_among(reader.accepts, f"a file like {file.name!r}")
        require_named_kind(file, inner_name(file), first_bytes(file))
    # Text is unpacked as it is read. The libraries of the other formats need a file.
    if is_packed(file) and reader is not CsvFile:
        return _Unpacked(file, options)
    return reader(file, options)


def _require_file(file: Path) -> None:
    if file.is_file():
        return
    if file.exists():
        raise DataError(f"{str(file)!r} is a folder or a pipe. Give the path of a file.")
    alike = sorted(other.name for other in file.parent.iterdir()) if file.parent.is_dir() else []
    meant = nearest(file.name, alike)
    advice = "Check the path." if meant is None else f"Did you mean {meant!r}?"
    raise DataError(f"There is no file {str(file)!r}. {advice}")


class _Unpacked(FileSource):
    """A packed file, read from a private copy that lasts as long as this source."""

    def _open(self) -> tuple[str, ...]:
        folder = tempfile.mkdtemp(prefix="polytome-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        # The name within an archive is never used as a path.
        self.copy = Path(folder, "table").with_suffix(Path(inner_name(self.path)).suffix)
        with self.copy.open("wb", buffering=0) as stream:
            for block in byte_blocks(self.path):
                try:
                    stream.write(block.content)
                except OSError as error:
                    raise LimitError(
                        f"Cannot unpack {str(self.path)!r} in {tempfile.gettempdir()!r}: {error.strerror}. "
                        "Make room there, or unpack it elsewhere first."
                    ) from error
        with self._under_own_name():
            self.source = reader_for(self.path)(self.copy, self.options)
        return self.source.names

    def _fetch(self, positions: list[int]) -> Contents:
        with self._under_own_name():
            return self.source.fetch(positions)

    def cells_per_column(self) -> int:
        return self.source.cells_per_column()

    @contextmanager
    def _under_own_name(self) -> Iterator[None]:
        try:
            yield
        except PolytomeError as error:
            raise type(error)(str(error).replace(repr(str(self.copy)), repr(str(self.path)))) from error
