"""How a model of matched sets is learnt from its rows and solved."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.encoding import Design
from polytome.design.outcomes.categories import Binary
from polytome.design.specification import Specification
from polytome.engine.maximise import maximise
from polytome.engine.optimum import Optimum
from polytome.engine.rank import untangled
from polytome.engine.variance.independent import refuse_errors_that_need_leverage
from polytome.errors import DataError, FormulaError, PolytomeWarning, SeparationWarning, listing
from polytome.formula.parse import parse_formula
from polytome.models.fitted import Fitted, Sample
from polytome.models.fixed_effects.matched.likelihood import contested
from polytome.models.fixed_effects.matched.model import MatchedModel
from polytome.models.fixed_effects.matched.sets import sets_of
from polytome.models.fixed_effects.matched.structure import gather_matched, matched_selection
from polytome.models.fixed_effects.slopes import aliasing_notes, infinite_terms, learn_slopes
from polytome.models.gather import Gathered
from polytome.models.plan import Note, Plan, Solution


class MatchedPlan(Plan[MatchedModel]):
    def __init__(self, spec: Specification, names: Sequence[str], *, group: str) -> None:
        """`names` are the data's columns."""
        refuse_errors_that_need_leverage(spec)
        if (spec.survey or spec.resamples) and not spec.cluster:
            # It is sets that are drawn, and not rows.
            spec = replace(spec, cluster=group)
        formula = parse_formula(spec.formula, names, [*spec.role_columns, group])
        if not formula.right.terms:
            raise FormulaError("Each matched set has its own intercept, so the formula needs a predictor. Add one.")
        self.unit = self.group = group
        self.outcome = Binary(formula.outcomes)
        self.outcome.check_columns(spec)
        # The sets' intercepts span the constant, so a factor always loses its reference level.
        self.side = replace(formula.right, intercept=True)
        self.selection = matched_selection(spec, self.outcome, group, self.side.variables).keyed_by(names)

    def learn(self, source: Chunks[DataTable]) -> tuple[MatchedModel, Gathered]:
        spec = self.selection.specification
        gathered = gather_matched(source, self.selection, self.group)
        outcome, design = learn_slopes(self.side, self.outcome, spec, gathered)
        return MatchedModel(spec, outcome, design, self.group), gathered

    @staticmethod
    def solve(model: MatchedModel, gathered: Gathered) -> Solution[MatchedModel]:
        model, sample = _well_posed(model, gathered)
        aliased = aliasing_notes(model.design, "matched sets", "it is constant within every matched set")
        if not model.likelihood.size:
            nothing = "Nothing varies within the matched sets, so there is nothing to estimate."
            raise DataError(" ".join([nothing, *aliased, "Add a predictor that does."]))
        optimum = maximise(model.likelihood, sample.chunks, sample.start, sample.pilot)
        return Solution(model, sample, optimum, [Note(text, PolytomeWarning) for text in aliased])

    def notes(self, fitted: Fitted[MatchedModel], optimum: Optimum) -> list[Note]:
        if optimum.limit is None:
            return []
        model = fitted.model
        marked = fitted.rows("naming the cause").chunks.view(partial(optimum.marked, model.likelihood))
        sets = marked.reduce(lambda chunk: int((contested(chunk) != np.isfinite(sets_of(chunk).offset)).any(0).sum()))
        cause, names = infinite_terms(model.parameters, fitted.estimate.values(model.parameters.loadings))
        text = (
            f"Separation: {cause} tells {model.outcome.name} = {model.outcome.event} from {model.outcome.labels[0]} "
            f"perfectly, in whole or part, in {sets:,} matched {'set' if sets == 1 else 'sets'}. No finite odds ratio "
            f"exists for {listing(names, 8)}; all that is still identified is reported as usual. To avoid it, remove "
            "the term, or merge its levels with `recode`."
        )
        return [Note(text, SeparationWarning)]


def _well_posed(model: MatchedModel, gathered: Gathered) -> tuple[MatchedModel, Sample]:
    """Encode the sets, and drop what is collinear within them."""
    samples: list[Sample] = []

    def gram_of(design: Design) -> Floats:
        trial = replace(model, design=design)
        samples[:] = [trial.encode_sample(gathered)]
        gram = np.zeros((design.schema.size,) * 2)
        gram[0, 0] = gathered.row_counts.used
        gram[1:, 1:] = samples[0].chunks.reduce(partial(trial.likelihood.index_gram, samples[0].start))
        return gram

    settled = replace(model, design=untangled(model.design, gram_of, gathered.expansion(model.schema)))
    return settled, settled.encode_sample(gathered) if settled.design.basis.aliased else samples[0]
