"""Finding each group's likeliest effects from a fit's rows."""

from functools import partial

import numpy as np

from polytome.arrays import Floats
from polytome.data.columns import DataTable
from polytome.design.units import grouping
from polytome.engine.likelihood import Chunk
from polytome.engine.separation.cone import Limit
from polytome.engine.separation.detect import with_divergence
from polytome.errors import OptionError
from polytome.models.fitted import Fitted, sparing_blas
from polytome.models.mixed.groups import GroupEffects, Key, group_keys, sort_values
from polytome.models.mixed.likelihoods.base import MixedLikelihood
from polytome.models.mixed.structure import MixedStructure

# In standard errors. The modes are exact to far less, and are nearly linear over far more.
_STEP = 1e-3


@sparing_blas
def group_effects(fitted: Fitted[MixedStructure], purpose: str, with_slopes: bool = False) -> tuple[GroupEffects, ...]:
    """For each factor, in the order of its groups' labels."""
    model = fitted.model
    if model.known_groups is not None:
        return model.known_groups
    fitted.require_one_data_set(purpose)
    if fitted.sample is None:
        raise OptionError(
            f"A model file holds no groups unless it was saved with groups=True, and {purpose} needs them. Load it "
            "with data=.",
            "groups",
        )
    steps = _STEP * np.sqrt(fitted.variance.covariance.diagonal()) if with_slopes else None
    of_chunk = partial(_modes, model.likelihood, fitted.estimate.theta, fitted.estimate.limit, steps)
    by_chunk = list(fitted.sample.compact.results(of_chunk))
    found = []
    for place, factor in enumerate(model.factors):
        named = [group for groups in fitted.sample.tables.results(partial(_names, factor.groups)) for group in groups]
        order = sorted(range(len(named)), key=named.__getitem__)
        arrays = zip(*(factors[place] for factors in by_chunk), strict=True)
        parts = [np.concatenate(pieces, axis=-1)[..., order] for pieces in arrays]
        found.append(GroupEffects(factor.groups, [named[group][1] for group in order], *parts))
    return tuple(found)


def _names(columns: tuple[str, ...], table: DataTable) -> list[tuple[tuple[float | str, ...], Key]]:
    """By code, each group's place in the order, and its labels."""
    first = grouping(table, *columns).first
    return list(zip(sort_values(table, columns, first), group_keys(table, columns, first), strict=True))


def _modes(
    likelihood: MixedLikelihood, theta: Floats, limit: Limit | None, steps: Floats | None, chunk: Chunk
) -> list[tuple[Floats, ...]]:
    """For each factor the modes, their covariances and, with `steps`, their slopes."""
    if limit is not None:
        chunk = with_divergence(likelihood, theta, limit, chunk)
    modes = likelihood.modes(theta, chunk)
    if steps is None:
        return [tuple(each) for each in modes]
    slopes = [np.zeros((len(each.effects), len(theta), each.effects.shape[1])) for each in modes]
    for parameter in np.flatnonzero(steps > 0):
        moved = theta.copy()
        moved[parameter] += steps[parameter]
        for own, here, there in zip(slopes, modes, likelihood.modes(moved, chunk), strict=True):
            own[:, parameter] = (there.effects - here.effects) / steps[parameter]
    return [(*each, own) for each, own in zip(modes, slopes, strict=True)]
