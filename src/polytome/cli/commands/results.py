"""`polytome effects` and `polytome test`: the methods of a saved model that give a table."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import polytome
from polytome.cli.inputs import AS_FOUND, Files, ModelFile, Reading
from polytome.cli.labels import by_name, label_list, nested, settings, value_of, values_of
from polytome.cli.messages import say
from polytome.cli.output import BARE, Digits, Exponentiate, Format, Level, emit, emit_frame, emit_tables
from polytome.errors import OptionError, suggestion

if TYPE_CHECKING:
    from polytome.api.fit import Fit

Texts = list[str] | None
At = Annotated[Texts, Parameter(help="Set a column, as in `age=30,60` or `age=mean`. `means` sets all. Repeatable.")]

_EFFECTS = {
    "effects": ("marginal_effects", "Average marginal effects"),
    "predictions": ("predictions", "Average predictions"),
    "contrasts": ("contrasts", "Contrasts between outcomes"),
    "shares": ("shares", "Predicted shares"),
    "elasticities": ("elasticities", "Elasticities"),
    "willingness-to-pay": ("willingness_to_pay", "Willingness to pay"),
    "individual": ("individual_coefficients", "Each person's coefficients"),
}
_TESTS = {
    "terms": ("test_terms", "Tests of each term"),
    "combine": ("test_combine", "Tests that two outcomes can be combined"),
    "iia": ("test_iia", "Tests of the independence of irrelevant alternatives"),
    "parallel": ("test_parallel", "Tests of parallel slopes"),
    "fit": ("test_fit", "Goodness of fit"),
    "nests": ("test_nests", "Test against the conditional logit"),
    "draws": ("check_draws", "The estimates with more draws"),
    "wald": ("wald", "Wald test"),
    "combination": ("linear_combination", "Linear combination"),
    "lr": ("", "Likelihood-ratio test"),
    "diagnose": ("diagnose", ""),
    "stats": ("stats", "Measures of fit"),
    "confusion": ("confusion", "Observed outcomes (rows) by likeliest outcomes (columns)"),
}


def scenario(at: Texts) -> Any:
    return None if at is None else "means" if at == ["means"] else settings(at, "--at age=30,60")


def with_rows(model: str, data: object, reading: Reading, by: Texts) -> tuple[Fit, object]:
    """The model with its own rows attached and None or, if those cannot serve, the model and the data."""
    from polytome.inference.effects.variables import spelt
    from polytome.storage.attach import OtherRowsError

    fit = polytome.load(model)
    if data is None:
        return fit, None
    if outside := [name for name in by or () if not spelt(name, fit._fitted.model.selection.columns)]:
        if fit._fitted.census.dropped():
            say(f"{outside[0]!r} is not in the model, so rows that the fit left out are averaged over too.", "note")
        return fit, data
    try:
        return polytome.load(model, data=data, memory=reading.memory), None
    except OtherRowsError:
        say("These are not the rows that the model was fitted on. The results are for the rows given.", "note")
        return fit, data


def call(method: Callable[..., Any], what: str, options: Mapping[str, Any], *arguments: Any) -> Any:
    """Pass the options that were given, and refuse any that the method does not take."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    parameters = inspect.signature(method).parameters
    passes_on = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    for name in given.keys() - parameters.keys() - ({"at", "by", "data"} if passes_on else set()):
        raise OptionError(f"--{name} does not apply to {what}. Leave it out.")
    for name, parameter in list(parameters.items())[len(arguments) :]:
        required = parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        if required and name not in given:
            raise OptionError(f"{what} needs --{name}.")
    return method(*arguments, **given)


def effects(
    model: ModelFile,
    /,
    *files: Files,
    show: Annotated[
        Literal["effects", "predictions", "contrasts", "shares", "elasticities", "willingness-to-pay", "individual"],
        Parameter(help="What to compute. The last four are for choice models. The default is `effects`."),
    ] = "effects",
    variables: Annotated[Texts, Parameter(help="The predictors, as in `age,income`. By default all.")] = None,
    at: At = None,
    by: Annotated[Texts, Parameter(help="Average within the groups of these columns.")] = None,
    change: Annotated[
        Texts, Parameter(help="`derivative`, `elasticity`, `unit`, `sd`, a step, or `from,to`; or `age=sd`.")
    ] = None,
    pairwise: Annotated[bool, Parameter(help="Give the differences between the groups or values.")] = False,
    kind: Annotated[str | None, Parameter(help="`response`, `probability`, `cumulative` or `expectation`.")] = None,
    counts: Annotated[str | None, Parameter(help="With `--kind probability`, the counts, as in `0,1,2`.")] = None,
    scale: Annotated[Texts, Parameter(help="For shares, multiply an attribute, as in `cost:air=1.1`.")] = None,
    add: Annotated[Texts, Parameter(help="For shares, a new alternative, as in `tram:like=bus,cost=20`.")] = None,
    remove: Annotated[Texts, Parameter(help="For shares, alternatives to take away.")] = None,
    alternatives: Annotated[Texts, Parameter(help="For elasticities, whose attributes change.")] = None,
    price: Annotated[str | None, Parameter(help="For willingness to pay, the term that holds the price.")] = None,
    method: Annotated[str | None, Parameter(help="For willingness to pay, `delta` or `fieller`.")] = None,
    level: Level = None,
    exponentiate: Exponentiate = False,
    format: Format = "text",
    digits: Digits = None,
    reading: Reading = AS_FOUND,
) -> None:
    """Marginal effects, average predictions, contrasts and shares, averaged over the rows of FILE.

    For example:

    ```
    polytome effects model.json anes96.csv
    polytome effects model.json anes96.csv --variables age --change sd --by vote
    polytome effects model.json anes96.csv --show predictions --at age=30,60
    polytome effects choice.json travel_mode.csv --show shares --scale cost:air=1.1
    ```
    """
    name, title = _EFFECTS[show]
    lists = {"variables": variables, "by": by, "remove": remove, "alternatives": alternatives}
    options: dict[str, Any] = {key: texts and label_list(*texts) for key, texts in lists.items()}
    if name == "willingness_to_pay":
        options["terms"] = options.pop("variables")
    options |= {
        "at": {} if at is None and name == "predictions" else scenario(at),
        "change": change and _change(change),
        "counts": counts and values_of(counts),
        "scale": scale and settings(scale, "--scale cost:air=1.1"),
        "add": add and nested(add, "--add tram:like=bus,cost=20", value_of),
    }
    options |= {"pairwise": pairwise, "kind": kind, "price": price, "method": method, "level": level}
    with reading.opened(files) as data:
        fit, others = with_rows(model, data, reading, options["by"])
        compute = getattr(fit, name)
        if "data" in inspect.signature(compute).parameters:
            options["data"] = others
        emit_frame(call(compute, f"--show {show}", {**options, "exponentiate": exponentiate}), format, title, digits)


def _change(texts: list[str]) -> Any:
    if len(texts) == 1 and "=" not in texts[0]:
        return values_of(texts[0])
    return by_name(texts, "--change age=sd", values_of)


def test(
    name: Annotated[str, Parameter(name="TEST", help=", ".join(f"`{name}`" for name in [*_TESTS, "explain"]) + ".")],
    model: ModelFile,
    /,
    *files: Files,
    method: Annotated[str | None, Parameter(help="Such as `lr`, `wald`, `brant` or `hausman`.")] = None,
    expression: Annotated[
        Texts,
        Parameter(help="For `wald`, a restriction (repeatable); for `combination`, a sum.", allow_leading_hyphen=True),
    ] = None,
    against: Annotated[str | None, Parameter(help="For `lr`, the other model file.")] = None,
    groups: Annotated[int | None, Parameter(help="For `fit`, the number of groups.")] = None,
    replications: Annotated[int | None, Parameter(help="For `iia`, the size of the bootstrap.")] = None,
    seed: Annotated[int | None, Parameter(help="For `iia`, the seed.")] = None,
    draws: Annotated[int | None, Parameter(help="For `draws`, how many to refit with.")] = None,
    level: Level = None,
    exponentiate: Exponentiate = False,
    format: Format = "text",
    digits: Digits = None,
    reading: Reading = AS_FOUND,
) -> None:
    """Test hypotheses about a saved model, or diagnose it. Most tests need FILE, the data that it was fitted on.

    For example:

    ```
    polytome test diagnose model.json anes96.csv
    polytome test terms model.json anes96.csv
    polytome test wald model.json --expression "[Republican]age = [Independent]age"
    polytome test lr model.json anes96.csv --against smaller.json
    ```
    """
    if name not in (*_TESTS, "explain"):
        raise OptionError(f"There is no test {name!r}. {suggestion(name, [*_TESTS, 'explain'])}")
    for flag, value, tests in (("expression", expression, ("wald", "combination")), ("against", against, ("lr",))):
        if (value is None) == (name in tests):
            raise OptionError(f"The test {name} {'needs' if value is None else 'takes no'} --{flag}.")
    if name == "combination" and len(expression or ()) > 1:
        raise OptionError("The test combination takes one --expression.")
    options = {"method": method, "groups": groups, "replications": replications, "seed": seed, "draws": draws}
    options |= {"level": level, "exponentiate": exponentiate}  # type: ignore[dict-item]
    attribute, title = _TESTS.get(name, (name, ""))
    with reading.opened(files) as data:
        fit, *other = (polytome.load(path, data=data, memory=reading.memory) for path in filter(None, (model, against)))
        compute, arguments = (polytome.lr_test, [fit, *other]) if other else (getattr(fit, attribute), expression or [])
        result = call(compute, f"the test {name}", options, *arguments)
    if name == "diagnose" and format not in BARE:
        emit_tables([result.table()], format)
    elif name == "explain" and format == "text":
        emit(repr(result))
    elif name == "stats":
        emit_frame(result.rename_axis("measure").reset_index(), format, title, digits)
    elif name == "confusion":
        emit_frame(result.reset_index(allow_duplicates=True), format, title, digits)
    else:
        emit_frame(result.frame if name in ("diagnose", "explain") else result, format, title, digits)
