"""Regression for outcomes that are categories or counts.

Each name is imported on first use, so that `import polytome` loads no numerical library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from polytome.errors import ConvergenceError as ConvergenceError
from polytome.errors import DataError as DataError
from polytome.errors import FormulaError as FormulaError
from polytome.errors import LimitError as LimitError
from polytome.errors import OptionError as OptionError
from polytome.errors import PolytomeError as PolytomeError
from polytome.errors import PolytomeWarning as PolytomeWarning
from polytome.errors import SeparationWarning as SeparationWarning

if TYPE_CHECKING:
    from polytome import datasets as datasets
    from polytome import sklearn as sklearn
    from polytome.api.choice import *  # noqa: F403
    from polytome.api.describe import describe as describe
    from polytome.api.fit import Fit as Fit
    from polytome.api.fit import load as load
    from polytome.api.models import *  # noqa: F403
    from polytome.api.pairwise import one_vs_rest as one_vs_rest
    from polytome.api.pairwise import pairwise_logits as pairwise_logits
    from polytome.api.table import lr_test as lr_test
    from polytome.api.table import table as table
    from polytome.readers.read import read as read

__version__ = "0.1.0"

_HOMES = {
    "Fit": "api.fit",
    "one_vs_rest": "api.pairwise",
    "pairwise_logits": "api.pairwise",
    "conditional_logit": "api.choice",
    "nested_logit": "api.choice",
    "mixed_logit": "api.choice",
    "wide_to_long": "api.choice",
    "describe": "api.describe",
    "lr_test": "api.table",
    "table": "api.table",
    "load": "api.fit",
    "read": "readers.read",
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "sklearn"):
        return import_module(f"polytome.{name}")
    if name in _HOMES:
        return getattr(import_module(f"polytome.{_HOMES[name]}"), name)
    if not name.startswith("_") and name not in _LAYERS and name in _models().__all__:
        return getattr(_models(), name)
    raise AttributeError(f"module 'polytome' has no attribute {name!r}")


def __dir__() -> list[str]:
    errors = [name for name in globals() if name.endswith(("Error", "Warning"))]
    return sorted([*_HOMES, *_models().__all__, *errors, "datasets", "__version__"])


def _models() -> Any:
    return import_module("polytome.api.models")


_LAYERS = (
    *("api", "arrays", "chunks", "cli", "data", "design", "engine", "families", "formula", "inference"),
    *("linalg", "models", "readers", "report", "storage"),
)
