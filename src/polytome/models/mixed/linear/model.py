"""The linear mixed model: what differs from the other models with random effects."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from polytome.arrays import Floats
from polytome.engine.variance.base import Procedure
from polytome.errors import OptionError
from polytome.linalg.forms import dense
from polytome.models.base import Model
from polytome.models.diagnostics.answers import OwnCheck
from polytome.models.fitted import Fitted, Sample
from polytome.models.mixed.analyses.diagnostics import MixedDiagnostics
from polytome.models.mixed.linear.likelihood import LinearLikelihood
from polytome.models.mixed.model import MixedModel
from polytome.models.mixed.parameters import Tangent
from polytome.models.mixed.structure import ErrorTerm
from polytome.models.mixed.wording import MixedWording
from polytome.models.summaries import NullModel


class _Diagnostics(MixedDiagnostics):
    def headline_measures(self, null: NullModel) -> dict[str, float]:
        return {"sigma": self.model.residual_sd(self.fitted.estimate.theta, self.fitted.weight_unit)}

    def own_checks(self) -> list[OwnCheck]:
        return self.group_checks()


class _Wording(MixedWording):
    """Nothing is integrated numerically, and coefficients hold for the population as well."""

    @property
    def method(self) -> dict[str, str]:
        return {}

    @property
    def reading_note(self) -> str:
        return self.within_groups


@dataclass(frozen=True)
class LinearMixedModel(MixedModel):
    @property
    def restricted(self) -> bool:
        return self.specification.method != "ml"

    @property
    def title(self) -> str:
        return f"Linear mixed model ({'REML' if self.restricted else 'ML'})"

    @cached_property
    def likelihood(self) -> LinearLikelihood:
        by_frequency = self.specification.weighting.by_frequency
        return LinearLikelihood(self.fixed.likelihood, self.factors, self.restricted, by_frequency)

    def loglik_constant(self, sample: Sample) -> float:
        """REML depends on the units of the columns, so their centring and scaling is undone."""
        parameters = self.fixed.parameters
        scaling = np.linalg.slogdet(dense(parameters.loadings)[~parameters.aliased])[1] if self.restricted else 0.0
        return super().loglik_constant(sample) + float(scaling)

    def full_loglik(self, fitted: Fitted[Model], value: float) -> float:
        """Sigma takes up the unit of analytic weights."""
        return value + fitted.loglik_constant

    def effect_unit(self, theta: Floats) -> Tangent:
        sigma = float(np.exp(theta[-1]))
        return Tangent(sigma, sigma * np.eye(1, len(theta), len(theta) - 1)[0])

    def residual_sd(self, theta: Floats, weight_unit: float) -> float:
        return self.effect_unit(theta).value * weight_unit**0.5

    @property
    def error_term(self) -> ErrorTerm:
        return ErrorTerm("outcome", 1.0)

    @property
    def single_rows_show_effects(self) -> bool:
        return False

    def diagnostics(self, fitted: Fitted[Self]) -> MixedDiagnostics:
        return _Diagnostics(fitted)

    def wording(self, labels: Mapping[str, str]) -> MixedWording:
        return _Wording(self.outcome, self.outcomes, labels, self.fixed, self)

    @property
    def ratio_procedure(self) -> Procedure:
        return Procedure.RESTRICTED_RATIO if self.restricted else Procedure.LIKELIHOOD_RATIO

    def check_nesting(self, fitted: Fitted[Model], smaller: Fitted[Model]) -> bool:
        """REML is the likelihood of residuals, so it compares only models that leave the same ones."""
        other = smaller.model
        is_comparable = self.ratio_procedure is other.ratio_procedure and _columns(self) == _columns(other)
        if Procedure.RESTRICTED_RATIO in (self.ratio_procedure, other.ratio_procedure) and not is_comparable:
            raise OptionError(
                "REML compares only two REML fits with the same fixed terms. Fit with method='ml', or use "
                "`test_terms` or `wald` on the larger model."
            )
        return super().check_nesting(fitted, smaller)


def _columns(model: Model) -> set[str]:
    parameters = model.parameters
    return {name for name, term in zip(parameters.names, parameters.terms, strict=True) if term is not None}
