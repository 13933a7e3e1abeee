"""A choice model's answers to the model interface. Each is worked out in a module beside this one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from polytome.models.choice.prediction.predictor import ChoicePredictor, choice_predictor
from polytome.models.choice.structure import ChoiceStructure
from polytome.models.choice.wording import ChoiceWording
from polytome.models.fitted import Fitted


@dataclass(frozen=True)
class ChoiceModel(ChoiceStructure):
    """One choice from each set of alternatives: the conditional, nested or mixed logit."""

    @property
    def offers(self) -> frozenset[str]:
        offered = {"willingness_to_pay", "shares", "elasticities"}
        if self.nests:
            offered.add("test_nests")
        if self.mixing is not None:
            offered |= {"individual_coefficients", "check_draws"}
        if not (self.options.nests or self.options.random):
            offered.add("test_iia")
        return frozenset(offered)

    def wording(self, labels: Mapping[str, str]) -> ChoiceWording:
        return ChoiceWording(self.outcome, self.outcomes, labels, self.options, self.base)

    def predictor(
        self, fitted: Fitted[Self], kind: str = "response", counts: int | Iterable[int] | None = None
    ) -> ChoicePredictor:
        return choice_predictor(fitted, kind, counts)
