"""What every file reader has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from polytome.data.columns import Categorical, Column, Numeric, Table
from polytome.data.convert import from_arrow
from polytome.data.names import position_of
from polytome.errors import DataError, PolytomeError
from polytome.readers.options import ReadOptions

_CELL_BYTES = 5


@dataclass(frozen=True)
class Field:
    """One column of a file."""

    content: Any
    """A Column, or an Arrow array of a type that only a frame holds as it is, such as dates."""
    notes: tuple[str, ...] = ()
    label: str | None = None

    def column(self, name: str) -> Column:
        return self.content if isinstance(self.content, Numeric | Categorical) else from_arrow(name, self.content)


@dataclass(frozen=True)
class Contents:
    fields: Mapping[int, Field]
    """By position in the file."""
    rows: int
    notes: tuple[str, ...] = field(default=())
    """About the whole file."""

    def table(self, positions: Mapping[str, int]) -> Table:
        fields = {name: self.fields[position] for name, position in positions.items()}
        notes = [*self.notes, *(note for field in fields.values() for note in field.notes)]
        return Table(
            {name: field.column(name) for name, field in fields.items()},
            self.rows,
            variable_labels={name: field.label for name, field in fields.items() if field.label},
            notes=tuple(dict.fromkeys(notes)),
        )


class FileSource(ABC):
    """A file whose column names are known, and whose columns are read when they are asked for."""

    accepts: tuple[str, ...] = ()
    """The options that apply to this kind of file."""
    streams = False
    """Whether it can be read in pieces."""
    names: tuple[str, ...]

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
            return self._fetch(sorted(set(positions)) or [0])

    def load(self, names: Sequence[str]) -> Table:
        positions = {name: position_of(name, self.names) for name in names}
        return self.fetch(list(positions.values())).table(positions)

    def cells_per_column(self) -> int:
        """Roughly how many rows there are, without reading them."""
        with reading(self.path):
            return self.path.stat().st_size // (_CELL_BYTES * max(len(self.names), 1))


@contextmanager
def reading(path: Path, *library_errors: type[Exception]) -> Iterator[None]:
    """Turn a failure to read into a DataError that names the file."""
    failures: tuple[type[Exception], ...] = (OSError, EOFError, pa.ArrowException, *library_errors)
    try:
        yield
    except PolytomeError:
        raise
    except UnicodeError as error:
        raise DataError(
            f"Cannot read {str(path)!r}: {error}. Name its encoding, as in pt.read(path, encoding='cp1250')."
        ) from error
    except failures as error:
        reason = (getattr(error, "strerror", None) or str(error)).partition("\n")[0].rstrip(".")
        raise DataError(
            f"Cannot read {str(path)!r}: {reason}. Check that it is whole, and of the kind that its name says."
        ) from error
