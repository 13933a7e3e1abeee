"""The rows of the coefficient table that `start` and `fixed` name, and the entries of theta behind them."""

from collections.abc import Mapping

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.errors import OptionError, listing, suggestion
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


def places_behind(parameters: Parameters, fixed: Mapping[str, float], together: bool) -> Ints:
    """With `together`, rows that share entries of theta can be held if they are as many as those entries."""
    rows = list(rows_named(parameters, fixed, "fixed"))
    uses = parameters.rows(slice(None)) != 0
    places = np.flatnonzero(uses[rows].any(axis=0))
    joint = [row for row in rows if uses[row].sum() > 1]
    if not joint or (together and len(places) == len(rows)):
        return places
    determined = uses.any(axis=1) & ~np.delete(uses, places, axis=1).any(axis=1)
    lacking = np.setdiff1d(np.flatnonzero(determined), rows)
    row = next((row for row in joint if (uses[row] & uses[lacking]).any()), joint[0])
    advice = "Leave it free" if parameters.terms[row] is None else "Centre its column, or use `offset`"
    if together and len(rows) + len(lacking) == len(places):
        advice += f", or hold {listing(parameters.labels[other] for other in lacking)} too"
    raise OptionError(
        f"{parameters.labels[row]!r} cannot be `fixed`, because it is estimated jointly with others. {advice}.", "fixed"
    )
