"""What users of Stata, R and statsmodels type from habit, and how it is spelt here.

Nothing here is an alias, since a familiar name would promise that program's defaults too. Advice is written in the
notation of `mentions`, so that the command line can spell it its own way.
"""

import re
from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import NamedTuple, TypeVar

Settings = Mapping[str, object]
Meaning = TypeVar("Meaning")


class ModelCall(NamedTuple):
    """An ellipsis stands for a value that the user has to give."""

    model: str
    options: Settings = MappingProxyType({})

    def __str__(self) -> str:
        return f"pt.{self.model}({', '.join(['formula', 'data', *keywords(self.options)])})"


def keywords(options: Settings) -> list[str]:
    return [f"{name}={'...' if value is ... else repr(value)}" for name, value in options.items()]


def _by_word(entries: Mapping[str, Meaning]) -> dict[str, Meaning]:
    return {word: meaning for words, meaning in entries.items() for word in words.split()}


def _key(name: str) -> str:
    """The same for glm.nb and glm_nb, or Logit and logit."""
    return re.sub(r"[\W_]", "", name.casefold())


_CHOICES = {"group": ..., "alternative": ...}
_MODELS = _by_word(
    {
        "logit logistic lrm logisticregression": ModelCall("binary"),
        "probit": ModelCall("binary", {"link": "probit"}),
        "cloglog": ModelCall("binary", {"link": "cloglog"}),
        "binreg logbin logbinomial": ModelCall("binary", {"link": "log"}),
        "firthlogit logistf": ModelCall("binary", {"penalty": "firth"}),
        "blogit": ModelCall("binomial", {"trials": ...}),
        "betabin": ModelCall("beta_binomial", {"trials": ...}),
        "fracreg": ModelCall("fractional"),
        "mlogit mnlogit multinom": ModelCall("multinomial"),
        "mprobit": ModelCall("multinomial", {"link": "probit"}),
        "ologit polr clm ordinal orderedmodel": ModelCall("ordered"),
        "oprobit": ModelCall("ordered", {"link": "probit"}),
        "gologit gologit2": ModelCall("ordered", {"nonparallel": ...}),
        "oglm hetoprobit": ModelCall("ordered", {"scale": ...}),
        "slogit": ModelCall("ordered", {"family": "stereotype"}),
        "nbreg glmnb negativebinomial nb": ModelCall("negbin"),
        "quasipoisson": ModelCall("poisson", {"vcov": "HC1"}),
        "zip zeroinfl zeroinflatedpoisson": ModelCall("zero_inflated", {"dist": "poisson"}),
        "zinb zeroinflatednegativebinomialp": ModelCall("zero_inflated", {"dist": "negbin"}),
        "tpoisson ztp": ModelCall("zero_truncated", {"dist": "poisson"}),
        "tnbreg ztnb": ModelCall("zero_truncated", {"dist": "negbin"}),
        "regress reg lm ols": ModelCall("linear"),
        "wls": ModelCall("linear", {"weights": ..., "weight_type": "analytic"}),
        "areg reghdfe feols": ModelCall("linear", {"absorb": ...}),
        "ppmlhdfe fepois": ModelCall("poisson", {"absorb": ...}),
        "clogit": ModelCall("conditional_logit", {"group": ...}),
        "cmclogit asclogit": ModelCall("conditional_logit", _CHOICES),
        "nlogit": ModelCall("nested_logit", {**_CHOICES, "nests": ...}),
        "mixlogit cmmixlogit cmxtmixlogit": ModelCall("mixed_logit", {**_CHOICES, "random": ...}),
        "mixlogitwtp": ModelCall("mixed_logit", {**_CHOICES, "random": ..., "wtp": ...}),
        "lclogit lclogit2": ModelCall("latent_class_logit", {**_CHOICES, "classes": ...}),
        "rologit cmrologit": ModelCall("ranked_logit", {"group": ...}),
        "cmmprobit asmprobit": ModelCall("multinomial_probit", _CHOICES),
    }
)
_FAMILIES = (
    "Each family is a model of its own: pt.binary(formula, data), pt.binomial(formula, data, trials=...), "
    "pt.poisson(formula, data), pt.negbin(formula, data) or pt.linear(formula, data)."
)
_RANDOM = "Add a term such as (1 | group) to the formula of {}."
_OTHER_NAMES = _by_word(
    {
        "glm vglm": _FAMILIES,
        "svy svyset svyglm svydesign": (
            "Every model takes the design, as in "
            "pt.binary(formula, data, weights=..., weight_type='sampling', strata=..., cluster=...)."
        ),
        "melogit xtlogit glmer glmmtmb": _RANDOM.format(ModelCall("binary")),
        "meologit clmm": _RANDOM.format(ModelCall("ordered")),
        "mepoisson xtpoisson": _RANDOM.format(ModelCall("poisson")),
        "mixed xtmixed xtreg lmer mixedlm": _RANDOM.format(ModelCall("linear")),
        "margins mfx avgslopes getmargeff": "Use `marginal_effects` or `predictions` on a fit.",
        "lincom": "Use `linear_combination` on a fit.",
        "testparm anova": "Use `test_terms` on a fit.",
        "brant": "Use `test_parallel` on a fit.",
        "lrtest": "Use `lr_test`.",
        "summarize summarise summary codebook tabulate": "Use pt.describe(data), or pt.table1(data) for a paper.",
        "dtable tableone createtableone tblsummary": "Use pt.table1(data, by=...).",
        "esttab estout etable outreg2 stargazer modelsummary summarycol": "Use pt.table(fits).",
    }
)


def model_for(name: str, models: Collection[str]) -> ModelCall | None:
    """The call that another program's name stands for. `models` are our own, for names such as Poisson."""
    own = {_key(model): ModelCall(model) for model in models}
    return own.get(_key(name)) or _MODELS.get(_key(name))


def advice_on_name(name: str, models: Collection[str]) -> str | None:
    """What to use for another program's command or function."""
    call = model_for(name, models)
    return f"Use {call}." if call else _OTHER_NAMES.get(_key(name))


# An ellipsis takes the value that the user gave.
_OPTIONS: dict[str, Settings] = _by_word(
    {
        "or rrr irr eform rr exp exponentiate oddsratio oddsratios": {"exponentiate": True},
        "robust": {"vcov": "HC1"},
        "pweight pweights pw probs": {"weights": ..., "weight_type": "sampling"},
        "fweight fweights fw freqweights": {"weights": ..., "weight_type": "frequency"},
        "aweight aweights aw varweights": {"weights": ..., "weight_type": "analytic"},
        "psu ids clusters": {"cluster": ...},
        "if where subpop": {"subset": ...},
        "baseoutcome basealternative": {"base": ...},
        "inflate": {"zero": ...},
        "npl": {"nonparallel": ...},
        "het": {"scale": ...},
        "case": {"group": ...},
        "firth": {"penalty": "firth"},
        "dydx": {"variables": ...},
        "atmeans": {"at": "means"},
        "over": {"by": ...},
    }
)
_VARIANCE_OPTIONS = ("vce", "covtype", "vcovtype", "se")
_OTHER_OPTIONS = _by_word(
    {
        "absorb": "It is for `linear`, `poisson`, `negbin` and `binary`. Here, put C(group) in the formula.",
        "family": _FAMILIES,
        "noconstant nocons": "Start the predictors with 0, as in 'y ~ 0 + x'.",
        "svy design": _OTHER_NAMES["svy"],
        "iweight iw": "Give `weights` with weight_type='frequency' for counts, or weight_type='sampling'.",
    }
)
_VALUES: dict[str, dict[str, Settings]] = {
    "vcov": _by_word(
        {
            "robust r sandwich hetero": {"vcov": "HC1"},
            "oim nonrobust iid ols": {"vcov": "model"},
            "cluster clustered cl": {"cluster": ...},
        }
    ),
    "weight_type": _by_word(
        {
            "pweight pweights pw probability survey": {"weight_type": "sampling"},
            "fweight fweights fw freq": {"weight_type": "frequency"},
            "aweight aweights aw precision": {"weight_type": "analytic"},
        }
    ),
    "dist": _by_word({"nb nb2 nbreg nbinom2 negativebinomial": {"dist": "negbin"}}),
    "variance": _by_word(
        {"nb1 nbinom1 constant": {"variance": "linear"}, "nb2 nbinom2 mean": {"variance": "quadratic"}}
    ),
}
_OTHER_VALUES = {
    (
        "link",
        "log",
    ): "The log link is for `binary` and `binomial`. For a ratio of means, use `poisson` with vcov='HC1'.",
    ("link", "identity"): "For differences in risk use `marginal_effects`, or `linear` with vcov='HC1'.",
}


def settings_for_option(name: str, value: object) -> Settings | None:
    """The options that stand for another program's, with the user's value in its place."""
    if _key(name) in _VARIANCE_OPTIONS:
        text = value if isinstance(value, str) else "robust"
        return _settings_for_value("vcov", text) or {"vcov": text.upper() if _key(text).startswith("hc") else text}
    settings = _OPTIONS.get(_key(name))
    if settings is None or not isinstance(value, str | int) or isinstance(value, bool):
        return settings
    return {option: value if own is ... else own for option, own in settings.items()}


def _settings_for_value(option: str, value: str) -> Settings | None:
    # As in Stata's vce(cluster school).
    word, *column = re.findall(r"[^\s()=]+", value) or [""]
    settings = _VALUES.get(option, {}).get(_key(word)) or _VALUES.get(option, {}).get(_key(value))
    if settings is None or not column:
        return settings
    return {name: column[0] if own is ... else own for name, own in settings.items()}


def advice_on_option(name: str, value: object, available: Collection[str]) -> str | None:
    """What to write for another program's option, in a call that has the `available` ones."""
    if (settings := settings_for_option(name, value)) is None:
        return _OTHER_OPTIONS.get(_key(name))
    written = " and ".join(keywords(settings))
    if all(option in available for option in settings):
        return f"Write {written}."
    if "exponentiate" in settings and "weights" in available and "vcov" in available:
        return f"Ratios belong to the result: write fit.summary({written}) or fit.coef({written})."
    return f"That is spelt {written}, but it does not apply here."


def advice_on_value(option: str, value: str) -> str | None:
    """What to write for another program's value of one of our options."""
    if settings := _settings_for_value(option, value):
        return f"Write {' and '.join(keywords(settings))}."
    return _OTHER_VALUES.get((option, value.casefold()))
