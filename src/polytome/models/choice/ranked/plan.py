"""How a rank-ordered logit is learnt. It is solved as a conditional logit."""

from collections.abc import Sequence

from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.outcomes.ranks import Ranks
from polytome.design.specification import Specification
from polytome.errors import FormulaError
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.options import ChoiceOptions
from polytome.models.choice.plan import ChoicePlan
from polytome.models.choice.ranked.model import RankedModel
from polytome.models.choice.ranked.selection import RankSelection
from polytome.models.choice.utility import extended
from polytome.models.gather import Gathered


class RankedPlan(ChoicePlan):
    def __init__(self, spec: Specification, names: Sequence[str], *, options: ChoiceOptions, depth: int | None) -> None:
        super().__init__(spec, names, options=options)
        if self.outcome.variables[0].column is None:
            raise FormulaError(f"The outcome has to be a column of ranks, not {self.outcome.name}. Add it to the data.")
        self.ranks = Ranks(self.outcome.variables, group=options.group, depth=depth)
        self.selection = extended(self.selection, RankSelection, ranks=self.ranks)

    def learn_outcome(self, source: Chunks[DataTable]) -> Ranks:
        return self.ranks

    def learn(self, source: Chunks[DataTable]) -> tuple[ChoiceModel, Gathered]:
        model, gathered = super().learn(source)
        return extended(model, RankedModel), gathered
