"""Saving, loading and pickling a fit."""

import os
from typing import Any

from polytome.errors import OptionError
from polytome.models.fitted import Fitted
from polytome.storage.attach import attached
from polytome.storage.families import UnknownFamilyError
from polytome.storage.file import damaged, read_document, write_document
from polytome.storage.model import facts_of, read_fitted
from polytome.storage.summarise import without_rows


def save_model(fitted: Fitted[Any], name: str | None, path: str | os.PathLike[str]) -> None:
    _require_path(path)
    write_document(path, facts_of(without_rows(fitted), name))


def load_model(path: str | os.PathLike[str], data: object, memory: str | int | None) -> tuple[Fitted[Any], str | None]:
    """The fit in a model file and its name. With `data`, it has its rows again."""
    _require_path(path)
    facts = read_document(path)
    try:
        fitted, name = read_fitted(facts), facts["name"]
    except UnknownFamilyError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise damaged(path, reason) from error
    if data is not None:
        fitted = attached(fitted, data, memory)
    return fitted, name


def for_pickle(fitted: Fitted[Any]) -> Fitted[Any]:
    """Rows on disk or on a cluster stay there, so that a pickle of such a fit is like a loaded model."""
    if fitted.sample is None or fitted.sample.chunks.in_memory:
        return fitted
    return without_rows(fitted)


def _require_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise OptionError(f"Give the path of the model file, such as 'model.json', not a {type(path).__name__}.")
