"""The limit on how far a workbook or an R file may expand when it is read."""

from pathlib import Path

from polytome.errors import LimitError

ALWAYS_ALLOWED = 256 * 2**20
"""Bytes to which any file may expand."""
MOST_TIMES = 200
"""A larger content may be so many times the file's size. Real tables shrink to a tenth or a fiftieth."""


def most_bytes(path: Path) -> int:
    return max(ALWAYS_ALLOWED, MOST_TIMES * path.stat().st_size)


def require_expansion_within_limit(path: Path, expanded_bytes: float) -> None:
    if expanded_bytes > most_bytes(path):
        raise LimitError(
            f"{str(path)!r} expands to more than {ALWAYS_ALLOWED // 2**20} MB and more than {MOST_TIMES} times its own "
            "size, which is the limit. Save its table as CSV or Parquet."
        )
