"""The files that a path, pattern, folder or list stands for."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path, PurePath
from urllib.parse import unquote

from polytome.errors import DataError, listing
from polytome.readers.formats.archives import DECOMPRESSORS

_IN_FOLDERS = (".parquet", ".pq", *(text + packing for text in (".csv", ".tsv") for packing in ("", *DECOMPRESSORS)))
_HIVE_MISSING = "__HIVE_DEFAULT_PARTITION__"


def listed_paths(data: object) -> list[str | os.PathLike[str]]:
    """The entries of a path or a list of paths, and none for any other data."""
    entries = data if isinstance(data, list | tuple) else [data]
    paths = [entry for entry in entries if isinstance(entry, str | os.PathLike)]
    return paths if len(paths) == len(entries) else []


def find_files(entries: Sequence[str | os.PathLike[str]]) -> dict[Path, dict[str, str]]:
    """Each file in order, with the values that folders such as `year=2020` give it."""
    for entry in map(str, entries):
        if not entry or "\0" in entry:
            raise DataError(f"{entry!r} is not a path. Give a file, a pattern or a folder.")
    paths = [Path(entry).expanduser() for entry in entries]
    if len(paths) == 1 and os.path.isfile(paths[0]):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        return {paths[0]: {}}
    files = [file for path in paths for file in _expanded(path)]
    seen = set()
    for file in files:
        if (real := os.path.realpath(file)) in seen:
            raise DataError(f"{str(file)!r} is among the files twice, so its rows would count twice. Name it once.")
        seen.add(real)
    folders = [path.absolute() for path in paths if os.path.isdir(path)]  # noqa: PTH112
    parents = [file.absolute().parent for file in files]
    shared = shared_depth([*folders, *parents])
    found = {file: _folder_values(parent.parts[shared:]) for file, parent in zip(files, parents, strict=True)}
    for file, values in found.items():
        if values.keys() != found[files[0]].keys():
            raise DataError(
                f"{str(file)!r} and {str(files[0])!r} lie in partition folders of different columns "
                f"({listing(values.keys() ^ found[files[0]].keys())}). Give files that are partitioned alike."
            )
    return found


def shared_depth(folders: Sequence[PurePath]) -> int:
    """How many leading parts all these paths have in common. On two of Windows' drives they have none."""
    levels = zip(*(folder.parts for folder in folders), strict=False)
    return sum(1 for _ in takewhile(lambda names: len(set(map(os.path.normcase, names))) == 1, levels))


def _expanded(path: Path) -> list[Path]:
    if os.path.isdir(path):  # noqa: PTH112
        if not (files := _in_folder(path)):
            raise DataError(f"The folder {str(path)!r} has no Parquet or CSV files. Give the path of a file.")
        return files
    if os.path.lexists(path) or not glob.has_magic(str(path)):
        return [path]
    # Folders that exist as they are written are no patterns, whatever characters they hold.
    root = next(parent for parent in path.parents if os.path.isdir(parent))  # noqa: PTH112
    pattern = path.relative_to(root)
    wanted = {part[0] for part in pattern.parts}
    matches = [Path(match) for match in glob.glob(str(pattern), root_dir=root, recursive=True)]  # noqa: PTH207
    shown = [root / match for match in matches if not any(_is_hidden(p) and p[0] not in wanted for p in match.parts)]
    files = _in_order({file for match in shown for file in (_in_folder(match) if match.is_dir() else [match])})
    if not files:
        raise DataError(f"There is no file {str(path)!r}, and none matches it as a pattern. Check the path.")
    return files


def _in_folder(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise DataError(f"Cannot list the folder {error.filename!r}: {error.strerror}. Check its permissions.")

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        files += [Path(parent, name) for name in names if not _is_hidden(name) and name.lower().endswith(_IN_FOLDERS)]
    return _in_order(files)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _in_order(files: Iterable[Path]) -> list[Path]:
    """By name, with part-9 before part-10."""
    return sorted(files, key=lambda file: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)), file))


def _folder_values(folders: Sequence[str]) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in folders if "=" in part[1:])
    return {unquote(name): "" if value == _HIVE_MISSING else unquote(value) for name, value in pairs}
