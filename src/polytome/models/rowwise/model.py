"""A row-wise model's answers to the model interface. Each is worked out in a module beside this one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from polytome.models.fitted import Fitted
from polytome.models.rowwise.prediction.predictor import RowPredictor, row_predictor
from polytome.models.rowwise.structure import RowStructure
from polytome.models.rowwise.wording import RowWording


@dataclass(frozen=True)
class RowModel(RowStructure):
    """Independent rows, each an observation from one family."""

    @property
    def offers(self) -> frozenset[str]:
        return self.family.offers

    def wording(self, labels: Mapping[str, str]) -> RowWording:
        return RowWording(self.outcome, self.outcomes, labels, self)

    def predictor(
        self, fitted: Fitted[Self], kind: str = "response", counts: int | Iterable[int] | None = None
    ) -> RowPredictor:
        return row_predictor(fitted, kind, counts)
