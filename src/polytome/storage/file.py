"""The envelope of a model file: strict JSON with a version and a checksum. docs/model-file.md defines it."""

import base64
import hashlib
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from polytome import __version__
from polytome.arrays import Floats
from polytome.data.atomic_write import atomic_write
from polytome.data.columns import label_of
from polytome.errors import DataError

FORMAT = "polytome model"
VERSION = 1

_NUMBER = "$number"
_MOST_LISTED = 2_500
"""Larger arrays are written as bytes, which take half the room and a twentieth of the time."""


def packed(array: Floats) -> dict[str, Any]:
    """The order in memory is kept, since it decides how sums round."""
    order: Any = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    flat = array.astype("<f8", copy=False).ravel(order)
    if flat.size <= _MOST_LISTED:
        return {"shape": array.shape, "order": order, "values": flat.tolist()}
    return {"shape": array.shape, "order": order, "base64": base64.b64encode(flat.data).decode()}


def unpacked(entry: Mapping[str, Any], *shape: int | None) -> Floats:
    """An array of this shape, where None stands for any length. It is never larger than its text."""
    if "base64" in entry:
        flat = np.frombuffer(base64.b64decode(entry["base64"], validate=True), "<f8").astype(float)
    else:
        flat = np.array(entry["values"], float)
    array = flat.reshape(entry["shape"], order=entry["order"])
    if any(wanted not in (None, length) for wanted, length in zip(shape, array.shape, strict=True)):
        raise ValueError("an array has the wrong shape")
    return array


def _strict(value: Any) -> Any:
    """JSON's own types throughout. It has no NaN or infinity, so those are spelt out."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else {_NUMBER: json.dumps(value)}
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_strict(item) for item in value]
    return value if isinstance(value, str | int | None) else label_of(value)


def _revived(value: Any) -> Any:
    if isinstance(value, dict):
        return float(value[_NUMBER]) if list(value) == [_NUMBER] else {k: _revived(v) for k, v in value.items()}
    return list(map(_revived, value)) if isinstance(value, list) else value


def checksum(document: Mapping[str, Any]) -> str:
    """Of the content, so that a change of indentation or line ends does no harm."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    return "sha256:" + hashlib.sha256(json.dumps(content, separators=(",", ":")).encode()).hexdigest()


def _laid_out(value: Any, depth: int = 0) -> str:
    """A line for each fact of a section, and for each coefficient."""
    if depth == 2 or not isinstance(value, dict | list) or not value:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    if isinstance(value, dict):
        ends, lines = "{}", [f"{_laid_out(key)}: {_laid_out(item, depth + 1)}" for key, item in value.items()]
    else:
        ends, lines = "[]", [_laid_out(item, 2) for item in value]
    indent = "\n" + "  " * depth
    return f"{ends[0]}{indent}  " + f",{indent}  ".join(lines) + indent + ends[1]


def write_document(path: str | os.PathLike[str], facts: Mapping[str, Any]) -> None:
    document = _strict({"format": FORMAT, "version": VERSION, "written_by": f"polytome {__version__}", **facts})
    document["checksum"] = checksum(document)
    with atomic_write(path) as temporary:
        temporary.write_bytes(f"{_laid_out(document)}\n".encode(errors="backslashreplace"))


def damaged(path: str | os.PathLike[str], reason: str) -> DataError:
    return DataError(f"The model file {os.fspath(path)!r} is damaged: {reason}. Restore a copy, or save the fit again.")


def read_document(path: str | os.PathLike[str]) -> dict[str, Any]:
    name, file = os.fspath(path), Path(path).expanduser()
    foreign = DataError(f"{name!r} is not a polytome model file. Give a file that `save` or `fit --save` wrote.")
    if not os.path.isfile(file):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        raise DataError(f"There is no model file {name!r}. Check the path.")
    try:
        with file.open("rb") as stream:
            # A data file of any size is refused at once.
            if FORMAT.encode() not in stream.read(4096):
                raise foreign
        document = json.loads(file.read_bytes())
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise foreign
        if isinstance(version := document.get("version"), int) and version > VERSION:
            raise DataError(
                f"{name!r} is a model file of version {version}, and this release reads up to version {VERSION}. "
                "Upgrade polytome."
            )
        if version != VERSION or document.get("checksum") != checksum(document):
            raise damaged(path, "its content does not match its checksum")
        return _revived(document)
    except DataError:
        raise
    except OSError as error:
        raise DataError(f"Cannot read {name!r}: {error.strerror}. Check its permissions.") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise damaged(path, "it is not complete, valid JSON") from error
