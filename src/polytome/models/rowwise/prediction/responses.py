"""A row-wise model's probabilities or means on any encoded rows, under separation too."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats, Ints
from polytome.design.matrix import Matrix, Storage
from polytome.design.relations import breaking
from polytome.engine.likelihood import Chunk
from polytome.engine.separation.cone import distinct
from polytome.engine.separation.detect import index_forms
from polytome.engine.separation.programs import ZERO
from polytome.errors import warn
from polytome.families.records import NOT_COMPUTED, Response
from polytome.models.fitted import Fitted
from polytome.models.rowwise.crossing import CROSSED_PREDICTIONS, crossed_levels
from polytome.models.rowwise.likelihood import RowLikelihood
from polytome.models.rowwise.structure import RowStructure

# With more, proving each row's sign is slow.
_MANY_CONSTRAINTS = 200
# Links stop short of infinity, and leave less than this where the limit is zero.
_VANISHED = 1e-90
ABOVE_ONE = (
    "The log link gives some of these rows a probability above one, since they lie beyond the data that it was fitted "
    "on. Their own predictions are missing, and averages include them as they are. A logit stays below one."
)


class LinearPredictors(NamedTuple):
    eta: Floats
    """As the family takes them. Under separation some are infinite."""
    alternative: Floats | None
    """Where the data leave a predictor undetermined, another value that it may have. Elsewhere, the same as eta."""
    unknown: Bools | None
    """The rows in a cell of an interaction that had no rows in the fit."""

    def take(self, rows: Ints) -> "LinearPredictors":
        alternative = None if self.alternative is None else self.alternative[:, rows]
        return LinearPredictors(self.eta[:, rows], alternative, None if self.unknown is None else self.unknown[rows])


class FittedResponse:
    """The linear predictors of encoded rows at a fit's estimates, and functions of them."""

    def __init__(self, fitted: Fitted[RowStructure], storage: Storage | None = None, own_rows: bool = False) -> None:
        """`storage` is that of the rows to come, if not the model's. With `own_rows`, it was fitted on them."""
        self.own_rows = own_rows
        self.model, self.limit = fitted.model, fitted.estimate.limit
        self.likelihood, self.family = fitted.model.likelihood, fitted.model.family
        if storage is not None:
            self.likelihood = RowLikelihood(self.family, self.model.layout, storage)
        self.prepared = self.likelihood.prepare(fitted.estimate.theta)

    def predictors(self, x: Matrix, offset: Floats | None = None) -> LinearPredictors:
        eta = self.likelihood.predictors(self.prepared, Chunk(x, NOT_COMPUTED, offset=offset))
        empty = self.model.design.basis.empty_cells
        unknown = None if empty is None else breaking(empty, x)
        if self.limit is None:
            return LinearPredictors(eta, None, unknown)
        divergence, generic_moves = self._divergence(x)
        doubtful = np.isnan(divergence)
        sure = np.where(doubtful, 0.0, divergence)
        if not doubtful.any():
            return LinearPredictors(self.family.limit(eta, sure), None, unknown)
        # Far enough out, a probability is 0 or 1 to the last digit, and would not show that it is undetermined.
        ends = [self.family.limit(eta, sure) for _ in range(2)]
        ends[0][doubtful], ends[1][doubtful] = 0.0, np.sin(generic_moves[doubtful]) + 2
        return LinearPredictors(ends[0], ends[1], unknown)

    def _divergence(self, x: Matrix) -> tuple[Floats, Floats]:
        """Each index's sign at the limit, with NaN where the data do not force one; and a key to each index's form."""
        assert self.limit is not None
        direction = self.likelihood.linear(self.likelihood.prepare(self.limit.direction), x)
        chunk = Chunk(x, self.family.stand_in_outcome(direction))
        generic_moves = self.likelihood.separable.linear_indices(self.limit.generic_direction[None], chunk)[0]
        if self.own_rows and self.limit.constraints.shape[0] > _MANY_CONSTRAINTS:
            # These rows are the cone's constraints, so any direction in it gives their signs, with no proof.
            moves = self.family.linear_indices(chunk.y, direction)
            return np.sign(moves) * (np.abs(moves) > ZERO), generic_moves
        indices, rows = np.nonzero(np.abs(generic_moves) > ZERO)
        first, inverse = distinct(generic_moves[indices, rows])
        divergence = np.zeros(generic_moves.shape)
        forms = index_forms(self.likelihood, self.limit, chunk.take(rows[first]), indices[first])
        divergence[indices, rows] = self.limit.signs(forms)[inverse]
        return divergence, generic_moves

    def evaluate(self, at: LinearPredictors, function: Callable[[Floats], Response]) -> Response:
        """Any function of the predictors, with NaN where the data do not determine it or the model has no answer."""
        response = self._determined(at, function)
        if self._above_ceiling(at) is not None:
            warn(ABOVE_ONE)
        if not (self.model.nonparallel and self.family.cuts_can_cross):
            return response
        cuts = slice(len(self.model.outcomes) - 1)
        crossed = crossed_levels(at.eta[cuts])
        if at.alternative is not None:
            # Stand-ins for undetermined cuts may cross by chance.
            settled = at.eta[cuts] == at.alternative[cuts]
            crossed[1:-1] &= settled[:-1] & settled[1:]
        if not crossed.any():
            return response
        warn(CROSSED_PREDICTIONS)
        by_level = len(response.value) == len(crossed)
        return _blanked(response, crossed if by_level else np.asarray(crossed.any(axis=0)))

    def _above_ceiling(self, at: LinearPredictors) -> Bools | None:
        """The rows that the model gives no distribution, if there are any."""
        if np.isinf(self.family.ceiling):
            return None
        above = at.eta[0] > self.family.ceiling
        return above if above.any() else None

    def possible(self, at: LinearPredictors, values: Floats) -> Floats:
        """Each row's own values, with NaN above the ceiling. Averages keep such rows, to keep their ratios."""
        above = self._above_ceiling(at)
        return values if above is None else np.where(above, np.nan, values)

    def _determined(self, at: LinearPredictors, function: Callable[[Floats], Response]) -> Response:
        response = function(at.eta) if self.limit is None else _in_the_limit(function(at.eta), at.eta)
        unknown = at.unknown
        if at.alternative is not None:
            differs = ~np.isclose(response.value, function(at.alternative).value, rtol=1e-12, atol=1e-100)
            unknown = differs if unknown is None else differs | unknown
        return response if unknown is None or not unknown.any() else _blanked(response, unknown)

    def response(self, at: LinearPredictors) -> Response:
        """The family's own response, for residuals, draws and measures of fit. Crossing curves leave it negative."""
        return self._determined(at, self.family.response)


def _blanked(response: Response, where: Bools) -> Response:
    """With NaN for these values (K, n) or whole rows (n,), and for their derivatives."""
    mask = np.broadcast_to(where, response.value.shape)
    derivatives = (None if d is None else np.where(mask[:, None], np.nan, d) for d in response[1:])
    return Response(np.where(mask, np.nan, response.value), *derivatives)


def _in_the_limit(response: Response, eta: Floats) -> Response:
    """Links stop short of infinity and leave numbers such as 1e-130, which are exactly zero in the limit."""
    infinite = np.isinf(eta)
    if not infinite.any():
        return response
    vanished = (np.abs(response.value) < _VANISHED) & infinite.any(axis=0)
    flat = vanished[:, None]
    if response.jacobian is not None and response.jacobian.shape[1] == len(eta):
        flat = flat | infinite
    derivatives = (None if d is None else np.where(flat, 0.0, d) for d in response[1:])
    return Response(np.where(vanished, 0.0, response.value), *derivatives)
