"""The methods of a fit that the commands `effects`, `test` and `plot` offer, by the name that each has there."""

from collections.abc import Mapping
from typing import NamedTuple

from polytome.errors import OptionError, suggestion


class Method(NamedTuple):
    name: str
    title: str = ""
    """For a result that has none of its own."""


EFFECTS = {
    "effects": Method("marginal_effects"),
    "predictions": Method("predictions"),
    "contrasts": Method("contrasts"),
    "levels": Method("compare_levels"),
    "coef": Method("coef"),
    "shares": Method("shares"),
    "elasticities": Method("elasticities"),
    "willingness-to-pay": Method("willingness_to_pay"),
    "logsums": Method("logsums"),
    "surplus": Method("consumer_surplus"),
    "absorbed": Method("absorbed_effects", "Absorbed effects"),
    "random-effects": Method("random_effects", "Random effects"),
    "icc": Method("icc", "Intraclass correlations"),
    "classes": Method("class_shares"),
    "posteriors": Method("class_probabilities", "Each person's probability of each class"),
    "individual": Method("individual_coefficients", "Each person's coefficients"),
}
TESTS = {
    "terms": Method("test_terms"),
    "trend": Method("test_trend"),
    "combine": Method("test_combine"),
    "iia": Method("test_iia"),
    "parallel": Method("test_parallel"),
    "fit": Method("test_fit"),
    "variances": Method("test_variances", "Tests of each random effect"),
    "nests": Method("test_nests"),
    "draws": Method("check_draws", "The estimates with more draws"),
    "classes": Method("compare_classes"),
    "wald": Method("wald"),
    "combination": Method("linear_combination"),
    "lr": Method("lr_test"),
    "compare": Method("compare"),
    "diagnose": Method("diagnose"),
    "explain": Method("explain"),
    "stats": Method("stats", "Measures of fit"),
    "held-out": Method("held_out", "Fit on held-out choices"),
    "auc": Method("auc"),
    "roc": Method("roc"),
    "confusion": Method("confusion", "Observed outcomes (rows) by likeliest outcomes (columns)"),
}
_PLOTS = ("coef", "predictions", "effects", "odds", "fit", "roc", "random-effects")
PLOTS = {name: Method(f"plot_{name.replace('-', '_')}") for name in _PLOTS}

COMMANDS = {
    **{method.name: f"polytome effects --show {name}" for name, method in EFFECTS.items() if name != "coef"},
    **{method.name: f"polytome test {name}" for name, method in TESTS.items()},
    **{method.name: f"polytome plot {name}" for name, method in PLOTS.items()},
}
"""The command that stands for each method, for messages that advise one."""


def find_method(offered: Mapping[str, Method], name: str, what: str) -> Method:
    if name not in offered:
        raise OptionError(f"There is no {what} {name!r}. {suggestion(name, offered)}")
    return offered[name]
