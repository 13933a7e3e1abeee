"""A model file's envelope: strict JSON with a version and a checksum. See docs/contributing/model-format.md."""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

import numpy as np

from polytome.data.atomic_write import atomic_write
from polytome.data.columns import label_of
from polytome.errors import DataError
from polytome.storage.facts import Facts, Json

FORMAT = "polytome model"
VERSION = 2

_NUMBER = "$number"
"""JSON has no NaN or infinity, so each is an object with this one key, and its name as the value."""
_HEAD_BYTES = 4096
"""The format's name is looked for in so many bytes, so that a data file of any size is refused at once."""
_LINE_DEPTH = 2
"""What lies deeper than this shares a line."""


def _strict(value: object) -> Json:
    """JSON's own types throughout. An option's value of any other type, such as a date, becomes its label."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else {_NUMBER: json.dumps(value)}
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_strict(item) for item in value]
    return value if isinstance(value, str | int | None) else label_of(value)


def _revived(value: Json) -> Json:
    """The reverse of `_strict`."""
    if isinstance(value, list):
        return [_revived(item) for item in value]
    if not isinstance(value, dict):
        return value
    if list(value) == [_NUMBER]:
        return float(value[_NUMBER])
    return {key: _revived(item) for key, item in value.items()}


def checksum(document: Facts) -> str:
    """Of the content, so that a change of indentation or line ends does no harm."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    return "sha256:" + hashlib.sha256(json.dumps(content, separators=(",", ":")).encode()).hexdigest()


def _laid_out(value: Json, depth: int = 0) -> str:
    """A line for each fact of a section, and for each coefficient."""
    if depth == _LINE_DEPTH or not isinstance(value, dict | list) or not value:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    if isinstance(value, dict):
        opening, closing = "{", "}"
        lines = [f"{_laid_out(key)}: {_laid_out(item, depth + 1)}" for key, item in value.items()]
    else:
        opening, closing = "[", "]"
        lines = [_laid_out(item, _LINE_DEPTH) for item in value]
    indent = "\n" + "  " * depth
    return f"{opening}{indent}  " + f",{indent}  ".join(lines) + indent + closing


def write_document(path: str | os.PathLike[str], facts: Facts) -> None:
    heading: Facts = {"format": FORMAT, "version": VERSION, "written_by": f"polytome {metadata.version('polytome')}"}
    document = {key: _strict(value) for key, value in {**heading, **facts}.items()}
    document["checksum"] = checksum(document)
    with atomic_write(path) as temporary:
        temporary.write_bytes(f"{_laid_out(document)}\n".encode(errors="backslashreplace"))


def damaged_model_file(path: str | os.PathLike[str], reason: str) -> DataError:
    return DataError(f"The model file {os.fspath(path)!r} is damaged: {reason}. Restore a copy, or save the fit again.")


def read_document(path: str | os.PathLike[str]) -> Facts:
    """The content of a sound file of this version or an earlier one."""
    name, file = os.fspath(path), Path(path).expanduser()
    foreign = DataError(f"{name!r} is not a polytome model file. Give a file that `save` or `fit --save` wrote.")
    if not os.path.isfile(file):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        raise DataError(f"There is no model file {name!r}. Check the path.")
    try:
        with file.open("rb") as stream:
            if FORMAT.encode() not in stream.read(_HEAD_BYTES):
                raise foreign
        document = json.loads(file.read_bytes())
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise foreign
        if isinstance(version := document.get("version"), int) and version > VERSION:
            raise DataError(
                f"{name!r} is a model file of version {version}, and this release reads up to version {VERSION}. "
                "Upgrade polytome."
            )
        if version not in range(1, VERSION + 1) or document.get("checksum") != checksum(document):
            raise damaged_model_file(path, "its content does not match its checksum")
        return {key: _revived(value) for key, value in document.items()}
    except DataError:
        raise
    except OSError as error:
        raise DataError(f"Cannot read {name!r}: {error.strerror}. Check its permissions.") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise damaged_model_file(path, "it is not complete, valid JSON") from error
