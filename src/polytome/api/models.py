"""One function for each row-wise model.

Each takes a formula and data: a pandas or polars frame, an Arrow table, a dict of columns, a path, or a Dask frame.
`SharedOptions` lists the options that they all take.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Unpack

from polytome.api.fit import Fit
from polytome.api.fitting import SharedOptions, fit_model
from polytome.design.specification import label_list
from polytome.errors import OptionError, require_choice
from polytome.families.binomial import Binomial
from polytome.families.counts import Count, NegativeBinomial, Poisson
from polytome.families.gaussian import Gaussian
from polytome.families.links import LINKS
from polytome.families.multinomial import Multinomial
from polytome.families.ordered import Adjacent, Continuation, Cumulative
from polytome.families.truncated import ZeroTruncated
from polytome.families.two_part import Hurdle, ZeroInflated

__all__ = [
    "binary",
    "binomial",
    "hurdle",
    "linear",
    "multinomial",
    "negbin",
    "ordered",
    "poisson",
    "zero_inflated",
    "zero_truncated",
]


def multinomial(formula: str, data: object, *, base: object = None, **options: Unpack[SharedOptions]) -> Fit:
    """Multinomial logit, for an outcome whose categories have no order.

    The outcome is one column, or a column of counts or dummies per category: `a + b + c ~ x`.
    Coefficients are log odds against `base`, by default the first category.
    """
    return fit_model("multinomial", formula, data, "nominal", Multinomial, options, base=base)


def ordered(
    formula: str,
    data: object,
    *,
    order: Sequence[object] | None = None,
    link: str = "logit",
    family: str = "cumulative",
    nonparallel: str | Sequence[str] | None = None,
    **options: Unpack[SharedOptions],
) -> Fit:
    """Regression for ranked categories. A positive coefficient moves people to higher ones.

    `order` lists the categories from lowest to highest, and is needed for text. `family` is `cumulative`,
    `adjacent` or `continuation`. The terms in `nonparallel` get a slope for each threshold.
    """
    require_choice("family", family, ["cumulative", "adjacent", "continuation"])
    require_choice("link", link, ["logit"] if family == "adjacent" else LINKS)
    kind = Cumulative if family == "cumulative" else Continuation
    return fit_model(
        "ordered",
        formula,
        data,
        "ordinal",
        Adjacent if family == "adjacent" else lambda labels: kind(labels, link),
        options,
        order=None if order is None else label_list("order", order),
        link=link,
        family=family,
        nonparallel=nonparallel,
    )


def binary(
    formula: str, data: object, *, link: str = "logit", event: object = None, **options: Unpack[SharedOptions]
) -> Fit:
    """Regression for the probability of one of two values.

    `event` is that value. It may be left out for numbers (the larger), booleans, and no/yes or false/true.
    `link` is `logit`, `probit`, `cloglog`, `loglog` or `cauchit`.
    """
    require_choice("link", link, LINKS)
    return fit_model("binary", formula, data, "binary", Binomial(link), options, link=link, event=event)


def binomial(
    formula: str,
    data: object,
    *,
    trials: str | int | None = None,
    link: str = "logit",
    **options: Unpack[SharedOptions],
) -> Fit:
    """Regression for a number of successes out of `trials`, which is a column or a number."""
    require_choice("link", link, LINKS)
    if not isinstance(trials, str) and not (isinstance(trials, Real) and float(trials).is_integer() and trials >= 1):
        raise OptionError("binomial needs `trials`: a column, or a whole number above zero. For 0 and 1 use `binary`.")
    trials = trials if isinstance(trials, str) else int(trials)
    return fit_model("binomial", formula, data, "successes", Binomial(link, True), options, trials=trials, link=link)


def poisson(formula: str, data: object, *, exposure: str | None = None, **options: Unpack[SharedOptions]) -> Fit:
    """Poisson regression for counts. With `exposure`, a column of time or population at risk, it models a rate."""
    return fit_model("poisson", formula, data, "count", Poisson(), options, exposure=exposure)


def negbin(
    formula: str,
    data: object,
    *,
    exposure: str | None = None,
    size: float | None = None,
    **options: Unpack[SharedOptions],
) -> Fit:
    """Negative binomial regression, for counts with variance mean + alpha mean².

    Alpha is estimated with the coefficients, unless `size` fixes it at 1 / size.
    """
    if size is not None and not (isinstance(size, Real) and 0 < size < float("inf")):
        raise OptionError(f"size must be a number above zero, not {size!r}. Leave it out to estimate the dispersion.")
    size = size and float(size)
    return fit_model("negbin", formula, data, "count", NegativeBinomial(size), options, exposure=exposure, size=size)


def zero_inflated(
    formula: str,
    data: object,
    *,
    dist: str | None = None,
    zero: str | None = None,
    exposure: str | None = None,
    **options: Unpack[SharedOptions],
) -> Fit:
    """Counts from `dist` (`poisson` or `negbin`), mixed with structural zeros.

    `zero` is the right side of a logit for being a structural zero. By default it has the count's terms.
    """
    family = ZeroInflated(_count_family(dist))
    return fit_model("zero_inflated", formula, data, "count", family, options, dist=dist, zero=zero, exposure=exposure)


def hurdle(
    formula: str,
    data: object,
    *,
    dist: str | None = None,
    zero: str | None = None,
    exposure: str | None = None,
    **options: Unpack[SharedOptions],
) -> Fit:
    """A logit for a count above zero, and `dist` (`poisson` or `negbin`) without its zero for the positive counts.

    `zero` is the right side of the logit. By default it has the count's terms.
    """
    family = Hurdle(_count_family(dist))
    return fit_model("hurdle", formula, data, "count", family, options, dist=dist, zero=zero, exposure=exposure)


def zero_truncated(
    formula: str,
    data: object,
    *,
    dist: str | None = None,
    exposure: str | None = None,
    **options: Unpack[SharedOptions],
) -> Fit:
    """Counts from `dist` (`poisson` or `negbin`) that are seen only when above zero, such as nights in hospital."""
    family = ZeroTruncated(_count_family(dist))
    return fit_model("zero_truncated", formula, data, "count", family, options, dist=dist, exposure=exposure)


def linear(formula: str, data: object, **options: Unpack[SharedOptions]) -> Fit:
    """Least squares, with t and F tests."""
    return fit_model("linear", formula, data, "number", Gaussian(), options)


def _count_family(dist: str | None) -> Count:
    if dist not in ("poisson", "negbin"):
        raise OptionError("Choose the count distribution: dist='poisson', or dist='negbin' to allow overdispersion.")
    return Poisson() if dist == "poisson" else NegativeBinomial()
