"""Data files and model files, as the commands name them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from polytome.errors import OptionError
from polytome.readers.paths import find_files

if TYPE_CHECKING:
    from polytome.readers.formats.base import FileSource

Files = Annotated[str, Parameter(name="FILE", help="Data: a file, or several files, a pattern or a folder.")]
ModelFile = Annotated[str, Parameter(name="MODEL", help="A model file, from `fit --save`.")]


@Parameter(name="*", group=Group("Reading the data", sort_key=8))
@dataclass(frozen=True, kw_only=True)
class Reading:
    sheet: Annotated[str | None, Parameter(help="A workbook's sheet: its name, or its position from 0.")] = None
    encoding: Annotated[str | None, Parameter(help="For text that is not UTF-8, UTF-16 or Windows-1252.")] = None
    separator: Annotated[str | None, Parameter(help="The character between fields, or `tab`.")] = None
    decimal: Annotated[str | None, Parameter(help="The decimal mark: `.` or `,`.")] = None
    missing: Annotated[
        list[str] | None,
        Parameter(help="A text that means missing, in place of the usual ones. Repeatable.", allow_leading_hyphen=True),
    ] = None
    header_row: Annotated[int | None, Parameter(help="The row with the column names, counting from 1.")] = None
    skip_footer: Annotated[int | None, Parameter(help="How many rows at the end are not data.")] = None
    catalog: Annotated[str | None, Parameter(help="The .sas7bcat file with a SAS file's value labels.")] = None
    memory: Annotated[str | None, Parameter(help="The size, such as `4GB`, above which files are streamed.")] = None
    scheduler: Annotated[
        str | None, Parameter(help="The address of a Dask scheduler whose workers read the files.")
    ] = None

    @property
    def layout_options(self) -> dict[str, Any]:
        """Those that were given, of the options that say how one file is laid out."""
        names = (field.name for field in fields(self) if field.name not in ("memory", "scheduler"))
        given = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if self.separator in ("tab", "\\t"):
            given["separator"] = "\t"
        return given

    def one_file(self, files: Sequence[str]) -> FileSource:
        """The file that the layout options describe."""
        from polytome.readers.options import ReadOptions
        from polytome.readers.read import open_file

        options, (path, *others) = self.layout_options, find_files(files)
        if others or self.memory or self.scheduler:
            raise OptionError(
                f"--{next(iter(options)).replace('_', '-')} is for one file that is read whole. Leave it out, or give "
                "one file and neither --memory nor --scheduler."
            )
        if self.sheet and self.sheet.isdecimal():
            from fastexcel import FastExcelError, read_excel

            from polytome.readers.formats.base import reading

            # A sheet may be named after a year.
            with reading(path, FastExcelError):
                options["sheet"] = self.sheet if self.sheet in read_excel(path).sheet_names else int(self.sheet)
        return open_file(path, ReadOptions(**options))

    @contextmanager
    def opened(self, files: Sequence[str]) -> Iterator[Any]:
        """The files as data for any function, or None if there are none."""
        from polytome.readers.load import files_on_cluster, open_data

        if not files:
            if self != Reading():
                raise OptionError("An option for reading data is given, but no data. Name the file after the model.")
            yield None
        elif self.layout_options:
            yield self.one_file(files)
        elif self.scheduler:
            with files_on_cluster(files, self.scheduler) as source:
                yield source
        else:
            yield open_data(list(files))

    def paths(self, files: Sequence[str]) -> list[Path]:
        """Every file that will be read."""
        return [*(find_files(files) if files else ()), *([Path(self.catalog)] if self.catalog else ())]


AS_FOUND = Reading()


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | Path]) -> None:
    """Refuse, before any long work, a path that cannot be written or that leads to an input."""
    protected = {_identity(Path(path).expanduser()) for path in inputs} - {None}
    seen = set()
    for name in (name for name in outputs if name is not None):
        path = Path(os.path.realpath(Path(name).expanduser()))
        if _identity(path) in protected:
            raise OptionError(f"{name!r} is one of the input files, which are never overwritten. Choose another name.")
        if path in seen:
            raise OptionError(f"Two results would be written to {name!r}. Give each a name of its own.")
        if path.exists() and not path.is_file():
            raise OptionError(f"Cannot write {name!r}: it is a folder or a device. Give a file's name.")
        if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise OptionError(f"Cannot write {name!r}: its folder does not exist, or may not be written to.")
        seen.add(path)


def _identity(path: Path) -> tuple[int, int] | None:
    """It is the same for every link to a file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def require_ending(name: str | None, endings: Sequence[str]) -> None:
    if name is not None and not name.lower().endswith(tuple(endings)):
        raise OptionError(f"Cannot tell the format of {name!r}. End its name with one of: {' '.join(endings)}")
