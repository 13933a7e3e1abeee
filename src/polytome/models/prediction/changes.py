"""The changes of a column whose effects can be asked for.

Each applies to one alternative's value of the column or, where `alternative` is None, to every row.
"""

from dataclasses import dataclass

import numpy as np

from polytome.arrays import Ints
from polytome.data.columns import Column
from polytome.design.schema import Schema
from polytome.formula.expressions import Expression


@dataclass(frozen=True)
class Slope:
    name: str
    alternative: str | None = None
    elasticity: bool = False


@dataclass(frozen=True)
class Step:
    """Up from each row's own value."""

    name: str
    alternative: str | None
    size: float


@dataclass(frozen=True)
class Contrast:
    """An effect for each value but the first, against the first."""

    name: str
    alternative: str | None
    values: Column
    all_levels: bool = False
    """Whether the values are a factor's levels, in their order."""


Change = Slope | Step | Contrast


def uses_of(schema: Schema, name: str) -> list[Expression]:
    """The variables of the formula that read this column, or that have this name."""
    return [variable for variable in schema.variables.values() if name in variable.columns or variable.name == name]


def features_of(schema: Schema, name: str) -> Ints:
    """The features that change with this column."""
    uses = set(uses_of(schema, name))
    terms = [term for term in schema.terms if uses & set(term.variables)]
    return np.array([feature for term in terms for feature in term.features], np.intp)
