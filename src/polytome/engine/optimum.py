"""Where a fit ends: at a maximum or, under separation, at that of a limiting model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk, Likelihood
from polytome.engine.newton.point import Point
from polytome.engine.peaks import Candidate
from polytome.engine.separation.cone import Limit
from polytome.engine.separation.detect import with_divergence
from polytome.linalg.arrowhead import LowRank
from polytome.linalg.roots import RootSolver


@dataclass(frozen=True)
class Optimum:
    point: Point
    limit: Limit | None = None
    limiting: Constrained | None = None
    """Under separation, the likelihood that `point` belongs to."""
    stalled: Floats | None = None
    """Under separation, where the climb was when the limit was found."""
    other_peaks: tuple["Optimum", ...] = ()
    """The lower maxima that the search found, highest first."""
    higher_slope: Candidate | None = None
    """A place where the likelihood is higher than here, but rises towards a boundary at which no estimate exists."""
    is_customary: bool = False
    """Whether the model's own theory accepts this peak as the estimate, even below such a slope."""

    @cached_property
    def theta(self) -> Floats:
        """Under separation, the finite part: the limit's directions can be added to it at will."""
        theta = self.point.theta + self.point.step
        return self.limiting.expand(theta) if self.limiting else theta

    @property
    def value(self) -> float:
        return self.point.predicted_value

    @cached_property
    def compact_inverse(self) -> Floats | LowRank:
        """The inverse of the information, with zeros for parameters that are held."""
        inverse: Floats | LowRank = self.point.solver.inverse()
        return self.limiting.expand_covariance(inverse) if self.limiting else inverse

    @cached_property
    def inverse(self) -> Floats:
        return np.asarray(self.compact_inverse)

    @cached_property
    def inflation(self) -> float:
        """The most that the other parameters inflate one's variance, or its error if the inverse is held as a root.

        The inverse has lost as many digits.
        """
        if not self.point.solver.least_pivot:
            return np.inf
        variances = self.point.solver.inverse() if self.limiting else self.compact_inverse
        most = float((variances.diagonal() * self.point.total.information.diagonal()).max(initial=1.0))
        return most**0.5 if self.is_root_form else most

    @property
    def is_root_form(self) -> bool:
        return isinstance(self.point.solver, RootSolver)

    @property
    def at_bound(self) -> Bools:
        held = ~self.point.solver.free
        return self.limiting.direction(held.astype(float)) > 0 if self.limiting else held

    def marked(self, likelihood: Likelihood, chunk: Chunk) -> Chunk:
        """The chunk as the limiting model sees it."""
        if self.limit is None or self.stalled is None:
            return chunk
        return with_divergence(likelihood, self.stalled, self.limit, chunk)
