"""The steps from a model function's arguments to its `Fit`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict

from polytome.api.fit import Fit
from polytome.chunks.progress import showing_progress
from polytome.chunks.threads import blas_for
from polytome.data.columns import label_of
from polytome.data.names import fold
from polytome.design.encoding import plan_design
from polytome.design.outcome import Outcome, Reading, learn_outcome
from polytome.design.schema import learn_schema
from polytome.design.specification import Specification, specify
from polytome.errors import FormulaError, OptionError, suggestion
from polytome.families.base import Family
from polytome.formula.levels import find_label
from polytome.formula.parse import Formula, RightSide, parse_formula, parse_right_side, term_name
from polytome.models.gather import check_parameter_count, gather
from polytome.models.rowwise.estimate import fit_rows
from polytome.models.rowwise.model import RowModel, row_selection
from polytome.readers.load import load_chunks, open_data


class SharedOptions(TypedDict, total=False):
    """The options of every model."""

    reference: Mapping[str, object] | None
    """A factor's reference level, by column."""
    levels: Mapping[str, Sequence[object]] | None
    """A factor's whole order, by column."""
    recode: Mapping[str, Mapping[Any, object]] | None
    """New values for old ones, by column. None makes a value missing."""
    subset: str | None
    """A condition on the rows to use, such as "age >= 18"."""
    weights: str | None
    weight_type: str | None
    """`frequency`, `sampling` or, in a linear model, `analytic`."""
    vcov: str | None
    """`model`, `HC0`, `HC1`, `HC2` or `HC3`."""
    cluster: str | None
    strata: str | None
    fpc: str | None
    offset: str | None
    penalty: str | None
    """`firth`."""
    memory: str | int | None
    """The size, such as "4GB", above which files are streamed."""


@showing_progress()
def fit_model(
    model: str,
    formula: str,
    data: object,
    reading: Reading,
    make_family: Family | Callable[[tuple[str, ...]], Family],
    options: Mapping[str, Any],
    /,
    **own: Any,
) -> Fit:
    """Fit a row-wise model. A family of categories is made from their labels, once those are known."""
    own |= {name: label_of(own[name]) for name in ("base", "event") if own.get(name) is not None}
    spec = specify(model, formula, own, {name: value for name, value in options.items() if name != "memory"})
    source = open_data(data)
    parsed = parse_formula(formula, unassigned(source.names, spec.role_columns))
    spec, sides = right_sides(spec, parsed, reading, source.names)
    if len(parsed.outcomes) > 1 and reading != "nominal":
        raise FormulaError(
            f"{model} takes one outcome. To add columns up write I(a + b); for counts of categories, `multinomial`."
        )
    outcome = Outcome(reading, parsed.outcomes, trials=own.get("trials"))
    selection = row_selection(spec, outcome, [variable for side in sides for variable in side.variables])
    spec = spec.keyed_by(selection.columns, source.names)

    raw = load_chunks(source, selection.columns, options.get("memory"))
    gathered = gather(raw, replace(selection, specification=spec))
    schema = learn_schema(sides, gathered.tables, spec, outcome.variables)
    outcome = learn_outcome(outcome, gathered.tables, spec, schema.states)
    family = make_family if isinstance(make_family, Family) else make_family(outcome.labels)
    _check_family(spec, family, reading)
    check_parameter_count(schema, schema.size * (len(family.predictors) if reading == "nominal" else 1))
    base = None
    if reading == "nominal":
        base = find_label(own["base"] or outcome.labels[0], outcome.labels, "The base outcome", outcome.numbers)
    design = plan_design(schema, gathered.tables, gathered.census.used)
    with blas_for(schema.size * len(family.predictors), gathered.census.used):
        return Fit(fit_rows(RowModel(spec, outcome, design, family, base), gathered))


def unassigned(names: Sequence[str], assigned: Sequence[str]) -> list[str]:
    """The columns that `.` may stand for: those that no option names."""
    taken = set(map(fold, assigned))
    return [name for name in names if fold(name) not in taken] if taken else list(names)


def right_sides(
    spec: Specification, parsed: Formula, reading: Reading, names: Sequence[str]
) -> tuple[Specification, list[RightSide]]:
    """The right side of each part of the model."""
    side = parsed.right
    if reading == "ordinal":
        # The thresholds take the intercept's place, whatever the formula says.
        chosen = parse_right_side(spec.own["nonparallel"] or (), names).terms
        known = {frozenset(term): term for term in side.terms}
        for term in chosen:
            if frozenset(term) not in known:
                advice = suggestion(term_name(term), map(term_name, side.terms))
                raise OptionError(
                    f"nonparallel names {term_name(term)!r}, which is not a term of the formula. {advice}"
                )
        free = [term for term in side.terms if frozenset(term) in map(frozenset, chosen)]
        side = RightSide((*free, *(term for term in side.terms if term not in free)))
        spec = replace(spec, own={**spec.own, "nonparallel": list(map(term_name, free))})
    sides = [side]
    if "zero" in spec.own:
        own = [name for outcome in parsed.outcomes for name in outcome.columns]
        text = spec.own["zero"]
        sides.append(side if text is None else parse_right_side(text, unassigned(names, own + spec.role_columns)))
    if not all(part.terms or part.intercept for part in sides):
        raise FormulaError("The formula has no terms and no intercept. Write 'y ~ 1' for the intercept alone.")
    return spec, sides


def _check_family(spec: Specification, family: Family, reading: Reading) -> None:
    if spec.penalty and not family.has_bias_score:
        raise OptionError("penalty='firth' is for binary, binomial and multinomial logits and Poisson models only.")
    if spec.offset and reading == "nominal":
        raise OptionError("A multinomial model has several linear predictors, so it takes no offset.")
    if spec.vcov in ("HC2", "HC3") and len(family.predictors) > 1:
        raise OptionError(f"{spec.vcov} needs a model with a single linear predictor. Use vcov='HC1'.")
