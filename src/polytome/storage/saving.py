"""From a fitted model to its file, and back."""

import os
from typing import Any

from polytome.errors import OptionError
from polytome.inference.coefficients import coefficient_table
from polytome.inference.diagnostics.measures import all_measures
from polytome.inference.effects.variables import binary_columns
from polytome.models.fitted import Fitted, Sample
from polytome.models.rowwise.model import RowModel
from polytome.storage.attach import attached, row_check
from polytome.storage.file import damaged, read_document, write_document
from polytome.storage.model import UnknownFamilyError, facts_of, read_fitted


def save_model(fitted: Fitted[Any], name: str | None, path: str | os.PathLike[str]) -> None:

    _require_path(path)
    if fitted.sample is not None or "row_check" not in fitted.known:
        _learn_from_rows(fitted, fitted.rows("saving"))
    write_document(path, facts_of(fitted, name))


def prepare_pickle(fitted: Fitted[Any]) -> None:
    """Rows on disk or on a cluster are not pickled, so what a model without rows needs is computed first."""
    if (sample := fitted.sample) is not None and not sample.chunks.in_memory:
        _learn_from_rows(fitted, sample)


def _learn_from_rows(fitted: Fitted[Any], sample: Sample) -> None:
    """Put into `fitted.known` all that a model without rows needs."""

    all_measures(fitted)
    binary_columns(fitted)
    if fitted.model.specification.penalty:
        coefficient_table(fitted)
    if not isinstance(fitted.model, RowModel):
        fitted.known["start"] = sample.start.tolist()
    if "row_check" not in fitted.known:
        fitted.known["row_check"] = row_check(fitted, sample)


def load_model(path: str | os.PathLike[str], data: object, memory: str | int | None) -> tuple[Fitted[Any], str | None]:
    """The fitted model in a file, and its name."""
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


def _require_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise OptionError(f"Give the path of the model file, such as 'model.json', not a {type(path).__name__}.")
