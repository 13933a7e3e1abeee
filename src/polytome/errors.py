"""Errors and warnings. A message names the column, level or row, and a way forward."""

import contextlib
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from types import FrameType

# More than any function has options. Only the terms or levels of the data can be so many.
_MOST_CHOICES = 80


class PolytomeError(Exception):
    """Base of every error that polytome raises."""


class DataError(PolytomeError, ValueError):
    """The data cannot be read, or cannot be used as asked."""


class FormulaError(PolytomeError, ValueError):
    """A formula or expression is malformed or not allowed."""


class OptionError(PolytomeError, ValueError):
    """An option is unknown, invalid, or does not apply to this model."""

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option
        """The option that is unknown, missing or given an unsuitable value, if that is the fault."""


class LimitError(PolytomeError, ValueError):
    """The input is past a documented limit."""


class ConvergenceError(PolytomeError, ArithmeticError):
    """The maximum of the likelihood was not reached."""


class PolytomeWarning(UserWarning):
    """Base of every warning that polytome gives."""


class SeparationWarning(PolytomeWarning):
    """Some outcomes are predicted perfectly, so some estimates are infinite."""


def warn(message: str, category: type[PolytomeWarning] = PolytomeWarning) -> None:
    """Warn at the user's own line, however deep the call."""
    import inspect

    # Decorators from contextlib stand between our frames.
    package = (str(Path(__file__).parent), contextlib.__file__)
    frame: FrameType | None = inspect.currentframe()
    depth = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def with_article(name: str) -> str:
    return f"an {name}" if name[0] in "aeiouAEIOU" else f"a {name}"


def nearest(name: object, choices: Iterable[str]) -> str | None:
    """The choice that was probably meant, if one is close."""
    folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(str(name).casefold(), folded, n=1)
    return folded[close[0]] if close else None


def suggestion(name: object, choices: Iterable[str]) -> str:
    """Sentences that offer the nearest choice, if one is close, and list them all."""
    choices = list(dict.fromkeys(choices))
    guess = nearest(name, choices)
    question = "" if guess is None else f"Did you mean {guess!r}? "
    return f"{question}The choices are {listing(choices, _MOST_CHOICES)}."


def brief_suggestion(name: object, choices: Iterable[str]) -> str:
    """For a list as long as a file's columns: the nearest choice, or else the first few."""
    choices = list(choices)
    guess = nearest(name, choices)
    return f"The choices are {listing(choices)}." if guess is None else f"Did you mean {guess!r}?"
