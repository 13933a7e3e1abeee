"""Text for a standard output that is not UTF-8, such as a script's output sent to a file on Windows."""

import codecs
import sys
import unicodedata

_PLAIN_SIGNS = {"²": "2", "³": "3", "×": "x", "−": "-", "≤": "<=", "≥": ">=", "≠": "!="}
"""Those that our own labels use."""


def _encoding() -> str:
    return getattr(sys.stdout, "encoding", None) or "utf-8"


def console_is_unicode() -> bool:
    return codecs.lookup(_encoding()).name.startswith("utf")


def printable(text: str) -> str:
    """The text in characters that standard output can encode: ² becomes 2, and others their escape codes."""
    if text.isascii() or console_is_unicode():
        return text
    encoding = _encoding()
    # Code pages have whole accented letters, and no combining accents.
    text = unicodedata.normalize("NFC", text)
    for sign, plain in _PLAIN_SIGNS.items():
        if not sign.encode(encoding, "ignore"):
            text = text.replace(sign, plain)
    return text.encode(encoding, "backslashreplace").decode(encoding)
