"""Bytes to text."""

from charset_normalizer import from_bytes

_USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def encoding_of(sample: bytes) -> str:
    """The first of the usual encodings that the sample can be in. A table is no prose, so its oddness is no guide."""
    matches = from_bytes(sample, cp_isolation=_USUAL_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    if not matches:
        raise UnicodeError("it is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark")
    return min((name for match in matches for name in match.could_be_from_charset), key=_USUAL_ENCODINGS.index)
