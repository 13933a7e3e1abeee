"""How a latent class logit is learnt from its rows and solved, and what its reader has to be told."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.encoding import Design
from polytome.design.specification import Specification
from polytome.engine.likelihood import Chunk
from polytome.engine.optimum import Optimum
from polytome.errors import DataError, OptionError, PolytomeWarning, SeparationWarning, listing
from polytome.formula.parse import parse_right_side
from polytome.models.aliasing import aliasing_reasons, dropped_column_notes
from polytome.models.choice.latent.climb import check_limits, climb_latent
from polytome.models.choice.latent.likelihood import traits_of
from polytome.models.choice.latent.model import LatentModel
from polytome.models.choice.latent.structure import Classes
from polytome.models.choice.notes import aliasing_notes
from polytome.models.choice.options import ChoiceOptions
from polytome.models.choice.plan import ChoicePlan, well_posed, within_gram
from polytome.models.choice.utility import extended
from polytome.models.fitted import Fitted
from polytome.models.gather import Gathered
from polytome.models.plan import Note, Plan, Solution

# A peak that fewer starts than this have reached may well not be the highest.
_FEWEST_ARRIVALS = 2


class LatentPlan(Plan[LatentModel]):
    def __init__(
        self,
        spec: Specification,
        names: Sequence[str],
        *,
        options: ChoiceOptions,
        classes: Classes,
        membership: str | Sequence[str] | None,
    ) -> None:
        side = parse_right_side(membership or (), names)
        if not side.intercept:
            raise OptionError("`membership` needs its intercept, which sets the classes' sizes. Keep it.", "membership")
        self.choices = ChoicePlan(spec, names, options=options, further=[side])
        self.classes, self.selection, self.unit = classes, self.choices.selection, self.choices.unit

    def learn(self, source: Chunks[DataTable]) -> tuple[LatentModel, Gathered]:
        plain, gathered = self.choices.learn(source)
        model = extended(plain, LatentModel, classes=self.classes)
        check_limits(model)
        return model, model.checked(gathered)

    @staticmethod
    def solve(model: LatentModel, gathered: Gathered) -> Solution[LatentModel]:
        model, sample, _ = well_posed(model, gathered, _gram)
        if len(model.traits) < len(model.schema.parts[1].features):
            sample = model.encode_sample(gathered)
        aliased = aliasing_notes(model)
        if not len(model.features):
            raise DataError(" ".join(["Nothing varies within the choice sets, so no class can differ.", *aliased]))
        model, optimum = climb_latent(model, sample)
        warnings = [*aliased, *_dropped_from_membership(model)]
        if model.classes.arrivals < min(_FEWEST_ARRIVALS, model.classes.tried):
            warnings.append(
                f"Only one of {model.classes.tried:,} starts reached this maximum, so there may be a higher one. Use "
                "more `starts`, or fewer `classes`."
            )
        notes = [Note(text, PolytomeWarning) for text in warnings]
        held = np.isin(np.arange(model.likelihood.size), model.fixed_places)
        return Solution(model, replace(sample, start=optimum.theta), optimum, notes, held)

    def notes(self, fitted: Fitted[LatentModel], optimum: Optimum) -> list[Note]:
        if optimum.limit is None:
            return []
        parameters = fitted.model.parameters
        rows = np.flatnonzero(optimum.limit.moves(parameters.loadings) & ~parameters.aliased)
        text = (
            f"Separation: no finite estimate exists for {listing([parameters.labels[row] for row in rows], 8)}. Some "
            "class never takes an alternative, or chooses by a strict rule, or holds nobody of some kind. All that is "
            "still identified is reported as usual, and predictions keep to the rule that was found. To avoid it, "
            "use fewer `classes` or terms."
        )
        return [Note(text, SeparationWarning)]


def _gram(design: Design, chunks: Chunks[Chunk], sets: int) -> Floats:
    """The utility's features have to vary within sets, and those of membership between people."""
    gram, traits = within_gram(design, chunks, sets), design.schema.parts[1].features
    between = chunks.reduce(lambda chunk: traits_of(chunk) @ traits_of(chunk).T)
    gram[np.ix_(traits, traits)] = between * (sets / between[0, 0])
    return gram


def _dropped_from_membership(model: LatentModel) -> list[str]:
    schema = model.schema
    dropped = {schema.names[trait] for trait in schema.parts[1].features if trait not in model.traits}
    reasons = {name: reason for name, reason in aliasing_reasons(model.design).items() if name in dropped}
    return [f"In `membership`: {note}" for note in dropped_column_notes(schema, reasons)]
