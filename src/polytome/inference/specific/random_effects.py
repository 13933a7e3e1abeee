"""What only a model with random effects has: each group's effects, intraclass correlations, and tests of variances."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from polytome.data.columns import label_of
from polytome.data.names import match_name
from polytome.errors import OptionError, listing
from polytome.inference.estimates.joint import Linearised
from polytome.inference.estimates.pooled import over_imputations
from polytome.inference.estimates.scales import IntervalScale
from polytome.inference.estimates.table import EstimateTable
from polytome.inference.hypotheses.likelihood_ratio import on_boundary
from polytome.inference.hypotheses.result import results_table
from polytome.inference.intervals import margin_of_error, tidy
from polytome.inference.refit import Maximum, compare_maxima
from polytome.inference.specific.narrowing import narrowed
from polytome.linalg.stacks import between
from polytome.models.base import Model
from polytome.models.fitted import Fitted, sparing_blas
from polytome.models.mixed.analyses.effects import group_effects
from polytome.models.mixed.analyses.intraclass import intraclass_correlations
from polytome.models.mixed.analyses.variances import without_each_effect
from polytome.models.mixed.model import MixedModel
from polytome.models.significance import untestable


def _mixed(fitted: Fitted[Model], method: str) -> Fitted[MixedModel]:
    refusal = OptionError(f"{method} is for models with random effects, such as (1 | group), and this one has none.")
    return narrowed(fitted, MixedModel, refusal)


def effect_table(fitted: Fitted[Model], level: float) -> pd.DataFrame:
    mixed = _mixed(fitted, "random_effects")
    theta = mixed.estimate.theta
    keys: dict[str, list[str | None]] = {"group": [], "level": [], "equation": [], "term": []}
    modes, variances = [], []
    for reported, found in zip(mixed.model.reported(theta), group_effects(mixed, "random_effects"), strict=True):
        to_user = reported.to_user * mixed.model.origin_unit(theta).value
        modes.append((to_user @ found.modes).ravel())
        variances.append(between(to_user.T, found.covariance).diagonal().T.ravel())
        for equation, term in reported.effects:
            keys["level"] += map(":".join, found.keys)
            for name, value in (("group", reported.factor.name), ("equation", equation), ("term", term)):
                keys[name] += [value] * len(found.keys)
    estimate, error = np.concatenate(modes), np.sqrt(np.concatenate(variances).clip(0))
    margin = margin_of_error(error, None, level)
    numbers = {"estimate": estimate, "std_error": error, "conf_low": estimate - margin, "conf_high": estimate + margin}
    frame = tidy({**keys, **numbers})
    frame.attrs = {"content": "random effects", "title": "Random effects", "keys": list(keys), "level": level}
    return frame


def for_group(fitted: Fitted[Model], group: Mapping[str, Hashable] | str) -> Fitted[Model]:
    mixed = _mixed(fitted, "for_group")
    model = mixed.model.keeping_groups(mixed, "for_group")
    given = {}
    for name, value in ({} if isinstance(group, str) else group).items():
        if (column := match_name(name, model.group_columns)) is None:
            raise OptionError(
                f"{name!r} has no random effects. The groups are {listing(model.group_columns)}.", "group"
            )
        given[column] = label_of(value)
    model = replace(model, given=given)
    named = list(filter(None, model.given_effects)) if given else []
    for effects in named:
        effects.place_of(given)
    for name in given.keys() - {column for effects in named for column in effects.columns}:
        whole = next(factor.groups for factor in model.factors if name in factor.groups)
        raise OptionError(f"{name!r} names a group only together with the rest of {listing(whole)}.", "group")
    return replace(mixed, model=model)


@over_imputations
def intraclass_estimates(fitted: Fitted[Model]) -> EstimateTable:
    rows = intraclass_correlations(_mixed(fitted, "icc"))
    values, gradients = np.array([row.value for row in rows]), np.array([row.gradient for row in rows])
    keys: dict[str, list[str | None]] = {
        "group": [row.group for row in rows],
        "equation": [row.equation for row in rows],
        "scale": [row.scale for row in rows],
    }
    joint = Linearised(values, gradients, fitted.variance, without_error=values == 0)
    scale, about = IntervalScale(0.0, 1.0, None), {"subjects": ["group"]}
    return EstimateTable(keys, joint, "correlations", "Intraclass correlations", scale, about)


def intraclass_table(fitted: Fitted[Model], level: float) -> pd.DataFrame:
    """A z test of zero would be wrong at that bound."""
    table = intraclass_estimates(fitted)
    numbers = table.numbers(level)
    numbers["statistic"][:] = numbers["p_value"][:] = np.nan
    return table.frame_with(numbers, level)


@sparing_blas
def variance_table(fitted: Fitted[Model]) -> pd.DataFrame:
    mixed = _mixed(fitted, "test_variances")
    if mixed.model.specification.cluster_columns:
        raise OptionError("test_variances compares likelihoods, which is not valid with clusters. Leave out `cluster`.")
    full = Maximum(mixed.estimate.theta, mixed.estimate.value, mixed.estimate.limit)
    found, tests = list(without_each_effect(mixed, "test_variances")), []
    for smaller in found:
        test = untestable(smaller.df, "No maximum was found without this effect.")
        if not np.isnan(smaller.value):
            test = compare_maxima(full, full._replace(value=smaller.value), smaller.df)
        tests.append(on_boundary(test) if np.isfinite(test.statistic) else test)
    labels = {"group": [each.group for each in found], "term": [each.term for each in found]}
    return results_table("Tests of each random effect", labels, tests, "lr")
