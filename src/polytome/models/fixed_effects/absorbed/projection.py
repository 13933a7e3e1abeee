"""Weighted least squares on the dummies of several factors.

The largest factor's block of D'WD is diagonal, and is eliminated exactly. That leaves its Schur complement S, a system
in the other factors' levels, which conjugate gradients solve through the tables of pairs, without visiting a row.
S is singular, since a constant can move between factors. Any solution gives the same fitted values.

Where levels are linked only through long chains, as firms are by a few workers who move, the iterations would be as
many as the links. But such a system is nearly a band or a tree, so a sparse factorisation then preconditions it.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from polytome.arrays import Bools, Floats, Ints
from polytome.errors import ConvergenceError
from polytome.models.fixed_effects.absorbed.dummies import Dummies, Table

EXACT = 1e-8
"""The error of a residual, as a share of its length, that leaves no trace in estimates or standard errors."""
# Well-linked levels take 5 to 20 iterations.
_PLAIN_ITERATIONS = 50
_MOST_ITERATIONS = 20_000
# An error below this share of a column's sum of squares is the rounding of its sums.
_ROUNDING = 1e-22
# A column that the dummies span has no residual, so it is solved as if it had this share of its sum of squares.
_LEAST_RESIDUAL = 1e-8
# A level that keeps less than this share of its weight in S is explained by the largest factor.
_NESTED = 1e-13
# This share of the diagonal makes S definite for the factorisation. The iterations remove its effect.
_SHIFT = 1e-8
# A factorisation may take this many operations, or this many for each row: about as long as the plain iterations.
_CHEAP_WORK = 1e9
_WORK_PER_ROW = 1_000
# S is formed only if it has at most this many entries for each row. With more, the levels are well linked.
_ENTRIES_PER_ROW = 50


class Projection:
    def __init__(self, dummies: Dummies, weights: Floats | None) -> None:
        self.dummies, self.weights = dummies, weights
        self.largest, *self.others = dummies.by_size
        self.tables = dummies.counts if weights is None else dummies.tables(weights)
        # SciPy takes as long to transpose a table as to multiply by it.
        self.transposed = {key: table.T for key, table in self.tables.items()}
        own = _row_sums(self._borders[0]) if self.others else dummies.factors[0].sums(weights)
        self.inverse = _inverse(own, own != 0)
        sizes = [dummies.factors[index].size for index in self.others]
        starts = np.cumsum([0, *sizes]).tolist()
        self.spans = {index: slice(*starts[place : place + 2]) for place, index in enumerate(self.others)}
        """Where each of the other factors lies in S."""
        self.places: Ints = np.zeros(0, np.intp)
        """Where each level of S lies among all levels."""
        if self.others:
            self.places = np.r_[*(dummies.spans[index] for index in self.others)]
            self.diagonal = np.concatenate([_row_sums(table) for table in self._transposed_borders])
            left = self.diagonal - np.concatenate([_squared(table).T @ self.inverse for table in self._borders])
            self.jacobi = _inverse(np.abs(left), np.abs(left) > _NESTED * np.abs(self.diagonal))

    @property
    def _borders(self) -> list[Table]:
        return [self.tables[self.largest, index] for index in self.others]

    @property
    def _transposed_borders(self) -> list[Table]:
        return [self.transposed[self.largest, index] for index in self.others]

    def residuals(self, columns: Floats, tolerance: float = EXACT) -> Floats:
        """Each of the columns (k, n), less its fit."""
        residuals = columns.copy()
        self.sweep(list(residuals), tolerance)
        return residuals

    def sweep(self, columns: Sequence[Floats], tolerance: float = EXACT) -> None:
        """Turn each column into its residual, in place."""
        squares = np.abs(sums_of_squares(columns, self.weights))

        def allowed(explained: Floats) -> Floats:
            return np.maximum(tolerance**2 * np.maximum(squares - explained, _LEAST_RESIDUAL * squares), floor)

        floor = _ROUNDING * squares
        self.dummies.add_to(columns, -self._solve(self.dummies.sums(columns, self.weights), allowed))

    def effects(self, sums: Floats, squares: Floats, tolerance: float = EXACT) -> Floats:
        """A solution of D'WD a = sums, whose fitted values err by `tolerance` of their own length.

        `squares` is roughly the weighted sum of squares of each column behind the sums.
        """
        return self._solve(sums, lambda explained: np.maximum(tolerance**2 * explained, _ROUNDING * squares))

    def null_directions(self, count: int, seed: int = 0) -> Floats:
        """Random effects (count, levels) of order one that add up to zero in every row."""
        guess = np.random.default_rng(seed).standard_normal((len(self.places), count))
        if self.others:
            squares = self.diagonal @ guess**2
            guess -= self._iterate(self._times(guess), np.zeros(count), lambda explained: _ROUNDING * squares)
        return self._completed(np.zeros((len(self.inverse), count)), guess)

    def _solve(self, sums: Floats, allowed: Callable[[Floats], Floats]) -> Floats:
        """`allowed` gives each column's squared error, from the sum of squares that is explained so far."""
        own = np.ascontiguousarray(sums[:, self.dummies.spans[self.largest]].T)
        rest = np.ascontiguousarray(sums[:, self.places].T)
        if self.others:
            means = own * self.inverse[:, None]
            rest -= np.concatenate([table @ means for table in self._transposed_borders])
            rest = self._iterate(rest, np.abs(_dots(own, means)), allowed)
        return self._completed(own, rest)

    def _completed(self, own_sums: Floats, rest: Floats) -> Floats:
        effects = np.empty((rest.shape[1], self.dummies.size))
        effects[:, self.places] = rest.T
        effects[:, self.dummies.spans[self.largest]] = (own_sums - self._through(rest)).T * self.inverse
        return effects

    def _through(self, rest: Floats) -> Floats | int:
        """The other factors' effects, summed within the levels of the largest."""
        return sum(self.tables[self.largest, index] @ rest[span] for index, span in self.spans.items())

    def _times(self, rest: Floats) -> Floats:
        """S times effects (levels, k)."""
        means = self._through(rest) * self.inverse[:, None]
        product = self.diagonal[:, None] * rest
        for (first, second), table in self.tables.items():
            if first == self.largest:
                product[self.spans[second]] -= self.transposed[first, second] @ means
            else:
                product[self.spans[first]] += table @ rest[self.spans[second]]
                product[self.spans[second]] += self.transposed[first, second] @ rest[self.spans[first]]
        return product

    def _iterate(self, residual: Floats, explained: Floats, allowed: Callable[[Floats], Floats]) -> Floats:
        """Preconditioned conjugate gradients, for all columns side by side."""
        solution, direction = np.zeros((2, *residual.shape))
        previous: Floats = np.ones(len(explained))
        for iteration in range(_MOST_ITERATIONS):
            if iteration == _PLAIN_ITERATIONS:
                direction[:] = 0
            is_plain = iteration < _PLAIN_ITERATIONS
            scaled = residual * self.jacobi[:, None] if is_plain else self._strong_preconditioner(residual)
            error = _dots(residual, scaled)
            if not (unsolved := error > allowed(explained)).any():
                return solution
            direction = scaled + direction * (error * _inverse(previous, previous > 0))
            direction *= unsolved
            image = self._times(direction)
            curvature = _dots(direction, image)
            length = error * _inverse(curvature, curvature > 0)
            if not length.any():
                return solution
            solution += length * direction
            residual = residual - length * image
            explained = explained + length * error
            previous = error
        raise ConvergenceError(
            "The absorbed factors are so weakly linked that their effects cannot be told apart. Absorb their "
            "combination, as in absorb='worker:firm', or leave one out."
        )

    @cached_property
    def _strong_preconditioner(self) -> Callable[[Floats], Floats]:
        """All of S if a narrow band holds it, and otherwise the strongest links that form no cycle (Vaidya 1991)."""
        from scipy.sparse import csgraph, linalg

        rows, informed = self.dummies.rows, self.jacobi > 0
        border = sparse.hstack([sparse.csr_array(table) for table in self._borders], format="csr")
        if (np.diff(border.indptr).astype(float) ** 2).sum() > max(_ENTRIES_PER_ROW * rows, _CHEAP_WORK / 100):
            return lambda residual: residual * self.jacobi[:, None]
        matrix = self._complement(border)
        main = self.spans[self.others[0]]
        links = sparse.csr_array(matrix[main, main])
        order = np.append(csgraph.reverse_cuthill_mckee(links, True), np.arange(main.stop, len(informed)))
        banded = sparse.csr_array(matrix[order][:, order])
        widths = (np.arange(len(order)) - np.minimum.reduceat(banded.indices, banded.indptr[:-1])).astype(float)
        # A row of the factor is as long as its band, and takes at most its longest neighbour's for each entry.
        work = widths[main] @ widths[main] + widths[main.stop :].sum() * (widths[main].mean() + len(order) - main.stop)
        ordering = "NATURAL"
        if work > max(_CHEAP_WORK, _WORK_PER_ROW * rows):
            tree = csgraph.minimum_spanning_tree(-abs(sparse.triu(links, 1)))
            tree.resize(matrix.shape)
            banded, ordering = tree + tree.T + sparse.diags_array(matrix.diagonal()), "MMD_AT_PLUS_A"
            order = np.arange(len(order))
        factor = linalg.splu(sparse.csc_array(banded), ordering, diag_pivot_thresh=0, options={"SymmetricMode": True})

        def solve(residual: Floats) -> Floats:
            solution = np.empty(residual.shape)
            solution[order] = factor.solve(residual[order])
            return solution * informed[:, None]

        return solve

    def _complement(self, border: sparse.csr_array) -> sparse.csr_array:
        """S, shifted. A level that the largest factor explains is set apart."""
        blocks: list[list[sparse.csr_array | None]] = [[None] * len(self.others) for _ in self.others]
        for row, first in enumerate(self.others):
            blocks[row][row] = sparse.diags_array(self.diagonal[self.spans[first]])
            for column, second in enumerate(self.others[:row]):
                blocks[column][row] = sparse.csr_array(self.tables[second, first])
                blocks[row][column] = sparse.csr_array(self.tables[second, first].T)
        matrix = sparse.block_array(blocks) - border.T @ sparse.diags_array(self.inverse) @ border
        informed = self.jacobi > 0
        mask = sparse.diags_array(informed.astype(float))
        shift = _SHIFT * _inverse(self.jacobi, informed) + ~informed
        return sparse.csr_array(mask @ matrix @ mask + sparse.diags_array(shift))


def sums_of_squares(columns: Iterable[Floats], weights: Floats | None) -> Floats:
    with np.errstate(all="ignore"):
        return np.array([column @ (column if weights is None else column * weights) for column in columns])


def _row_sums(table: Table) -> Floats:
    """SciPy's own `sum` takes several times as long."""
    return np.asarray(table @ np.ones(table.shape[1]))


def _squared(table: Table) -> Table:
    if isinstance(table, np.ndarray):
        return table * table
    return sparse.csr_array((table.data * table.data, table.indices, table.indptr), table.shape)


def _inverse(values: Floats, where: Bools) -> Floats:
    return np.divide(1.0, values, out=np.zeros(len(values)), where=where)


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("lk,lk->k", left, right)
