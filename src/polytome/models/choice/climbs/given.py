"""`start` and `fixed`: from values of the rows of the coefficient table to theta, for any choice model."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.errors import OptionError, listing, suggestion
from polytome.models.choice.structure import ChoiceStructure
from polytome.models.parameters import Parameters

_MOST_STEPS = 100
_MOST_HALVINGS = 40
# In theta, which is of order one.
_SOLVED = 1e-12
# A small move in no special direction. A row that uses one entry of theta only by chance uses more after it.
_NUDGE = 0.01


class Given(NamedTuple):
    starts: list[Floats]
    """The user's start, if there is one, and then the model's own. Both have the fixed values."""
    held: Bools


def given(model: ChoiceStructure, theta: Floats) -> Given:
    """`theta` is the model's own start, from which the parameters that are not named keep their values."""
    start, fixed = model.options.start, model.options.fixed
    held = np.zeros(len(theta), bool)
    if not (start or fixed):
        return Given([theta], held)
    parameters = model.parameters_at(theta + _NUDGE * np.cos(np.arange(len(theta))))
    fixed_rows = _rows(parameters, fixed, "fixed")
    for row in fixed_rows:
        used = parameters.rows([row])[0] != 0
        if used.sum() > 1:
            raise OptionError(
                f"{parameters.labels[row]!r} cannot be `fixed`, because it is estimated jointly with other parameters. "
                "For a correlation of zero, leave the term out of `correlated`. For a coefficient, centre its column, "
                "or give its product in `offset`.",
                "fixed",
            )
        held |= used
    own = _solved(model, theta, fixed_rows, "fixed")
    if not start:
        return Given([own], held)
    return Given([_solved(model, own, _rows(parameters, start, "start") | fixed_rows, "start"), own], held)


def _rows(parameters: Parameters, values: Mapping[str, float], option: str) -> dict[int, float]:
    found = {}
    for name, value in values.items():
        if (row := parameters.row_named(name)) is None:
            hint = suggestion(name, parameters.labels)
            raise OptionError(f"`{option}` names {name!r}, which is not a parameter of the model. {hint}", option)
        if parameters.aliased[row]:
            raise OptionError(f"`{option}` names {name!r}, which is aliased. Leave it out.", option)
        found[row] = value
    return found


def _solved(model: ChoiceStructure, theta: Floats, wanted: dict[int, float], option: str) -> Floats:
    """The nearest theta at which these rows have these values, by Newton's method, since some rows are curved."""
    rows, values = list(wanted), np.array(list(wanted.values()))
    if not rows:
        return theta
    units = np.linalg.norm(model.parameters_at(theta).rows(rows), axis=1)

    @np.errstate(all="ignore")
    def linearised(theta: Floats) -> tuple[Floats, Floats]:
        parameters = model.parameters_at(theta)
        forms = parameters.rows(rows)
        shifts = np.broadcast_to(parameters.shift, len(parameters.names))[rows]
        return forms / units[:, None], (values - forms @ theta - shifts) / units

    forms, gaps = linearised(theta)
    for _ in range(_MOST_STEPS):
        step = np.linalg.lstsq(forms, gaps)[0]
        if np.abs(np.append(step, gaps)).max() < _SOLVED * (1 + np.abs(theta).max()):
            return np.where(np.abs(theta) < _SOLVED, 0.0, theta)
        for _ in range(_MOST_HALVINGS):
            new_forms, new_gaps = linearised(theta + step)
            if np.abs(new_gaps).max() < np.abs(gaps).max():
                break
            step /= 2
        else:
            break
        theta, forms, gaps = theta + step, new_forms, new_gaps
    names = [model.parameters_at(theta).labels[row] for row in rows]
    raise OptionError(
        f"No model has the values that `{option}` gives for {listing(names)}. A spread cannot be negative, a "
        "dissimilarity has to be positive, and correlations have to lie between -1 and 1.",
        option,
    )
