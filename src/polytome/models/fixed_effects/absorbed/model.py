"""The answers of a model with absorbed effects to the model interface."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from polytome.engine.constrained import Constrained
from polytome.engine.optimum import Optimum
from polytome.engine.variance.base import Procedure
from polytome.errors import OptionError
from polytome.families.assumptions import Assumption, Assumptions, Remedy
from polytome.models.base import Model
from polytome.models.diagnostics.answers import NamedTest, NullFit
from polytome.models.diagnostics.base import Diagnostics
from polytome.models.diagnostics.measures import PseudoRSquared, ratio
from polytome.models.fitted import Fitted, Sample
from polytome.models.fixed_effects.absorbed.effects import effects_frame, levels_of, refuse_under_separation
from polytome.models.fixed_effects.absorbed.likelihood import ProfileLikelihood
from polytome.models.fixed_effects.absorbed.maximum import find_maximum, restricted_maximum
from polytome.models.fixed_effects.absorbed.predictor import AbsorbedPredictor, absorbed_predictor
from polytome.models.fixed_effects.absorbed.structure import AbsorbedStructure, columns_of
from polytome.models.fixed_effects.groups import factor_name
from polytome.models.fixed_effects.slopes import inflation_within, require_nested_slopes
from polytome.models.rowwise.wording import RowWording
from polytome.models.significance import chi_squared
from polytome.models.sketches import not_nested
from polytome.models.summaries import NullModel
from polytome.models.wording import Equation


@dataclass(frozen=True)
class AbsorbedWording(RowWording):
    absorbed: AbsorbedStructure

    @property
    def absorbed_factors(self) -> list[str]:
        return list(map(factor_name, self.absorbed.factors))

    @property
    def groups(self) -> dict[str, int]:
        return dict(zip(self.absorbed_factors, self.absorbed.counts.levels, strict=True))

    @property
    def facts(self) -> dict[str, str]:
        counts = {name: "1 level" if count == 1 else f"{count:,} levels" for name, count in self.groups.items()}
        levels = ", ".join(f"{name} ({count})" for name, count in counts.items())
        return super().facts | {"Absorbed": f"{levels}; {self.absorbed.counts.rank:,} parameters"}

    def equation(self, name: str | None) -> Equation:
        equation = super().equation(name)
        quantity = f"{equation.scale.quantity} within the same {' and '.join(self.groups)}"
        return equation._replace(scale=equation.scale._replace(quantity=quantity))


class AbsorbedDiagnostics(Diagnostics[AbsorbedStructure]):
    """Its null model has the effects and no slopes."""

    def refusal(self, purpose: str) -> OptionError:
        return OptionError(
            f"{purpose} compares rows with their predictions, which absorbed effects fit too closely for that. Add the "
            "terms in doubt and use `wald`, or put the factor in the formula, as in C(group)."
        )

    def null_fit(self) -> NullFit:
        likelihood, sample = self.fitted.model.likelihood, self.fitted.rows("the null model")
        slopes, further = likelihood.slopes, likelihood.size - likelihood.slopes
        no_slopes = Constrained(likelihood, np.arange(slopes), np.zeros(slopes))
        own = restricted_maximum(likelihood, no_slopes, sample.chunks)
        value = likelihood.total(sample.start, sample.chunks, False).value if own is None else own.value
        return NullFit(value, further, lambda: np.eye(slopes, likelihood.size))

    @property
    def counted_parameters(self) -> int:
        model = self.fitted.model
        return self.fitted.rank + model.counts.rank + model.plain.criterion.scale_parameters

    def headline_measures(self, null: NullModel) -> dict[str, float]:
        fitted, model = self.fitted, self.fitted.model
        if model.family.discrete:
            return PseudoRSquared.of(fitted, fitted.loglik, model.full_loglik(fitted, null.value)).headline()
        residual = fitted.residual_variance
        unexplained = ratio(-2 * fitted.estimate.value, model.total_squares)
        return {
            "r_squared": 1 - unexplained,
            "adj_r_squared": 1 - unexplained * ratio(fitted.nobs - 1, residual.df),
            "within_r_squared": 1 - min(ratio(fitted.estimate.value, null.value), 1.0),
            "sigma": residual.sigma,
        }

    def likelihood_measures(self, null: NullModel, weight: float) -> dict[str, float]:
        deviance = self.fitted.model.plain.criterion.deviance(self.fitted)
        return {} if deviance is None else {"deviance": deviance}

    @property
    def assumptions(self) -> Assumptions:
        if Assumption.POISSON_VARIANCE not in self.fitted.model.family.assumptions:
            return {}
        return {Assumption.POISSON_VARIANCE: Remedy("Errors are too small. Use `cluster`.", robust_errors_suffice=True)}

    def tests_of(self, assumption: Assumption, groups: int) -> list[NamedTest]:
        """The likelihood ratio for no dispersion. Effects take up some of it, so the test errs towards passing."""
        fitted, pair = self.fitted, self.fitted.model.family.dispersion_pair
        assert pair is not None
        dispersed = ProfileLikelihood(pair[1], len(fitted.model.features), 0, 0)
        value = find_maximum(dispersed, fitted.rows("test_fit").chunks, np.zeros((0, dispersed.size))).optimum.value
        note = "Likelihood ratio of alpha = 0; the chi-squared p-value is halved for the bound."
        test = chi_squared(max(2 * (value - fitted.estimate.value), 0.0), 1, note)
        return [NamedTest("Overdispersion", test._replace(p_value=test.p_value / 2))]

    def variance_inflation(self) -> dict[str, float]:
        model, sample = self.fitted.model, self.fitted.rows("variance inflation")
        if model.separated:
            return {}
        information = model.likelihood.weighted_information(self.fitted.estimate.theta, sample.chunks)
        return inflation_within(model.design, information[: len(model.features), : len(model.features)])


@dataclass(frozen=True)
class AbsorbedModel(AbsorbedStructure):
    """Rows from one family, with an effect for each level of some factors."""

    @property
    def offers(self) -> frozenset[str]:
        return super().offers | {"absorbed_effects"}

    def absorbed_effects(self, fitted: Fitted[Self]) -> pd.DataFrame:
        return effects_frame(fitted)

    def for_file(self, fitted: Fitted[Self], groups: bool) -> Self:
        if not groups:
            return replace(self, saved_levels=None)
        refuse_under_separation(self, "the others are")
        return replace(self, saved_levels=levels_of(fitted))

    @property
    def ratio_procedure(self) -> Procedure:
        return self.plain.criterion.ratio_procedure

    def restricted_maximum(self, restricted: Constrained, sample: Sample) -> Optimum | None:
        return restricted_maximum(self.likelihood, restricted, sample.chunks)

    def check_nesting(self, fitted: Fitted[Model], smaller: Fitted[Model]) -> bool:
        other = smaller.model
        if not isinstance(other, AbsorbedStructure) or set(other.factors) != set(self.factors):
            raise OptionError("`lr_test` needs both fits to absorb the same factors. Give both the same `absorb`.")
        if (nesting := self.family.nesting(other.family) or other.family.nested_in(self.family)) is None:
            raise not_nested(f"one is {other.family.title!r} and the other {self.family.title!r}")
        require_nested_slopes(fitted, smaller, columns_of(self.factors))
        return nesting.on_bound

    def diagnostics(self, fitted: Fitted[Self]) -> AbsorbedDiagnostics:
        return AbsorbedDiagnostics(fitted, self.outcome.labels)

    def wording(self, labels: Mapping[str, str]) -> AbsorbedWording:
        return AbsorbedWording(self.outcome, (), labels, self.plain, self)

    def predictor(
        self, fitted: Fitted[Self], kind: str = "response", counts: int | Iterable[int] | None = None
    ) -> AbsorbedPredictor:
        return absorbed_predictor(fitted, kind, counts)
