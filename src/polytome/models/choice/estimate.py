"""Fitting a choice model, from the rows that were read to the `Fitted`."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.data.columns import Table
from polytome.design.encoding import Design, Refinement, plan_design
from polytome.design.outcome import Outcome, event_last
from polytome.design.sample import Census, Selection, kept
from polytome.design.schema import Schema
from polytome.design.survey import build_survey, merge_units
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import maximise
from polytome.engine.rank import untangled
from polytome.engine.warm_start import pilot_sample
from polytome.errors import DataError, PolytomeWarning, SeparationWarning, listing, warn
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression
from polytome.formula.levels import FoundLevels, find_levels
from polytome.models.choice.likelihoods.climb import Climb
from polytome.models.choice.likelihoods.conditional import ConditionalLikelihood
from polytome.models.choice.likelihoods.mixed_climb import climb_mixed
from polytome.models.choice.likelihoods.nested_climb import climb_nested
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.notes import aliasing_notes, separation_note
from polytome.models.choice.sample import Account, Identifiers, choose_sets, require_whole_units
from polytome.models.choice.sets import Pieces
from polytome.models.choice.utility import alternative_variable
from polytome.models.fitted import Fitted, Sample
from polytome.models.gather import Gathered, finish


@dataclass(frozen=True)
class GatheredSets(Gathered):
    """Its `census` counts independent observations, as the covariance needs. That of `account` counts rows."""

    account: Account


def learn_chosen(outcome: Outcome, source: Chunks[Table], selection: Selection) -> Outcome:
    """Find the value that marks a chosen row."""

    def survey(raw: Table) -> tuple[FoundLevels, Census]:
        table, keep, census = selection.choose(raw)
        return find_levels(outcome.name, Evaluator(kept(table, keep), {}).factor(outcome.variables[0])), census

    found, census = source.reduce(survey)
    census.check()
    if len(found.present) != 2:
        raise DataError(
            f"{outcome.name!r} has to mark each row as chosen or not, but its values are "
            f"{listing(sorted(found.present))}. Give one row for each alternative of each choice set: `wide_to_long` "
            "makes them from one row per choice."
        )
    return replace(outcome, labels=event_last(outcome.name, found, selection.specification.own.get("event")))


def gather_sets(source: Chunks[Table], selection: Selection, outcome: Outcome, personal: list[str]) -> GatheredSets:
    """Choose and check the sets. `personal` lists the columns of the chooser's own variables."""
    spec = selection.specification
    require_whole_units(source, Identifiers.of(spec))
    selected = source.map(lambda raw: choose_sets(raw, selection, outcome, personal))
    account = selected.reduce(lambda result: result[1])
    account.census.check()
    survey = None
    if spec.has_units:
        survey = build_survey(selected.reduce(lambda result: result[2], merge_units), spec)
    units = replace(account.census, used=account.units, weight=account.unit_weight)
    return GatheredSets(spec, source, selected.view(lambda result: result[0]), units, survey, account)


def encode_sets(model: ChoiceModel, gathered: Gathered) -> Chunks[Chunk]:
    unit, survey = gathered.weight_unit, gathered.survey
    return Pieces(gathered.tables.map(lambda table: model.encode(table, unit, survey)))


def within_gram(design: Design, chunks: Chunks[Chunk], sets: int) -> Floats:
    """The cross-product of the features, centred within sets. The constant keeps its count, as `untangled` expects."""
    likelihood = ConditionalLikelihood(design.storage, np.arange(design.schema.size))
    with np.errstate(all="ignore"):
        gram = chunks.reduce(lambda chunk: likelihood.index_gram(np.zeros(likelihood.size), chunk))
    gram[0] = gram[:, 0] = 0
    gram[0, 0] = sets
    return gram


def planned(schema: Schema, gathered: GatheredSets, dense: tuple[int, ...] = ()) -> Design:
    """A design in which a chooser's variable that lies far from zero is centred, or it would repeat the constants."""
    constants, far = schema.terms[0], {}
    has_constants = constants.variables == (alternative_variable(gathered.specification.own["alternative"]),)
    for term in schema.terms[1:] if has_constants else ():
        first, *rest = term.variables
        if (first,) == constants.variables and len(rest) == 1 and rest[0].name not in {*schema.levels, *schema.widths}:

            def extent(table: Table, variable: Expression = rest[0]) -> Floats:
                values = Evaluator(table, schema.states).numbers(variable).value
                return np.array([-values.min(initial=np.inf), values.max(initial=-np.inf)])

            low, high = np.max(list(gathered.tables.results(extent)), axis=0) * [-1, 1]
            if 0 < high - low < 1e-2 * abs(low):
                far[term] = low, high - low
    dense += tuple(term.start for term in [constants, *far] if far)
    design = plan_design(schema, gathered.tables, gathered.account.census.used, dense)
    if not far:
        return design
    scales, features, rows = design.basis.scales, [], []
    for term, (low, spread) in far.items():
        for feature, constant in zip(term.features, constants.features, strict=True):
            features.append(feature)
            rows.append(np.zeros(schema.size))
            rows[-1][[feature, constant]] = 1 / (spread * scales[feature]), -low / (spread * scales[constant])
    return Design(schema, replace(design.basis, refinements=(Refinement(np.array(features), np.array(rows)),)))


def _well_posed(model: ChoiceModel, gathered: GatheredSets) -> tuple[ChoiceModel, Chunks[Chunk], Floats]:
    """Settle collinearity within sets. Also gives the chunks, and the covariance of the features within a set."""
    chunks, first, sets = encode_sets(model, gathered), model.design, gathered.account.sets
    grams = []

    def gram_of(design: Design) -> Floats:
        own = chunks if design is first else Pieces(gathered.tables.view(replace(model, design=design).encode))
        grams.append(within_gram(design, own, sets))
        return grams[-1]

    design = untangled(first, gram_of, partial(planned, model.schema, gathered))
    model = replace(model, design=design)
    if len(grams) > 1:
        chunks = encode_sets(model, gathered)
    return model, chunks, grams[-1][np.ix_(model.features, model.features)] / sets


def fit_choices(model: ChoiceModel, gathered: GatheredSets) -> Fitted[ChoiceModel]:
    spec, account = model.specification, gathered.account
    model, chunks, variances = _well_posed(model, gathered)
    warnings = aliasing_notes(model)
    if not len(model.features):
        raise DataError(
            " ".join(["Nothing varies within the choice sets, so there is nothing to estimate.", *warnings])
        )
    pilot = pilot_sample(chunks, len(model.features))
    plain = maximise(model.conditional, chunks, np.zeros(len(model.features)), pilot)
    climb = Climb(model, plain, np.zeros(len(model.features)))
    if "nests" in spec.own:
        climb = climb_nested(model, plain, chunks, pilot)
    elif "random" in spec.own:
        climb = climb_mixed(model, plain, chunks, variances)
    sample = Sample(gathered.source, gathered.tables, chunks, chunks, pilot, gathered.survey, climb.start)
    fitted = finish(climb.model, climb.optimum, gathered, sample)
    if climb.held is not None:
        fitted = replace(fitted, estimate=replace(fitted.estimate, at_bound=climb.held))
    sets = account.set_weight if spec.weighting.by_frequency else account.sets
    fitted = replace(fitted, census=account.census, nobs=sets, people=sets)

    notes = [(note, PolytomeWarning) for note in [*warnings, *climb.warnings]]
    if plain.limit is not None:
        notes.append(
            (separation_note(fitted, chunks.view(partial(plain.marked, model.conditional))), SeparationWarning)
        )
    for note, category in notes:
        warn(note, category)
    return replace(fitted, notes=(*account.notes(), *(note for note, _ in notes), *climb.notes))
