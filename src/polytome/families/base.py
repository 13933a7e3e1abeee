"""What every family provides.

A family knows the outcome and its M linear predictors, and never sees the design, weights or offsets.
Rows are the last axis everywhere: `eta` is (M, n), and `y` is (n,) or, for grouped outcomes, (k, n).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.errors import OptionError
from polytome.families.assumptions import ROWS, Assumptions, Cases
from polytome.families.links import Link
from polytome.families.origin import AtOrigin
from polytome.families.records import (
    LinearPredictor,
    NeededCounts,
    Nesting,
    PartResponse,
    Response,
    ResponseForm,
    Terms,
)
from polytome.families.residuals import FittedRows, ResidualKind, category_residuals, draw_categories, standardised
from polytome.families.scales import Scale, Subject
from polytome.linalg.triangles import upper_pairs

GENERAL_ADVICE = "Look for extreme values and for rare levels or outcomes, or fit a simpler model."


class Family(ABC):
    """Subclasses are frozen dataclasses whose fields are plain values, so that a model file can hold them.

    A method that is not abstract has a default that is right for any family, or that refuses.
    """

    quadratic: ClassVar[bool] = False
    """The log-likelihood is minus half a sum of squares, whose scale is estimated afterwards."""
    quasi_likelihood: ClassVar[bool] = False
    """Only the mean is modelled. What is maximised is no likelihood, so errors are robust and tests are Wald's."""
    independent_people: ClassVar[bool] = True
    """The people of a grouped row act independently, so its likelihood is the product of theirs."""
    poisson_cells: ClassVar[bool] = False
    """Rows are Poisson counts, which can be tested against the saturated model like the cells of a table."""
    response_form: ClassVar[ResponseForm | None] = None
    """How the response follows from the predictors, if in a way that lets the effects of factors be found quickly."""
    log_mean: ClassVar[bool] = False
    """The first predictor is the logarithm of a mean, so that an offset is the logarithm of an exposure."""
    ceiling: ClassVar[float] = np.inf
    """The first predictor gives a distribution only up to here, so nothing unbounded may be added to it."""
    least: ClassVar[int] = 0
    """For counts, the smallest that can occur."""
    needed_counts: ClassVar[NeededCounts] = NeededCounts()
    cuts_can_cross: ClassVar[bool] = False
    """The predictors are cuts that have to stay in order, which slopes of their own can upset."""
    curved: ClassVar[bool] = False
    """It multiplies predictors by each other, so that what is reported is not linear in theta. See `at_origin`."""
    spread: ClassVar[int | None] = None
    """The predictor, if any, that is the logarithm of a latent variable's spread. It has the second right side."""

    @property
    @abstractmethod
    def title(self) -> str:
        """The model's name in a table heading."""

    @property
    def concave(self) -> bool:
        """Whether `terms` is known to be concave in the predictors. If not, fits search for the highest peak."""
        return False

    @property
    def monotone(self) -> bool:
        """Whether recession signs depend on the outcome alone, so that a subset of rows can prove a maximum finite.

        Nothing is proved of a family that gives no `recession_signs`. Its fit stops if the estimates run away.
        """
        return self.quadratic or type(self).recession_signs is not Family.recession_signs

    @property
    def has_infinite_alpha(self) -> bool:
        """Whether a free dispersion has a limit at infinity, which it nears as the mean shrinks."""
        return False

    @property
    def integration_cost(self) -> float:
        """Roughly the nanoseconds that `terms` spends on a row's integral, if it has one. It only steers the effort."""
        return 0.0

    @property
    def takes_single_precision(self) -> bool:
        """Whether `terms` is much quicker for moderate predictors in single precision, and keeps about six digits."""
        return False

    @property
    def gains_from_row_sums(self) -> bool:
        """Whether it has a `row_sum_information`, and enough predictors for that to pay."""
        return False

    def row_sum_information(self, y: Array, eta: Floats) -> Floats:
        """The information in single precision, with each row's sum in place of its diagonal entry.

        That entry nearly cancels the rest of its row, so its rounding would move the errors far more.
        """
        raise NotImplementedError

    @property
    def has_information_root(self) -> bool:
        """Whether it gives an `information_root`, and can be climbed by that: it is concave and has no bounds."""
        return self.concave and len(self.predictors) == 1 and self.ceiling == np.inf and not self.quadratic

    def information_root(self, y: Array, eta: Floats) -> Floats:
        """(k, M, n): for each row a matrix R, with R'R for its information. This one is for a single predictor."""
        return np.sqrt(self.terms(y, eta).information)[None]

    @property
    def rough(self) -> "Family":
        """The same with a coarser integral, if it has one, for the early passes of a large fit."""
        return self

    @property
    def switch(self) -> int | None:
        """The predictor, if any, that is a logit between two explanations of a row. Such a mixture has many peaks."""
        return None

    @property
    def advice(self) -> str:
        """What to try when a fit does not converge."""
        if self.has_bias_score:
            return "Look for extreme values, use fewer terms, merge rare levels, or try penalty='firth'."
        return GENERAL_ADVICE

    @property
    def predictors(self) -> tuple[LinearPredictor, ...]:
        return (LinearPredictor(None),)

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The label of each row of `response`, or nothing where it is one mean or one event's probability."""
        return ()

    @property
    def cumulative_link(self) -> Link | None:
        """The link, if it takes each predictor to a cumulative probability. Effects of factors are then quick."""
        return None

    @property
    def cut_loadings(self) -> Floats | None:
        """The matrix that takes threshold - x'b at each cut to the first predictors, if the family has cuts.

        The cuts then share their slopes. Every other predictor has an equation of its own.
        """
        return None

    @property
    def offers(self) -> frozenset[str]:
        """The analyses that belong to some families only, by name, such as `test_parallel` or `rootogram`."""
        return frozenset()

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """The pairs (a <= b) of predictors whose second derivative may differ from zero, all diagonals included."""
        return upper_pairs(len(self.predictors))

    @abstractmethod
    def terms(self, y: Array, eta: Floats, information: bool = True) -> Terms:
        """The log-likelihood of each row, less `constant`. Predictors may be infinite with their recession sign."""

    def constant(self, y: Array) -> Floats | None:
        """The part of each row's log-likelihood that no parameter changes."""
        return None

    def tally(self, y: Array, weights: Floats | None) -> Floats:
        """Sums over rows, from which `start` is found."""
        return np.array([len(y), y.sum()] if weights is None else [weights.sum(), y @ weights])

    def check_outcome(self, tally_rows: Callable[[], Floats]) -> None:
        """Raise a DataError if the rows leave the family nothing to estimate. Their tally costs a pass."""
        return

    @abstractmethod
    def start(self, tally: Floats) -> Floats:
        """Predictors (M,) that fit the outcome roughly."""

    def softened(self) -> list[tuple["Family", float]]:
        """Under a `ceiling`: ever closer stand-ins to climb, each with the predictor below which it is exact."""
        return [(self, self.ceiling)]

    def log_responses(self, eta: Floats, information: bool) -> Sequence[Terms]:
        """The logarithm of each row of the response. A family gives either this or `response`."""
        raise NotImplementedError

    def response(self, eta: Floats, jacobian: bool = False, tangent: Floats | None = None) -> Response:
        return self.from_logs(self.log_responses(eta, tangent is not None), jacobian, tangent)

    @property
    def part_responses(self) -> dict[str, PartResponse]:
        """What can be predicted from one part of a model that has several, by its `kind`."""
        return {}

    def from_logs(self, logs: Sequence[Terms], jacobian: bool, tangent: Floats | None) -> Response:
        """Quantities and their derivatives, from those of their logarithms."""
        value = np.exp([terms.value for terms in logs])
        if not jacobian and tangent is None:
            return Response(value)
        first = np.array([terms.first for terms in logs])
        if tangent is None:
            return Response(value, value[:, None] * first)
        curvature = first * (first * tangent).sum(axis=1, keepdims=True)
        information = np.array([terms.information for terms in logs])
        for pair, (a, b) in enumerate(zip(*self.pairs, strict=True)):
            curvature[:, a] -= information[:, pair] * tangent[b]
            if a != b:
                curvature[:, b] -= information[:, pair] * tangent[a]
        return Response(value, value[:, None] * first, value[:, None] * curvature)

    @property
    def has_bias_score(self) -> bool:
        return False

    @property
    def has_canonical_link(self) -> bool:
        """Whether a person's information depends on the predictors alone, and not on the outcome."""
        return self.has_bias_score

    def events(self, y: Array) -> Floats:
        """With a canonical link, what multiplies each predictor in the log-likelihood: (M, n)."""
        return y[None].astype(float, copy=False) if y.ndim == 1 else y[1:]

    def bias_score(self, y: Array, eta: Floats, covariance: Floats) -> Floats:
        """Firth's addition to `first`, given the predictors' covariance (M, M, n). Only for canonical links."""
        raise NotImplementedError

    def nesting(self, smaller: "Family") -> Nesting | None:
        """How this family holds another as a special case, if it does."""
        return Nesting(np.eye(len(self.predictors))) if smaller == self else None

    def nested_in(self, larger: "Family") -> Nesting | None:
        """The same from the other side, for a larger family that does not know of this one."""
        return None

    def same_labels(self, smaller: "Family") -> Floats:
        """A `Nesting.predictors` that pairs predictors by their labels."""
        return np.array([[own.label == other.label for other in smaller.predictors] for own in self.predictors], float)

    # For a family that multiplies its predictors by each other

    def at_origin(self, eta: Floats) -> AtOrigin:
        """What a `curved` family reports, given the predictors (M,) of a row in which every column is zero."""
        raise NotImplementedError

    @property
    def scores(self) -> range:
        """The single parameters that multiply the first predictor, level by level. They need it to have slopes."""
        return range(0)

    @property
    def without_slopes(self) -> "Family":
        """The family of a model with no predictors, which has no `scores`."""
        return self

    def anchored(self, scores: Floats) -> "Family":
        """The same model, in parameters that suit scores (K,) like these. The first level's is zero."""
        return self

    def with_scores(self, tally: Floats, scores: Floats) -> tuple[Floats, float]:
        """`start` at a multiple of these scores, and what they were divided by."""
        return self.start(tally), 1.0

    # The fitted distribution. A family of categories needs none of the methods that refuse by default.

    def residuals(self, kind: ResidualKind, rows: FittedRows, uniform: Floats) -> Floats:
        """A row for each of `residual_labels`, or (1, n). `uniform` randomises quantile residuals."""
        if self.outcomes:
            if kind == "quantile" and rows.y.ndim > 1:
                raise OptionError(
                    "Counts of several categories have no quantile residual. Use kind='pearson' or 'deviance'."
                )
            return category_residuals(kind, rows.y, rows.mean, uniform)
        if rows.y.ndim > 1:
            raise self.lacks("residuals")
        gap = rows.y - rows.mean
        if kind == "response":
            return gap
        if kind == "pearson":
            return standardised(gap, self.variance(rows.eta))
        if kind == "deviance":
            shortfall = self.saturated(rows.y, rows.eta) - self.terms(rows.y, rows.eta, False).value
            return np.sign(gap) * np.sqrt(2 * np.maximum(shortfall, 0.0))
        return self.normal_scores(rows.y, rows.eta, uniform)[None]

    def residual_labels(self, kind: ResidualKind) -> tuple[str, ...]:
        """The outcomes that each have a residual of this kind, or nothing where a row has a single one."""
        return self.outcomes if kind in ("response", "pearson") else ()

    def simulate(self, rows: FittedRows, rng: np.random.Generator) -> Array:
        """New outcomes, encoded like `rows.y`."""
        return draw_categories(rows.y, rows.mean, rng) if self.outcomes else self.draw(rows.eta, rng)

    def variance(self, eta: Floats) -> Floats:
        """Of each row's outcome."""
        raise self.lacks("Pearson residuals")

    def design_effect(self, y: Array, eta: Floats) -> Floats | float:
        """A grouped row's variance, as a multiple of what independent people would give."""
        return 1.0

    def probabilities(
        self, counts: Sequence[int], eta: Floats, jacobian: bool = False, tangent: Floats | None = None
    ) -> Response:
        """P(Y = k) for each of the counts, where the outcome is a count."""
        raise self.lacks("probabilities of counts")

    def saturated(self, y: Array, eta: Floats) -> Floats:
        """The most that `terms` can be when each row has a mean of its own."""
        raise self.lacks("deviance")

    def normal_scores(self, y: Array, eta: Floats, uniform: Floats) -> Floats:
        """Each outcome's place in its distribution, as a standard normal deviate."""
        raise self.lacks("quantile residuals")

    def draw(self, eta: Floats, rng: np.random.Generator) -> Floats:
        """An outcome for each row."""
        raise self.lacks("way to simulate outcomes")

    def lacks(self, what: str) -> OptionError:
        return OptionError(f"The model ({self.title}) has no {what}. See `predict` for its fitted values.")

    # For measures of fit and diagnostics

    @property
    def categories(self) -> tuple[str, ...]:
        """What each person falls into, with a binary outcome's event last. A count or a measurement has none."""
        return self.outcomes

    @property
    def discrete(self) -> bool:
        """Whether the likelihood is a probability. That of a density moves with the units, and gives no pseudo-R²."""
        return bool(self.categories)

    @property
    def latent_variance(self) -> float | None:
        """That of the error, if the outcome is one latent variable cut into pieces. The first predictor is its mean."""
        return None

    @property
    def error_variance(self) -> float | None:
        """That of the latent error which stands beside each of the formula's linear predictors, if there is one."""
        return self.latent_variance

    @property
    def assumptions(self) -> Assumptions:
        """Those that `test_fit` and `diagnose` are to test, each with its remedy."""
        return {}

    def by_link(self) -> dict[str, "Family"]:
        """This family under each link that is worth trying, and under its own."""
        return {}

    @property
    def dispersion_pair(self) -> tuple["Family", "Family"] | None:
        """This family without overdispersion and with it. The first is the second at a bound of one parameter."""
        return None

    @property
    def cases(self) -> Cases:
        """What the slopes of an outcome without categories rest on."""
        return ROWS

    def cases_in(self, y: Array) -> Floats:
        """How many of them each row holds."""
        return np.ones(len(y))

    def cases_by_equation(self, y: Array) -> list[tuple[Cases, Floats]]:
        """The same for each predictor with slopes, in turn. Of several rows (k, n), the smallest total counts."""
        return [(self.cases, self.cases_in(y)[None])]

    # In words

    def scale(self, equation: str | None, subject: Subject) -> Scale:
        """What the coefficients of an equation move."""
        which = "the linear predictor" if equation is None else f"the linear predictor {equation!r}"
        return Scale(f"{which} of {subject.name}")

    @property
    def ratio_name(self) -> str | None:
        """What an exponentiated coefficient is called, if it has a name."""
        return None

    def equation_name(self, equation: str) -> str:
        """An equation's heading in a table."""
        return equation

    @property
    def facts(self) -> dict[str, str]:
        """Lines for the head of the printed table, such as a parameter that is fixed."""
        return {}

    # Separation. An index is a linear function of a row's predictors that may diverge.

    @property
    def safe_step(self) -> float:
        """A change of the indices so small that every linearised score keeps half its size."""
        return 0.1

    def recession_signs(self, y: Array, eta: Floats) -> Floats:
        """Per index (R, n): +1 or -1 where the row's likelihood rises for ever that way, 0 where it falls both ways,
        and NaN where the index does not matter."""
        return np.zeros(eta.shape)

    def linear_indices(self, y: Array, eta: Floats) -> Floats:
        return eta

    @property
    def vanishing(self) -> int | None:
        """The index, if any, that leaves a simpler distribution at minus infinity, and no certain outcome."""
        return self.switch

    def switched_off(self, off: int, rows: int) -> str | None:
        """What it means that the `vanishing` index is at minus infinity in `off` of the rows, if that has a meaning."""
        return None

    def stand_in_outcome(self, direction: Floats) -> Array:
        """A stand-in for `y` in `indices`, for rows to predict whose predictors run off in this direction."""
        return direction[0]

    def limit(self, eta: Floats, divergence: Array) -> Floats:
        """The predictors, once each index has gone to infinity with the sign in `divergence`."""
        return np.where(divergence == 0, eta, np.copysign(np.inf, divergence))

    def index_gram(self, y: Array, held: Array) -> Floats:
        """An `information` array that is positive for just those changes of the predictors that move a held index."""
        left, right = self.pairs
        return held[left] * (left == right)[:, None].astype(float)
