"""A choice model's answers to the model interface. Each is worked out in a module beside this one."""

from collections.abc import Mapping
from dataclasses import dataclass

from polytome.models.choice.structure import ChoiceStructure
from polytome.models.choice.wording import ChoiceWording


@dataclass(frozen=True)
class ChoiceModel(ChoiceStructure):
    """One choice from each set of alternatives: the conditional, nested or mixed logit."""

    @property
    def offers(self) -> frozenset[str]:
        return frozenset({"test_nests"} if self.nests else ())

    def wording(self, labels: Mapping[str, str]) -> ChoiceWording:
        return ChoiceWording(self.outcome, self.outcomes, labels, self.options, self.base)
