"""How a row-wise model is learnt from its rows and solved."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from polytome.chunks.base import Chunks
from polytome.chunks.threads import blas_for
from polytome.data.columns import DataTable
from polytome.design.encoding import plan_design
from polytome.design.outcomes.base import Outcome, OutcomeKind
from polytome.design.outcomes.kinds import OUTCOMES
from polytome.design.schema import learn_schema
from polytome.design.specification import Specification
from polytome.engine.optimum import Optimum
from polytome.engine.variance.independent import refuse_errors_that_need_leverage
from polytome.errors import (
    DataError,
    FormulaError,
    OptionError,
    PolytomeWarning,
    SeparationWarning,
    suggestion,
)
from polytome.families.base import Family
from polytome.formula.parse import Formula, RightSide, parse_formula, parse_right_side, term_name
from polytome.models.aliasing import aliasing_reasons, dropped_column_notes
from polytome.models.fitted import Fitted
from polytome.models.gather import Gathered, check_parameter_count, gather
from polytome.models.plan import Note, Plan, Solution
from polytome.models.rowwise.conditioning import ROUGH_INFLATION, accurate_maximum, well_posed
from polytome.models.rowwise.crossing import crossing_notes
from polytome.models.rowwise.log_series import LOG_SERIES_NOTE
from polytome.models.rowwise.model import RowModel
from polytome.models.rowwise.notes import separation_note
from polytome.models.rowwise.products.climbs import RowClimb, climb_of
from polytome.models.rowwise.start import starting_values
from polytome.models.rowwise.structure import row_selection

# If the unit of the slopes has an error above this share of itself, not even the strongest has a z of two.
_VAGUE_UNIT = 0.5
_ROUGH_ERRORS = (
    "Some standard errors are right to only a few digits: among the rows that decide the fit, some columns are all but "
    "collinear. Look for stray values, and for levels that all but decide the outcome."
)

M = TypeVar("M", bound=RowModel)


class RowPlan(Plan[RowModel]):
    """A family, and how its outcome is read."""

    def __init__(
        self,
        spec: Specification,
        names: Sequence[str],
        *,
        kind: OutcomeKind,
        family: Family | Callable[[tuple[str, ...]], Family],
        trials: str | int | None = None,
        nonparallel: str | Sequence[str] | None = None,
        may_be_empty: bool = False,
    ) -> None:
        """`names` are the data's columns. A family of categories is made from their labels, once those are known.

        The main equation `may_be_empty` if a larger model adds to it.
        """
        formula = parse_formula(spec.formula, names, spec.role_columns)
        self.outcome = OUTCOMES[kind](formula.outcomes, trials=trials)
        self.outcome.check_columns(spec)
        main = formula.right
        self.nonparallel: tuple[str, ...] = ()
        if nonparallel:
            main, self.nonparallel = _nonparallel_first(main, parse_right_side(nonparallel, names))
        self.sides = [self.outcome.right_side(side) for side in (main, *_further_sides(spec, formula, main, names))]
        if not all(side.terms or side.intercept for side in self.sides[may_be_empty:]):
            raise FormulaError("The formula has no terms and no intercept. Write 'y ~ 1' for the intercept alone.")
        self.family = family
        variables = [variable for side in self.sides for variable in side.variables]
        self.selection = row_selection(spec, self.outcome, variables).keyed_by(names)

    def learn(self, source: Chunks[DataTable]) -> tuple[RowModel, Gathered]:
        spec = self.selection.specification
        gathered = gather(source, self.selection)
        schema = learn_schema(self.sides, gathered.tables, spec, self.outcome.variables)
        outcome = self.outcome.learn(gathered.tables, spec, schema.states)
        family = self.family if isinstance(self.family, Family) else self.family(outcome.labels)
        _check_options(spec, family, outcome)
        equations = outcome.sets_of_slopes(len(family.predictors))
        check_parameter_count(schema, schema.size * equations)
        if self.nonparallel and family.cut_loadings is None:
            raise OptionError(
                f"The model ({family.title}) has no cuts, so it takes no `nonparallel`. Use `multinomial`.",
                "nonparallel",
            )
        base = outcome.base_category(spec)
        counts = gathered.row_counts
        design = plan_design(schema, gathered.tables, counts.used, equations=equations, spans=counts.spans)
        return RowModel(spec, outcome, design, family, base, self.nonparallel), gathered

    @staticmethod
    def solve(model: M, gathered: Gathered) -> Solution[M]:
        _check_size(model, gathered)
        climb = climb_of(model.family)
        model = climb.prepared(model, gathered.tables)
        with blas_for(model.likelihood.dense_size, gathered.row_counts.used):
            return _solution(climb, model, gathered)

    def notes(self, fitted: Fitted[RowModel], optimum: Optimum) -> list[Note]:
        notes = [Note(text, PolytomeWarning, is_caveat=True) for text in crossing_notes(fitted)]
        if fitted.model.likelihood.infinite_directions(fitted.estimate.theta):
            notes.append(Note(LOG_SERIES_NOTE, PolytomeWarning))
        if warning := _origin_warning(fitted):
            notes.append(Note(warning, PolytomeWarning, is_caveat=True))
        if optimum.inflation > ROUGH_INFLATION:
            notes.append(Note(_ROUGH_ERRORS, PolytomeWarning))
        if optimum.limit is not None:
            cause = separation_note(fitted, partial(optimum.marked, fitted.model.likelihood))
            notes.append(Note(cause, SeparationWarning))
        return notes


def _solution(climb: RowClimb, model: M, gathered: Gathered) -> Solution[M]:
    sample = model.encode_sample(gathered)
    if (optimum := model.criterion.shortcut(model.objective, model.design, sample)) is not None:
        return Solution(model.at(optimum.theta), sample, optimum, [])
    design = well_posed(model, sample, gathered)
    if design.basis.refinements or design.basis.coded != model.design.basis.coded:
        # Its memory is freed before the rows are encoded again.
        del sample
        model = replace(model, design=design)
        sample = model.encode_sample(gathered)
    elif design is not model.design:
        model = replace(model, design=design)
        sample = replace(sample, start=starting_values(model.likelihood, sample.pilot or sample.compact))
    family = model.family
    family.check_outcome(lambda: sample.compact.reduce(lambda chunk: family.tally(chunk.y, chunk.weights)))
    model, sample, optimum = accurate_maximum(climb, model, sample, gathered)
    dropped = dropped_column_notes(model.schema, aliasing_reasons(model.design))
    notes = [Note(text, PolytomeWarning) for text in dropped]
    return Solution(model.at(optimum.theta), sample, optimum, notes)


def _nonparallel_first(side: RightSide, nonparallel: RightSide) -> tuple[RightSide, tuple[str, ...]]:
    """The side with its non-parallel terms first, and their names. The thresholds take the intercept's place."""
    known = set(map(frozenset, side.terms))
    for term in nonparallel.terms:
        if frozenset(term) not in known:
            advice = suggestion(term_name(term), map(term_name, side.terms))
            raise OptionError(
                f"nonparallel names {term_name(term)!r}, which is not a term of the formula. {advice}", "nonparallel"
            )
    chosen = set(map(frozenset, nonparallel.terms))
    free = [term for term in side.terms if frozenset(term) in chosen]
    parallel = [term for term in side.terms if frozenset(term) not in chosen]
    return RightSide((*free, *parallel)), tuple(map(term_name, free))


def _origin_warning(fitted: Fitted[RowModel]) -> str | None:
    """If the unit of the slopes is extreme or, although its estimate happens to be moderate, poorly known."""
    if (origin := fitted.model.at_origin) is None:
        return None
    if origin.warning or not origin.if_vague:
        return origin.warning
    form = origin.unit_gradient @ fitted.model.origin_forms / origin.unit
    return origin.if_vague if fitted.variance.of_forms(form[None]).errors[0] > _VAGUE_UNIT else None


def _further_sides(spec: Specification, formula: Formula, main: RightSide, names: Sequence[str]) -> list[RightSide]:
    """The right side of each named equation. One that is not given has the formula's terms."""
    if not spec.equations:
        return []
    outcome_columns = [name for outcome in formula.outcomes for name in outcome.columns]
    assigned = outcome_columns + spec.role_columns
    return [main if text is None else parse_right_side(text, names, assigned) for text in spec.equations.values()]


def _check_options(spec: Specification, family: Family, outcome: Outcome) -> None:
    if spec.penalty and not family.has_bias_score:
        raise OptionError(
            "penalty='firth' is for binary, binomial and multinomial logits and Poisson models only.", "penalty"
        )
    if spec.vcov == "model" and family.quasi_likelihood:
        raise OptionError(
            "A quasi-likelihood says nothing of the variance, so errors are robust. Leave out `vcov`.", "vcov"
        )
    outcome.check_offset(spec)
    if spec.offset and family.curved and family.spread is None:
        raise OptionError(
            f"The model ({family.title}) multiplies the linear predictor, so an offset has no fixed effect in it. "
            f"Put {spec.offset!r} in the formula instead.",
            "offset",
        )
    if len(family.predictors) > 1:
        refuse_errors_that_need_leverage(spec)


def _check_size(model: RowModel, gathered: Gathered) -> None:
    schema = model.schema
    columns = max(len(part.features) for part in schema.parts)
    # In a table of counts, surplus columns belong to empty cells, and are dropped by name.
    if columns <= gathered.nobs or all(name in schema.levels for name in schema.variables):
        return
    if columns > (people := model.count_people(gathered)):
        raise DataError(
            f"The formula has {columns:,} columns, but there are only {people:,.0f} observations. Use fewer terms."
        )
