"""A row-wise model's answers to the model interface. Each is worked out in a module beside this one."""

from dataclasses import dataclass

from polytome.models.rowwise.structure import RowStructure


@dataclass(frozen=True)
class RowModel(RowStructure):
    """Independent rows, each an observation from one family."""
