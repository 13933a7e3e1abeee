"""The records in which a family answers. Rows are the last axis, and M is the number of linear predictors."""

from typing import Any, Literal, NamedTuple, Protocol

from polytome.arrays import Floats
from polytome.families.roles import OTHER, Role

NOT_COMPUTED: Any = None
"""Stands for an array that the caller did not ask for. It is untyped, or every caller who did would have to check."""

ResponseForm = Literal["identity", "exponential", "softmax"]
"""The first predictor; its exponential; or the softmax of zero and all the predictors."""


class Terms(NamedTuple):
    """A log-probability per row, with its derivatives in the predictors. Callers may overwrite the arrays."""

    value: Floats
    """(n,)"""
    first: Floats
    """(M, n)"""
    information: Floats = NOT_COMPUTED
    """(pairs, n): minus the second derivatives, for the family's `pairs`. Only when asked for."""


class Response(NamedTuple):
    """What is predicted: K probabilities, or one mean."""

    value: Floats
    """(K, n)"""
    jacobian: Floats = NOT_COMPUTED
    """(K, M, n)"""
    curvature: Floats = NOT_COMPUTED
    """(K, M, n): the derivative of the Jacobian along a tangent, when one is given."""


class ResponseFunction(Protocol):
    def __call__(self, eta: Floats, jacobian: bool = False, tangent: Floats | None = None) -> Response: ...


class PartResponse(NamedTuple):
    """What one part of a model predicts by itself."""

    name: str
    function: ResponseFunction
    low: float = 0.0
    high: float = 1.0


class LinearPredictor(NamedTuple):
    label: str | None
    part: int | None = 0
    """The right side that it depends on. With None it is a single parameter, named by `label`."""
    role: Role = OTHER
    """What a single parameter is for, with any lower bound."""


class Nesting(NamedTuple):
    """How a family holds a smaller one."""

    predictors: Floats
    """The matrix that takes the smaller family's predictors to its own."""
    on_bound: bool = False
    """Whether that puts a parameter at its bound, which changes the likelihood ratio's distribution."""


class NeededCounts(NamedTuple):
    """Which counts every cell of a factor has to hold, or some coefficient has no finite estimate."""

    least: bool = False
    """The smallest count that can occur."""
    above_least: bool = True
    above_next: bool = False
    """A count that is at least two above the smallest."""
