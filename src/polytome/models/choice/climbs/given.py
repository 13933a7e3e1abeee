"""`start` and `fixed`: from values of the rows of the coefficient table to theta, for any choice model."""

from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.errors import OptionError, listing
from polytome.models.choice.fixing import rows_named
from polytome.models.choice.structure import ChoiceStructure

_MOST_STEPS = 100
_MOST_HALVINGS = 40
# In theta, which is of order one.
_SOLVED = 1e-12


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
    held[model.fixed_places] = True
    parameters = model.parameters_at(theta)
    fixed_rows = rows_named(parameters, fixed, "fixed")
    own = _solved(model, theta, fixed_rows, "fixed")
    if not start:
        return Given([own], held)
    return Given([_solved(model, own, rows_named(parameters, start, "start") | fixed_rows, "start"), own], held)


def _solved(model: ChoiceStructure, theta: Floats, wanted: dict[int, float], option: str) -> Floats:
    """The nearest theta at which these rows have these values, by Newton's method, since some rows are curved."""
    rows, values = list(wanted), np.array(list(wanted.values()))
    if not rows:
        return theta
    first = model.parameters_at(theta)
    impossible = OptionError(
        f"No model has the values that `{option}` gives for {listing([first.labels[row] for row in rows])}. A spread "
        "cannot be negative, a dissimilarity has to be positive, and correlations have to lie between -1 and 1.",
        option,
    )
    if not all(first.roles[row].lower <= value < first.roles[row].upper for row, value in wanted.items()):
        raise impossible
    units = np.linalg.norm(first.rows(rows), axis=1)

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
    raise impossible
