"""The fewest constraints that describe a limit's cone."""

from dataclasses import replace

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.threads import serial_blas
from polytome.engine.separation.cone import Limit
from polytome.engine.separation.programs import ZERO, nonnegative_fit
from polytome.linalg.forms import dense


@serial_blas()
def facets_only(limit: Limit) -> Limit:
    """The same limit, less each constraint that the others imply. Constraints come from rows, and most are implied."""
    limit = replace(limit, space=dense(limit.space), constraints=dense(limit.constraints))
    rows, size = dense(limit.constraints), limit.space.shape[1]
    if not len(rows):
        return limit
    rows = rows[np.sort(np.unique(np.round(rows, 12) + 0.0, axis=0, return_index=True)[1])]

    # The tightest are the likeliest facets, and rule out most of the rest.
    rows = rows[np.argsort(rows @ limit.interior, kind="stable")]
    kept = rows[: 2 * size]
    for form in rows[2 * size :]:
        if not _is_implied(form, kept):
            kept = np.vstack([kept, form])
    # A row that is independent of the others cannot be a sum of them.
    leverage = (kept * np.linalg.pinv(kept, rtol=1e-9).T).sum(axis=1)
    needed = np.ones(len(kept), bool)
    for row in np.flatnonzero(leverage < 1 - 1e-9)[::-1]:
        needed[row] = False
        needed[row] = not _is_implied(kept[row], kept[needed])
    return replace(limit, constraints=kept[needed])


def _is_implied(form: Floats, rows: Floats) -> bool:
    """Whether it is a positive sum of the rows. The margin is tighter than that of `Limit.signs`."""
    return bool(len(rows) and np.linalg.norm(nonnegative_fit(rows.T, form) @ rows - form) < ZERO)
