"""What the estimation code needs from a likelihood."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol, Self

import numpy as np

from polytome.arrays import Array, Floats, Ints, last_axis
from polytome.chunks.base import Chunks
from polytome.data.columns import ReplicateWeights
from polytome.design.matrix import Matrix
from polytome.errors import OptionError
from polytome.families.base import GENERAL_ADVICE
from polytome.families.records import NOT_COMPUTED
from polytome.linalg.arrowhead import Covariance
from polytome.linalg.arrowhead import Information as Information


class Features(Protocol):
    """The encoded right side of some observations. Only their own likelihood knows how it is laid out."""

    def __len__(self) -> int: ...

    def take(self, rows: Array | slice) -> "Features": ...


@dataclass(frozen=True)
class Chunk:
    """Encoded observations: rows, or choice sets. They are the last axis of every array."""

    x: Features
    y: Array
    weights: Floats | None = None
    offset: Floats | None = None
    units: Ints | None = None
    """Each observation's code in the `Survey`."""
    divergence: Array | None = None
    """Under separation (R, n): the sign of each index that has gone to infinity, else 0."""
    replicates: ReplicateWeights | None = None

    def __len__(self) -> int:
        return len(self.x)

    @property
    def matrix(self) -> Matrix:
        """The features, where an observation is one row."""
        assert isinstance(self.x, Matrix)
        return self.x

    def take(self, rows: Array | slice) -> "Chunk":
        if isinstance(rows, slice) and rows == slice(0, len(self)):
            return self
        return Chunk(
            self.x.take(rows),
            last_axis(self.y, rows),
            last_axis(self.weights, rows),
            last_axis(self.offset, rows),
            last_axis(self.units, rows),
            last_axis(self.divergence, rows),
            self.replicates and self.replicates.take(rows),
        )


class Weighted(Protocol):
    """Observations, as far as their weights in a replicate depend on them. A `Chunk` is such."""

    @property
    def weights(self) -> Floats | None: ...

    @property
    def units(self) -> Ints | None: ...

    @property
    def replicates(self) -> ReplicateWeights | None: ...


class Reweighting(ABC):
    """The weights of several replicates. It holds no rows, so that it can be sent to them."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, which: Ints | slice) -> Self:
        """Some of the replicates."""

    @abstractmethod
    def of(self, observations: Weighted) -> Floats:
        """(replicates, n): what takes the place of the observations' own weights."""

    def applied(self, replicate: int, chunk: Chunk) -> Chunk:
        """The observations that one replicate keeps, with its weights."""
        weights = self.take(slice(replicate, replicate + 1)).of(chunk)[0]
        if weights.all():
            return replace(chunk, weights=weights)
        rows = np.flatnonzero(weights)
        return replace(chunk.take(rows), weights=weights[rows])


class Total(NamedTuple):
    value: float
    gradient: Floats
    information: Information = NOT_COMPUTED
    """Minus the Hessian, when it is asked for."""

    @property
    def is_finite(self) -> bool:
        """A sum is finite only if all its terms are."""
        terms = self.gradient.tolist()
        if self.information is not None:
            terms += self.information.diagonal().tolist()
        return math.isfinite(sum(terms, self.value))


class Spread(NamedTuple):
    """The weighted moments and the range of each of a likelihood's `covariates`."""

    weight: Floats
    mean: Floats
    deviation: Floats
    low: Floats
    high: Floats

    @property
    def greatest_variance(self) -> Floats:
        """That the mean and the range allow. Only a column with two values has it."""
        return (self.high - self.mean) * (self.mean - self.low)


class Clues(NamedTuple):
    """What the first climbs of a search have shown."""

    start: Floats
    """The safe start."""
    best: Floats
    """The highest place so far."""
    errors: Floats
    """The standard errors there, as if no row had a weight. Infinite for a parameter that is held or not identified."""
    spread: Spread
    """Of the covariates, without their heavy tails."""
    heavy: Ints
    """The covariates with the heaviest tails."""
    trimmed: Floats | None
    """The estimates without the rows in those tails, if there are any."""
    reach: Floats
    """How far from zero each covariate's furthest value lies."""


def widest_range(moves: Floats) -> float:
    """The most that zero and the indices (R, n) of any one observation span."""
    return float((moves.max(axis=0, initial=0.0) - moves.min(axis=0, initial=0.0)).max(initial=0.0))


class Separable(ABC):
    """The optional part of a likelihood that lets the engine find separation, and fit the limiting model.

    Each observation depends on R indices that are linear in theta, as in `Family`. The likelihood's `total` has to
    honour a chunk's `divergence`.
    """

    @property
    def outside_indices(self) -> Ints:
        """The parameters that matter although they move no index, such as the variances of random effects."""
        return np.zeros(0, np.intp)

    @abstractmethod
    def linear_indices(self, directions: Floats, chunk: Chunk) -> Floats:
        """How far the indices move along each of the directions (k, size): (k, R, n)."""

    def widest_move(self, step: Floats, chunk: Chunk) -> float:
        """The most that the step moves any two indices of one observation apart, or any from zero."""
        return widest_range(self.linear_indices(step[None], chunk)[0])

    @abstractmethod
    def recession_signs(self, theta: Floats, chunk: Chunk) -> Floats:
        """(R, n): the way in which each index can run for ever, 0 for neither, and NaN where it does not matter."""

    @abstractmethod
    def index_forms(self, chunk: Chunk, which: Ints) -> Floats:
        """For each observation, the linear form of one of its indices: (n, size)."""

    @abstractmethod
    def index_gram(self, theta: Floats, chunk: Chunk) -> Information:
        """A matrix whose null space is the directions that move no index that matters and has not diverged."""


class Likelihood(ABC):
    """A weighted sum over observations, as a function of `size` internal parameters."""

    size: int
    quadratic = False
    quasi_likelihood = False
    concave = False
    monotone = True
    safe_step = 0.1
    advice = GENERAL_ADVICE
    """These six are as in `Family`."""
    information_cost = 6.0
    """Roughly how many gradient passes a pass with the information costs."""
    may_have_far_values = True
    """False if every feature is known to be of order one, so that a short step moves no row far."""
    has_even_rows = False
    """True if no few rows can decide its third derivatives, so that a sample shows how the information changes."""
    rounding = 1e-13
    """Its value is right to about this share of itself."""
    eliminated = 0
    """The parameters beyond `size` that it maximises out, such as absorbed effects."""
    clustered_parameters = 0
    """If there are such, the parameters that the correction of clustered errors for small samples counts."""
    penalised = False
    """The maximum is always finite, and `information` leaves out the penalty's curvature."""

    @property
    def dense_size(self) -> int:
        """About how many parameters are left to solve for together, once those of a wide factor are eliminated."""
        return self.size

    @property
    def rough(self) -> "Likelihood":
        """A cheaper stand-in with nearly the same maximum, if there is one. It only brings a large fit near the top."""
        return self

    @property
    def steering(self) -> "Likelihood":
        """The same, but quicker and with fewer digits in passes without the information, which never end a climb."""
        return self

    @property
    def unrounded(self) -> "Likelihood":
        """The likelihood whose `steering` this is."""
        return self

    @property
    def single_precision(self) -> "Likelihood | None":
        """The same, but for the products behind its information, if single precision would make those much quicker."""
        return None

    def curvatures(self, theta: Floats, chunk: Chunk) -> Floats:
        """Each observation's information about each of its own predictors, (M, n), if that is known."""
        return np.ones((1, len(chunk)))

    @property
    def lower(self) -> Floats:
        """A lower bound for each parameter."""
        return np.full(self.size, -np.inf)

    @property
    def upper(self) -> Floats:
        """An upper bound for each parameter. It is never reached: from there on `total` is not finite."""
        return np.full(self.size, np.inf)

    @abstractmethod
    def total(self, theta: Floats, chunks: Chunks[Chunk], information: bool) -> Total:
        """One pass over the data. An impossible theta gives a value that is not finite."""

    def guess(self, theta: Floats, chunks: Chunks[Chunk]) -> Floats | None:
        """Something near the information at theta, where that can be had for far less than a pass."""
        return None

    def is_only_peak(self, theta: Floats, errors: Floats) -> bool:
        """Whether a peak with these standard errors needs no search for others, though this is not `concave`."""
        return False

    def head_start(self, theta: Floats, chunks: Chunks[Chunk]) -> Floats:
        """For a concave likelihood, a point nearer the top than theta, where one can be had for less than a pass."""
        return theta

    @property
    def has_information_root(self) -> bool:
        """Whether it gives an `information_root`, and can be climbed by that: it is concave and has no bounds."""
        return False

    def information_root(self, theta: Floats, chunks: Chunks[Chunk], variances: Floats) -> Floats:
        """R (k, size), with R'R for the information. The parameters' rough `variances` say where digits are needed."""
        raise NotImplementedError

    def reweighted(self, thetas: Floats, chunks: Chunks[Chunk], weights: Reweighting) -> tuple[Floats, Floats]:
        """Each replicate's value (k,) and gradient (k, size), at its own row of `thetas` or all at a single one."""
        own = np.broadcast_to(thetas, (len(weights), self.size))
        totals = [self.total(at, chunks.view(partial(weights.applied, place)), False) for place, at in enumerate(own)]
        return np.array([total.value for total in totals]), np.array([total.gradient for total in totals])

    # For the search for the highest peak, unless the likelihood is concave.

    @property
    def unpenalised(self) -> "Likelihood":
        return self

    def covariates(self, chunk: Chunk) -> Floats:
        """The numbers (k, n) in which an observation can lie far from the others."""
        return np.zeros((0, len(chunk)))

    def other_starts(self, clues: Clues) -> list[Floats]:
        """Where this model's peaks tend to hide. The search itself tries bounds, and fits without extreme rows."""
        return []

    def infinite_directions(self, theta: Floats) -> list[Floats]:
        """Where theta stands in for a limit other than separation's, the directions in which it runs off."""
        return []

    def short_of_limit(self, theta: Floats) -> Floats | None:
        """Where theta stands in for such a limit, a point just before it."""
        return None

    def runs_away(self, theta: Floats) -> bool:
        """Whether a parameter has gone so far that no estimate lies beyond."""
        return False

    def relabelled(self, theta: Floats, like: Floats, chunks: Chunks[Chunk]) -> Floats:
        """Where several thetas are one model, as with the classes of a mixture, the one that corresponds to `like`."""
        return theta

    # For sandwich covariances. A score is an observation's own gradient, without its weight.

    def scores(self, theta: Floats, chunk: Chunk) -> Floats:
        """(size, n). A likelihood gives either this or, to save room, the two sums that follow from it."""
        raise OptionError(
            "This model has only model-based errors. Leave out `vcov`, `cluster`, `strata`, `fpc` and sampling weights."
        )

    def score_products(self, theta: Floats, chunk: Chunk, weights: Floats | None) -> Floats:
        """The sum of weight * score * score'."""
        scores = self.scores(theta, chunk)
        return (scores if weights is None else scores * weights) @ scores.T

    def score_totals(self, theta: Floats, chunk: Chunk, count: int) -> Floats:
        """The sum of chunk.weights * score within each of `count` chunk.units: (count, size)."""
        scores = self.scores(theta, chunk)
        totals = np.zeros((count, self.size))
        np.add.at(totals, np.asarray(chunk.units), (scores if chunk.weights is None else scores * chunk.weights).T)
        return totals

    def weighted_scores(self, theta: Floats, chunk: Chunk) -> Floats:
        """(size, n): each observation's score times its weight. For a block at a time."""
        return self.score_totals(theta, replace(chunk, units=np.arange(len(chunk))), len(chunk)).T

    def weighted_information(self, theta: Floats, chunks: Chunks[Chunk]) -> Information:
        """The sum of each observation's information in the fit, times a weight that need not be the fit's."""
        return self.total(theta, chunks, True).information

    def lone_information(self, theta: Floats, inverse: Covariance, chunks: Chunks[Chunk]) -> Floats | None:
        """That of observations which `eliminated` parameters help to fit exactly, so that their scores are zero."""
        return None

    def leverage(self, theta: Floats, inverse: Covariance, chunk: Chunk) -> Floats | None:
        """The diagonal of the hat matrix at a weight of one, or None where the model has no such matrix."""
        return None

    @property
    def separable(self) -> Separable | None:
        """What finding separation takes. Without it, a maximum at infinity ends in a `ConvergenceError`."""
        return self if isinstance(self, Separable) else None


def indices_of(likelihood: Likelihood) -> Separable:
    """For code that is reached only with a likelihood that can be separated."""
    separable = likelihood.separable
    assert separable is not None
    return separable
