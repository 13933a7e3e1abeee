"""Saving a fit to a model file, and loading it."""

import os
from dataclasses import replace

from polytome.inference.hypotheses.null_model import null_model
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.storage import version_1
from polytome.storage.attach import attached
from polytome.storage.facts import Entry
from polytome.storage.families import UnknownFamilyError
from polytome.storage.file import damaged_model_file, read_document, write_document
from polytome.storage.kinds import kind_facts
from polytome.storage.model import facts_of, read_fitted
from polytome.storage.row_checks import row_checks
from polytome.storage.separation import with_safe_limit
from polytome.storage.summaries import summarised


def save_model(fitted: Fitted[Model], name: str | None, path: str | os.PathLike[str], groups: bool = False) -> None:
    # This refuses a kind of model that no file can hold, before any pass over the rows.
    kind_facts(fitted.model)
    fitted = replace(fitted, summaries=replace(fitted.summaries, null_model=null_model(fitted)))
    completions = [_for_file(replace(each, model=each.model.for_file(each, groups))) for each in fitted.completions]
    write_document(path, facts_of(fitted.with_completions(completions), name))


def _for_file(fitted: Fitted[Model]) -> Fitted[Model]:
    """The fit with summaries in place of its rows, and with nothing from which a row can be rebuilt."""
    sample, version = fitted.sample, fitted.summaries.file_version
    if sample is None and version not in (None, 1):
        return fitted
    fitted = with_safe_limit(summarised(fitted))
    if sample is not None:
        summaries = replace(fitted.summaries, row_checks=row_checks(fitted, sample))
        fitted = replace(fitted, sample=None, summaries=summaries)
    return version_1.recentred(fitted) if version == 1 else fitted


def load_model(
    path: str | os.PathLike[str], data: object, memory: str | int | None
) -> tuple[Fitted[Model], str | None]:
    """The fit in a model file and its name. With `data`, it has its rows again."""
    facts = Entry(read_document(path))
    try:
        if facts["version"].whole() == 1:
            facts = Entry(version_1.migrated(facts))
        fitted, name = read_fitted(facts), facts["name"].optional(Entry.text)
    except UnknownFamilyError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise damaged_model_file(path, reason) from error
    if data is not None:
        fitted = attached(fitted, data, memory)
    return fitted, name
