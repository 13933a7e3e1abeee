"""Learning the grouping factors from the rows, and refusing those that can show no variance."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from polytome.arrays import Array, Bools
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.encoding import Design, plan_design
from polytome.design.numbering import INTERCEPT
from polytome.design.sample import column_numbers
from polytome.design.schema import Schema
from polytome.design.units import first_varying_row, grouping, require_whole_units, value_in
from polytome.engine.likelihood import Chunk
from polytome.errors import DataError, FormulaError, LimitError, OptionError
from polytome.formula.random_terms import RandomTerm
from polytome.models.gather import Gathered
from polytome.models.mixed.factors import MOST_EFFECTS, Factor, GroupSizes
from polytome.models.mixed.identification import check_identified
from polytome.models.mixed.rows import factor_rows
from polytome.models.mixed.structure import MixedStructure


def learn_factors(
    terms: Sequence[RandomTerm], schema: Schema, gathered: Gathered, directions: int
) -> tuple[Factor, ...]:
    """`schema` knows every variable of the terms."""
    by_groups: dict[frozenset[str], list[RandomTerm]] = {}
    for term in terms:
        by_groups.setdefault(frozenset(term.groups), []).append(term)
    _require_whole_groups(gathered.tables, [same[0].groups for same in by_groups.values()])
    factors = []
    for same in by_groups.values():
        groups, correlated = same[0].groups, tuple(term.correlated for term in same)
        factor = Factor(groups, _design(same, schema, gathered), correlated, directions, _sizes(groups, gathered))
        _check_effects(factor)
        factors.append(factor)
    return tuple(replace(factor, within=_holders(factor, factors, gathered.tables)) for factor in factors)


def _holders(factor: Factor, factors: Sequence[Factor], tables: Chunks[DataTable]) -> tuple[str, ...]:
    """The other factors in which each of its groups lies whole."""

    def is_within(other: Factor, table: DataTable) -> bool:
        groups = grouping(table, *factor.groups)
        return all(first_varying_row(table, name, groups) is None for name in other.groups)

    fewer = [other for other in factors if other is not factor and other.sizes.groups <= factor.sizes.groups]
    return tuple(other.name for other in fewer if all(tables.results(partial(is_within, other))))


def _require_whole_groups(tables: Chunks[DataTable], groupings: list[tuple[str, ...]]) -> None:
    if len(groupings) == 1:
        require_whole_units(tables, groupings[0][0], "groups")
    elif tables.reduce(lambda _: 1) > 1:
        raise OptionError(
            "Random effects of several grouping factors need all rows at once. Load the data into memory or raise "
            "`memory`, or keep one factor: those fits stream and run on Dask."
        )


def _design(terms: Sequence[RandomTerm], whole: Schema, gathered: Gathered) -> Design:
    schema = whole.with_sides([term.side for term in terms])
    every_term = tuple(term.start for term in schema.terms)
    design = plan_design(schema, gathered.tables, gathered.row_counts.used, dense=every_term)
    centres = design.basis.centres.copy()
    for part, term in zip(schema.parts, terms, strict=True):
        # Moving a slope's origin correlates it with the intercept.
        centres[part.features] *= term.correlated
    return Design(schema, replace(design.basis, centres=centres))


def _check_effects(factor: Factor) -> None:
    names = factor.column_names
    if repeated := [name for name in names if names.count(name) > 1]:
        advice = "Write 0 + before the slopes of all its terms but one." if repeated[0] == INTERCEPT else "Remove one."
        raise FormulaError(f"The formula gives {factor.name!r} two random effects of {repeated[0]!r}. {advice}")
    if factor.width > MOST_EFFECTS:
        raise LimitError(
            f"Each group of {factor.name!r} would have {factor.width:,} random effects, and the limit is "
            f"{MOST_EFFECTS}. Use fewer slopes or outcomes. For a factor f, (1 | {factor.name}/f) has two variances."
        )


class _Tally(NamedTuple):
    groups: int
    observations: float
    smallest: float
    largest: float


def _sizes(groups: tuple[str, ...], gathered: Gathered) -> GroupSizes:
    frequencies = gathered.specification.weighting.frequency_column

    def of_table(table: DataTable) -> _Tally:
        weights = column_numbers(table, frequencies) if frequencies else None
        sizes = np.bincount(grouping(table, *groups).codes, weights).astype(float)
        return _Tally(len(sizes), sizes.sum(), sizes.min(initial=np.inf), sizes.max(initial=0.0))

    count, observations, smallest, largest = np.array(list(gathered.tables.results(of_table))).T
    total = int(count.sum())
    return GroupSizes(total, float(smallest.min()), float(observations.sum() / total), float(largest.max()))


def check_groups(model: MixedStructure, gathered: Gathered) -> None:
    """What the sizes of the groups, and the formula, rule out."""
    for factor in model.factors:
        name = factor.name
        if factor.sizes.groups == 1:
            raise DataError(
                f"All rows are in one group of {name!r}, so nothing shows how groups differ. Remove its random "
                "effects from the formula."
            )
        one_each = factor.sizes.largest == 1 and model.count_people(gathered) == gathered.nobs
        if one_each and not model.single_rows_show_effects:
            raise DataError(
                f"Every row has a group of {name!r} to itself, so differences between groups cannot be told from "
                "chance. Name a column that several rows share, or remove the random effects."
            )
        _refuse_fixed_twin(factor, model.schema)
        for cluster in model.specification.cluster_columns:
            gathered.tables.reduce(partial(_refuse_split_groups, factor, cluster, model.outermost))
    for first, second in combinations(model.factors, 2):
        same_groups = first.name in second.within and second.name in first.within
        if same_groups and set(first.column_names) & set(second.column_names):
            raise DataError(
                f"{first.name!r} and {second.name!r} make the same groups, so their variances cannot be told apart. "
                "Remove one of them."
            )


def _refuse_fixed_twin(factor: Factor, schema: Schema) -> None:
    for term in schema.parts[0].terms:
        columns = {each.factor_column or each.column for each in term.variables}
        if term.is_dummy and columns == set(factor.groups) and INTERCEPT in factor.column_names:
            raise FormulaError(
                f"The term {term.name!r} gives each group a coefficient, which leaves nothing for a random intercept. "
                "Remove one of the two."
            )


def _refuse_split_groups(factor: Factor, cluster: str, outermost: Factor | None, table: DataTable) -> None:
    if (row := first_varying_row(table, cluster, grouping(table, *factor.groups))) is not None:
        group = ":".join(value_in(table, name, row) for name in factor.groups)
        advice = "With crossed factors, leave out `cluster`, or use two-way clusters in place of the random effects."
        if outermost is not None:
            advice = f"Use cluster={outermost.groups[0]!r}, or clusters that hold whole groups."
        raise OptionError(
            f"The rows with {factor.name} = {group} lie in several clusters of {cluster!r}, which are then not "
            f"independent. {advice}",
            "cluster",
        )


def check_variation(model: MixedStructure, chunks: Chunks[Chunk]) -> None:
    """Refuse a slope, or an outcome of categories, that is constant within every group, and effects that repeat."""
    single_people = bool(model.family.categories) and not model.outcome.grouped
    for place, factor in enumerate(model.factors):
        outcome_varies, *columns_vary = np.any(list(chunks.results(partial(_variation, place))), axis=0).tolist()
        for name, varies in zip(factor.column_names, columns_vary, strict=True):
            if name != INTERCEPT and not varies:
                raise DataError(
                    f"{name!r} never varies within a group of {factor.name!r}, so no group has a slope of its own. "
                    f"Keep it outside the brackets only, as in (1 | {factor.name})."
                )
        check_identified(place, factor, chunks)
        if single_people and not outcome_varies:
            raise DataError(
                f"{model.outcome.name!r} never varies within a group of {factor.name!r}, so the variance between "
                "groups would be infinite. Fit one row for each group, with no random effects."
            )


def _variation(place: int, chunk: Chunk) -> Bools:
    """Whether the outcome, and then each of a factor's columns, varies within some group."""
    codes, groups, columns = factor_rows(chunk)[place]
    example = np.zeros(groups, np.intp)
    example[codes] = np.arange(len(codes))
    examples = example[codes]

    def varies(values: Array) -> bool:
        return bool((values != values[..., examples]).any())

    return np.array([varies(values) for values in (chunk.y, *columns)])
