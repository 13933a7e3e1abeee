"""The rows that an average is taken over, with their weights and groups."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks, InMemory
from polytome.chunks.quantiles import Weighted, quantiles, quantiles_of_shares, value_range
from polytome.data.columns import Categorical, DataTable, Numeric
from polytome.data.names import match_name
from polytome.design.sample import checked_amounts, column_numbers, kept
from polytome.errors import DataError, LimitError, OptionError
from polytome.inference.effects.survey_rows import SurveyRows, survey_rows
from polytome.inference.effects.variables import (
    factor_levels,
    found_levels,
    outcome_columns,
    predictor_columns,
    prepared,
    term_columns,
)
from polytome.models.base import Model
from polytome.models.fitted import Fitted, once_per_fit
from polytome.models.prediction.base import Predictor
from polytome.models.prediction.means import codes_of
from polytome.models.prediction.rows import Rows, joint_codes
from polytome.readers.load import load_chunks

MOST_GROUPS = 10_000


@dataclass(frozen=True)
class Population:
    chunks: Chunks[Rows]
    by: tuple[str, ...] = ()
    groups: Sequence[tuple[str, ...]] = ((),)
    """Each group's label in each column of `by`."""
    at_means: bool = False
    survey: SurveyRows | None = None
    """Where the rows are a survey's own, whose sampling adds to the error of an average."""

    @property
    def tables(self) -> Chunks[DataTable]:
        return self.chunks.view(lambda rows: rows.table)

    def moments(self, name: str) -> tuple[float, float]:
        """A column's mean and standard deviation over all groups."""
        return _pooled(np.array(list(self.chunks.results(partial(_moments, name)))))

    def quantiles(self, name: str, shares: Sequence[float], counted: bool) -> Floats:
        """A column's quantiles over all groups. `counted` says that the weights are numbers of people."""
        values = self.chunks.view(lambda rows: Weighted(column_numbers(rows.table, name), rows.weights))
        find = quantiles if counted else quantiles_of_shares
        return find(values, np.array(shares), *value_range(values))

    def spreads(self, names: Sequence[str]) -> dict[str, float]:
        """The standard deviations of these columns over all groups, from one pass."""
        by_chunk = np.array(list(self.chunks.results(lambda rows: [_moments(name, rows) for name in names])))
        return {name: _pooled(by_chunk[:, place])[1] for place, name in enumerate(names)}

    def collapsed(self, names: Sequence[str]) -> "Population":
        """Where these columns are all categories, one row for each pattern of them."""
        return replace(self, chunks=self.chunks.view(partial(_collapsed, names, len(self.groups))))


def _collapsed(names: Sequence[str], groups: int, rows: Rows) -> Rows:
    columns = [column for name in names if isinstance(column := rows.table[name], Categorical)]
    sizes = [len(column.labels) for column in columns]
    if len(columns) < len(names) or 2 * groups * prod(sizes) > rows.table.rows:
        return rows
    keys = joint_codes([column.codes for column in columns], sizes, rows.table.rows)
    if rows.groups is not None:
        keys = keys * groups + rows.groups
    weights = np.bincount(keys, rows.weights).astype(float, copy=False)
    examples = np.zeros(len(weights), np.intp)
    examples[keys[::-1]] = np.arange(len(keys))[::-1]
    examples = examples[weights > 0]
    return replace(rows.take(examples), weights=weights[weights > 0])


def _size_columns(model: Model) -> list[str]:
    """The columns that say how many people a grouped row holds."""
    if len(model.outcome.variables) > 1:
        return outcome_columns(model)
    return [model.specification.trials] if model.specification.trials else []


def _weighted(model: Model, weight_unit: float, table: DataTable) -> Rows:
    name, sizes = model.specification.weights, _size_columns(model)
    weights: Floats = np.broadcast_to(1.0, table.rows)
    if name and name in table.columns:
        weights = np.asarray(checked_amounts(table, name, "weights", None, whole=False)) / weight_unit
    if sizes and set(sizes) <= table.columns.keys():
        if len(model.outcome.variables) > 1:
            weights = weights * model.outcome.encode(table, model.schema.states).sum(axis=0)
        else:
            weights = weights * np.asarray(checked_amounts(table, sizes[0], "trials", None, whole=True))
    elif isinstance(model.outcome.trials, int | float):
        weights = weights * model.outcome.trials
    rows = Rows(table, np.ascontiguousarray(weights))
    return rows if rows.weights.all() else rows.take(np.flatnonzero(weights))


def _moments(name: str, rows: Rows) -> Floats:
    """The number of people, the column's mean, and its sum of squares about that."""
    values, people = column_numbers(rows.table, name), rows.weights.sum()
    mean = rows.weights @ values / (people or 1.0)
    return np.array([people, mean, rows.weights @ (values - mean) ** 2])


def _pooled(moments: Floats) -> tuple[float, float]:
    """The mean and standard deviation, from each chunk's `_moments`."""
    sizes, means, squares = moments.T
    people, mean = sizes.sum(), float(np.average(means, weights=sizes))
    spread = np.sqrt((squares.sum() + sizes @ (means - mean) ** 2) / (people - 1)) if people > 1 else np.nan
    return mean, float(spread)


def population(
    fitted: Fitted[Model], predictor: Predictor, data: object, by: Sequence[str] = (), fixed: Collection[str] = ()
) -> Population:
    """The rows used in the fit, or the predictable rows of `data`. Columns in `fixed` need not be there."""
    model = fitted.model
    free = [name for name in predictor_columns(model) if name not in fixed]
    one_row_will_do = not by and predictor.unit(model.selection.columns) is None
    if data is None and not free and one_row_will_do:
        return Population(InMemory([Rows(DataTable({}, 1), np.ones(1))]))
    by = tuple(dict.fromkeys(match_name(name, model.selection.columns) or name for name in by))
    for name in set(by).intersection(model.specification.replicate_columns):
        raise OptionError(f"by names {name!r}, which is a replicate weight. Group by another column.", "by")
    survey = survey_rows(fitted, data, by)
    needed: Sequence[str] = ()
    if survey is not None and data is not None:
        tables = survey.tables
        needed = [*free, *by, *_amount_columns(model)]
    elif data is not None:
        tables = _new_tables(model, predictor, data, free, by)
    elif fitted.sample is None:
        advice = f", or set {', '.join(map(repr, free))} in `at`" if one_row_will_do else ""
        raise OptionError(f"A loaded model holds no rows to average over. Give data={advice}.")
    else:
        for name in set(by).difference(model.selection.columns):
            raise OptionError(
                f"by names {name!r}, a column that the fit did not load. Pass the data too, as data=.", "by"
            )
        tables = fitted.sample.tables
        needed = by
    rows_of = partial(_weighted_if_complete, model, fitted.weight_unit, predictor, needed)
    chunks = tables.view(rows_of)
    if (data is not None or by) and not chunks.reduce(lambda rows: rows.table.rows):
        raise DataError("No row is complete and has a weight above zero, so there is nothing to average over.")
    whole = Population(chunks, by, survey=None if survey is None else replace(survey, rows_of=rows_of))
    return _grouped(whole, factor_levels(model)) if by else whole


def new_rows(fitted: Fitted[Model], predictor: Predictor, data: object, columns: Sequence[str]) -> Chunks[Rows]:
    """The predictable rows of `data` that are complete in these columns, with their weights."""
    tables = _new_tables(fitted.model, predictor, data, columns, ())
    return tables.view(partial(_weighted, fitted.model, fitted.weight_unit))


def _weighted_if_complete(
    model: Model, weight_unit: float, predictor: Predictor, needed: Sequence[str], table: DataTable
) -> Rows:
    return _weighted(model, weight_unit, kept(table, predictor.predictable(table, needed)) if needed else table)


def _amount_columns(model: Model) -> list[str]:
    return [*filter(None, [model.specification.weights]), *_size_columns(model)]


def _new_tables(
    model: Model, predictor: Predictor, data: object, free: Sequence[str], by: Sequence[str]
) -> Chunks[DataTable]:
    source = model.selection.new_source(data)
    amounts = _amount_columns(model)
    names = list(dict.fromkeys([*free, *by, *(name for name in amounts if match_name(name, source.names))]))
    columns = list(dict.fromkeys([*predictor.identifiers(source.names), *names]))
    raw = load_chunks(source, columns, together=predictor.unit(source.names))
    predictor.require_whole_units(raw, source.names)

    def prepare(table: DataTable) -> DataTable:
        table = prepared(model, table, set(by).difference(free))
        return kept(table, predictor.predictable(table, names))

    return raw.map(prepare)


@once_per_fit
def fitted_spreads(fitted: Fitted[Model]) -> Mapping[str, float]:
    """The standard deviation, in the rows fitted, of each predictor that has numbers and is no factor."""
    spreads = list(map(_own_spreads, fitted.completions))
    return {name: sum(own[name] for own in spreads) / len(spreads) for name in spreads[0]}


def _own_spreads(fitted: Fitted[Model]) -> Mapping[str, float]:
    if fitted.sample is None:
        return fitted.summaries.spreads
    empty = next(fitted.sample.tables.results(lambda table: table.take(np.zeros(0, np.intp))))
    factors = factor_levels(fitted.model)
    columns = {name: empty[name] for name in term_columns(fitted.model) if name not in factors}
    names = [name for name, column in columns.items() if isinstance(column, Numeric) or column.numbers]
    rows = fitted.sample.tables.view(partial(_weighted, fitted.model, fitted.weight_unit))
    return Population(rows).spreads(names) if names else {}


def counts_people(fitted: Fitted[Model]) -> bool:
    """Whether each row stands for a whole number of people, so that quantiles are those of the rows repeated."""
    return fitted.weighting.column is None or fitted.weighting.by_frequency


def fitted_quartiles(fitted: Fitted[Model], name: str) -> Floats:
    """A column's first and third, in the rows fitted."""
    rows = fitted.rows("change='iqr'").tables.view(partial(_weighted, fitted.model, fitted.weight_unit))
    return Population(rows).quantiles(name, [0.25, 0.75], counts_people(fitted))


def _grouped(whole: Population, model_levels: Mapping[str, Sequence[str]]) -> Population:
    by, levels = whole.by, []
    for name in by:
        found = found_levels(name, whole.tables)
        order = model_levels.get(name, ())
        levels.append(found.in_order(name, order if found.present <= set(order) else None))
    sizes = [len(labels) for labels in levels]

    def keys(rows: Rows) -> Ints:
        codes = [codes_of(rows.table, name, labels) for name, labels in zip(by, levels, strict=True)]
        return joint_codes(codes, sizes, rows.table.rows)

    present = whole.chunks.reduce(lambda rows: np.unique(keys(rows)), np.union1d) if prod(sizes) < 2**62 else None
    if present is None or len(present) > MOST_GROUPS:
        raise LimitError(f"by makes over {MOST_GROUPS:,} groups, which is the limit. Use fewer or coarser columns.")
    labels = [
        [names[code] for code in codes] for names, codes in zip(levels, np.unravel_index(present, sizes), strict=True)
    ]

    def with_groups(rows: Rows) -> Rows:
        return replace(rows, groups=np.searchsorted(present, keys(rows)), group_count=len(present))

    survey = None if whole.survey is None else whole.survey.then(with_groups)
    return Population(whole.chunks.view(with_groups), by, list(zip(*labels, strict=True)), survey=survey)
