"""The answers of a model of matched sets to the model interface."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from polytome.errors import OptionError
from polytome.families.scales import Scale
from polytome.models.base import Model
from polytome.models.diagnostics.answers import NullFit
from polytome.models.diagnostics.base import Diagnostics
from polytome.models.diagnostics.measures import PseudoRSquared
from polytome.models.fitted import Fitted
from polytome.models.fixed_effects.matched.predictor import MatchedPredictor
from polytome.models.fixed_effects.matched.structure import MatchedStructure
from polytome.models.fixed_effects.slopes import inflation_within, require_nested_slopes
from polytome.models.prediction.base import Quantity
from polytome.models.sketches import not_nested
from polytome.models.summaries import NullModel
from polytome.models.wording import Equation, Wording


@dataclass(frozen=True)
class MatchedWording(Wording):
    group: str

    observations: ClassVar[str] = "matched sets"
    count_note: ClassVar[str] = "observations are matched sets that have both outcomes."

    @property
    def event(self) -> str | None:
        return self.outcome.event

    @property
    def facts(self) -> dict[str, str]:
        return super().facts | self.outcome.facts | {"Matched on": self.group}

    def equation(self, name: str | None) -> Equation:
        other, event = self.outcome.labels
        odds = f"the odds that {self.spoken(self.outcome.name)} is {event!r} rather than {other!r} within a matched set"
        return Equation("", "", Scale(odds, ratio=True))

    @property
    def ratio_name(self) -> str:
        return "Odds ratio"

    @property
    def predicts_probability(self) -> bool:
        return True

    @property
    def prediction(self) -> str:
        return f"probability that {self.outcome_name} = {self.event}, given the events of the matched set"


class MatchedDiagnostics(Diagnostics[MatchedStructure]):
    def null_fit(self) -> NullFit:
        """With no slopes, every placing of a set's events is as likely as any other."""
        likelihood, sample = self.fitted.model.likelihood, self.fitted.rows("the null model")
        return NullFit(likelihood.total(sample.start, sample.chunks, False).value, 0, lambda: np.eye(likelihood.size))

    def headline_measures(self, null: NullModel) -> dict[str, float]:
        fitted = self.fitted
        return PseudoRSquared.of(fitted, fitted.loglik, fitted.model.full_loglik(fitted, null.value)).headline()

    def likelihood_measures(self, null: NullModel, weight: float) -> dict[str, float]:
        return {"deviance": -2 * self.fitted.loglik}

    def variance_inflation(self) -> dict[str, float]:
        """The information with no slopes is the covariance of the columns within sets."""
        model, sample = self.fitted.model, self.fitted.rows("variance inflation")
        information = model.likelihood.total(sample.start, sample.chunks, True).information
        return inflation_within(model.design, np.asarray(information))


@dataclass(frozen=True)
class MatchedModel(MatchedStructure):
    """A logit in which each set has an intercept of its own, which conditioning on its number of events removes."""

    @property
    def offers(self) -> frozenset[str]:
        """Sets with one event each are choices among unlabelled alternatives."""
        return frozenset({"shares", "elasticities", "willingness_to_pay", "logsums", "consumer_surplus", "held_out"})

    @property
    def unlabelled_sets(self) -> str:
        return self.group

    def check_nesting(self, fitted: Fitted[Model], smaller: Fitted[Model]) -> bool:
        if smaller.wording.facts != fitted.wording.facts:
            raise not_nested("they are not both conditional logits of the same event in the same matched sets")
        require_nested_slopes(fitted, smaller, [self.group])
        return False

    def diagnostics(self, fitted: Fitted[Self]) -> MatchedDiagnostics:
        return MatchedDiagnostics(fitted, ())

    def wording(self, labels: Mapping[str, str]) -> MatchedWording:
        return MatchedWording(self.outcome, (), labels, self.group)

    def predictor(
        self, fitted: Fitted[Self], kind: str = "response", counts: int | Iterable[int] | None = None
    ) -> MatchedPredictor:
        if kind not in ("response", "probability") or counts is not None:
            raise OptionError("A conditional logit predicts probabilities only. Leave out `kind` and `counts`.")
        return MatchedPredictor(Quantity("probability"), fitted.estimate, fitted.variance, self)

    def refusal(self, method: str, whose: str) -> OptionError:
        return OptionError(f"{method} is for {whose}, and this is a model of matched sets, with no `alternative`.")
