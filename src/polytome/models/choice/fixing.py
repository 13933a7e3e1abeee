"""The rows of the coefficient table that `start` and `fixed` name, and the entries of theta behind them."""

from collections.abc import Mapping

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.errors import OptionError, suggestion
from polytome.models.parameters import Parameters


def generic_point(size: int) -> Floats:
    """A theta in no special place, so that no row uses just one of its entries by chance."""
    return 0.5 + 0.1 * np.cos(np.arange(size))


def rows_named(parameters: Parameters, values: Mapping[str, float], option: str) -> dict[int, float]:
    found = {}
    for name, value in values.items():
        if (row := parameters.row_named(name)) is None:
            hint = suggestion(name, parameters.labels)
            raise OptionError(f"`{option}` names {name!r}, which is not a parameter of the model. {hint}", option)
        if parameters.aliased[row]:
            raise OptionError(f"`{option}` names {name!r}, which is aliased. Leave it out.", option)
        found[row] = value
    return found


def places_behind(parameters: Parameters, fixed: Mapping[str, float]) -> Ints:
    places: list[int] = []
    for row in rows_named(parameters, fixed, "fixed"):
        if len(used := np.flatnonzero(parameters.rows([row])[0])) > 1:
            advice = "Leave it free." if parameters.terms[row] is None else "Centre its column, or use `offset`."
            raise OptionError(
                f"{parameters.labels[row]!r} cannot be `fixed`, because it is estimated jointly with others. {advice}",
                "fixed",
            )
        places.extend(used)
    return np.unique(np.array(places, np.intp))
