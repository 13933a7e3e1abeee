"""Model files: `Fit.save` and `load`."""

import os
from typing import TYPE_CHECKING, Any

from polytome.api.base import Holder
from polytome.errors import OptionError
from polytome.models.fitted import Fitted, Sample

if TYPE_CHECKING:
    from polytome.api.fit import Fit


class Saving(Holder):
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON model file, which holds no rows of the data. Every later release can `load` it."""
        from polytome.storage.file import write_document
        from polytome.storage.model import facts_of

        _require_path(path)
        fitted = self._fitted
        if fitted.sample is not None or "row_check" not in fitted.known:
            _learn_from_rows(fitted, fitted.rows("saving"))
        write_document(path, facts_of(fitted, self.name))

    def __getstate__(self) -> dict[str, Any]:
        """Rows on disk or on a cluster are not pickled, so what a model without rows needs is computed first."""
        if (sample := self._fitted.sample) is not None and not sample.chunks.in_memory:
            _learn_from_rows(self._fitted, sample)
        return self.__dict__


def _learn_from_rows(fitted: Fitted[Any], sample: Sample) -> None:
    """Put into `fitted.known` all that a model without rows needs."""
    from polytome.inference.coefficients import coefficient_table
    from polytome.inference.diagnostics.measures import all_measures
    from polytome.inference.effects.variables import binary_columns
    from polytome.models.rowwise.model import RowModel
    from polytome.storage.attach import row_check

    all_measures(fitted)
    binary_columns(fitted)
    if fitted.model.specification.penalty:
        coefficient_table(fitted)
    if not isinstance(fitted.model, RowModel):
        fitted.known["start"] = sample.start.tolist()
    if "row_check" not in fitted.known:
        fitted.known["row_check"] = row_check(fitted, sample)


def load(path: str | os.PathLike[str], data: object = None, *, memory: str | int | None = None) -> "Fit":
    """Open a model file. It runs no code, and gives the coefficients, tables and predictions of the fit that was saved.

    What needs the fit's own rows, such as a likelihood-ratio test, works once they are given as `data`. Other rows
    are refused here: pass those to `predict`, `predictions` or `marginal_effects`.
    """
    from polytome.api.fit import Fit
    from polytome.storage.file import damaged, read_document
    from polytome.storage.model import UnknownFamilyError, read_fitted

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
        from polytome.storage.attach import attached

        fitted = attached(fitted, data, memory)
    return Fit(fitted, name)


def _require_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise OptionError(f"Give the path of the model file, such as 'model.json', not a {type(path).__name__}.")
