"""The absorbed effects themselves, which are recovered from a fit's rows when they are first needed."""

from functools import partial

import numpy as np
import pandas as pd

from polytome.arrays import Floats, Ints
from polytome.data.columns import Categorical, DataTable, label_of
from polytome.data.text_columns import text_column
from polytome.design.relations import distances
from polytome.engine.likelihood import Chunk
from polytome.errors import OptionError
from polytome.linalg.forms import general_position
from polytome.models.fitted import Fitted, once_per_fit
from polytome.models.fixed_effects.absorbed.projection import Projection
from polytome.models.fixed_effects.absorbed.rank import NULL, components
from polytome.models.fixed_effects.absorbed.rows import predictor, rows_of
from polytome.models.fixed_effects.absorbed.structure import AbsorbedStructure, Levels
from polytome.models.fixed_effects.groups import Factor, Groups, factor_name, numbered

# Effects are solved as far as rounding allows, since they are reported one by one.
_FULLY = 1e-12


def level_labels(table: DataTable, factor: Factor, groups: Groups) -> tuple[tuple[str, ...], ...]:
    """For each of the factor's columns, every level's value."""
    rows, labels = groups.representatives(), []
    for name in factor:
        column = table[name].take(rows)
        if isinstance(column, Categorical):
            labels.append(tuple(column.labels[code] for code in column.codes.tolist()))
        else:
            labels.append(tuple(map(label_of, column.values.tolist())))
    return tuple(labels)


@once_per_fit
def levels_of(fitted: Fitted[AbsorbedStructure]) -> tuple[Levels, ...]:
    """Each factor's effects: those of the fitted predictors, less those of the terms and the offset."""
    model, theta = fitted.model, fitted.estimate.theta
    if model.saved_levels is not None:
        return model.saved_levels
    if fitted.sample is None:
        fitted.require_one_data_set("absorbed effects")
        raise OptionError(
            "This model file holds no groups, so the absorbed effects are unknown. Load it with data=, or save the "
            "fit with groups=True.",
            "groups",
        )
    wholes = fitted.sample.chunks.results(partial(_of_predictors, theta))
    parts = fitted.sample.tables.results(partial(_of_terms, model, theta))
    pieces = []
    for whole, part in zip(wholes, parts, strict=True):
        own = [own._replace(effects=total - own.effects) for total, own in zip(whole, part, strict=True)]
        pieces.append(own)
    return tuple(map(_joined, zip(*pieces, strict=True)))


def _joined(pieces: tuple[Levels, ...]) -> Levels:
    by_column = zip(*(piece.labels for piece in pieces), strict=True)
    return Levels(
        tuple(tuple(label for part in parts for label in part) for parts in by_column),
        np.concatenate([piece.effects for piece in pieces]),
        np.hstack([piece.freedom for piece in pieces]),
    )


def _of_predictors(theta: Floats, chunk: Chunk) -> list[Floats]:
    dummies = rows_of(chunk).dummies
    return _effects(Projection(dummies, None), predictor(chunk, theta))


def _of_terms(model: AbsorbedStructure, theta: Floats, table: DataTable) -> list[Levels]:
    dummies = model.dummies(table)
    projection = Projection(dummies, None)
    effects, freedom = _effects(projection, known_part(model, theta, table)), projection.null_directions(2)
    if model.design.basis.within_groups is not None:
        freedom[0] += np.concatenate(_effects(projection, absorbed_part(model, table)))
    return [
        Levels(level_labels(table, factor, groups), own, freedom[:, span])
        for factor, groups, own, span in zip(model.factors, dummies.factors, effects, dummies.spans, strict=True)
    ]


def known_part(model: AbsorbedStructure, theta: Floats, table: DataTable) -> Floats:
    """Each row's linear predictor without its effects."""
    eta = theta[: len(model.features)] @ model.design.encode(table).columns(model.features)
    return eta if (offset := model.plain.offset(table)) is None else eta + offset


def absorbed_part(model: AbsorbedStructure, table: DataTable) -> Floats:
    """A blend of the columns that the effects explain. The effects can take over any multiple of it."""
    if (relations := model.design.basis.within_groups) is None:
        return np.zeros(table.rows)
    apart = distances(relations, model.design.encode(table))
    return general_position(len(apart)) @ apart


def _effects(projection: Projection, values: Floats) -> list[Floats]:
    """Within each set of linked levels, every factor but the first averages zero over the rows."""
    dummies = projection.dummies
    mean = values.sum() / max(len(values), 1)
    centred = values - mean
    effects = projection.effects(dummies.sums([centred]), np.array([centred @ centred]), _FULLY)[0]
    first, *others = dummies.spans
    effects[first] += mean
    sets = components(dummies)
    for groups, span in zip(dummies.factors[1:], others, strict=True):
        rows = groups.sums()
        means = np.bincount(sets[span], rows * effects[span]) / np.bincount(sets[span], rows)
        effects[span] -= means[sets[span]]
        effects[first] += means[sets[first]]
    return [effects[span] for span in dummies.spans]


def refuse_under_separation(model: AbsorbedStructure, what: str) -> None:
    if model.separated:
        raise OptionError(
            f"The outcome is separated, so some absorbed effects are infinite, and {what} not determined. Leave out "
            "the rows or terms that the fit's note names, and fit again."
        )


def effects_frame(fitted: Fitted[AbsorbedStructure]) -> pd.DataFrame:
    model = fitted.model
    refuse_under_separation(model, "the others are")
    # The internal features are centred, and the first factor takes the constant that this leaves.
    constant = model.design.to_user(sparse=False)[0, model.features] @ fitted.estimate.theta[: len(model.features)]
    # The first direction may also hold `absorbed_part`.
    linking = slice(None) if model.design.basis.within_groups is None else slice(1, None)
    frames = []
    for place, (factor, levels) in enumerate(zip(model.factors, levels_of(fitted), strict=True)):
        labels = [":".join(values) for values in zip(*levels.labels, strict=True)]
        columns = {
            "factor": text_column([factor_name(factor)] * len(labels)),
            "level": text_column(labels),
            "estimate": levels.effects + (0.0 if place else constant),
            "connected_set": _connected_sets(levels.freedom[linking]),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def _connected_sets(freedom: Floats) -> Ints:
    """Two levels can be compared just if nothing can move one without the other. The largest set is number 1."""
    codes = np.zeros(freedom.shape[1], np.intp)
    for moves in freedom:
        order = np.lexsort((moves, codes))
        breaks = (np.diff(moves[order]) > NULL / 10) | (np.diff(codes[order]) != 0)
        codes[order] = np.append(0, np.cumsum(breaks))
    sets = numbered(pd.factorize(codes)[0])
    return 1 + np.argsort(np.argsort(-sets.sums(), kind="stable"))[sets.codes]
