"""The objects in an R file, as the library rdata parses them.

rdata's own conversion to pandas drops the labels of columns, and fails as a whole on any object that it does not know.
"""

import bz2
import gzip
import lzma
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from io import BufferedIOBase
from pathlib import Path

import numpy as np
import pyarrow as pa
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RData, RObject, RObjectInfo, RObjectType, parse_data

from polytome.arrays import Array, Floats
from polytome.errors import DataError, PolytomeError
from polytome.readers.formats.expansion import most_bytes, require_expansion_within_limit
from polytome.readers.formats.signatures import damaged

_DECOMPRESSORS: dict[bytes, Callable[[Path], BufferedIOBase | pa.NativeFile]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
    b"\x28\xb5": lambda path: pa.input_stream(path, "zstd"),
}
"""By a file's first two bytes."""
_STARTS = (b"RDX", b"RDA", b"RDB", b"X\n", b"A\n", b"A\r\n", b"B\n")
_SEQUENCES = (b"compact_intseq", b"compact_realseq")
"""R stores 1:n as three numbers, of which the first is the length."""
_NUMBER_BYTES = 8
_DECLARES_ENCODING = CharFlags.UTF8 | CharFlags.LATIN1 | CharFlags.ASCII


@dataclass(frozen=True)
class RValue:
    """A vector or a list, with its attributes."""

    node: RObject
    encoding: str
    """Of the text that does not declare its own."""

    @cached_property
    def attributes(self) -> dict[str, "RValue"]:
        return _named_values(self.node.attributes, self.encoding)

    @property
    def storage(self) -> str:
        """R's name for how it is stored, such as INT, REAL, LGL, STR or VEC."""
        return str(self.node.info.type.name)

    def __len__(self) -> int:
        return len(self.node.value)

    def elements(self) -> list["RValue"]:
        return [RValue(node, self.encoding) for node in self.node.value]

    def array(self) -> Array:
        """Masked where an integer or a logical is NA."""
        return self.node.value

    def numbers(self) -> Floats:
        numbers = np.ma.filled(self.array().astype(np.float64), np.nan)
        # R's NA is a signalling NaN, on which NumPy's arithmetic would warn.
        return np.where(np.isnan(numbers), np.nan, numbers)

    def texts(self) -> list[str | None]:
        return [_text(node, self.encoding) for node in self.node.value]

    def text_attribute(self, name: str) -> list[str]:
        """Empty if there is no such attribute, or if it is not text."""
        attribute = self.attributes.get(name)
        if attribute is None or attribute.storage != "STR":
            return []
        return ["NA" if text is None else text for text in attribute.texts()]


def objects_in(path: Path, encoding: str | None) -> dict[str, RValue]:
    """By name. The one object of an .rds file has the name of the file."""
    parsed = _parsed(path)
    encoding = encoding or parsed.extra.encoding or "utf-8"
    if parsed.object.info.type in (RObjectType.LIST, RObjectType.NILVALUE):
        return _named_values(parsed.object, encoding)
    return {path.stem: RValue(parsed.object, encoding)}


def _named_values(pairs: RObject | None, encoding: str) -> dict[str, RValue]:
    """The contents of one of R's linked lists."""
    found = {}
    while pairs is not None and pairs.info.type is RObjectType.LIST:
        if pairs.tag is not None:
            symbol = pairs.tag.referenced_object or pairs.tag
            found[_text(symbol.value, encoding) or ""] = RValue(pairs.value[0], encoding)
        pairs = pairs.value[1]
    return found


def _text(node: RObject, encoding: str) -> str | None:
    if node.value is None:
        return None
    if node.info.gp & _DECLARES_ENCODING:
        encoding = "cp1252" if node.info.gp & CharFlags.LATIN1 else "utf-8"
    return str(node.value.decode(encoding))


def _parsed(path: Path) -> RData:
    content = _expanded(path)
    if not content.startswith(_STARTS):
        raise DataError(f"Cannot read {str(path)!r}: R did not write it. Give it the ending of its own kind.")
    sequences = {name: _within_limit(name, path) for name in _SEQUENCES}
    try:
        with warnings.catch_warnings():
            # They are about the file's ending, which does not matter.
            warnings.simplefilter("ignore", UserWarning)
            return parse_data(content, altrep_constructor_dict={**DEFAULT_ALTREP_MAP, **sequences})
    except (PolytomeError, MemoryError):
        raise
    except Exception as error:  # The parser has no error of its own.
        raise DataError(
            f"Cannot read {str(path)!r}: it is damaged, or holds a kind of object that only R can read. "
            "In R, save the data frame by itself with saveRDS."
        ) from error


def _expanded(path: Path) -> bytes:
    with path.open("rb") as file:
        decompressor = _DECOMPRESSORS.get(file.read(2))
    if decompressor is None:
        return path.read_bytes()
    try:
        with decompressor(path) as stream:
            content = stream.read(most_bytes(path) + 1)
    except (zlib.error, lzma.LZMAError, EOFError) as error:
        raise damaged(path) from error
    require_expansion_within_limit(path, len(content))
    return content


def _within_limit(name: bytes, path: Path) -> Callable[[RObject], tuple[RObjectInfo, Array]]:
    expanded_bytes = 0

    def expand(state: RObject) -> tuple[RObjectInfo, Array]:
        nonlocal expanded_bytes
        expanded_bytes += state.value[0] * _NUMBER_BYTES
        require_expansion_within_limit(path, expanded_bytes)
        return DEFAULT_ALTREP_MAP[name](state)

    return expand
