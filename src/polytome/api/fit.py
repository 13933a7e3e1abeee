"""The result of every model function. It only delegates."""

from dataclasses import replace
from typing import Any, Self

from polytome.api.assessing import Assessing
from polytome.api.choosing import Choosing
from polytome.api.predicting import Predicting
from polytome.api.presenting import Presenting
from polytome.api.saving import Saving
from polytome.api.testing import Testing
from polytome.inference.coefficients import coefficient_table, contrast_table, covariance_table, rebased
from polytome.models.fitted import Convergence


class Fit(Predicting, Testing, Assessing, Presenting, Choosing, Saving):
    """A fitted model. It never changes, and its tables are pandas frames."""

    @property
    def loglik(self) -> float:
        """The log-likelihood, with all constants. Under sampling weights it is a pseudo-likelihood."""
        return self._fitted.loglik

    @property
    def nobs(self) -> int:
        """The rows used, the sum of frequency weights, or the number of choice sets."""
        return round(self._fitted.nobs)

    @property
    def formula(self) -> str:
        return self._fitted.model.specification.formula

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The categories whose probabilities are predicted. A model of a mean or of one event has none."""
        return self._fitted.model.outcomes

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader has to know: dropped columns, separation, and parameters at a bound."""
        return self._fitted.notes

    @property
    def convergence(self) -> Convergence:
        return self._fitted.estimate.convergence

    def coef(self, *, level: float = 0.95, exponentiate: bool = False, intervals: str | None = None) -> Any:
        """A row per parameter, with its test, interval and `status`.

        `exponentiate` gives odds, relative-risk or rate ratios. Thresholds and dispersions stay as they are.
        `intervals` is `wald` or `profile`, which comes with likelihood-ratio p-values and is the default under Firth.
        """
        return coefficient_table(self._fitted, level, exponentiate, intervals)

    def vcov(self) -> Any:
        """The covariance of the rows of `coef`, labelled `[equation]term`."""
        return covariance_table(self._fitted)

    def contrasts(self, *, level: float = 0.95, exponentiate: bool = False) -> Any:
        """A multinomial's coefficients for every pair of outcomes: the log odds of `outcome` against `versus`."""
        return contrast_table(self._fitted, level, exponentiate)

    def rebase(self, base: object) -> Self:
        """The same multinomial fit against another base outcome, without refitting."""
        return replace(self, _fitted=rebased(self._fitted, base))
