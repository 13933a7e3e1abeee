"""How a probit is learnt from its rows and solved."""

from dataclasses import replace

from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.numbering import INTERCEPT
from polytome.errors import FormulaError, LimitError, PolytomeWarning
from polytome.models.choice.climbs.base import plain_maximum
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.plan import ChoicePlan, learn_alternatives, with_estimable_terms
from polytome.models.choice.probit.climb import climb_probit
from polytome.models.choice.probit.errors import MOST_ALTERNATIVES, Errors
from polytome.models.choice.probit.model import ProbitModel
from polytome.models.choice.utility import extended
from polytome.models.gather import Gathered
from polytome.models.plan import Note, Solution


def as_probit(model: ChoiceModel, errors: Errors | None = None) -> ProbitModel:
    return extended(model, ProbitModel, errors=errors)


class ProbitPlan(ChoicePlan):
    def learn(self, source: Chunks[DataTable]) -> tuple[ChoiceModel, Gathered]:
        model, gathered = super().learn(source)
        if len(model.outcomes) > MOST_ALTERNATIVES:
            raise LimitError(
                f"{self.options.alternative!r} has {len(model.outcomes):,} alternatives, and the limit of a probit is "
                f"{MOST_ALTERNATIVES}. Merge some with `recode`, or use `nested_logit` or `mixed_logit`."
            )
        return as_probit(model), gathered

    @staticmethod
    def solve(model: ChoiceModel, gathered: Gathered) -> Solution[ChoiceModel]:
        model, sample, _, aliased = with_estimable_terms(as_probit(model), gathered)
        _require_an_attribute(model)
        base = learn_alternatives(model.options.alternative, gathered)[1]
        climb = climb_probit(model, base, plain_maximum(model, sample), sample.chunks, sample.pilot)
        notes = [Note(text, PolytomeWarning) for text in aliased]
        notes += [Note(text, PolytomeWarning, is_caveat=True) for text in climb.warnings]
        notes += map(Note, climb.notes)
        return Solution(climb.model, replace(sample, start=climb.start), climb.optimum, notes, climb.held)


def _require_an_attribute(model: ChoiceModel) -> None:
    """Without one, only the shape of the normal distribution would tell the covariance (Keane 1992)."""
    labels = [model.labels[feature] for feature in model.features.tolist()]
    if len(model.outcomes) > 2 and not any(label.equation is None and label.term != INTERCEPT for label in labels):
        raise FormulaError(
            "A free error covariance needs an attribute that differs between the alternatives, such as their cost. "
            "Add one, or use multinomial(link='probit'), whose errors are independent."
        )
