"""The limit on how far a compressed file, a workbook or an R file may expand when it is read."""

from pathlib import Path

from polytome.errors import LimitError

ALWAYS_ALLOWED = 256 * 2**20
"""Bytes to which any file may expand."""
MOST_TIMES = 200
"""A larger content may be so many times the file's size. Real tables shrink to a tenth or a fiftieth."""


def most_bytes(path: Path, bytes_read: int | None = None) -> int:
    return max(ALWAYS_ALLOWED, MOST_TIMES * (bytes_read or path.stat().st_size))


def require_expansion_within_limit(path: Path, expanded_bytes: float, bytes_read: int | None = None) -> None:
    """`bytes_read` says that only so much of the file has been expanded so far."""
    if expanded_bytes > most_bytes(path, bytes_read):
        raise LimitError(
            f"{str(path)!r} expands to more than {ALWAYS_ALLOWED // 2**20} MB and more than {MOST_TIMES} times its own "
            "size, which is the limit. Save its table as plain CSV or Parquet."
        )
