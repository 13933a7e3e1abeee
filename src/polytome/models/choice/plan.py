"""How a choice model is learnt from its rows and solved."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.pieces import Pieces
from polytome.data.columns import DataTable
from polytome.design.encoding import Design, Refinement, plan_design
from polytome.design.outcomes.base import Outcome
from polytome.design.outcomes.categories import Binary, event_last
from polytome.design.row_counts import RowCounts
from polytome.design.sample import Selection, kept
from polytome.design.schema import Schema, learn_schema
from polytome.design.specification import Specification
from polytome.engine.likelihood import Chunk
from polytome.engine.optimum import Optimum
from polytome.engine.rank import untangled
from polytome.engine.variance.independent import refuse_errors_that_need_leverage
from polytome.errors import (
    DataError,
    FormulaError,
    LimitError,
    OptionError,
    PolytomeWarning,
    SeparationWarning,
    listing,
)
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression
from polytome.formula.levels import FoundLevels, find_label, find_levels
from polytome.formula.parse import RightSide, parse_formula, parse_right_side, term_name
from polytome.models.choice.climbs.base import plain_climb, plain_maximum
from polytome.models.choice.climbs.mixed.search import climb_mixed
from polytome.models.choice.climbs.nested import climb_nested
from polytome.models.choice.likelihoods.conditional import ConditionalLikelihood
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.notes import aliasing_notes, separation_note
from polytome.models.choice.options import ChoiceOptions
from polytome.models.choice.sample import Identifiers, gather_sets
from polytome.models.choice.structure import choice_selection
from polytome.models.choice.utility import alternative_variable, utility_side
from polytome.models.fitted import Fitted, Sample
from polytome.models.gather import MOST_PARAMETERS, Gathered, check_parameter_count
from polytome.models.plan import Note, Plan, Solution

C = TypeVar("C", bound=ChoiceModel)

# A variable whose range is under this share of its size nearly repeats the constant, and costs digits unless centred.
_NARROW_RANGE = 1e-2


class ChoicePlan(Plan[ChoiceModel]):
    """The utility's terms, and the columns that place each row in its choice set."""

    def __init__(
        self, spec: Specification, names: Sequence[str], *, options: ChoiceOptions, further: Sequence[RightSide] = ()
    ) -> None:
        """`names` are the data's columns. `further` are the right sides of equations other than the utility."""
        _check_options(spec, options)
        self.options = options
        self.identifiers = identifiers = Identifiers.of(options)
        self.unit = identifiers.unit
        individual = parse_right_side(options.individual or (), names)
        self.personal = list(dict.fromkeys(name for variable in individual.variables for name in variable.columns))
        taken = [*spec.role_columns, *identifiers.placing, identifiers.alternative, *self.personal]
        taken += [name for side in further for variable in side.variables for name in variable.columns]
        formula = parse_formula(spec.formula, names, taken, as_written=True)
        if len(formula.outcomes) > 1:
            raise FormulaError(f"{spec.model} takes one outcome, which marks the chosen row. See `wide_to_long`.")
        constants = options.constants and formula.right.intercept
        self.side = utility_side(formula.right, individual, identifiers.alternative, constants)
        if not self.side.terms:
            raise FormulaError("The model has no attributes and no constants. Add a term, or set constants=True.")
        # In `cost * income` with individual="income", the income on its own is already served.
        self.attributes = tuple(term_name(term) for term in formula.right.terms if term not in individual.terms)
        self.outcome = Binary(formula.outcomes)
        self.sides = [self.side, *further]
        variables = [*formula.outcomes, *(variable for side in self.sides for variable in side.variables)]
        self.selection = choice_selection(spec, identifiers, variables).keyed_by(names)

    def learn_outcome(self, source: Chunks[DataTable]) -> Outcome:
        return _learn_chosen(self.outcome, source, self.selection)

    def learn(self, source: Chunks[DataTable]) -> tuple[ChoiceModel, Gathered]:
        outcome = self.learn_outcome(source)
        gathered = gather_sets(source, self.selection, self.identifiers, outcome, self.personal)
        if gathered.row_counts.used == gathered.observations.number:
            raise DataError(f"Every choice set has one alternative. Check that {self.options.group!r} names the sets.")
        alternatives, base = learn_alternatives(self.options.alternative, gathered)
        schema = self._learn_utility(gathered, len(alternatives), base)
        design = planned_design(schema, self.options.alternative, gathered)
        has_base = alternative_variable(self.options.alternative) in self.side.variables
        model = ChoiceModel(
            gathered.specification,
            outcome,
            design,
            self.options,
            alternatives,
            base if has_base else None,
            self.attributes,
            people=round(gathered.independent_units) if self.options.panel else None,
        )
        return model, gathered

    def _learn_utility(self, gathered: Gathered, alternatives: int, base: str) -> Schema:
        spec, column = gathered.specification, self.options.alternative
        factor = alternative_variable(column)
        if factor in self.side.variables:
            spec = replace(spec, reference={**spec.reference, column: base})
        schema = learn_schema(self.sides, gathered.tables, spec, [factor, *self.outcome.variables])
        if schema.size > MOST_PARAMETERS and factor in max(schema.terms, key=lambda term: term.width).variables:
            raise LimitError(
                f"{column!r} has {alternatives:,} alternatives, whose constants and `individual` slopes pass the limit "
                f"of {MOST_PARAMETERS:,} parameters. Set constants=False, or give fewer `individual` variables."
            )
        check_parameter_count(schema, schema.size)
        return schema

    @staticmethod
    def solve(model: ChoiceModel, gathered: Gathered) -> Solution[ChoiceModel]:
        """The conditional logit comes first. The nested and the mixed logit climb on from it."""
        model, sample, variances, aliased = with_estimable_terms(model, gathered)
        plain = plain_maximum(model, sample)
        if model.options.nests:
            climb = climb_nested(model, plain, sample.chunks, sample.pilot)
        elif model.options.is_mixed:
            climb = climb_mixed(model, plain, sample.chunks, variances)
        else:
            climb = plain_climb(model, plain)
        notes = [Note(text, PolytomeWarning) for text in (*aliased, *climb.warnings)]
        notes += map(Note, climb.notes)
        return Solution(climb.model, replace(sample, start=climb.start), climb.optimum, notes, climb.held)

    def notes(self, fitted: Fitted[ChoiceModel], optimum: Optimum) -> list[Note]:
        if optimum.limit is None:
            return []
        marked = fitted.rows("naming the cause").chunks.view(partial(optimum.marked, fitted.model.likelihood))
        return [Note(separation_note(fitted, marked), SeparationWarning)]


def _check_options(spec: Specification, options: ChoiceOptions) -> None:
    if options.alternative in (options.group, options.panel):
        raise OptionError(f"{options.alternative!r} cannot name both the alternative and the chooser or choice set.")
    if spec.penalty:
        raise OptionError(
            "penalty='firth' is for binary, binomial and multinomial logits and Poisson models only.", "penalty"
        )
    refuse_errors_that_need_leverage(spec)


def learn_alternatives(column: str, gathered: Gathered) -> tuple[tuple[str, ...], str]:
    """The alternatives in order, and the base."""
    spec, factor = gathered.specification, alternative_variable(column)
    found = gathered.tables.reduce(lambda table: find_levels(column, Evaluator(table, {}).factor(factor)))
    alternatives = found.in_order(column, spec.levels.get(column))
    wanted = spec.base or spec.reference.get(column) or alternatives[0]
    return alternatives, find_label(wanted, alternatives, "The base alternative", found.numbers)


def _learn_chosen(outcome: Outcome, source: Chunks[DataTable], selection: Selection) -> Outcome:
    """Find the value that marks a chosen row."""

    def survey(raw: DataTable) -> tuple[FoundLevels, RowCounts]:
        table, keep, row_counts = selection.choose(raw)
        return find_levels(outcome.name, Evaluator(kept(table, keep), {}).factor(outcome.variables[0])), row_counts

    found, row_counts = source.reduce(survey)
    row_counts.check()
    if len(found.present) != 2:
        raise DataError(
            f"{outcome.name!r} has to mark each row as chosen or not, but its values are "
            f"{listing(sorted(found.present))}. Give one row for each alternative of each choice set: `wide_to_long` "
            "makes them from one row per choice."
        )
    return replace(outcome, labels=event_last(outcome.name, found, selection.specification.event))


def within_gram(design: Design, chunks: Chunks[Chunk], sets: int) -> Floats:
    """The cross-product of the features, centred within sets. The constant keeps its count, as `untangled` expects."""
    likelihood = ConditionalLikelihood(design.storage, np.arange(design.schema.size))
    with np.errstate(all="ignore"):
        gram = chunks.reduce(lambda chunk: likelihood.index_gram(np.zeros(likelihood.size), chunk))
    gram[0] = gram[:, 0] = 0
    gram[0, 0] = sets
    return gram


def planned_design(schema: Schema, alternative: str, gathered: Gathered, dense: tuple[int, ...] = ()) -> Design:
    """A design in which a chooser's variable that lies far from zero is centred, or it would repeat the constants."""
    constants, far = schema.terms[0], {}
    has_constants = constants.variables == (alternative_variable(alternative),)
    for term in schema.terms[1:] if has_constants else ():
        first, *rest = term.variables
        if (first,) == constants.variables and len(rest) == 1 and rest[0].name not in {*schema.levels, *schema.widths}:

            def extent(table: DataTable, variable: Expression = rest[0]) -> Floats:
                values = Evaluator(table, schema.states).numbers(variable).value
                return np.array([-values.min(initial=np.inf), values.max(initial=-np.inf)])

            low, high = np.max(list(gathered.tables.results(extent)), axis=0) * [-1, 1]
            if 0 < high - low < _NARROW_RANGE * abs(low):
                # Round numbers do as well, and a model file then holds no chooser's value.
                spread = 2.0 ** np.ceil(np.log2(high - low))
                far[term] = spread * np.round((low + high) / 2 / spread), spread
    dense += tuple(term.start for term in [constants, *far] if far)
    design = plan_design(schema, gathered.tables, gathered.row_counts.used, dense)
    if not far:
        return design
    scales, features, rows = design.basis.scales, [], []
    for term, (centre, spread) in far.items():
        for feature, constant in zip(term.features, constants.features, strict=True):
            features.append(feature)
            rows.append(np.zeros(schema.size))
            rows[-1][[feature, constant]] = 1 / (spread * scales[feature]), -centre / (spread * scales[constant])
    return Design(schema, replace(design.basis, refinements=(Refinement(np.array(features), np.array(rows)),)))


def with_estimable_terms(model: C, gathered: Gathered) -> tuple[C, Sample, Floats, list[str]]:
    """The results of `well_posed`, and a note on each column that it dropped."""
    model, sample, variances = well_posed(model, gathered)
    aliased = aliasing_notes(model)
    if not len(model.features):
        raise DataError(" ".join(["Nothing varies within the choice sets, so there is nothing to estimate.", *aliased]))
    return model, sample, variances, aliased


def well_posed(
    model: C, gathered: Gathered, gram: Callable[[Design, Chunks[Chunk], int], Floats] = within_gram
) -> tuple[C, Sample, Floats]:
    """Encode the sets, and drop what is collinear within them. Also gives the features' covariance within a set."""
    sample = model.encode_sample(gathered)
    first, sets = model.design, gathered.observations.number
    grams = []

    def gram_of(design: Design) -> Floats:
        chunks = (
            sample.chunks if design is first else Pieces(gathered.tables.view(replace(model, design=design).encode))
        )
        grams.append(gram(design, chunks, sets))
        return grams[-1]

    design = untangled(first, gram_of, partial(planned_design, model.schema, model.options.alternative, gathered))
    model = replace(model, design=design)
    if len(grams) > 1:
        sample = model.encode_sample(gathered)
    covariance = grams[-1][np.ix_(model.features, model.features)] / sets
    return model, replace(sample, start=np.zeros(len(model.features))), covariance
