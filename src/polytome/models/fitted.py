"""The result of estimation. Everything later is computed from it, in the internal parameters."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Concatenate, Generic, NamedTuple, ParamSpec, Protocol, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.row_counts import RowCounts
from polytome.design.survey import Survey
from polytome.design.weights import Weighting
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.engine.separation.cone import Limit, project
from polytome.engine.variance.base import DegreesOfFreedom, Variance
from polytome.engine.variance.residual import ResidualVariance
from polytome.engine.variance.scores import Scores
from polytome.errors import OptionError
from polytome.linalg.arrowhead import Covariance
from polytome.linalg.forms import Forms, dense
from polytome.linalg.roots import root_of
from polytome.models.gather import Gathered, Headcount
from polytome.models.summaries import Summaries
from polytome.models.wording import Wording


class Estimable(Protocol):
    @property
    def likelihood(self) -> Likelihood: ...

    @property
    def fixed_places(self) -> Ints: ...

    def blas_threads(self, rows: int) -> AbstractContextManager[None]: ...

    def wording(self, labels: Mapping[str, str]) -> Wording: ...


M = TypeVar("M", bound=Estimable, covariant=True)
"""A `Model`. The interface depends on this file, which therefore cannot name it."""
T = TypeVar("T")
Arguments = ParamSpec("Arguments")


class Convergence(NamedTuple):
    iterations: int
    """Passes over all rows, not counting those over the starting sample."""
    last_step: float
    """The length of the last Newton step, in standard errors. The estimates include that step."""
    least_pivot: float
    """The smallest share of a parameter's information that the parameters before it leave."""


class Combinations(NamedTuple):
    values: Floats
    """Plus or minus infinity, or NaN where undetermined, under separation."""
    errors: Floats
    """NaN where the value is not finite, or is held at a bound."""
    df: DegreesOfFreedom


@dataclass(frozen=True)
class Estimate:
    theta: Floats
    at_bound: Bools
    limit: Limit | None
    value: float
    """The maximum of the objective, in the likelihood's own units: no constants, and weights as in the chunks."""
    convergence: Convergence

    def values(self, forms: Forms, shift: Floats | float = 0.0) -> Floats:
        """Linear functions of theta. Under separation some are infinite, or NaN where they are undetermined."""
        values = forms @ self.theta + shift
        if self.limit is not None:
            signs = self.limit.signs(forms)
            moving = signs != 0
            values[moving] = signs[moving] * np.inf
        return values


@dataclass(frozen=True)
class Sample:
    """The rows that a model was fitted on."""

    source: Chunks[DataTable]
    """Every row that was read, before `recode`."""
    tables: Chunks[DataTable]
    """The rows used."""
    chunks: Chunks[Chunk]
    """The same rows in the same order, encoded, with no divergence marked."""
    compact: Chunks[Chunk]
    """Chunks with the same likelihood, as a table of counts where that is smaller. For refitting."""
    pilot: Chunks[Chunk] | None
    survey: Survey | None
    start: Floats
    """Parameters that are safe to start any climb from."""
    headcounts: tuple[Headcount, Headcount] | None = None
    """The observations and the independent units, as `Gathered` has them."""

    def counted(self, gathered: Gathered) -> "Sample":
        return replace(self, headcounts=(gathered.observations, gathered.units))


@dataclass(frozen=True, eq=False)
class Fitted(Generic[M]):
    model: M
    estimate: Estimate
    variance: Variance
    row_counts: RowCounts
    loglik: float
    """With all constants, the raw weights and no penalty."""
    nobs: float
    people: float
    """The n of BIC and pseudo-R²: trials, row totals and frequencies are counted."""
    rank: int
    """The number of parameters that are neither aliased nor fixed."""
    weight_unit: float = 1.0
    """What the weights were divided by, so that sampling and analytic weights average one in the chunks."""
    notes: tuple[str, ...] = ()
    """What the reader of the table has to know: aliased columns, separation, bounds."""
    caveats: tuple[str, ...] = ()
    """Those of the notes that go with the estimates into a table of several models."""
    sample: Sample | None = None
    loglik_constant: float = 0.0
    """The part of the log-likelihood that no parameter changes, with weights as in the chunks."""
    summaries: Summaries = field(default_factory=Summaries)
    """What a model file said of the rows. Read them through the functions that can also compute them."""

    def __getstate__(self) -> dict[str, object]:
        """Rows on disk or on a cluster stay there, so that a pickle of such a fit is like a loaded model."""
        whole = self.sample is None or self.sample.chunks.in_memory
        return self.__dict__ if whole else {**self.__dict__, "sample": None}

    # A fit to imputed data stands for several, and overrides these.

    @property
    def completions(self) -> "Sequence[Fitted[M]]":
        """The fit to each completed data set. Data that were not imputed are their own only one."""
        return (self,)

    def with_completions(self, fits: "Sequence[Fitted[M]]") -> "Fitted[M]":
        """The fit that stands for its completions once they have been changed, as by `rebase`."""
        return fits[0]

    def analyses(self, data: object) -> "Sequence[tuple[Fitted[M], object]]":
        """Each completion, and its part of some data to average over."""
        return [(self, data)]

    def require_aligned_rows(self, purpose: str) -> None:
        """Refuse a result for each of its own rows unless every completion has them in one order."""

    def require_one_data_set(self, purpose: str) -> None:
        """Refuse what cannot be pooled. `rows` does so too."""

    def rows(self, purpose: str) -> Sample:
        if self.sample is None:
            raise OptionError(f"A loaded model holds no rows, and {purpose} needs them. Load it with data=.")
        return self.sample

    def gathered(self, purpose: str) -> Gathered:
        """Its rows, ready for another model to be fitted to them."""
        sample, spec = self.rows(purpose), self.variance.specification
        assert sample.headcounts is not None
        return Gathered(spec, sample.source, sample.tables, self.row_counts, sample.survey, *sample.headcounts)

    def values(self, forms: Forms, shift: Floats | float = 0.0) -> Floats:
        """Linear functions of theta. In a limiting model some are infinite, or NaN where they are undetermined."""
        values = self.estimate.values(forms, shift)
        for direction in self.model.likelihood.infinite_directions(self.estimate.theta):
            moves = dense(project(forms, direction[:, None]))[:, 0]
            with np.errstate(invalid="ignore"):
                values[moves != 0] += np.copysign(np.inf, moves[moves != 0])
        return values

    def combinations(self, forms: Forms, shift: Floats | float = 0.0) -> Combinations:
        """Linear functions of theta, with their errors."""
        values = self.values(forms, shift)
        errors, df = self.variance.of_forms(forms)
        errors[~np.isfinite(values) | self.at_bound(forms)] = np.nan
        return Combinations(values, errors, df)

    @property
    def has_stiff_rows(self) -> bool:
        """Whether the fit ended in square-root form, as whatever is refitted or solved for then has to."""
        has_root = self.model.likelihood.has_information_root and not self.variance.specification.penalty
        return has_root and root_of(self.variance.compact_covariance) is not None

    def at_bound(self, forms: Forms) -> Bools:
        """Which linear functions of theta use a parameter that is held at its bound, or none that is estimated."""
        if not self.estimate.at_bound.any():
            return np.zeros(forms.shape[0], bool)
        return (abs(forms) @ self.bounded.astype(float) > 0) | self.is_fixed(forms)

    @property
    def bounded(self) -> Bools:
        """The entries of theta that the data hold at a bound, unlike those that the user has fixed."""
        return self.estimate.at_bound & ~self._fixed

    def is_fixed(self, forms: Forms) -> Bools:
        """Which linear functions of theta use fixed parameters alone."""
        if not len(self.model.fixed_places):
            return np.zeros(forms.shape[0], bool)
        return (abs(forms) @ self._fixed.astype(float) > 0) & (abs(forms) @ (~self._fixed).astype(float) == 0)

    @property
    def _fixed(self) -> Bools:
        fixed = np.zeros(len(self.estimate.theta), bool)
        fixed[self.model.fixed_places] = True
        return fixed

    def scores(self, likelihood: Likelihood, theta: Floats, inverse: Covariance, chunks: Chunks[Chunk]) -> Scores:
        """Another likelihood of the same rows, ready for `variance.sandwich`."""
        survey, frequencies = self.rows("a robust test").survey, self.weighting.by_frequency
        return Scores(likelihood, theta, inverse, chunks, survey, frequencies, self.nobs, self.rank, self.weight_unit)

    @property
    def weighting(self) -> Weighting:
        return self.variance.specification.weighting

    @property
    def residual_variance(self) -> ResidualVariance:
        """That of a linear model."""
        precision_unit = self.weight_unit if self.weighting.by_precision else 1.0
        df = self.nobs - self.rank - self.model.likelihood.eliminated
        return ResidualVariance(self.estimate.value, df, precision_unit)

    @property
    def labels(self) -> Mapping[str, str]:
        """The labels that the source gives its columns."""
        return self.row_counts.variable_labels

    @property
    def wording(self) -> Wording:
        """What to call its outcome, equations and predictions, with the source's labels."""
        return self.model.wording(self.labels)


def once_per_fit(compute: Callable[[Fitted[M]], T]) -> Callable[[Fitted[M]], T]:
    """Remember a result that takes a pass over the rows, for as long as the fit lives. The fit is not changed."""
    results: WeakKeyDictionary[Fitted[M], T] = WeakKeyDictionary()

    @wraps(compute)
    def remembered(fitted: Fitted[M]) -> T:
        if fitted not in results:
            results[fitted] = compute(fitted)
        return results[fitted]

    return remembered


def sparing_blas(
    analyse: Callable[Concatenate[Fitted[M], Arguments], T],
) -> Callable[Concatenate[Fitted[M], Arguments], T]:
    """Give BLAS no more threads than the fit did. On a busy machine they make many small solves 20 times slower."""

    @wraps(analyse)
    def held(fitted: Fitted[M], /, *values: Arguments.args, **keywords: Arguments.kwargs) -> T:
        with fitted.model.blas_threads(fitted.row_counts.used):
            return analyse(fitted, *values, **keywords)

    return held
