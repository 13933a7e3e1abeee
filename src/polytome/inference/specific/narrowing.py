"""From any fit to that of the one kind of model that an analysis is for."""

from typing import TypeGuard, TypeVar

from polytome.errors import OptionError
from polytome.models.base import Model
from polytome.models.fitted import Fitted

M = TypeVar("M", bound=Model)


def narrowed(fitted: Fitted[Model], kind: type[M], refusal: OptionError, offering: str | None = None) -> Fitted[M]:
    """The same fit, if its model is of this kind and offers the method named. Any other gets the refusal."""
    if _is_of(fitted, kind) and (offering is None or offering in fitted.model.offers):
        return fitted
    raise refusal


def _is_of(fitted: Fitted[Model], kind: type[M]) -> TypeGuard[Fitted[M]]:
    return isinstance(fitted.model, kind)
