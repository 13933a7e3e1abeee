"""The cone of directions in which a likelihood rises for ever, and what it forces on linear functions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from polytome.arrays import Bools, Floats, Ints
from polytome.errors import OptionError

ZERO = 1e-9
"""An index, or any linear form, moves only if it does so by this much per unit of direction."""
_PARALLEL = 1e-13
"""Two directions are the same if their cosine is this near to 1."""
_MOST_WORK = 5_000_000_000


@dataclass(frozen=True)
class Limit:
    """The estimate runs off along `space @ u`, for any u with `constraints @ u > 0`."""

    space: Floats
    """(parameters, q)"""
    constraints: Floats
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
        return self.space @ general_position(self.space.shape[1])

    def signs(self, forms: Floats) -> Floats:
        """For linear forms (k, parameters): 0 if finite, +1 or -1 if surely infinite, and NaN if that depends on u."""
        projected = project(forms, self.space)
        signs = np.zeros(len(projected))
        moving = np.flatnonzero(projected.any(axis=1))
        side = np.where(projected[moving] @ self.interior < 0, -1.0, 1.0)
        signs[moving] = np.where(self._implied(unit_rows(projected[moving] * side[:, None])), side, np.nan)
        if self.undetermined is not None and not _among(unit_rows(projected[np.isnan(signs)]), self.undetermined):
            raise OptionError(
                "The outcome is separated, and this result depends on the rows at the boundary, which a model file "
                "does not hold. Load the model with data=."
            )
        return signs

    def _implied(self, forms: Floats) -> Bools:
        """By Farkas' lemma a form is positive on the whole cone just if it is a positive sum of constraints.

        In hundreds of dimensions each proof is slow, and a form that is not proved in time counts as undetermined.
        """
        implied = np.zeros(len(forms), bool)
        if not len(self.constraints):
            return implied
        known = {row.tobytes() for row in np.round(self.constraints, 9) + 0.0}
        implied[:] = [row.tobytes() in known for row in np.round(forms, 9) + 0.0]
        waiting = np.flatnonzero(~implied)
        rows, size = self.constraints.shape
        if len(waiting) > 4 * size and self._box is not None:
            inside = forms[waiting] @ self._box[0] >= np.abs(forms[waiting] @ self._box[1:].T).sum(axis=1)
            implied[waiting[inside]], waiting = True, waiting[~inside]
        for _ in range(_MOST_WORK // (rows * size**2) + 1):
            if not len(waiting):
                break
            target, waiting = waiting[0], waiting[1:]
            weights, miss = self._nearest_sum(forms[target])
            implied[target] = np.linalg.norm(miss) < 10 * ZERO
            # Each answer is a proof, and the same proof usually settles many other forms.
            if implied[target]:
                used = self.constraints[weights > 0]
                shares = forms[waiting] @ np.linalg.pinv(used)
                settled = (shares >= 0).all(axis=1) & (np.abs(shares @ used - forms[waiting]).max(axis=1) < ZERO)
                implied[waiting[settled]] = True
            else:
                settled = forms[waiting] @ miss < -1e-6 * np.linalg.norm(miss)
            waiting = waiting[~settled]
        return implied

    def _nearest_sum(self, form: Floats) -> tuple[Floats, Floats]:
        """The weights of the positive sum of constraints that is nearest to the form, and how it misses."""
        weights = nonnegative_fit(self.constraints.T, form)
        return weights, weights @ self.constraints - form

    @cached_property
    def _box(self) -> Floats | None:
        """The axis of a thin cone, then half-widths across it of a box that holds it. None if the cone is wide."""
        axes = np.linalg.svd(self.interior[None])[2]
        axis = self.interior / np.linalg.norm(self.interior)
        for width in 4.0 ** np.arange(-10, -1) if len(axis) <= 100 else ():
            faces = (width * axis + sign * across for across in axes[1:] for sign in (1, -1))
            if all(np.linalg.norm(self._nearest_sum(face)[1]) < ZERO for face in faces):
                return np.vstack([axis, width * axes[1:]])
        return None


def _among(forms: Floats, others: Floats) -> bool:
    """Whether each of these rows of length one is one of the others, or its negative."""
    return all(np.abs(others @ form).max(initial=0.0) > 1 - _PARALLEL for form in forms)


def general_position(size: int) -> Floats:
    return np.random.default_rng(0).uniform(0.5, 1.5, size)


def project(forms: Floats, space: Floats) -> Floats:
    """forms @ space, with exact zeros where terms cancel. `forms` may be sparse."""
    if space.shape[1] > 50:
        # So many directions come from empty levels, and each of those moves few parameters.
        left, right = csr_array(forms), csr_array(space)
        projected, size = (left @ right).toarray(), (abs(left) @ abs(right)).toarray()
    else:
        projected, size = forms @ space, abs(forms) @ np.abs(space)
    return np.where(np.abs(projected) > ZERO * size, projected, 0.0)


def unit_rows(rows: Floats) -> Floats:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def distinct(values: Floats) -> tuple[Ints, Ints]:
    """The first place of each value, and each value's index among those. Values equal to rounding are one."""
    mantissa, exponent = np.frexp(values)
    _, first, inverse = np.unique(np.ldexp(np.round(mantissa, 12), exponent), return_index=True, return_inverse=True)
    return first, inverse


def nonnegative_fit(matrix: Floats, target: Floats) -> Floats:
    from scipy.optimize import nnls

    return nnls(matrix, target, maxiter=30 * sum(matrix.shape))[0]


def interior_point(rows: Floats) -> tuple[Floats | None, Bools]:
    """Solve the linear program rows @ u > 0. Without a solution, mark rows that are zero wherever none is negative.

    By Gordan's theorem either the origin is outside the rows' convex hull, and the nearest point of the hull is a
    solution, or some rows average to zero. Non-negative least squares finds that point.
    """
    size = rows.shape[1]
    stretch, stretched = np.eye(size), rows
    for _ in range(4):
        weights = nonnegative_fit(np.vstack([stretched.T, np.ones(len(rows))]), np.eye(1, size + 1, size)[0])
        nearest = weights @ stretched
        if (distance := np.linalg.norm(nearest)) < 1e-12:
            break
        point = np.linalg.lstsq(stretched[weights > 0], np.ones(np.count_nonzero(weights)))[0]
        if (stretched @ point > 0.1).all() and (rows @ stretch @ point > ZERO * np.linalg.norm(stretch @ point)).all():
            return stretch @ point, np.zeros(len(rows), bool)
        # A very thin cone costs digits, so widen it along its axis and try again.
        stretch = stretch @ (np.eye(size) + 99 * np.outer(nearest, nearest) / distance**2)
        stretched = unit_rows(rows @ stretch)
    return None, weights > 1e-7 * weights.max()
