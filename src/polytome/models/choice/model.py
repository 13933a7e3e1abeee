"""A choice model's answers to the model interface. Each is worked out in a module beside this one."""

from dataclasses import dataclass

from polytome.models.choice.structure import ChoiceStructure


@dataclass(frozen=True)
class ChoiceModel(ChoiceStructure):
    """One choice from each set of alternatives: the conditional, nested or mixed logit."""

    @property
    def offers(self) -> frozenset[str]:
        return frozenset({"test_nests"} if self.nests else ())
