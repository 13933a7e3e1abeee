"""The model interface. Everything above `models` works through it, and never asks what kind of model it holds."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.threads import blas_for
from polytome.data.columns import DataTable
from polytome.design.encoding import Design, plan_design
from polytome.design.numbering import INTERCEPT
from polytome.design.outcomes.base import Outcome
from polytome.design.sample import Selection
from polytome.design.schema import Schema
from polytome.design.specification import Specification
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.engine.optimum import Optimum
from polytome.engine.variance.base import Procedure
from polytome.errors import OptionError, with_article
from polytome.formula.expressions import Expression
from polytome.formula.parse import RightSide
from polytome.linalg.forms import Forms
from polytome.models.diagnostics.base import Diagnostics
from polytome.models.fitted import Fitted, Sample
from polytome.models.gather import Gathered, gather
from polytome.models.parameters import Parameters
from polytome.models.prediction.base import Predictor
from polytome.models.wording import Wording

APPLIED_OPTIONS = ("weights", "offset", "exposure", "trials", "penalty")
"""The options that do nothing unless the model itself applies them, though tables would show them all the same."""


@dataclass(frozen=True)
class Model(ABC):
    """All that has been learnt from the rows, except the estimates: levels, transforms and the likelihood's form.

    A method that is not abstract has a default that is right for any model, or that refuses.
    """

    specification: Specification
    outcome: Outcome
    design: Design

    # What it is

    @property
    @abstractmethod
    def title(self) -> str:
        """The model's name in a table heading."""

    work_per_row: ClassVar[int] = 1
    """Roughly what a row costs, in rows of a plain model."""

    @property
    def schema(self) -> Schema:
        return self.design.schema

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The categories whose probabilities are predicted. A model of a mean or of one event has none."""
        return ()

    @property
    def base(self) -> str | None:
        """The outcome that the coefficients are reported against, where they have an equation for each other one."""
        return None

    @property
    @abstractmethod
    def parameters(self) -> Parameters:
        """The rows of the coefficient table, with their roles and equations."""

    def parameters_at(self, theta: Floats) -> Parameters:
        """The same rows, exact at another theta. They differ only where a parameter is a curved function of it."""
        return self.parameters

    @property
    def fixed_places(self) -> Ints:
        """The entries of theta that the user holds at given values. They are not estimated, and no refit moves them."""
        return np.zeros(0, np.intp)

    @property
    def most_parameters(self) -> int:
        """The number of parameters before collinear columns are dropped."""
        return self.schema.size

    def blas_threads(self, rows: int) -> AbstractContextManager[None]:
        """The threads that BLAS should have while the model is fitted to so many rows, or analysed."""
        return blas_for(self.most_parameters, rows * self.work_per_row)

    @property
    def offers(self) -> frozenset[str]:
        """The names of the methods of `Fit` that belong to some models only, such as `test_parallel`."""
        return frozenset()

    @property
    def draws_per_row(self) -> int:
        """How many times the likelihood visits each row: more than once if it is simulated."""
        return 1

    def require(self, method: str, whose: str) -> None:
        """Refuse a method that the model does not offer. `whose` says which models do."""
        if method not in self.offers:
            raise self.refusal(method, whose)

    def refusal(self, method: str, whose: str) -> OptionError:
        kind = with_article(self.specification.model)
        return OptionError(f"{method} is for {whose}, and this is {kind} model ({self.title}).")

    # Its rows

    @property
    @abstractmethod
    def selection(self) -> Selection:
        """The columns that it reads, and the rule for the rows that it uses."""

    @property
    def applies(self) -> frozenset[str]:
        """Those of `APPLIED_OPTIONS` that its likelihood and predictions use. A fit refuses the others."""
        return frozenset()

    @property
    def unit(self) -> str | None:
        """The column whose rows form one independent observation, and so stay in one chunk. None for single rows."""
        return None

    def independent_groups(self, purpose: str) -> tuple[str, ...]:
        """The columns of groups that are independent though the observations in them are not, if there are such."""
        return ()

    @property
    def unlabelled_sets(self) -> str | None:
        """The column of groups that, with one event each, have the likelihood of choices among their rows."""
        return None

    def gather(self, source: Chunks[DataTable]) -> Gathered:
        """The rows that it uses, of those that were read."""
        return gather(source, self.selection)

    def keeps(self, raw: DataTable) -> Bools | None:
        """Which rows of one chunk `gather` takes, or None for all."""
        return self.selection.choose(raw)[1]

    def count_people(self, gathered: Gathered) -> float:
        """The n of BIC and pseudo-R², in which a grouped row counts for all the people that it holds."""
        return gathered.nobs

    @abstractmethod
    def encode_sample(self, gathered: Gathered) -> Sample:
        """The rows as its likelihood takes them, with parameters that are safe to start from."""

    def observations(self, table: DataTable, weight_unit: float) -> list[tuple[Chunk, Ints]]:
        """Some of the rows used, encoded. Beside each chunk is a row that stands for each of its observations."""
        raise OptionError(
            f"The model ({self.title}) cannot say how far each row moves its estimates, which this method needs. "
            "For rows in groups, use a plain model with `cluster`."
        )

    # Its predictions

    def predictor(
        self, fitted: Fitted[Self], kind: str = "response", counts: int | Iterable[int] | None = None
    ) -> Predictor:
        """What gives a `kind` of prediction, or the probabilities of `counts`, on any rows."""
        raise OptionError(f"This {self.specification.model} model gives no predictions.")

    # Its likelihood

    @property
    @abstractmethod
    def likelihood(self) -> Likelihood:
        """Without any penalty."""

    @property
    def objective(self) -> Likelihood:
        """What the fit maximises."""
        return self.likelihood

    def loglik_constant(self, sample: Sample) -> float:
        """The part of the log-likelihood that `likelihood` leaves out because no parameter changes it."""
        return 0.0

    def loses_digits(self, value: float) -> bool:
        """Whether such values of `likelihood` are too large to subtract. `loglik_at_estimate` keeps the digits."""
        return False

    def loglik_at_estimate(self, fitted: Fitted[Self], value: float, chunks: Chunks[Chunk]) -> float:
        """The fit's own log-likelihood, given the value of `likelihood` there and the rows as the fit saw them."""
        return self.full_loglik(fitted, value)

    def full_loglik(self, fitted: Fitted[Self], value: float) -> float:
        """A value of `likelihood` as the log-likelihood that users compare: with its constant and the raw weights."""
        return (value + fitted.loglik_constant) * fitted.weight_unit

    def following(self, first: Fitted[Self]) -> Self:
        """The model to solve on another imputed data set, so that its parameters mean what they do in the first."""
        return self

    # Models of fewer terms

    @property
    def standing_variables(self) -> frozenset[Expression]:
        """The variables that even a model of one term keeps, as a choice model keeps its alternatives."""
        return frozenset()

    def with_sides(self, sides: Sequence[RightSide], gathered: Gathered) -> Self:
        """The same model, not yet solved, with only some of its terms. Levels and transforms stay as they are."""
        schema = self.schema.with_sides(sides)
        return replace(self, design=plan_design(schema, gathered.tables, gathered.row_counts.used))

    # Its groups

    def absorbed_effects(self, fitted: Fitted[Self]) -> pd.DataFrame:
        raise self.refusal("absorbed_effects", "models that are fitted with `absorb`")

    def for_file(self, fitted: Fitted[Self], groups: bool) -> Self:
        """The model as a file holds it: with its groups' identifiers and effects only if `groups` asks for them."""
        return self

    # Contrasts and tests

    def contrasts(self, outcomes: Sequence[str], versus: str) -> Parameters:
        """The equations of some outcomes against another, in a model that offers `contrasts`."""
        equations = self.parameters.equations
        any_equation = next(outcome for outcome in self.outcomes if outcome != self.base)
        rows = [row for row, equation in enumerate(equations) if equation == any_equation]
        return self.parameters.between(rows * len(outcomes), [each for each in outcomes for _ in rows], versus)

    def rebased(self, base: Hashable) -> Self:
        """The same model with the same theta, reported against another outcome."""
        raise self.refusal("rebase", "models with a base outcome")

    def slope_differences(self, outcome: str, versus: str) -> Forms:
        """Independent forms in theta that are zero where no predictor tells these two outcomes apart."""
        raise self.refusal("test_combine", "multinomial models")

    def check_nesting(self, fitted: "Fitted[Model]", smaller: "Fitted[Model]") -> bool:
        """Refuse a smaller fit that is not a special case of this one on the same rows. Say if it is on a bound."""
        raise OptionError(
            f"It cannot be checked that the model ({self.title}) holds the smaller one, as `lr_test` requires. Use "
            "`test_terms` or `wald` on the larger model."
        )

    def restricted_maximum(self, restricted: Constrained, sample: Sample) -> Optimum | None:
        """That of its likelihood under linear restrictions, if it has a better way to it than `maximise`."""
        return None

    def finer_likelihood(self, fitted: "Fitted[Model]", theta: Floats) -> Likelihood | None:
        """One that is exact at theta, if its own is an approximation that was chosen for the estimate and is not."""
        return None

    def null_test_df(self, by_ratio: bool) -> int | None:
        """Those of the likelihood-ratio or Wald test of all slopes, if other parameters mean nothing without them.

        Counting parameters would then reject too often (Davies 1977). With None, that count is right.
        """
        return None

    @property
    def refits_null_model(self) -> bool:
        """Whether the model with no slopes is quick to fit. If not, the printed fit tests the slopes by Wald's test."""
        return True

    @property
    def has_slopes(self) -> bool:
        parameters = self.parameters
        terms = zip(parameters.terms, parameters.aliased, strict=True)
        return any(term not in (None, INTERCEPT) and not aliased for term, aliased in terms)

    @property
    def ratio_procedure(self) -> Procedure:
        """How two maxima are compared. Where it is the F of least squares, Wald's tests and intervals are the same."""
        return Procedure.LIKELIHOOD_RATIO

    def worth_profiling(self, fitted: "Fitted[Model]", rows: Ints) -> Ints:
        """Those of these rows that a penalised fit's default table gives profile intervals."""
        return rows

    # Its fit

    def diagnostics(self, fitted: Fitted[Self]) -> Diagnostics["Model"]:
        """What gives its null model, measures, tests of fit and checks. By default it has none of them."""
        return Diagnostics(fitted, self.outcomes)

    # In words

    def wording(self, labels: Mapping[str, str]) -> Wording:
        """`labels` are those that the source gives its columns."""
        return Wording(self.outcome, self.outcomes, labels)
