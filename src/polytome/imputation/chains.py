"""The chains. Each gives one completed data set, from random numbers of its own."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.progress import show, without_progress
from polytome.chunks.threads import map_threads, serial_blas, thread_count
from polytome.errors import ConvergenceError
from polytome.imputation.equations import Equation, Equations
from polytome.imputation.logits import Logit
from polytome.imputation.matching import draw_regression, match

# With fewer numbers in the matrix, threads only queue for the interpreter lock.
_NUMBERS_WORTH_THREADS = 100_000
_MOST_OPENING_ITERATIONS = 3


class Chain:
    """The matrix with its gaps filled, and its cross-products. A visit changes only one variable's part of them."""

    def __init__(self, plan: Equations, seed: np.random.SeedSequence) -> None:
        self.equations = plan.equations
        self.rng = np.random.default_rng(seed)
        self.matrix = plan.matrix.copy()
        self.donors: dict[str, Ints] = {}
        """For each gap of each variable, the row whose value it has."""
        self.history: list[dict[str, float]] = []
        """After each iteration, the mean of each variable's imputed values, or the share of its commonest category."""
        self.logits: dict[tuple[str, int], Logit] = {}
        for variable, own, _, _ in self.equations:
            self.donors[variable.name] = self.rng.choice(variable.observed, len(variable.gaps))
            self.matrix[own, variable.gaps] = variable.features(self.donors[variable.name])
        self.gram = self.matrix @ self.matrix.T

    def iterate(self, opening: bool) -> None:
        """Visit each variable once."""
        means = {}
        with without_progress():
            for equation in self.equations:
                variable = equation.variable
                # With one observed value there is nothing to draw.
                if variable.width:
                    self._visit(equation, equation.opening_features if opening else equation.features)
                values = variable.values[self.donors[variable.name]]
                means[variable.name] = float(np.mean(values == variable.shares.argmax() if variable.labels else values))
        self.history.append(means)

    def _visit(self, equation: Equation, features: Ints) -> None:
        variable, own = equation.variable, equation.own
        at_gaps = self.matrix.take(variable.gaps, axis=1)
        of_observed = self.gram - at_gaps @ at_gaps.T
        if variable.labels:
            donors = self._by_logit(equation, features, at_gaps[features])
        else:
            donors = self._by_matching(equation, features, at_gaps[features], of_observed)
        self.donors[variable.name] = donors
        self.matrix[own, variable.gaps] = at_gaps[own] = variable.features(donors)
        self.gram[own] = of_observed[own] + at_gaps[own] @ at_gaps.T
        self.gram[:, own] = self.gram[own].T

    def _by_matching(self, equation: Equation, features: Ints, at_gaps: Floats, gram: Floats) -> Ints:
        """Donors are judged by the estimate and gaps by the draw, so that the matches vary as the estimate might."""
        observed, own = equation.variable.observed, equation.own.start
        estimate, drawn = draw_regression(
            gram[np.ix_(features, features)], gram[own, features], gram[own, own], len(observed), self.rng
        )
        coefficients = np.zeros(len(gram))
        coefficients[features] = estimate
        return observed[match((coefficients @ self.matrix)[observed], drawn @ at_gaps, self.rng)]

    def _by_logit(self, equation: Equation, features: Ints, at_gaps: Floats) -> Ints:
        variable = equation.variable
        if (key := (variable.name, len(features))) not in self.logits:
            self.logits[key] = Logit(variable, len(features))
        at_observed = np.empty((len(features), len(variable.observed)))
        for row, feature in zip(at_observed, features, strict=True):
            self.matrix[feature].take(variable.observed, out=row, mode="clip")
        try:
            return variable.examples[self.logits[key].draw(at_observed, at_gaps, self.rng)]
        except ConvergenceError as error:
            raise ConvergenceError(f"The model that imputes {variable.name!r} failed. {error}") from error


def run_chains(plan: Equations, count: int, iterations: int, seed: int | None) -> Iterator[Chain]:
    """Finished chains. Only one for each thread is held at a time."""
    seeds = np.random.SeedSequence(seed).spawn(count)
    at_once = thread_count() if plan.matrix.size > _NUMBERS_WORTH_THREADS else 1
    opening_iterations = min(iterations // 2, _MOST_OPENING_ITERATIONS)
    with serial_blas():
        for done in range(0, count, at_once):
            chains = [Chain(plan, own) for own in seeds[done : done + at_once]]
            for iteration in range(iterations):
                show(f"Imputing: data set {done + 1} of {count}, iteration {iteration + 1} of {iterations}")
                list(map_threads(partial(Chain.iterate, opening=iteration < opening_iterations), chains))
            yield from chains
