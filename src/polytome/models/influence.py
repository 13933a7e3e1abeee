"""Each observation's influence on a fit's estimates: its weighted score, times the inverse of the information."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.block_sizes import LIKELIHOOD_NUMBERS
from polytome.data.columns import DataTable
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk
from polytome.engine.root_climb import solver_by_root
from polytome.engine.separation.detect import pinned, with_divergence
from polytome.engine.variance.scores import Scores
from polytome.engine.variance.totals import Totals, Values, whole_blocks
from polytome.errors import OptionError
from polytome.linalg.arrowhead import Covariance
from polytome.linalg.cholesky import Solver
from polytome.linalg.forms import Forms, dense
from polytome.models.base import Model
from polytome.models.fitted import Estimate, Fitted, once_per_fit

_PURPOSE = "the influence of each row"


def totals_of(fitted: Fitted[Model]) -> Totals:
    """What gives the sampling variance of totals over the fit's rows, such as those of `influence_values`."""
    model = fitted.model
    return Totals(model.specification, fitted.rows(_PURPOSE).survey, model.unit, model.independent_groups(_PURPOSE))


def influence_values(fitted: Fitted[Model], forms: Forms) -> Values:
    """For linear forms (k, size) in theta, a function from some of the rows used to their influence (k, rows).

    Where several rows make one observation, one of them has all of it. The function holds no rows.
    """
    if forms.shape[1] > fitted.model.likelihood.size:
        raise OptionError(
            "These estimates also rest on one group's own effects, which cannot be traced to the rows. Leave out "
            "`for_group`."
        )
    directions = (inverse_information(fitted) @ dense(forms).T).T
    return _Influence(
        fitted.model, fitted.estimate, fitted.weight_unit, directions, fitted.model.independent_groups(_PURPOSE)
    )


def own_scores(fitted: Fitted[Model]) -> Scores:
    """The fit's own likelihood at its estimate, as it was when the variance was found."""
    sample = fitted.rows(_PURPOSE)
    chunks = sample.chunks.view(partial(_marked, fitted.model, fitted.estimate))
    scores = fitted.scores(fitted.model.likelihood, fitted.estimate.theta, inverse_information(fitted), chunks)
    penalised = fitted.model.objective if fitted.model.specification.penalty else None
    return replace(scores, start=sample.start, penalised=penalised)


def own_value(fitted: Fitted[Model]) -> float:
    """The likelihood at the estimate, on the fit's rows. It is `estimate.value` if they are the rows fitted."""
    chunks = fitted.rows(_PURPOSE).compact.view(partial(_marked, fitted.model, fitted.estimate))
    return fitted.model.likelihood.total(fitted.estimate.theta, chunks, False).value


@once_per_fit
def inverse_information(fitted: Fitted[Model]) -> Covariance:
    """With zeros for parameters that are held at a bound, or that stand for directions of separation."""
    likelihood, estimate = fitted.model.likelihood, fitted.estimate
    chunks = fitted.rows(_PURPOSE).compact.view(partial(_marked, fitted.model, estimate))
    limiting, theta = Constrained(likelihood, np.zeros(0, np.intp), np.zeros(0)), estimate.theta
    if estimate.limit is not None:
        limiting, theta = pinned(likelihood, estimate.limit.space, theta)
    solver: Solver
    if fitted.has_stiff_rows:
        solver = solver_by_root(limiting, chunks, theta)
    else:
        information = likelihood.total(estimate.theta, chunks, True).information
        solver = Solver(limiting.restrict_matrix(information), ~estimate.at_bound[limiting.free])
    return limiting.expand_covariance(solver.inverse())


def _marked(model: Model, estimate: Estimate, chunk: Chunk) -> Chunk:
    if estimate.limit is None or model.likelihood.separable is None:
        return chunk
    return with_divergence(model.likelihood, estimate.theta, estimate.limit, chunk)


@dataclass(frozen=True)
class _Influence:
    model: Model
    estimate: Estimate
    weight_unit: float
    directions: Floats
    """(k, size): the forms times the inverse of the information."""
    groups: tuple[str, ...]
    """Rows that agree in these columns have a score only together."""

    def __call__(self, table: DataTable) -> Floats:
        likelihood = self.model.likelihood
        values = np.zeros((len(self.directions), table.rows))
        for chunk, rows in self._blocks(table, max(LIKELIHOOD_NUMBERS // likelihood.size, 1)):
            block = _marked(self.model, self.estimate, chunk)
            values[:, rows] = self.directions @ likelihood.weighted_scores(self.estimate.theta, block)
        return values

    def _blocks(self, table: DataTable, size: int) -> Iterator[tuple[Chunk, Ints]]:
        if self.groups:
            places = np.arange(table.rows)
            for whole in whole_blocks(table, self.groups, size):
                for chunk, rows in self.model.observations(table.take(whole), self.weight_unit):
                    yield chunk, places[whole][rows]
            return
        for chunk, rows in self.model.observations(table, self.weight_unit):
            for start in range(0, len(chunk), size):
                part = slice(start, start + size)
                yield chunk.take(part), rows[part]
