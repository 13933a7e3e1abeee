"""The options that say how data are read."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

from polytome.data.columns import label_of
from polytome.errors import OptionError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `read`. None leaves the matter to the file."""

    sheet: str | int | None = None
    """A workbook's sheet, by name or by position from 0."""
    encoding: str | None = None
    """For text that is not UTF-8, UTF-16 or Windows-1252."""
    separator: str | None = None
    """The character between fields, or "tab"."""
    decimal: str | None = None
    """The decimal mark, "." or ",". The other mark then separates thousands."""
    missing: Sequence[str | float] | None = None
    """The values that mean missing in every column, in place of the usual ones. It applies to frames too."""
    header_row: int | None = None
    """The row that holds the column names, counting from 1."""
    skip_rows: int | None = None
    """How many rows under the column names are not data."""
    skip_footer: int | None = None
    """How many rows at the end are not data."""
    catalog: str | os.PathLike[str] | None = None
    """The .sas7bcat file with a SAS file's value labels."""

    def __post_init__(self) -> None:
        # Values are reduced to plain ones, so that equal options compare equal and can be saved.
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.missing is not None:
            several = isinstance(self.missing, Iterable) and not isinstance(self.missing, str)
            object.__setattr__(self, "missing", tuple(map(label_of, self.missing if several else [self.missing])))
        if isinstance(self.catalog, os.PathLike):
            object.__setattr__(self, "catalog", os.fspath(self.catalog))
        self._check_text()

    def _check_text(self) -> None:
        mark = self.separator
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n'):
            raise OptionError(
                f"separator={mark!r} is not available. Give one character, such as ';' or '\\t'.", "separator"
            )
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise OptionError(
                f"encoding={self.encoding!r} is not known. Give a name such as 'cp1250'.", "encoding"
            ) from None

    @property
    def missing_texts(self) -> tuple[str, ...] | None:
        """`missing`, with its numbers spelt as text."""
        return None if self.missing is None else tuple(map(label_of, self.missing))

    @property
    def given(self) -> list[str]:
        """The names of the options that are set."""
        return [field.name for field in fields(self) if getattr(self, field.name) is not None]

    def require_among(self, accepted: Sequence[str], data: str) -> None:
        """Refuse an option that does not apply to these data. `missing` applies to all."""
        for name in self.given:
            if name != "missing" and name not in accepted:
                raise OptionError(f"{name}= does not apply to {data}. Leave it out.")


AS_FOUND = ReadOptions()
"""No option set."""
