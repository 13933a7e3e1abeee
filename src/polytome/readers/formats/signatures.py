"""Telling from its first bytes that a file is empty, or is not what its name says."""

import re
from pathlib import Path
from typing import NamedTuple

from polytome.errors import DataError


class _Kind(NamedTuple):
    start: bytes
    """A pattern for the first bytes."""
    name: str
    endings: tuple[str, ...] = ()
    """Those under which it can be read, the usual one first."""


_ZIPPED_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".ods")
_R_ENDINGS = (".rds", ".rdata", ".rda")
_JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
_KINDS = (
    _Kind(rb"PK\x03\x04.*opendocument\.spreadsheet", "an OpenDocument workbook", (".ods",)),
    _Kind(rb"PK\x03\x04", "an Excel workbook or another zip archive", (*_ZIPPED_WORKBOOKS, ".zip")),
    _Kind(rb"\xd0\xcf\x11\xe0", "an old Excel workbook, or an Office file with a password", (".xls",)),
    _Kind(rb"PAR1\x15", "a Parquet file", (".parquet", ".pq")),
    _Kind(rb"ARROW1\0", "a Feather file", (".feather", ".arrow")),
    _Kind(rb"<stata_dta>", "a Stata file", (".dta",)),
    _Kind(rb"\$FL[23]@", "an SPSS file", (".sav", ".zsav")),
    _Kind(rb"\0{12}\xc2\xea\x81\x60", "a SAS file", (".sas7bdat",)),
    _Kind(rb"HEADER RECORD\*{7}LIB", "a SAS transport file", (".xpt",)),
    _Kind(rb"RD[XA][23]\r?\n|X\n\0\0\0", "an R file", _R_ENDINGS),
    _Kind(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"[^"\n]*"\s*:', "JSON", _JSON_ENDINGS),
    # R compresses its own files.
    _Kind(rb"\x1f\x8b\x08", "compressed with gzip", (".gz", *_R_ENDINGS)),
    _Kind(rb"BZh[1-9]1AY", "compressed with bzip2", (".bz2", *_R_ENDINGS)),
    _Kind(rb"\xfd7zXZ", "compressed with xz", (".xz", *_R_ENDINGS)),
    _Kind(rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", (".zst", *_R_ENDINGS)),
    _Kind(rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[ \0]", "a 7z, RAR or tar archive"),
    _Kind(rb"FEA1\0*[\0-\x08]", "a Feather file of the retired version 1"),
    _Kind(rb"\*\*COMPRESSED\*\*", "a file from SAS's PROC CPORT, which only SAS reads"),
    _Kind(rb"\0{12}\xc2\xea\x81\x63", "a SAS catalog, which goes in catalog="),
    _Kind(rb"%PDF-", "a PDF document"),
    _Kind(rb"SQLite format 3\0", "an SQLite database"),
    _Kind(rb"\x89HDF", "an HDF5 file"),
    _Kind(rb"\x80[\x04\x05]\x95", "a Python pickle"),
    _Kind(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|table|\?xml)[\s>]", "a web page or an XML document"),
)
_NEVER_TEXT = (
    *_ZIPPED_WORKBOOKS,
    ".xls",
    ".parquet",
    ".pq",
    ".feather",
    ".arrow",
    ".dta",
    ".sav",
    ".zsav",
    ".sas7bdat",
)


def require_named_kind(path: Path, name: str, head: bytes) -> None:
    """Refuse a file whose first bytes belie the ending of its `name`, and say what it is. Both are as unpacked."""
    if not head:
        raise DataError(f"{str(path)!r} is empty. Save or download it again.")
    ending = Path(name).suffix.lower()
    kind = next((kind for kind in _KINDS if re.match(kind.start, head, re.DOTALL)), None)
    if kind is None:
        if ending in _NEVER_TEXT and b"\n" in head and b"\0" not in head:
            raise _refusal(path, _Kind(b"", "plain text", (".csv",)))
    elif ending not in kind.endings:
        raise _refusal(path, kind)


def damaged(path: Path) -> DataError:
    return DataError(f"Cannot read {str(path)!r}: it is damaged or cut short. Save or download it again.")


def _refusal(path: Path, kind: _Kind) -> DataError:
    if not kind.endings:
        return DataError(f"Cannot read {str(path)!r}: it is {kind.name}. Save its table as CSV or Parquet.")
    return DataError(
        f"Cannot read {str(path)!r}: despite its name, it is {kind.name}. "
        f"Give it its own ending, such as {kind.endings[0]}, or save its table as CSV."
    )
