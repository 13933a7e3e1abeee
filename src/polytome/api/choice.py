"""Models of a choice among alternatives, on long data: one row for each alternative of each choice set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Unpack

from polytome.api.fit import Fit
from polytome.api.fitting import SharedOptions, unassigned
from polytome.chunks.progress import showing_progress
from polytome.chunks.threads import blas_for
from polytome.data.columns import label_of
from polytome.design.outcome import Outcome
from polytome.design.schema import Schema, learn_schema
from polytome.design.specification import label_list, specify
from polytome.errors import DataError, FormulaError, LimitError, OptionError, require_choice
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression
from polytome.formula.levels import find_label, find_levels
from polytome.formula.parse import RightSide, parse_formula, parse_right_side, term_name
from polytome.models.choice.estimate import GatheredSets, fit_choices, gather_sets, learn_chosen, planned
from polytome.models.choice.likelihoods.draws import checked_draws
from polytome.models.choice.likelihoods.mixed import DISTRIBUTIONS
from polytome.models.choice.model import ChoiceModel, choice_selection
from polytome.models.choice.reshape import wide_to_long
from polytome.models.choice.sample import Identifiers
from polytome.models.choice.utility import alternative_variable, one_or_several, utility_side
from polytome.models.gather import MOST_PARAMETERS, check_parameter_count
from polytome.readers.load import load_chunks, open_data

__all__ = ["conditional_logit", "mixed_logit", "nested_logit", "wide_to_long"]


class ChoiceOptions(SharedOptions, total=False):
    """The options of every choice model."""

    group: str
    """Required: the column that names each row's choice set."""
    alternative: str
    """Required: the column that names each row's alternative."""
    base: object
    """The alternative with no constant and no `individual` slopes. By default the first."""
    constants: bool
    """Whether each alternative has a constant. True by default."""
    individual: str | Sequence[str] | None
    """The chooser's own variables, which get a slope for each alternative."""
    event: object
    """The outcome's value in a chosen row, where it is not 1, true or yes."""


_DEFAULTS = {"group": None, "alternative": None, "base": None, "constants": True, "individual": None, "event": None}


def conditional_logit(formula: str, data: object, **options: Unpack[ChoiceOptions]) -> Fit:
    """McFadden's conditional logit: `chosen ~ attributes`, with `group` and `alternative` naming each row.

    `constants` (true by default) gives each alternative but `base` a constant, and `individual` gives it a slope
    for each of the chooser's own variables.
    """
    return _fit("conditional_logit", formula, data, options)


def nested_logit(
    formula: str,
    data: object,
    *,
    nests: Mapping[str, Sequence[object]] | None = None,
    shared: bool = False,
    **options: Unpack[ChoiceOptions],
) -> Fit:
    """A conditional logit in which the alternatives of a nest are closer substitutes.

    `nests` lists the alternatives of each nest, and any other stands alone. Within a nest utilities are divided by
    its dissimilarity, `lambda[nest]`. With `shared`, all nests have one `lambda`.
    """
    if not isinstance(nests, Mapping) or not nests:
        raise OptionError("nested_logit needs `nests`, a dict such as {'public': ['bus', 'train']}.")
    members = {label_of(nest): label_list(f"nests[{nest!r}]", _listed(labels)) for nest, labels in nests.items()}
    return _fit("nested_logit", formula, data, options, nests=members, shared=shared)


def mixed_logit(
    formula: str,
    data: object,
    *,
    random: Mapping[str, str] | None = None,
    correlated: bool = False,
    panel: str | None = None,
    draws: int = 1000,
    seed: int = 0,
    **options: Unpack[ChoiceOptions],
) -> Fit:
    """A conditional logit whose coefficients vary between people, by maximum simulated likelihood.

    `random` gives terms a distribution: `normal`, `lognormal`, `negative_lognormal` or `triangular`. `correlated`
    lets all but the triangular ones covary. `panel` names the person, whose coefficients hold in all their choices.
    """
    if not isinstance(random, Mapping) or not random:
        raise OptionError("mixed_logit needs `random`, a dict of terms and distributions such as {'time': 'normal'}.")
    for term, distribution in random.items():
        require_choice(f"random[{term!r}]", distribution, DISTRIBUTIONS)
    if isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
        raise OptionError(f"seed must be a whole number, zero or more, not {seed!r}.")
    own = {"random": {str(term): name for term, name in random.items()}, "correlated": correlated, "panel": panel}
    return _fit("mixed_logit", formula, data, options, **own, draws=checked_draws(draws), seed=int(seed))


def _listed(labels: Any) -> Any:
    """Order means nothing within a nest, and a nest of one needs no brackets."""
    return sorted(labels, key=str) if isinstance(labels, set) else one_or_several(labels)


def _checked(model: str, options: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    own = {**{name: options.get(name, default) for name, default in _DEFAULTS.items()}, **own}
    for name, what in {"group": "choice set", "alternative": "alternative", "panel": "person"}.items():
        if not isinstance(own.get(name), str) and (name != "panel" or own.get(name) is not None):
            raise OptionError(f"{model} needs `{name}` to be the name of the column that gives each row's {what}.")
    if own["alternative"] in (own["group"], own.get("panel")):
        raise OptionError(f"{own['alternative']!r} cannot name both the alternative and the chooser or choice set.")
    for name in ("constants", "shared", "correlated"):
        if not isinstance(own.get(name, True), bool):
            raise OptionError(f"{name} must be True or False, not {own[name]!r}.")
    if options.get("penalty"):
        raise OptionError("penalty='firth' is for binary, binomial and multinomial logits and Poisson models only.")
    if options.get("vcov") in ("HC2", "HC3"):
        raise OptionError(f"{options['vcov']} needs a model with a single linear predictor. Use vcov='HC1'.")
    if not isinstance(own["individual"], str | None):
        own["individual"] = label_list("individual", own["individual"])
    return own | {name: label_of(own[name]) for name in ("base", "event") if own[name] is not None}


@showing_progress()
def _fit(model: str, formula: str, data: object, options: Mapping[str, Any], **given: Any) -> Fit:
    own = _checked(model, options, given)
    spec = specify(model, formula, own, {k: v for k, v in options.items() if k != "memory" and k not in _DEFAULTS})
    names, source = Identifiers.of(spec), open_data(data)
    individual = parse_right_side(own["individual"] or (), source.names)
    personal = list(dict.fromkeys(name for variable in individual.variables for name in variable.columns))
    taken = [*spec.role_columns, *names.placing, names.alternative, *personal]
    parsed = parse_formula(formula, unassigned(source.names, taken))
    if len(parsed.outcomes) > 1:
        raise FormulaError(f"{model} takes one outcome, which marks the chosen row. See `wide_to_long`.")
    side = utility_side(parsed.right, individual, names.alternative, own["constants"] and parsed.right.intercept)
    if not side.terms:
        raise FormulaError("The model has no attributes and no constants. Add a term, or set constants=True.")
    selection = choice_selection(spec, [*parsed.outcomes, *side.variables])
    spec = spec.keyed_by(selection.columns, source.names)
    selection = replace(selection, specification=spec)

    raw = load_chunks(source, selection.columns, options.get("memory"), names.unit)
    outcome = learn_chosen(Outcome("binary", parsed.outcomes), raw, selection)
    gathered = gather_sets(raw, selection, outcome, personal)
    alternatives, base = _learn_alternatives(gathered)
    design = planned(_learn_utility(side, parsed.outcomes, gathered, len(alternatives), base), gathered)
    # In `cost * income` with individual="income", the income on its own is already served.
    attributes = tuple(term_name(term) for term in parsed.right.terms if term not in individual.terms)
    has_base = alternative_variable(names.alternative) in side.variables
    learnt = ChoiceModel(spec, outcome, design, alternatives, base if has_base else None, attributes)
    with blas_for(design.schema.size, gathered.account.census.used):
        return Fit(fit_choices(learnt, gathered))


def _learn_alternatives(gathered: GatheredSets) -> tuple[tuple[str, ...], str]:
    """The alternatives in order, and the base."""
    spec, names = gathered.specification, Identifiers.of(gathered.specification)
    if gathered.account.census.used == gathered.account.sets:
        raise DataError(f"Every choice set has one alternative. Check that {names.group!r} names the sets.")
    factor, column = alternative_variable(names.alternative), names.alternative
    found = gathered.tables.reduce(lambda table: find_levels(column, Evaluator(table, {}).factor(factor)))
    alternatives = found.in_order(column, spec.levels.get(column))
    wanted = spec.own["base"] or spec.reference.get(column) or alternatives[0]
    return alternatives, find_label(wanted, alternatives, "The base alternative", found.numbers)


def _learn_utility(
    side: RightSide, outcomes: Sequence[Expression], gathered: GatheredSets, alternatives: int, base: str
) -> Schema:
    spec, column = gathered.specification, gathered.specification.own["alternative"]
    factor = alternative_variable(column)
    if factor in side.variables:
        spec = replace(spec, reference={**spec.reference, column: base})
    schema = learn_schema([side], gathered.tables, spec, [factor, *outcomes])
    if schema.size > MOST_PARAMETERS and factor in max(schema.terms, key=lambda term: term.width).variables:
        raise LimitError(
            f"{column!r} has {alternatives:,} alternatives, whose constants and `individual` slopes pass the limit of "
            f"{MOST_PARAMETERS:,} parameters. Set constants=False, or give fewer `individual` variables."
        )
    check_parameter_count(schema, schema.size)
    return schema
