"""The steps of a fit that differ between kinds of model. `models.fit` runs them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from polytome.arrays import Bools
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.encoding import Design
from polytome.design.numbering import INTERCEPT
from polytome.design.sample import Selection
from polytome.engine.maximise import maximise
from polytome.engine.optimum import Optimum
from polytome.engine.rank import gram_matrix, untangled
from polytome.engine.variance.base import Variance
from polytome.errors import DataError, FormulaError, PolytomeWarning, SeparationWarning
from polytome.models.aliasing import aliasing_reasons
from polytome.models.base import Model
from polytome.models.fitted import Fitted, Sample
from polytome.models.gather import Gathered

M = TypeVar("M", bound=Model)


class Note(NamedTuple):
    """What the reader of the table has to know."""

    text: str
    warning: type[PolytomeWarning] | None = None
    """The class of the warning that is given too, if any."""
    is_caveat: bool = False
    """Whether it casts a doubt on the estimates that their own cells cannot show."""


@dataclass(frozen=True)
class Solution(Generic[M]):
    """A model at its maximum. Solving may change the model, as when it drops a collinear column."""

    model: M
    sample: Sample
    optimum: Optimum
    notes: Sequence[Note] = ()
    held: Bools | None = None
    """The parameters that the model holds at a bound of its own, in place of those that the optimum reports."""
    variance: Variance | None = None
    """Where the solving gives it, in place of the kind that the options choose."""


class Plan(ABC, Generic[M]):
    """A model as it was asked for. It is made from the options and the names of the columns, before any row is read."""

    selection: Selection
    """The columns to read, and the rule for the rows to use."""
    unit: str | None = None
    """As in `Model`."""

    @abstractmethod
    def learn(self, source: Chunks[DataTable]) -> tuple[M, Gathered]:
        """Choose the rows, and learn from them the outcome's categories, the levels and the transforms."""

    def solve(self, model: M, gathered: Gathered) -> Solution[M]:
        """Encode the rows and find the maximum. Only a plan that knows its likelihood can drop collinear columns."""
        _refuse_collinear(model.design, gathered)
        # The design's first column is constant even where the formula has removed it.
        if INTERCEPT in model.parameters.names and not any(part.intercept for part in model.schema.parts):
            raise FormulaError(f"The model ({model.title}) needs an intercept. Do not remove it from the formula.")
        sample = model.encode_sample(gathered)
        return Solution(model, sample, maximise(model.objective, sample.compact, sample.start, sample.pilot))

    def notes(self, fitted: Fitted[M], optimum: Optimum) -> list[Note]:
        """The notes that need the estimates, such as the cause of separation."""
        if optimum.limit is None:
            return []
        text = "Separation: some estimates are infinite; all that is still identified is reported as usual."
        return [Note(text, SeparationWarning)]


def _refuse_collinear(design: Design, gathered: Gathered) -> None:
    tables = gathered.tables
    expand = gathered.expansion(design.schema)
    independent = untangled(design, lambda each: gram_matrix(tables.view(each.encode), each), expand)
    for name, reason in aliasing_reasons(independent).items():
        raise DataError(f"{name!r} can have no coefficient: {reason}. Leave it out of the formula.")
