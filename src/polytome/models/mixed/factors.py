"""Grouping factors: whose groups have random effects, which effects, and how their covariance is parameterised.

A group's q effects are b = L u, with u standard normal and L lower triangular. The free entries of L are parameters.
They have no bounds: the likelihood is smooth and even in each column of L, so a variance of zero is an ordinary peak.

An effect is one of d directions in the family's predictors times one of c columns, and effect a c + j is direction a
times column j. Only a multinomial has more than one direction.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.data.columns import DataTable
from polytome.design.encoding import Design
from polytome.linalg.forms import dense
from polytome.linalg.triangles import upper_pairs

MOST_EFFECTS = 20
"""For one group. Their covariance then has 210 parameters, which few data sets can show."""


class GroupSizes(NamedTuple):
    """How many groups there are, and how many observations they hold."""

    groups: int
    smallest: float
    mean: float
    largest: float


@dataclass(frozen=True)
class Factor:
    """All the random terms of a formula that have the same groups."""

    groups: tuple[str, ...]
    """The columns whose combinations are the groups."""
    design: Design
    """It has a right side for each term, and stores every column as numbers."""
    correlated: tuple[bool, ...]
    """For each term, whether its effects are correlated with each other. Those of different terms never are."""
    directions: int
    sizes: GroupSizes
    within: tuple[str, ...] = ()
    """The names of the other factors that it is nested in."""
    omitted: tuple[int, ...] = ()
    """Features that have no effect after all, in the test of one."""

    @property
    def name(self) -> str:
        return ":".join(self.groups)

    @cached_property
    def features(self) -> Ints:
        """The design's feature behind each of the c columns."""
        features = np.concatenate([part.features for part in self.design.schema.parts])
        return features[~np.isin(features, self.omitted)]

    @cached_property
    def column_names(self) -> list[str]:
        return [self.design.schema.names[feature] for feature in self.features]

    @property
    def width(self) -> int:
        """The number of effects, q."""
        return self.directions * len(self.features)

    @cached_property
    def blocks(self) -> Ints:
        """A number for each effect, which those that may be correlated share."""
        blocks: list[int] = []
        for part, correlated in zip(self.design.schema.parts, self.correlated, strict=True):
            first, count = len(blocks), len(np.setdiff1d(part.features, self.omitted))
            blocks += [first] * count if correlated else range(first, first + count)
        # The outcomes of a multinomial are always correlated, or the model would depend on its base.
        return np.tile(blocks, self.directions)

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        """The rows and columns of the free entries of L, column by column."""
        columns, rows = upper_pairs(self.width)
        free = self.blocks[rows] == self.blocks[columns]
        return rows[free], columns[free]

    @property
    def size(self) -> int:
        """The number of parameters."""
        return len(self.entries[0])

    def cholesky(self, parameters: Floats) -> Floats:
        """L, from its free entries."""
        cholesky = np.zeros((self.width, self.width))
        cholesky[self.entries] = parameters
        return cholesky

    def columns(self, table: DataTable, along: str | None = None) -> Floats:
        """The centred and scaled columns (c, n) or, with `along`, their derivatives in that column of the data."""
        return self.design.encode(table, along).dense[self.features]

    @cached_property
    def to_user(self) -> Floats:
        """The matrix (c, c) that takes the effects of the internal columns to those of the user's."""
        return dense(self.design.to_user(False))[np.ix_(self.features, self.features)]
