"""What every file reader has in common."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from polytome.data.columns import DataTable
from polytome.data.names import position_of
from polytome.errors import DataError, PolytomeError
from polytome.readers.cells.across_chunks import Piece
from polytome.readers.cells.notation import Notation
from polytome.readers.fields import Contents
from polytome.readers.missing import field_without_codes
from polytome.readers.options import ReadOptions
from polytome.readers.source import Source

_CELL_BYTES = 5
"""A guess at the size of a cell in a file that does not say how many rows it has."""


class NoRowsError(DataError):
    """A file holds only its header, which does no harm among other files."""


class FileSource(Source):
    """A file whose column names are known, and whose columns are read when they are asked for."""

    accepts: tuple[str, ...] = ()
    """The options that apply to this kind of file, besides `missing`."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.options = options
        with reading(path):
            self.names = self._open()

    @abstractmethod
    def _open(self) -> tuple[str, ...]:
        """Work out the file's layout, and return its column names."""

    @abstractmethod
    def _fetch(self, positions: list[int]) -> Contents:
        """Read the columns at these positions, which are ascending and at least one."""

    def fetch(self, positions: Sequence[int]) -> Contents:
        with reading(self.path):
            contents = self._fetch(sorted(set(positions)) or [0])
        if codes := self.options.missing_texts:
            fields = contents.fields.items()
            blanked = {place: field_without_codes(self.names[place], field, codes) for place, field in fields}
            return replace(contents, fields=blanked)
        return contents

    def load(self, names: Sequence[str]) -> DataTable:
        positions = {name: position_of(name, self.names) for name in names}
        return self.fetch(list(positions.values())).table(positions)

    def cells_per_column(self) -> int:
        """Roughly how many rows there are, without reading them."""
        with reading(self.path):
            return self.path.stat().st_size // (_CELL_BYTES * max(len(self.names), 1))


class Batch(NamedTuple):
    """Consecutive rows of a file, and what has been learnt of the file up to their end."""

    rows: pa.Table
    notes: tuple[str, ...] = ()
    last_labels: Sequence[pa.ChunkedArray] = ()
    """The last cells of the columns in which a row of totals would be named."""


class StreamedFile(FileSource):
    """A file that can be read in batches. It is picklable, so that Dask's workers can read it."""

    schema: pa.Schema
    """The types of the columns in its batches."""
    notation = Notation(".")

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.location = path.absolute()
        """Unlike `path`, which is for messages, it outlives a change of folder."""
        super().__init__(path, options)

    @abstractmethod
    def row_groups(self) -> list[int]:
        """The number of rows, or an estimate of it, in each part that can be read on its own."""

    @abstractmethod
    def holds_numbers(self, position: int) -> bool:
        """Whether a column is likely to be read as numbers."""

    @abstractmethod
    def batches(self, positions: Sequence[int], rows: int | None, groups: range | None = None) -> Iterator[Batch]:
        """These columns as they are stored, in at least one batch. Their size is near `rows`, if the format allows."""

    @abstractmethod
    def piece(self, batch: Batch, positions: Mapping[str, int], notation: Notation) -> Piece:
        """Prepare a batch, whose columns are named by their positions, for types to be settled over all batches."""


@contextmanager
def reading(path: Path, *library_errors: type[Exception]) -> Iterator[None]:
    """Turn a failure to read into a DataError that names the file."""
    failures: tuple[type[Exception], ...] = (OSError, EOFError, pa.ArrowException, *library_errors)
    try:
        yield
    except PolytomeError:
        raise
    except UnicodeError as error:
        raise DataError(f"Cannot read {str(path)!r}: {error}. Name its encoding, as in encoding='cp1250'.") from error
    except failures as error:
        reason = (getattr(error, "strerror", None) or str(error)).partition("\n")[0].rstrip(".")
        raise DataError(
            f"Cannot read {str(path)!r}: {reason}. Check that it is whole, and of the kind that its name says."
        ) from error
