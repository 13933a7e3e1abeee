"""The parts of a latent class logit that a fit needs. The schema's second part is the right side of membership."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.survey import Survey
from polytome.design.units import first_varying_row, grouping, value_in
from polytome.engine.likelihood import Chunk
from polytome.errors import DataError
from polytome.families.roles import COEFFICIENT
from polytome.models.choice.latent.likelihood import LatentLikelihood, People
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.sets import sets_of
from polytome.models.choice.utility import FeatureName, extended
from polytome.models.gather import Gathered
from polytome.models.parameters import Parameters, estimated

MOST_CLASSES = 20
"""The search grows with the square of the classes, and data seldom support ten."""
MOST_STARTS = 2_000
MOST_PARAMETERS = 400
"""Each start keeps a matrix of this order."""


@dataclass(frozen=True)
class Classes:
    """How many classes there are, how they are searched for, and what was found."""

    count: int
    starts: int | None = None
    """As the user gave it."""
    tried: int = 0
    arrivals: int = 0
    """How many of the starts that were tried reached the highest peak."""
    shares: Floats | None = None
    """(C, 1 + size): each class's mean prior probability at the estimates, and its derivatives in theta."""
    like: Floats | None = None
    """The coefficient table of a fit to much the same data, whose classes these are to be."""


def class_equation(number: int, alternative: str | None = None) -> str:
    return f"class {number}" if alternative is None else f"class {number}: {alternative}"


def membership_equation(number: int) -> str:
    return f"membership {number}"


@dataclass(frozen=True)
class LatentStructure(ChoiceModel):
    classes: Classes = field(kw_only=True)

    @property
    def class_count(self) -> int:
        return self.classes.count

    @cached_property
    def features(self) -> Ints:
        return self._estimated_in(0)[1:]

    @cached_property
    def traits(self) -> Ints:
        return self._estimated_in(1)

    def _estimated_in(self, part: int) -> Ints:
        features = self.schema.parts[part].features
        return features[estimated(self.design)[features]]

    @cached_property
    def labels(self) -> dict[int, FeatureName]:
        own = set(self.schema.parts[0].features.tolist())
        return {feature: label for feature, label in super().labels.items() if feature in own}

    @cached_property
    def likelihood(self) -> LatentLikelihood:
        return LatentLikelihood(self.design.storage, self.features, self.classes.count, len(self.traits))

    @cached_property
    def coded_parameters(self) -> Parameters:
        numbers, schema = range(1, self.classes.count + 1), self.schema
        tastes, traits = list(self.labels), schema.parts[1].features.tolist()
        rows = [
            label._replace(equation=class_equation(number, label.equation))
            for number in numbers
            for label in self.labels.values()
        ]
        rows += [
            FeatureName(membership_equation(number), schema.names[trait], schema.term_names[trait])
            for number in numbers[1:]
            for trait in traits
        ]
        of_membership = self.design.to_user(sparse=False)[np.ix_(traits, self.traits)]
        return Parameters(
            equations=[row.equation for row in rows],
            names=[row.name for row in rows],
            terms=[row.term for row in rows],
            roles=[COEFFICIENT] * len(rows),
            loadings=block_diag(*[self.to_user[tastes]] * len(numbers), *[of_membership] * len(numbers[1:])),
            aliased=~estimated(self.design)[tastes * len(numbers) + traits * len(numbers[1:])],
        )

    def parameters_at(self, theta: Floats) -> Parameters:
        return self.parameters

    def encode(self, table: DataTable, weight_unit: float = 1.0, survey: Survey | None = None) -> list[Chunk]:
        if not table.rows:
            return []
        chunks = []
        for chunk, grid in zip(super().encode(table, weight_unit, survey), self.grids(table), strict=True):
            traits = self.design.encode(table.take(grid.rows[0, 0])).expanded()[self.traits]
            chunks.append(replace(chunk, x=extended(sets_of(chunk), People, traits=traits)))
        return chunks

    def gather(self, source: Chunks[DataTable]) -> Gathered:
        return self.checked(super().gather(source))

    def checked(self, gathered: Gathered) -> Gathered:
        """The rows, unless a column of `membership` varies within a person."""
        unit = self.unit
        columns = [name for variable in self.schema.sides[1].variables for name in variable.columns]

        def check(table: DataTable) -> int:
            people = grouping(table, unit)
            for name in columns:
                if (row := first_varying_row(table, name, people)) is not None:
                    raise DataError(
                        f"{name!r} varies within the rows with {unit} = {value_in(table, unit, row)} (row "
                        f"{table.row_number(row):,}). `membership` is for a person's own variables, since they stay "
                        "in one class. Put an attribute in the formula."
                    )
            return 0

        if columns:
            gathered.tables.reduce(check)
        return gathered
