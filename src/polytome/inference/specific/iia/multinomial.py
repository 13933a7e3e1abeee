"""In a multinomial logit an outcome leaves with its rows and its equation."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from polytome.arrays import Array, Floats
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk
from polytome.engine.variance.base import Procedure
from polytome.engine.variance.scores import Scores
from polytome.errors import LimitError, OptionError
from polytome.families.base import Family
from polytome.families.categories.multinomial import Multinomial
from polytome.families.records import Terms
from polytome.inference.specific.iia.bootstrap import bootstrap
from polytome.inference.specific.iia.comparison import NOTHING_TO_COMPARE, Comparison, IiaFit
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.parameters import Layout
from polytome.models.rowwise.likelihood import RowLikelihood
from polytome.models.rowwise.model import RowModel
from polytome.models.significance import HypothesisTest

# Roughly the nanoseconds that a draw may take: by default, and when the bootstrap is asked for by name.
_DEFAULT_WORK = 1e7
_MOST_WORK = 1e9
# The bootstrap holds each row's products of pairs of columns, at 8 bytes each.
_MOST_PRODUCTS = 100_000_000


def _counts(y: Array, outcomes: int) -> Floats:
    return y if y.ndim > 1 else (np.arange(outcomes)[:, None] == y).astype(float)


def _ungrouped(chunk: Chunk) -> Chunk:
    """A row for each outcome that a grouped row has, with its count in the weight."""
    if chunk.y.ndim == 1:
        return chunk
    outcomes, rows = np.nonzero(chunk.y)
    weights = chunk.y[outcomes, rows] * (1.0 if chunk.weights is None else chunk.weights[rows])
    return replace(chunk.take(rows), y=outcomes, weights=weights)


def _without(dropped: int, chunk: Chunk) -> Chunk:
    if chunk.y.ndim > 1:
        y = np.delete(chunk.y, dropped, axis=0)
        return replace(chunk, y=y).take(np.flatnonzero(y.any(axis=0)))
    chunk = chunk.take(np.flatnonzero(chunk.y != dropped))
    return replace(chunk, y=chunk.y - (chunk.y > dropped))


@dataclass(frozen=True)
class _JointFamily(Multinomial):
    """The scores of the full model and of the reduced one, side by side, for their joint sandwich."""

    dropped: int = 0

    def limit(self, eta: Floats, divergence: Array) -> Floats:
        return np.concatenate([eta, divergence])

    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        count = len(self.labels)
        full_eta, reduced_eta, full_divergence, reduced_divergence = np.split(
            eta, np.cumsum([count - 1, count - 2, count])
        )
        full, reduced = Multinomial(self.labels), Multinomial(self.labels[1:])
        first = full.terms(y, full.limit(full_eta, full_divergence), False)
        others = np.delete(_counts(y, count), self.dropped, axis=0)
        second = reduced.terms(others, reduced.limit(reduced_eta, reduced_divergence), False)
        return Terms(first.value + second.value, np.concatenate([first.first, second.first]))


class MultinomialComparison(Comparison):
    def __init__(self, fitted: Fitted[Model], model: RowModel) -> None:
        self.model = model
        self.count = len(model.outcomes)
        self.features = model.layout.wide[0]
        super().__init__(fitted, self._likelihood(Multinomial(model.outcomes[1:]), self.count - 2))

    def _likelihood(self, family: Family, equations: int) -> RowLikelihood:
        layout = Layout((self.features,) * equations, np.eye(equations), np.zeros(equations))
        return RowLikelihood(family, layout, self.model.design.storage)

    def default_method(self) -> str:
        possible = self.chunks.in_memory and self.fitted.variance.allows(Procedure.MODEL_BOOTSTRAP)
        return "bootstrap" if possible and self._work_per_draw() <= _DEFAULT_WORK else "wald"

    def people(self) -> Chunks[Chunk]:
        return self.chunks.view(_ungrouped)

    def without(self, dropped: int, chunks: Chunks[Chunk]) -> Chunks[Chunk]:
        reduce = partial(_without, dropped)
        return chunks.map(reduce) if chunks.in_memory else chunks.view(reduce)

    def mapping(self, dropped: int) -> Floats:
        """To the equations of the other outcomes, against the first of them."""
        utilities = np.delete(np.eye(self.count)[:, 1:], dropped, axis=0)
        return np.kron(utilities[1:] - utilities[0], np.eye(len(self.features)))

    def joint_scores(self, dropped: int, full: IiaFit, reduced: IiaFit, theta: Floats, inverse: Floats) -> Scores:
        count = self.count

        def marked(chunk: Chunk) -> Chunk:
            divergence = np.zeros((2 * count - 1, len(chunk)), np.int8)
            if full.optimum.limit is not None:
                divergence[:count] = np.asarray(full.marked(chunk).divergence)
            if reduced.optimum.limit is not None:
                others = np.delete(_counts(chunk.y, count), dropped, axis=0)
                divergence[count:] = np.asarray(reduced.marked(replace(chunk, y=others)).divergence)
            return replace(chunk, divergence=divergence)

        joint = self._likelihood(_JointFamily(self.model.outcomes, dropped), 2 * count - 3)
        if self.fitted.variance.holds_under_misfit:
            return self.fitted.scores(joint, theta, inverse, self.sample.chunks.view(marked))
        # The model takes the people in a grouped row to be independent, so each has a score.
        return replace(self.fitted.scores(joint, theta, inverse, self.people().view(marked)), frequencies=True)

    def partial_note(self, forms: Floats) -> str | None:
        if len(forms) == forms.shape[1]:
            return None
        return f"Separated or collinear: {len(forms)} of {forms.shape[1]} combinations are identified, and compared."

    def refuse_if_saturated(self, tests: list[HypothesisTest]) -> None:
        if all(test is NOTHING_TO_COMPARE for test in tests):
            where = "" if self.fitted.estimate.limit is None else " in all that separation leaves identified"
            raise OptionError(
                f"The model is saturated{where}: it reproduces the observed shares, with or without any outcome, so "
                "there is nothing to test. The test needs a numeric predictor, or factors without all of their "
                "interactions."
            )

    def _work_per_draw(self) -> float:
        """Roughly in nanoseconds. It is a count, so that the default method never depends on the machine."""
        rows, size, count = self.chunks.reduce(len), self.fitted.rank, self.count
        if rows * self.model.schema.size**2 > 2 * _MOST_PRODUCTS:
            return np.inf
        per_row = 0.2 * size**2 + 5 * count**2 * (count + 4) + 80 * count
        factorisations = 5.0 * count * size**3
        return rows * per_row + factorisations

    def bootstrap(self, replications: int, seed: int) -> tuple[list[HypothesisTest], int]:
        if self._work_per_draw() > _MOST_WORK:
            raise LimitError("There are too many rows and coefficients for the bootstrap. Use method='wald'.")
        chunks = list(self.chunks.results(lambda chunk: chunk))
        x = np.hstack([chunk.matrix.expanded()[self.features] for chunk in chunks])
        counts = np.hstack([_counts(c.y, self.count) * (1.0 if c.weights is None else c.weights) for c in chunks])
        found = bootstrap(x, np.rint(counts), replications, seed)
        tests = [
            HypothesisTest(float(statistic), int(df), float(p_value)) if df else NOTHING_TO_COMPARE
            for statistic, df, p_value in zip(found.statistics, found.dfs, found.p_values, strict=True)
        ]
        return tests, found.separated
