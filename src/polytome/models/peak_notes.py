"""What a reader must know of a likelihood with several peaks."""

import numpy as np

from polytome.arrays import Floats
from polytome.engine.optimum import Optimum
from polytome.errors import ConvergenceError, PolytomeWarning
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.plan import Note

_MOST_PEAKS = 3
_MOST_NAMED = 2


def peak_notes(fitted: Fitted[Model], optimum: Optimum) -> list[Note]:
    """The lower maxima that the search found, after refusing a peak that is not the maximum."""
    likelihood = "penalised likelihood" if fitted.model.specification.penalty else "likelihood"
    notes = []
    if optimum.higher_slope is not None:
        place = _place(fitted, optimum.higher_slope.theta)
        reason = (
            f"The {likelihood} is higher at {place}, where it rises towards a boundary and no estimate exists. "
            f"{fitted.model.likelihood.advice}"
        )
        if not optimum.is_customary:
            raise ConvergenceError(f"The fit found only a local maximum. {reason}")
        notes.append(Note(f"This is only a local maximum. {reason}", PolytomeWarning, is_caveat=True))
    for peak in optimum.other_peaks[:_MOST_PEAKS]:
        fall = (optimum.value - peak.value) * fitted.weight_unit
        where = f"at {_place(fitted, peak.theta)}" if peak.limit is None else "where some estimates are infinite"
        text = f"The {likelihood} has another, lower maximum {where}. Its logarithm is {fall:.3g} less."
        notes.append(Note(text, is_caveat=True))
    return notes


def _place(fitted: Fitted[Model], theta: Floats) -> str:
    """The values at theta of the parameters that differ most from the estimates, in standard errors."""
    own, other = fitted.model.parameters, fitted.model.parameters_at(theta)
    values = other.loadings @ theta + other.shift
    estimates = fitted.estimate.values(own.loadings, own.shift)
    errors = fitted.variance.of_forms(own.loadings).errors
    with np.errstate(all="ignore"):
        # A parameter with no error is at a bound or at infinity, which is a difference in kind.
        distances = np.where(errors > 0, np.abs(values - estimates) / errors, np.inf)
    distances[own.aliased | (values == estimates)] = 0
    rows = np.sort(np.argsort(-distances, kind="stable")[:_MOST_NAMED]).tolist()
    names = [own.names[row] + (f" in {own.equations[row]}" if own.equations[row] else "") for row in rows]
    return " and ".join(f"{name} = {values[row]:.3g}" for name, row in zip(names, rows, strict=True))
