"""The cone of directions of recession, in which a likelihood rises for ever, and what it forces on linear forms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from polytome.arrays import Bools, Floats, Ints
from polytome.engine.separation.programs import ZERO, Prover, proof_budget
from polytome.errors import OptionError
from polytome.linalg.forms import Forms, count_nonzero, dense, general_position, scaled_rows, unit_rows

MANY_DIRECTIONS = 50
"""More directions than this come from levels of a factor, and each of those moves few parameters."""
_FEWEST_PROOFS = 10
"""Where time allows fewer, they would settle next to nothing, and are not worth the dense matrices."""
_PARALLEL = 1e-13
"""Two directions are the same if their cosine is this near to 1."""


@dataclass(frozen=True)
class Limit:
    """The estimate runs off along `space @ u`, for any u with `constraints @ u > 0`.

    Both matrices are sparse where many levels of a wide factor are separated.
    """

    space: Forms
    """(parameters, q)"""
    constraints: Forms
    """(m, q), with rows of length one. Past a few thousand, only the tightest are kept."""
    interior: Floats
    """(q,): one such u."""
    undetermined: Floats | None = None
    """Given only if constraints were withheld from a model file: the forms (k, q) that are known to have no sign."""

    @cached_property
    def direction(self) -> Floats:
        return self.space @ self.interior

    @cached_property
    def generic_direction(self) -> Floats:
        """A direction in general position: it moves whatever any direction of the space moves."""
        return self.space @ general_position(len(self.interior))

    def moves(self, forms: Forms) -> Bools:
        """Which of the linear forms (k, parameters) have no finite value."""
        return count_nonzero(project(forms, self.space), axis=1) > 0

    def signs(self, forms: Forms) -> Floats:
        """For linear forms (k, parameters): 0 if finite, +1 or -1 if surely infinite, and NaN if that depends on u."""
        projected = project(forms, self.space)
        moving = np.flatnonzero(count_nonzero(projected, axis=1))
        side = np.where(projected[moving] @ self.interior < 0, -1.0, 1.0)
        signs = np.zeros(projected.shape[0])
        signs[moving] = np.where(self._positive(unit_rows(scaled_rows(projected[moving], side))), side, np.nan)
        if self.undetermined is not None and not _among(unit_rows(projected[np.isnan(signs)]), self.undetermined):
            raise OptionError(
                "The outcome is separated, and this result depends on the rows at the boundary, which a model file "
                "does not hold. Load the model with data=."
            )
        return signs

    def _positive(self, forms: Forms) -> Bools:
        """Which forms are positive on the whole cone. One that is not proved so in time counts as undetermined."""
        # Most forms are constraints themselves, which needs no proof.
        positive = np.isin(_fingerprints(forms), _fingerprints(self.constraints))
        if self._prover is not None and not positive.all():
            positive[~positive] = self._prover.positive(dense(forms[~positive]))
        return positive

    @cached_property
    def _prover(self) -> Prover | None:
        if not self.constraints.shape[0] or proof_budget(self.constraints) < _FEWEST_PROOFS:
            return None
        return Prover(dense(self.constraints), self.interior)


def _among(forms: Forms, others: Floats) -> bool:
    """Whether each of these rows of length one is one of the others, or its negative."""
    return all(np.abs(others @ form).max(initial=0.0) > 1 - _PARALLEL for form in dense(forms))


def _fingerprints(rows: Forms) -> Floats:
    """Two projections of each row, as one complex number. Rows that are equal to rounding share it."""
    first, second = general_position(2 * rows.shape[1]).reshape(2, -1)
    return np.round(rows @ first + 1j * (rows @ second), 9)


def project(forms: Forms, space: Forms) -> Forms:
    """forms @ space, with exact zeros where terms cancel. It is sparse if the space is."""
    if isinstance(space, np.ndarray) and space.shape[1] <= MANY_DIRECTIONS:
        product = forms @ space
        return np.where(np.abs(product) > ZERO * (abs(forms) @ np.abs(space)), product, 0.0)
    left, right = csr_array(forms), csr_array(space)
    product = left @ right
    kept = product * (abs(product) > ZERO * (abs(left) @ abs(right)))
    return dense(kept) if isinstance(space, np.ndarray) else kept


def distinct(values: Floats) -> tuple[Ints, Ints]:
    """The first place of each value, and each value's index among those. Values equal to 12 digits are one."""
    mantissa, exponent = np.frexp(values)
    _, first, inverse = np.unique(np.ldexp(np.round(mantissa, 12), exponent), return_index=True, return_inverse=True)
    return first, inverse
