"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from polytome.errors import PolytomeError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty temporary file with the same ending, which takes the place of `path` if the block succeeds."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    temporary = target.with_name(f".{os.urandom(6).hex()}{''.join(target.suffixes[-2:])}")
    try:
        if target.exists() and not target.is_file():
            raise PolytomeError(f"Cannot write {os.fspath(path)!r}: it is a folder or a device. Give a file's name.")
        temporary.touch(exist_ok=False)
        if target.exists():
            # Before any content, so that a private file's replacement is never readable by others.
            shutil.copymode(target, temporary)
        yield temporary
        temporary.replace(target)
    except OSError as error:
        raise PolytomeError(
            f"Cannot write {os.fspath(path)!r}: {error.strerror or error}. "
            "Check that the folder exists, may be written to and has room."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()
