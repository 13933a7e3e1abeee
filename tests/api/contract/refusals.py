"""The calls that are to be refused. Any other refusal fails, and so does an answer to one of these."""

WAY_FORWARD = r" is for |\b(Use|See|see|Give|Pass|Load|Leave|Make|Merge|Fit|Add|add|Pickle)\b|so it needs"
"""A refusal says what to do, or which models the method is for."""

_MULTINOMIAL_LOGITS = ("multinomial", "multinomial-firth", "multinomial-counts")
_MULTINOMIAL = (*_MULTINOMIAL_LOGITS, "multinomial-probit")
_PARALLEL = ("ordered", "partial", "adjacent", "continuation")
_ORDERED = (*_PARALLEL, "location-scale", "stereotype")
_BINARY = ("logit", "logit-firth", "cloglog", "log-binomial", "pairwise", "one-vs-rest")
_COUNTS = ("poisson", "negbin", "zero-inflated", "zero-inflated-negbin", "hurdle", "truncated", "truncated-negbin")
_COUNTS += ("nb1", "zero-inflated-nb1", "hurdle-nb1", "truncated-nb1")
_ANY_BASE = ("conditional", "nested", "mixed", "ranked")
_CHOICES = (*_ANY_BASE, "choice-probit", "latent")
_CATEGORIES = (*_MULTINOMIAL, *_ORDERED, *_BINARY, *_CHOICES)

ONLY_FOR = {
    "absorbed_effects": (),
    **dict.fromkeys(("random_effects", "plot_random_effects", "icc", "test_variances", "for_group"), ()),
    "classify": _CATEGORIES,
    "classify new": _CATEGORIES,
    **dict.fromkeys(("roc", "auc", "plot_roc"), (*_CATEGORIES, "binomial", "beta-binomial")),
    "confusion": (*_CATEGORIES, "binomial", "beta-binomial"),
    "contrasts": (*_MULTINOMIAL, *_ANY_BASE, "choice-probit"),
    "rebase": (*_MULTINOMIAL, *_ANY_BASE),
    "test_combine": _MULTINOMIAL,
    "plot_odds": _MULTINOMIAL_LOGITS,
    "test_iia": (*_MULTINOMIAL_LOGITS, "conditional"),
    "test_parallel": _PARALLEL,
    "predict cumulative": _ORDERED,
    "predict counts": _COUNTS,
    "shares": _CHOICES,
    "shares scaled": _CHOICES,
    "elasticities": _CHOICES,
    "willingness_to_pay": _CHOICES,
    **dict.fromkeys(("shares calibrated", "logsums", "held_out"), _CHOICES),
    "consumer_surplus": (),
    **dict.fromkeys(("class_shares", "class_probabilities", "compare_classes"), ("latent",)),
    "test_nests": ("nested",),
    "individual_coefficients": ("mixed", "latent"),
    "check_draws": ("mixed",),
}

_NEED_A_DISTRIBUTION = {"residuals pearson", "residuals deviance", "residuals quantile", "simulate", "test_fit"}
BY_MODEL = {
    "multinomial-counts": {"residuals quantile"},
    "fractional": {"residuals quantile", "simulate", "test_fit"},
    "latent": {"unadjusted"},
    "linear": {"marginal_effects ratio"},
    "made-up-family": {*_NEED_A_DISTRIBUTION, "save"},
    "made-up-model": {
        *_NEED_A_DISTRIBUTION,
        *("save", "unadjusted", "residuals response", "residuals new", "marginal_effects slope", "plot_fit"),
        "marginal_effects ratio",
    },
}

_FOR_EACH_OWN_ROW = {
    *("predict", "predict counts", "predict cumulative", "classify", "predictions rows", "simulate"),
    *("residuals response", "residuals pearson", "residuals deviance", "residuals quantile"),
}
BY_VARIANT = {
    "clustered": {"test_fit"},
    "streamed": _FOR_EACH_OWN_ROW,
    "rowless": {
        *_FOR_EACH_OWN_ROW,
        *("predictions average", "marginal_effects slope", "marginal_effects factor", "confusion", "describe"),
        *("shares", "shares scaled", "elasticities", "individual_coefficients", "check_draws"),
        *("marginal_effects ratio", "roc", "auc"),
        *("shares calibrated", "logsums", "class_probabilities", "compare_classes"),
        *("test_fit", "test_iia", "test_parallel", "table1", "unadjusted"),
    },
}


def expected_refusals(case, variant):
    foreign = {call for call, models in ONLY_FOR.items() if case.name not in models}
    if (case.name, case.variant) == ("nested", "weighted"):
        # On these rows the dissimilarity of the model with g alone runs to zero.
        foreign.add("unadjusted")
    return foreign | BY_MODEL.get(case.name, set()) | BY_VARIANT.get(variant, set())
