"""What a fit has to say about standard errors and tests that its sample cannot give."""

import numpy as np

from polytome.errors import listing
from polytome.models.base import Model
from polytome.models.fitted import Fitted

# Fixed effects for the clusters themselves may leave thousands of coefficients without an error.
_MOST_NAMED = 6


def variance_notes(fitted: Fitted[Model]) -> list[str]:
    """Each is also worth a warning."""
    variance, notes = fitted.variance, list(fitted.variance.notes)
    if variance.unestimable is not None:
        parameters = fitted.model.parameters
        finite = np.isfinite(fitted.values(parameters.loadings)) & ~parameters.aliased
        rows = np.flatnonzero(variance.cannot_estimate(parameters.loadings) & finite)
        if len(rows):
            names = listing(dict.fromkeys(parameters.names[row] for row in rows.tolist()), _MOST_NAMED)
            notes.append(f"No standard error for {names}, nor for what depends on it. {variance.why_unestimable}")
    if variance.why_no_tests:
        notes.append(variance.why_no_tests)
    return notes
