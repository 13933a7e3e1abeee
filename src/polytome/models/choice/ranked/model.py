"""A ranking is laid out as one person's sets, so the conditional logit's likelihood serves as it is."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from polytome.arrays import Floats
from polytome.data.columns import DataTable
from polytome.design.outcomes.ranks import Ranks, Standings
from polytome.design.sample import Selection
from polytome.design.units import Grouping
from polytome.models.base import Model
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.prediction.predictor import ChoicePredictions, ChoicePredictor
from polytome.models.choice.ranked.selection import RankSelection
from polytome.models.choice.sets import SetGrid, set_grids
from polytome.models.choice.utility import extended
from polytome.models.choice.wording import ChoiceWording
from polytome.models.fitted import Fitted
from polytome.models.sketches import not_nested


@dataclass(frozen=True)
class RankedModel(ChoiceModel):
    """Its predictions are the probabilities of being ranked first."""

    outcome: Ranks

    @property
    def offers(self) -> frozenset[str]:
        return super().offers - {"test_iia"}

    @cached_property
    def selection(self) -> Selection:
        return extended(super().selection, RankSelection, ranks=self.outcome)

    def grids(self, table: DataTable) -> list[SetGrid]:
        """A set for each rank but the last: the row with that rank, and then all the rows that are worse."""
        standings = self.outcome.standings(table)
        rankings, places = standings.sets, standings.places
        is_choice = self.outcome.picked(standings) & ~standings.last
        stages = np.maximum(np.bincount(rankings.codes, is_choice).astype(np.intp), 1)
        visits = np.minimum(places + 1, stages[rankings.codes])
        rows = np.repeat(np.arange(table.rows), visits)
        stage = np.arange(len(rows)) - np.repeat(np.cumsum(visits) - visits, visits)
        owners, first_set = rankings.codes[rows], np.cumsum(stages) - stages
        codes, is_chosen = first_set[owners] + stage, places[rows] == stage
        chosen = np.empty(stages.sum(), np.intp)
        chosen[codes[is_chosen]] = np.flatnonzero(is_chosen)
        order = np.where(is_chosen, 0, self.alternatives(table).astype(np.int32)[rows] + 1)
        grids = set_grids(Grouping(codes, chosen), order, Grouping(owners, chosen[first_set]))
        return [SetGrid(rows[grid.rows], grid.present) for grid in grids]

    def check_nesting(self, fitted: Fitted[Model], smaller: Fitted[Model]) -> bool:
        if smaller.model.outcome != self.outcome:
            raise not_nested("they differ in their ranks or their `depth`")
        return super().check_nesting(fitted, smaller)

    def wording(self, labels: Mapping[str, str]) -> ChoiceWording:
        return extended(super().wording(labels), _RankedWording, depth=self.outcome.depth)

    def predictor(
        self, fitted: Fitted[Self], kind: str = "response", counts: int | Iterable[int] | None = None
    ) -> ChoicePredictor:
        return extended(super().predictor(fitted, kind, counts), _RankedPredictor)


@dataclass(frozen=True, kw_only=True)
class _RankedWording(ChoiceWording):
    depth: int | None

    observations: ClassVar[str] = "rankings"

    @property
    def facts(self) -> dict[str, str]:
        return super().facts | ({"Ranks used": f"the first {self.depth:,}"} if self.depth else {})

    @property
    def prediction(self) -> str:
        return "probability of first place"


class _RankedPredictions(ChoicePredictions):
    def simulate(self, rng: np.random.Generator) -> Floats:
        """A whole ranking, by utilities with Gumbel noise. The noise alone orders those that separation rules out."""
        utilities = np.log(np.maximum(self.values[0], np.finfo(float).tiny)) + rng.gumbel(size=self.table.rows)
        return Standings.of(self.sets.sets, -utilities).places[None] + 1.0


class _RankedPredictor(ChoicePredictor):
    def predict(self, table: DataTable) -> ChoicePredictions:
        return extended(super().predict(table), _RankedPredictions)
