"""The answers of a model with random effects to the model interface. Each is worked out in a module beside this one."""

from dataclasses import dataclass

from polytome.models.mixed.structure import MixedStructure


@dataclass(frozen=True)
class MixedModel(MixedStructure):
    """Rows from one family, which are independent given their groups' random effects."""
