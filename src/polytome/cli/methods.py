"""The methods of a fit that the commands `effects`, `test` and `plot` offer, by the name that each has there."""

from collections.abc import Mapping
from typing import NamedTuple

from polytome.errors import OptionError, suggestion


class Method(NamedTuple):
    name: str
    title: str = ""


EFFECTS = {
    "effects": Method("marginal_effects", "Average marginal effects"),
    "predictions": Method("predictions", "Average predictions"),
    "contrasts": Method("contrasts", "Contrasts between outcomes"),
    "shares": Method("shares", "Predicted shares"),
    "elasticities": Method("elasticities", "Elasticities"),
    "willingness-to-pay": Method("willingness_to_pay", "Willingness to pay"),
    "individual": Method("individual_coefficients", "Each person's coefficients"),
}
TESTS = {
    "terms": Method("test_terms", "Tests of each term"),
    "combine": Method("test_combine", "Tests that two outcomes can be combined"),
    "iia": Method("test_iia", "Tests of the independence of irrelevant alternatives"),
    "parallel": Method("test_parallel", "Tests of parallel slopes"),
    "fit": Method("test_fit", "Goodness of fit"),
    "nests": Method("test_nests", "Test against the conditional logit"),
    "draws": Method("check_draws", "The estimates with more draws"),
    "wald": Method("wald", "Wald test"),
    "combination": Method("linear_combination", "Linear combination"),
    "lr": Method("lr_test", "Likelihood-ratio test"),
    "diagnose": Method("diagnose"),
    "explain": Method("explain"),
    "stats": Method("stats", "Measures of fit"),
    "confusion": Method("confusion", "Observed outcomes (rows) by likeliest outcomes (columns)"),
}
PLOTS = {name: Method(f"plot_{name}") for name in ("coef", "predictions", "effects", "odds", "fit")}

COMMANDS = {
    **{method.name: f"polytome effects --show {name}" for name, method in EFFECTS.items()},
    **{method.name: f"polytome test {name}" for name, method in TESTS.items()},
    **{method.name: f"polytome plot {name}" for name, method in PLOTS.items()},
}
"""The command that stands for each method, for messages that advise one."""


def find_method(offered: Mapping[str, Method], name: str, what: str) -> Method:
    if name not in offered:
        raise OptionError(f"There is no {what} {name!r}. {suggestion(name, offered)}")
    return offered[name]
