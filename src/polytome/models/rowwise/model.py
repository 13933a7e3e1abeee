"""A row-wise model's answers to the model interface. Each is worked out in a module beside this one."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.engine.variance.base import Procedure
from polytome.formula.levels import find_label
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.rowwise.diagnostics.model import RowDiagnostics
from polytome.models.rowwise.hypotheses.nesting import check_nesting
from polytome.models.rowwise.hypotheses.profiling import worth_profiling
from polytome.models.rowwise.prediction.predictor import RowPredictor, row_predictor
from polytome.models.rowwise.structure import RowStructure
from polytome.models.rowwise.wording import RowWording


@dataclass(frozen=True)
class RowModel(RowStructure):
    """Independent rows, each an observation from one family."""

    @property
    def offers(self) -> frozenset[str]:
        return self.family.offers

    @property
    def applies(self) -> frozenset[str]:
        return frozenset({"weights", "offset", "exposure", "trials", "penalty"})

    def rebased(self, base: Hashable) -> Self:
        label = find_label(base, self.outcomes, "The base outcome", self.outcome.numbers)
        return replace(self, specification=replace(self.specification, base=label), base=label)

    def check_nesting(self, fitted: Fitted[Model], smaller: Fitted[Model]) -> bool:
        return check_nesting(self, fitted, smaller)

    def slope_differences(self, outcome: str, versus: str) -> Floats:
        """In the internal parameters, which keep the test exact however ill-conditioned the user's columns are."""
        outcomes, features = self.outcomes, self.layout.wide[0]
        slopes = np.eye(len(features))[features != 0]
        # The first outcome has no parameters.
        contrast = np.array([(label == outcome) - (label == versus) for label in outcomes[1:]], float)
        return (contrast[:, None] * slopes[:, None]).reshape(len(slopes), len(contrast) * len(features))

    @property
    def ratio_procedure(self) -> Procedure:
        return self.criterion.ratio_procedure

    def worth_profiling(self, fitted: Fitted[Model], rows: Ints) -> Ints:
        return worth_profiling(self, fitted, rows)

    def diagnostics(self, fitted: Fitted[Self]) -> RowDiagnostics:
        return RowDiagnostics(fitted)

    def wording(self, labels: Mapping[str, str]) -> RowWording:
        return RowWording(self.outcome, self.outcomes, labels, self)

    def predictor(
        self, fitted: Fitted[Self], kind: str = "response", counts: int | Iterable[int] | None = None
    ) -> RowPredictor:
        return row_predictor(fitted, kind, counts)
