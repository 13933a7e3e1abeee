"""The options of a model function as options of a command, read from its signature."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple, get_args, get_type_hints

from cyclopts import Group, Parameter

from polytome.api.fitting import SharedOptions
from polytome.cli.labels import by_name, label_list, nested, unescaped, value_of


class Spelling(NamedTuple):
    help: str
    read: Callable[[Any], Any] | None = None
    """From the texts of a repeatable option to its value."""
    flag: str | None = None


def _pairs(what: str, example: str, read: Callable[[str], Any], shape: Callable[..., Any] = by_name) -> Spelling:
    help = f"{what}, as in `{example}`. Repeatable."
    return Spelling(help, lambda texts: shape(texts, example, read), example.split()[0])


_SPELLINGS = {
    "reference": _pairs("A factor's reference level", "--reference race=White", unescaped),
    "levels": _pairs("A factor's whole order", "--levels size=small,large", label_list),
    "recode": _pairs("New values for old ones; none makes one missing", "--recode grade:5=4,9=", value_of, nested),
    "nests": _pairs("A nest and its alternatives", "--nest public=bus,train", label_list),
    "random": _pairs("A term and its distribution", "--random time=normal", unescaped),
    "order": Spelling("The categories from lowest to highest, as in `low,mid,high`.", lambda texts: label_list(*texts)),
    "nonparallel": Spelling("Terms that get a slope for each threshold, as in `age + sex`.", " + ".join),
    "individual": Spelling("The chooser's own variables, as in `income + age`.", " + ".join),
    "subset": Spelling("The rows to use, as in `age >= 18`."),
    "weights": Spelling("A column of weights."),
    "weight_type": Spelling("`frequency`, `sampling` or, in a linear model, `analytic`."),
    "vcov": Spelling("Standard errors: `model`, `HC0`, `HC1`, `HC2` or `HC3`."),
    "cluster": Spelling("The column of clusters or primary sampling units."),
    "strata": Spelling("The column of strata."),
    "fpc": Spelling("The column with the finite-population correction."),
    "offset": Spelling("A column that is added to the linear predictor."),
    "penalty": Spelling("`firth` gives finite estimates under separation."),
    "base": Spelling("The category that the others are compared with."),
    "link": Spelling("`logit`, `probit`, `cloglog`, `loglog` or `cauchit`."),
    "family": Spelling("`cumulative`, `adjacent` or `continuation`."),
    "event": Spelling("The value whose probability is modelled."),
    "trials": Spelling("A column, or a number."),
    "exposure": Spelling("A column of time or population at risk."),
    "size": Spelling("Fixes alpha at 1 / size."),
    "dist": Spelling("`poisson` or `negbin`."),
    "zero": Spelling("The right side of the zero equation."),
    "group": Spelling("The column that names each row's choice set."),
    "alternative": Spelling("The column that names each row's alternative."),
    "constants": Spelling("Whether each alternative has a constant. It does by default."),
    "shared": Spelling("One dissimilarity for all nests."),
    "correlated": Spelling("Let the random coefficients covary."),
    "panel": Spelling("The column that names the person."),
    "draws": Spelling("The number of draws for each person."),
    "seed": Spelling("The seed of the draws."),
}
_OWN, _SHARED = Group("This model", sort_key=1), Group("Every model", sort_key=2)


def option_types(function: Callable[..., Any]) -> dict[str, Any]:
    """Each keyword option with its type, those of `**options: Unpack[...]` included."""
    hints, found = get_type_hints(function), {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY:
            found[name] = hints.get(name, str)
        elif parameter.kind is parameter.VAR_KEYWORD:
            found |= get_type_hints(get_args(hints[name])[0])
    # It belongs with the options for reading, which every command has.
    del found["memory"]
    return found


def as_parameter(name: str, hint: Any) -> inspect.Parameter:
    """Its default is None, so that the model function's own default applies."""
    spelling, kinds = _SPELLINGS.get(name, Spelling("")), get_args(hint) or (hint,)
    plain: Any = next((kind for kind in (str, bool, float, int) if kind in kinds), str)
    details = Parameter(
        name=spelling.flag,
        help=spelling.help,
        group=_SHARED if name in SharedOptions.__annotations__ else _OWN,
        negative=f"--no-{name.replace('_', '-')}" if plain is bool else (),
    )
    annotation = Annotated[(list[str] if spelling.read else plain) | None, details]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def model_options(given: Mapping[str, Any], types: Mapping[str, Any]) -> dict[str, Any]:
    """The values that were given, as the model function takes them."""

    def value(name: str, text: Any) -> Any:
        if name in _SPELLINGS and (read := _SPELLINGS[name].read):
            return read(text)
        either = {str, int} <= set(get_args(types[name]))
        return int(text) if either and text.isdecimal() else text

    return {name: value(name, text) for name, text in given.items() if text is not None}
