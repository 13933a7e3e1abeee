"""Bytes to text. All that follows sees UTF-8."""

import codecs
import logging
import re
from collections.abc import Iterator
from pathlib import Path

from polytome.errors import DataError
from polytome.readers.formats.archives import byte_blocks

UNDECODED = "\uffff"
"""Stands for bytes that are not in the file's encoding, so that they stop only a fit that uses their column."""
MARK_UNDECODED = "polytome.mark"
codecs.register_error(MARK_UNDECODED, lambda error: (UNDECODED, getattr(error, "end", 0)))
# Our own error says what the library would otherwise print.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())

_USUAL_ENCODINGS = ("utf-8", "windows-1252")
"""Besides UTF-16 and UTF-32, which a byte-order mark shows."""
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a]")
_HEAD_BYTES, _MANY_CONTROLS = 4096, 10
"""So many different control characters in so many first bytes show a binary file."""
_PAST_ASCII = re.compile(rb"[\x80-\xff][^\r\n]*")


class DecodedText:
    """One reading of a file, as blocks of UTF-8."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self.encoding = encoding
        """None while the user has named none and all text has been ASCII, which reads the same in each."""

    def __iter__(self) -> Iterator[bytes]:
        decoder = None
        blocks = (block.content for block in byte_blocks(self.path))
        for number, block in enumerate(blocks):
            if self.encoding is None and not block.isascii():
                # The block may end within the line, and even within the character, that shows the encoding.
                if next(_PAST_ASCII.finditer(block)).end() == len(block):
                    block += next(blocks, b"")
                self.encoding = self._encoding_of(block)
            # UTF-8 passes unseen, as Arrow checks the columns that it reads much faster.
            if not self._is_utf8:
                decoder = decoder or codecs.getincrementaldecoder(str(self.encoding))(MARK_UNDECODED)
                block = decoder.decode(block).encode()
            if not number:
                block = block.removeprefix(codecs.BOM_UTF8)
                self._refuse_binary(block)
            yield block
        if decoder is not None:
            yield decoder.decode(b"", final=True).encode()

    @property
    def _is_utf8(self) -> bool:
        return self.encoding is None or codecs.lookup(self.encoding).name.startswith("utf-8")

    @property
    def notes(self) -> tuple[str, ...]:
        return () if self._is_utf8 else (f"The text was read in the encoding {self.encoding}.",)

    def _encoding_of(self, block: bytes) -> str:
        """Judged by the first line that goes past ASCII, so that it does not depend on where the blocks are cut."""
        from bs4.dammit import UnicodeDammit

        line = next(_PAST_ASCII.finditer(block))[0]
        # UTF-16 and UTF-32 come in twos and fours of bytes, and the end of the line may have split one.
        text = UnicodeDammit(line + bytes(-len(line) % 4 + 4), user_encodings=list(_USUAL_ENCODINGS))
        encoding = text.original_encoding or ""
        if not encoding.startswith((*_USUAL_ENCODINGS, "utf-16", "utf-32")) or text.contains_replacement_characters:
            self._refuse_binary(block)
            raise UnicodeError("it is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark")
        return encoding

    def _refuse_binary(self, start: bytes) -> None:
        """Text has a stray control character at most, and no zero byte among its column names."""
        head = start[:_HEAD_BYTES]
        if not re.match(rb"[^\r\n]*\0", head) and len(set(_CONTROL.findall(head))) < _MANY_CONTROLS:
            return
        if re.match(rb"([^\0]\0){4}|(\0[^\0]){4}", start):
            order = "be" if start.startswith(b"\0") else "le"
            raise DataError(f"Cannot read {str(self.path)!r}: it seems to be UTF-16. Give encoding='utf-16-{order}'.")
        raise DataError(
            f"Cannot read {str(self.path)!r}: it is no text. Check that it is whole, and that the ending of its name "
            "gives its format."
        )
