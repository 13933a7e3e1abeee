"""What each control does: a function from an analysis, its data and a form to the next analysis."""

from collections.abc import Callable

from polytome.app.analysis.data import Data
from polytome.app.analysis.description import Analysis, Options, Value
from polytome.app.analysis.entries import Form

Edit = Callable[[Analysis, Data, Form], Analysis]
EDITS: dict[str, Edit] = {}


def edit(function: Edit) -> Edit:
    EDITS[function.__name__] = function
    return function


def with_option(options: Options, name: str, value: Value) -> Options:
    return {key: each for key, each in {**options, name: value}.items() if each is not None}
