"""Models of a choice among alternatives, on long data: one row for each alternative of each choice set."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Unpack

from polytome.api.fit import Fit
from polytome.api.fitting import SharedOptions
from polytome.data.columns import label_of
from polytome.design.specification import label_list, specify
from polytome.errors import OptionError, require_choice
from polytome.models.choice.likelihoods.draws import checked_draws
from polytome.models.choice.likelihoods.mixed import DISTRIBUTIONS
from polytome.models.choice.options import ChoiceOptions
from polytome.models.choice.plan import ChoicePlan
from polytome.models.choice.reshape import wide_to_long
from polytome.models.choice.utility import one_or_several
from polytome.models.fit import fit
from polytome.readers.frames import open_source

__all__ = ["conditional_logit", "mixed_logit", "nested_logit", "wide_to_long"]


class ChoiceKeywords(SharedOptions, total=False):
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


def conditional_logit(formula: str, data: object, **options: Unpack[ChoiceKeywords]) -> Fit:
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
    **options: Unpack[ChoiceKeywords],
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
    **options: Unpack[ChoiceKeywords],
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
    for name in ("constants", "shared", "correlated"):
        if not isinstance(own.get(name, True), bool):
            raise OptionError(f"{name} must be True or False, not {own[name]!r}.")
    if not isinstance(own["individual"], str | None):
        own["individual"] = label_list("individual", own["individual"])
    return own | {name: label_of(own[name]) for name in ("base", "event") if own[name] is not None}


def _fit(model: str, formula: str, data: object, options: Mapping[str, Any], **given: Any) -> Fit:
    own = _checked(model, options, given)
    spec = specify(model, formula, own, {k: v for k, v in options.items() if k != "memory" and k not in _DEFAULTS})
    source = open_source(data)
    choice = ChoiceOptions(**{name: value for name, value in own.items() if name not in ("base", "event")})
    return Fit(fit(ChoicePlan(spec, source.names, options=choice), source, options.get("memory")))
