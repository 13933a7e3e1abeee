"""What the app offers, read from the API's declarations. A new model, option or method of `Fit` needs no entry."""

import inspect
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import polytome as pt
from polytome.api.declarations import EVERY_MODEL, READING, Named, Parameter, kinds, parameters_of
from polytome.api.models import MODELS
from polytome.app.analysis.description import Model

Function = Callable[..., object]

_EXAMPLES = sorted(pt.datasets.__all__, key=lambda name: name.replace("_", ""))
DATA_SETS: dict[str, Function] = {name: getattr(pt.datasets, name) for name in _EXAMPLES}
STEPS: dict[str, Function] = {"prepare": pt.prepare, "impute": pt.impute, "wide_to_long": pt.wide_to_long}
COMPARE = "Compare"
OF_SEPARATE_FITS = ("summary", "paper")
"""The views of a model function that gives several fits."""
ONLY_A_TABLE = "Separate binary models give only a table. For more, use `multinomial`."

_SET_ELSEWHERE = ("formula", "subset", "reference", "levels", "recode")
"""Options of a model that have controls of their own."""
_NOT_VIEWS = ("predict", "classify", "residuals", "simulate", "report", "save", "roc")
_MODEL_TITLES = {
    "multinomial": "Multinomial logit",
    "ordered": "Ordered logit or probit",
    "binary": "Logit or probit",
    "beta_binomial": "Beta-binomial",
    "fractional": "Fractional logit",
    "negbin": "Negative binomial",
    "zero_inflated": "Zero-inflated",
    "zero_truncated": "Zero-truncated",
    "linear": "Least squares",
}


class View(NamedTuple):
    tab: str
    title: str
    function: Function
    as_table: bool = False
    """Whether the result goes through `table`, which sets outcomes side by side."""


_PLACED = {
    "summary": View("Table", "Regression table", pt.Fit.summary),
    "paper": View("Table", "For a paper", pt.table),
    "contrasts": View("Table", "Every pair of outcomes", pt.Fit.contrasts),
    "unadjusted": View("Table", "Unadjusted", pt.Fit.unadjusted),
    "table1": View("Table", "Table 1", pt.Fit.table1),
    "findings": View("Meaning", "What was found", pt.findings),
    "explain": View("Meaning", "Each coefficient", pt.Fit.explain),
    "effects": View("Effects", "Marginal effects", pt.Fit.marginal_effects, as_table=True),
    "marginal_effects": View("Effects", "With tests and intervals", pt.Fit.marginal_effects),
    "compare_levels": View("Effects", "Levels compared", pt.Fit.compare_levels),
    "shares": View("Effects", "Shares", pt.Fit.shares),
    "elasticities": View("Effects", "Elasticities", pt.Fit.elasticities),
    "willingness_to_pay": View("Effects", "Willingness to pay", pt.Fit.willingness_to_pay),
    "plot_predictions": View("Plots", "Predictions", pt.Fit.plot_predictions),
    "plot_effects": View("Plots", "Effects", pt.Fit.plot_effects),
    "plot_coef": View("Plots", "Coefficients", pt.Fit.plot_coef),
    "plot_roc": View("Plots", "ROC curve", pt.Fit.plot_roc),
    "plot_fit": View("Plots", "Observed and predicted", pt.Fit.plot_fit),
    "person": View("Predict", "One person", pt.Fit.predictions),
    "predictions": View("Predict", "Averages", pt.Fit.predictions),
    "test_terms": View("Tests", "Each term", pt.Fit.test_terms),
    "wald": View("Tests", "A restriction", pt.Fit.wald),
    "linear_combination": View("Tests", "A sum of coefficients", pt.Fit.linear_combination),
    "test_parallel": View("Tests", "Parallel slopes", pt.Fit.test_parallel),
    "test_combine": View("Tests", "Merging outcomes", pt.Fit.test_combine),
    "test_iia": View("Tests", "Irrelevant alternatives", pt.Fit.test_iia),
    "test_fit": View("Tests", "Goodness of fit", pt.Fit.test_fit),
    "diagnose": View("Checks", "Diagnostics", pt.Fit.diagnose),
    "stats": View("Checks", "Measures of fit", pt.Fit.stats),
    "confusion": View("Checks", "Classification", pt.Fit.confusion),
    "auc": View("Checks", "Area under the curve", pt.Fit.auc),
    "coef": View("More", "Coefficients", pt.Fit.coef),
    "vcov": View("More", "Covariance", pt.Fit.vcov),
    "icc": View("More", "Intraclass correlation", pt.Fit.icc),
    "kept_table": View(COMPARE, "Coefficients", pt.table),
    "kept_effects": View(COMPARE, "Effects", pt.table),
    "kept_plot": View(COMPARE, "Plot", pt.plot),
    "lr_test": View(COMPARE, "Likelihood-ratio test", pt.lr_test),
    "compare": View(COMPARE, "Difference in effects", pt.compare),
}


def in_words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def model_title(name: str) -> str:
    return _MODEL_TITLES.get(name, in_words(name))


def summary_of(function: Function) -> str:
    return " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())


def gives_one_fit(function: Function) -> bool:
    return inspect.signature(function).return_annotation in (pt.Fit, "Fit", Self, "Self")


def takes_choices(function: Function) -> bool:
    """Whether its data have a row for each alternative."""
    return "group" in parameters_of(function)


def is_of_design(parameter: Parameter) -> bool:
    """Whether it says how the rows were sampled, which holds for any outcome."""
    return parameter.option.topic == EVERY_MODEL and parameter.name not in ("offset", "penalty")


def is_needed(parameter: Parameter) -> bool:
    return parameter.required or parameter.repeated


def _is_plain(parameter: Parameter) -> bool:
    """An option that takes data, a fit or a path is never set from the page or from a saved file."""
    allowed = kinds.alternatives(parameter.kind)
    names_a_file = any(isinstance(kind, kinds.Anything | kinds.FilePath) for kind in allowed)
    return not names_a_file and not all(isinstance(kind, kinds.Instance) for kind in allowed)


def options_of(function: Function) -> dict[str, Parameter]:
    """Those that an analysis may hold."""
    hidden = _SET_ELSEWHERE if function in MODELS.values() else ()
    return {
        name: parameter
        for name, parameter in parameters_of(function).items()
        if _is_plain(parameter) and name not in hidden and (parameter.option.topic != READING or function is pt.read)
    }


def options_naming(names: Named, model: Model) -> list[str]:
    """The texts that a model's options hold, of those that are declared to name such things."""
    if not model.function:
        return []
    declared = options_of(model_function(model.function))
    given = [value for name, value in model.options.items() if declared[name].names is names]
    return [str(each) for value in given for each in (value if isinstance(value, list) else [value])]


def _other_views() -> Iterator[tuple[str, View]]:
    for name, method in vars(pt.Fit).items():
        if not hasattr(method, "declared_parameters") or name in (*_PLACED, *_NOT_VIEWS) or gives_one_fit(method):
            continue
        if all(_is_plain(each) for each in parameters_of(method).values() if each.required):
            kind, _, subject = name.partition("_")
            tab = {"plot": "Plots", "test": "Tests"}.get(kind)
            yield name, View(tab or "More", in_words(subject if tab else name), method)


VIEWS = _PLACED | dict(_other_views())
TABS = list(dict.fromkeys(view.tab for view in VIEWS.values()))


def settable(scope: str) -> Function:
    """The function whose options an entry of `Analysis.settings` holds."""
    if scope in VIEWS:
        return VIEWS[scope].function
    return looked_up(STEPS, scope, "view or data step")


def looked_up(functions: dict[str, Function], name: str, what: str) -> Function:
    if name not in functions:
        raise pt.OptionError(f"There is no {what} {name[:60]!r} in this version of polytome.")
    return functions[name]


def model_function(name: str) -> Function:
    return looked_up(dict(MODELS), name, "model")
