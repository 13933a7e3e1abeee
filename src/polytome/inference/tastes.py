"""What the coefficients of a choice model say: willingness to pay, each person's tastes, and simulation error."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polytome.arrays import Array, Floats
from polytome.data.columns import Table
from polytome.engine.likelihood import Chunk
from polytome.engine.separation.detect import with_divergence
from polytome.errors import OptionError, suggestion
from polytome.inference.coefficients import estimates
from polytome.inference.intervals import critical_value, interval_columns, tidy
from polytome.models.choice.likelihoods.draws import MOST_DRAWS, checked_draws
from polytome.models.choice.likelihoods.mixed import MixedLikelihood
from polytome.models.choice.likelihoods.mixed_climb import settle_mixed
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.predict import choice_model
from polytome.models.choice.sets import value_in
from polytome.models.fitted import Fitted


def _price_feature(model: ChoiceModel, price: str) -> int:
    generic = {label.name: feature for feature, label in model.labels.items() if label.equation is None}
    if price not in generic:
        raise OptionError(f"{price!r} is not an attribute in the formula. {suggestion(price, generic)}")
    own = next(term for term in model.schema.terms if generic[price] in term.features)
    columns = {column for variable in own.variables for column in variable.columns}
    for term in model.schema.terms:
        if term is not own and columns <= {column for variable in term.variables for column in variable.columns}:
            raise OptionError(
                f"{price!r} also enters through {term.name!r}, so money has no single value. Fit it as one plain term."
            )
    if generic[price] not in model.features:
        raise OptionError(f"{price!r} is aliased, so it has no coefficient to divide by.")
    return generic[price]


def _ratio_parts(model: ChoiceModel, theta: Floats, price: int, features: list[int]) -> tuple[Floats, Floats]:
    """Numerators, and last their denominator, of the mean of each coefficient over the price's; and the gradients."""
    everything = [*features, price]
    loadings = model.parameters.rows([list(model.labels).index(feature) for feature in everything])
    values, mixing = loadings @ theta, model.mixing
    if mixing is None:
        return values, loadings
    factor, (rows, columns) = mixing.factor(theta), mixing.entries

    def covariance(a: int, b: int) -> Floats:
        """The value, and then the gradient."""
        slope = (rows == a) * factor[b, columns] + (rows == b) * factor[a, columns]
        return np.concatenate([[factor[a] @ factor[b]], np.zeros(len(theta) - len(rows)), slope])

    money = mixing.features.index(price) if price in mixing.features else None
    if money is not None and not mixing.signs[money] and factor[money].any():
        raise OptionError(
            f"The coefficient of the price is {mixing.distributions[money]}, so some people's is near zero and their "
            "willingness to pay has no mean. Make it fixed, or 'negative_lognormal'."
        )
    parts = np.column_stack([values, loadings])
    for part, feature in zip(parts, everything, strict=True):
        if feature not in mixing.features:
            continue
        index = mixing.features.index(feature)
        scale, sign = mixing.scales[index], mixing.signs[index]
        if money is not None and feature != price:
            part -= covariance(index, money) * (1 if sign else scale)
        if sign:
            # The price's is the harmonic mean.
            part += covariance(index, index) * (-0.5 if feature == price else 0.5)
            part[:] = sign * scale * np.exp(part[0]) * np.append(1, part[1:])
    return parts[:, 0], parts[:, 1:]


def willingness_table(
    fitted: Fitted[Any], price: str, terms: str | Sequence[str] | None, level: float, method: str
) -> Any:
    model, estimate = choice_model(fitted, "willingness_to_pay"), fitted.estimate
    money, labels = _price_feature(model, price), model.labels
    wanted = [terms] if isinstance(terms, str) else terms
    known = dict.fromkeys(text for f, label in labels.items() if f != money for text in (label.term, label.text))
    for name in wanted or ():
        if name not in known:
            raise OptionError(f"{name!r} is not a term of the model, other than the price. {suggestion(name, known)}")
    features = [f for f, label in labels.items() if f != money and (not wanted or {label.term, label.text} & {*wanted})]
    values, forms = _ratio_parts(model, estimate.theta, money, features)
    reported = estimates(fitted).values[[list(labels).index(feature) for feature in [*features, money]]]
    values = np.where(np.isfinite(reported), values, reported)
    forms[~np.isfinite(values)] = np.nan
    with np.errstate(all="ignore"):
        ratios = -values[:-1] / values[-1]
        gradients = (forms[:-1] + ratios[:, None] * forms[-1]) / values[-1]
        errors, df = fitted.variance.of_forms(gradients)
        columns = interval_columns(ratios, errors, df, level)
        if method == "fieller":
            # The ratios r that a test of numerator + r * denominator = 0 does not reject.
            moments = np.outer(values, values)
            moments -= critical_value(level, df) ** 2 * (forms @ fitted.variance.covariance @ forms.T)
            a, b, c = moments[-1, -1], moments[-1, :-1], moments.diagonal()[:-1]
            for name, side in (("conf_low", -1), ("conf_high", 1)):
                columns[name] = (-b + side * np.sqrt(b**2 - a * c)) / a if not a <= 0 else side * np.inf + 0 * errors
    frame = tidy(
        {"equation": [labels[f].equation for f in features], "term": [labels[f].name for f in features], **columns}
    )
    frame.attrs["title"] = f"Willingness to pay, in units of {price}"
    return frame


def _mixed(fitted: Fitted[Any], purpose: str) -> tuple[ChoiceModel, MixedLikelihood]:
    if not isinstance(fitted.model.likelihood, MixedLikelihood):
        raise OptionError(f"{purpose} is for mixed logits, and this is a {fitted.model.specification.model} model.")
    return fitted.model, fitted.model.likelihood


def person_table(fitted: Fitted[Any]) -> Any:
    """The mean and sd of each random coefficient among people who would choose as each person did (Train 2009, 11)."""
    model, likelihood = _mixed(fitted, "individual_coefficients")
    theta, limit, unit = fitted.estimate.theta, fitted.estimate.limit, model.identifiers.unit
    mixing = likelihood.mixing

    def moments(block: Chunk) -> Floats:
        found = likelihood.simulate(theta, block)
        means = found.tastes @ found.posterior[..., None]
        variances = (found.tastes - means) ** 2 @ found.posterior[..., None]
        return np.concatenate([means, np.sqrt(variances)], axis=2).T * np.array(mixing.scales)[:, None]

    def of_table(table: Table) -> tuple[list[str], Array]:
        if not table.rows:
            return [], np.zeros((2, len(mixing.features), 0))
        chunks = [c if limit is None else with_divergence(likelihood, theta, limit, c) for c in model.encode(table)]
        leaders = np.concatenate([grid.rows[0, 0] for grid in model.grids(table)])
        order = np.argsort(leaders)
        found = np.concatenate([likelihood.joined(moments, chunk) for chunk in chunks], axis=-1)
        return [value_in(table, unit, row) for row in leaders[order]], found[..., order]

    parts = list(fitted.rows("individual_coefficients").tables.results(of_table))
    people, names = [p for part in parts for p in part[0]], [model.labels[f].text for f in mixing.features]
    means, spreads = np.concatenate([part[1] for part in parts], axis=-1)
    columns = {"person": [person for person in people for _ in names], "term": names * len(people)}
    return tidy({**columns, "estimate": means.T.ravel(), "sd": spreads.T.ravel()})


def draws_table(fitted: Fitted[Any], draws: int | None) -> Any:
    """Refit with more draws, and show how far each estimate moves."""
    model, likelihood = _mixed(fitted, "check_draws")
    estimate, own = fitted.estimate, likelihood.mixing.draws
    draws = checked_draws(min(4 * own, MOST_DRAWS) if draws is None else draws)
    if draws <= own:
        raise OptionError(f"The fit has {own:,} draws, so the check needs more than that.")
    chunks = fitted.rows("check_draws").chunks
    if estimate.limit is not None:
        chunks = chunks.map(partial(with_divergence, likelihood, estimate.theta, estimate.limit))
    more = replace(model, mixing=replace(likelihood.mixing, draws=draws))
    # A spread that is held at zero has to start away from there to be free again.
    start = np.where(estimate.at_bound, fitted.rows("check_draws").start, estimate.theta)
    climb = settle_mixed(more, chunks, estimate.limit, start, likelihood.total(start, chunks, True).information)
    after = estimates(replace(fitted, model=climb.model, estimate=replace(estimate, theta=climb.optimum.theta))).values
    before, errors, _ = estimates(fitted)
    parameters = model.parameters
    with np.errstate(invalid="ignore"):
        columns = {"estimate": before, "std_error": errors, "refitted": after, "moved": (after - before) / errors}
    table: pd.DataFrame = tidy({"equation": parameters.equations, "term": parameters.names, **columns})
    return table.assign(draws=draws)
