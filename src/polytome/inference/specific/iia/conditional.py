"""In a conditional logit an alternative leaves every set, and the sets that chose it leave too."""

from dataclasses import replace
from functools import partial

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.engine.likelihood import Chunk
from polytome.engine.variance.base import Procedure
from polytome.engine.variance.scores import Scores
from polytome.errors import OptionError
from polytome.inference.specific.iia.comparison import Comparison, IiaFit
from polytome.models.base import Model
from polytome.models.choice.likelihoods.base import UnitTerms, row_offsets
from polytome.models.choice.likelihoods.conditional import ConditionalLikelihood
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.sets import sets_of
from polytome.models.fitted import Fitted
from polytome.models.significance import HypothesisTest


class ConditionalComparison(Comparison):
    def __init__(self, fitted: Fitted[Model], model: ChoiceModel) -> None:
        super().__init__(fitted, model.conditional)
        self.conditional = model.conditional

    def default_method(self) -> str:
        return "hausman" if self.fitted.variance.allows(Procedure.LIKELIHOOD_RATIO) else "wald"

    def without(self, dropped: int, chunks: Chunks[Chunk]) -> Chunks[Chunk]:
        return chunks.view(partial(_closed, dropped))

    def mapping(self, dropped: int) -> Floats:
        """The parameters stay. Those of the dropped alternative are merely no longer identified."""
        return np.eye(self.fitted.rank)

    def joint_scores(self, dropped: int, full: IiaFit, reduced: IiaFit, theta: Floats, inverse: Floats) -> Scores:
        joint = _JointLikelihood(self.conditional, full, reduced, dropped)
        return self.fitted.scores(joint, theta, inverse, self.sample.chunks)

    def bootstrap(self, replications: int, seed: int) -> tuple[list[HypothesisTest], int]:
        raise OptionError("A conditional logit has no bootstrap test. Use 'hausman', 'wald' or 'small-hsiao'.")


def _closed(dropped: int, chunk: Chunk) -> Chunk:
    """The sets without this alternative. One that chose it keeps no other, and so says nothing."""
    closed = (sets_of(chunk).alternatives == dropped) | (chunk.y == dropped)
    closed[:, 0] = False
    return replace(chunk, x=replace(sets_of(chunk), offset=np.where(closed, -np.inf, row_offsets(chunk))))


class _JointLikelihood(ConditionalLikelihood):
    """The scores of the full fit and of the reduced one, side by side."""

    def __init__(self, plain: ConditionalLikelihood, full: IiaFit, reduced: IiaFit, dropped: int) -> None:
        super().__init__(plain.storage, plain.features)
        self.plain = plain
        self.full, self.reduced = full, reduced
        self.dropped = dropped
        self.size = 2 * plain.size

    def terms(self, theta: Floats, block: Chunk, information: bool) -> UnitTerms:
        full = self.plain.terms(self.full.theta, self.full.marked(block), False)
        reduced = self.plain.terms(self.reduced.theta, self.reduced.marked(_closed(self.dropped, block)), False)
        return UnitTerms(full.values, np.concatenate([full.scores, reduced.scores]))
