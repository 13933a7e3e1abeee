"""Averages over rows, with their joint variance. Every averaged prediction, effect and share is computed here.

The rows are taken as fixed, unless they are a survey's: its averages estimate those of a population.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.progress import show, showing_progress
from polytome.data.columns import DataTable, ReplicateWeights
from polytome.design.sample import column_numbers, complete_rows, kept
from polytome.design.survey import Survey
from polytome.design.units import grouping
from polytome.engine.likelihood import Reweighting
from polytome.engine.variance.refits import Refits
from polytome.engine.variance.replicates.refitting import batch_size
from polytome.engine.variance.replicates.schemes import Scheme
from polytome.engine.variance.totals import Values
from polytome.errors import listing, warn
from polytome.inference.effects.averaging import Averaging
from polytome.inference.effects.scenarios import Setting, check_size, in_each_scenario
from polytome.inference.effects.survey_rows import SurveyRows, fitted_among
from polytome.inference.estimates.joint import Joint, Linearised
from polytome.inference.estimates.sampled import MOST_COVARYING, ByInfluence, ByReplicates
from polytome.models.base import Model
from polytome.models.fitted import Estimate
from polytome.models.influence import influence_values, totals_of
from polytome.models.prediction.base import EffectSums, Predictor
from polytome.models.prediction.rows import Rows
from polytome.models.replicates import bootstrap_refits, refits_with_rows, scheme_for

_MOST_NAMED = 4


def averaged(*parts: Averaging) -> Joint:
    """The means of all the parts, one after another. Ratios and differences are functions of the result."""
    fitted, survey = parts[0].plan.fitted, parts[0].plan.population.survey
    spec = fitted.model.specification
    means = [part.means() for part in parts]
    # A prediction may have parameters beyond the fit's, such as the errors of a given group's effects.
    predictor = parts[0].plan.predictor
    widened = replace(fitted, estimate=predictor.estimate, variance=predictor.variance)
    fixed = Linearised.of_averages(widened, means[0] if len(means) == 1 else np.concatenate(means))
    if survey is None:
        refits = fitted.variance.refits
        return fixed if spec.replication is None or refits is None else _replicated(parts, fixed, refits, None)
    if spec.replication is not None or spec.resamples:
        return _replicated(parts, fixed, refits_with_rows(survey.fitted), survey)
    return _linearised(influence_on(parts, means), fixed, survey)


def in_each_replicate(*parts: Averaging) -> Joint:
    """As `averaged`, from a bootstrap's estimates, with the rows fixed."""
    fitted = parts[0].plan.fitted
    fixed = Linearised.of_averages(fitted, np.concatenate([part.means() for part in parts]))
    return _replicated(parts, fixed, bootstrap_refits(fitted), None)


def _placed(model: Model, table: DataTable) -> DataTable:
    """The rows whose place in the design is known, as that of every fitted row is."""
    spec = model.specification
    return kept(table, complete_rows(table, list(filter(None, (spec.cluster, spec.strata, model.unit))))[0])


# By linearisation


def influence_on(parts: Sequence[Averaging], means: Sequence[Floats]) -> Values:
    """A function from some of the fit's rows to their influence (means, rows) on the means of all the parts.

    A survey's row moves a mean directly, and through the estimates. The two are added before they are squared.
    """
    fitted, survey = parts[0].plan.fitted, parts[0].plan.population.survey
    gradients = np.nan_to_num(np.concatenate(means)[:, 1:], posinf=0.0, neginf=0.0)
    if survey is None:
        return influence_values(fitted, gradients)
    direct = [_DirectInfluence.of(part, own[:, 0], survey) for part, own in zip(parts, means, strict=True)]
    return partial(_influence, direct, influence_values(survey.fitted, gradients))


def _linearised(influence: Values, fixed: Linearised, survey: SurveyRows) -> Joint:
    totals, count = totals_of(survey.fitted), len(fixed.at_estimate)
    spread = totals.covariance if count <= MOST_COVARYING else totals.variances
    tables = survey.tables.view(partial(_placed, survey.fitted.model))
    with np.errstate(all="ignore"):
        return ByInfluence.of(fixed, spread(tables, influence, count))


def _influence(direct: Sequence[Values], through_estimates: Values, table: DataTable) -> Floats:
    values = np.concatenate([part(table) for part in direct])
    if (fitted := fitted_among(table)) is None:
        return values + through_estimates(table)
    if fitted.any():
        values[:, fitted] += through_estimates(kept(table, fitted))
    return values


@dataclass(frozen=True)
class _DirectInfluence:
    """Each row's weighted distance from its group's mean, over the group's weight. It holds no rows."""

    predictor: Predictor
    sums: Callable[[Predictor], EffectSums]
    settings: Sequence[Sequence[Setting]]
    rows_of: Callable[[DataTable], Rows]
    unit: str | None
    means: Floats
    """(scenarios, groups, quantities)"""
    people: Floats
    """(groups,)"""

    @classmethod
    def of(cls, part: Averaging, means: Floats, survey: SurveyRows) -> "_DirectInfluence":
        plan = part.plan
        by_cell = means.reshape(len(plan.grid), len(plan.population.groups), -1)
        unit = plan.fitted.model.unit
        return cls(plan.predictor, part.sums, plan.settings, survey.rows_of, unit, by_cell, plan.people())

    def __call__(self, table: DataTable) -> Floats:
        values = np.zeros((*self.means.shape, table.rows))
        # Positions then say which of these rows are averaged over.
        rows = self.rows_of(replace(table, positions=None))
        if rows.table.rows:
            groups = np.zeros(rows.table.rows, np.intp) if rows.groups is None else rows.groups
            codes, first = self._observations(rows, groups)
            each = replace(rows, groups=codes, group_count=len(first))
            people, sums = self.predictor.small_group_totals(each, self._in_each_scenario)
            by_observation = np.moveaxis(sums.reshape(len(self.settings), -1, len(first)), -1, 0)
            own = groups[first]
            distances = by_observation - people[:, None, None] * self.means[:, own].swapaxes(0, 1)
            places = first if rows.table.positions is None else rows.table.positions[first]
            values[:, own, :, places] = distances / self.people[own, None, None]
        return values.reshape(-1, table.rows)

    def _in_each_scenario(self, predictor: Predictor) -> Callable[[Rows], Floats]:
        return partial(in_each_scenario, predictor, self.settings, self.sums(predictor).of_rows)

    def _observations(self, rows: Rows, groups: Ints) -> tuple[Ints, Ints]:
        """Each row's observation, and each observation's first row. One that lies in several groups is split."""
        if self.predictor.unit(list(rows.table.columns)) is None:
            return np.arange(len(groups)), np.arange(len(groups))
        codes = pd.factorize(grouping(rows.table, self.unit).codes * rows.group_count + groups)[0]
        return codes, np.unique(codes, return_index=True)[1]


# By replicates


class _Weighted(NamedTuple):
    """Rows to average over, with what their weights in a replicate depend on."""

    rows: Rows
    weights: Floats
    units: Ints | None
    replicates: ReplicateWeights | None

    def under(self, replicate: Reweighting) -> Rows:
        factors = replicate.of(self)[0] / self.weights
        rows = replace(self.rows, weights=self.rows.weights * factors)
        return rows if factors.all() else rows.take(np.flatnonzero(factors))


def _weighted(column: str | None, weight_unit: float, survey: Survey | None, rows: Rows) -> _Weighted:
    weights = column_numbers(rows.table, column) / weight_unit if column else np.ones(rows.table.rows)
    return _Weighted(rows, weights, None if survey is None else survey.codes(rows.table), rows.table.replicates)


def _reweighted_rows(survey: SurveyRows, scheme: Scheme) -> Iterator[Chunks[Rows]]:
    """The rows to average over, with the weights of each replicate in turn."""
    fitted = survey.fitted
    placing = partial(_weighted, fitted.weighting.column, fitted.weight_unit, fitted.rows("an average").survey)
    weighted = survey.tables.view(survey.rows_of).map(placing)
    for _, weights in scheme.batches(batch_size(fitted.rank)):
        for place in range(len(weights)):
            yield weighted.view(partial(_Weighted.under, replicate=weights.take(slice(place, place + 1))))


@showing_progress()
def _replicated(parts: Sequence[Averaging], fixed: Linearised, refits: Refits, survey: SurveyRows | None) -> Joint:
    """Each replicate's averages, from its own estimates and, over a survey's rows, with its own weights."""
    fitted = parts[0].plan.fitted if survey is None else survey.fitted
    scheme, count = scheme_for(fitted), len(fixed.at_estimate)
    check_size(count, len(scheme.scales))
    values = np.full((len(scheme.scales), count), np.nan)
    each_ones_rows = repeat(None, len(values)) if survey is None else _reweighted_rows(survey, scheme)
    for replicate, rows in enumerate(each_ones_rows):
        show(f"Averages in replicate {replicate + 1:,} of {len(values):,}")
        limit = refits.limits.get(replicate, fitted.estimate.limit)
        estimate = replace(fitted.estimate, theta=refits.thetas[replicate], limit=limit)
        values[replicate] = _means_at(parts, estimate, rows)
    lacking = np.flatnonzero((~np.isfinite(values) & np.isfinite(fixed.values)).any(axis=1) & refits.found)
    if len(lacking):
        warn(
            f"Some averages have no error, since they have no value in {len(lacking):,} of the {len(values):,} "
            f"replicates ({listing(map(scheme.name, lacking.tolist()), _MOST_NAMED)}): a group or level has no rows "
            "there. Merge it with another."
        )
    return ByReplicates(fixed, values[refits.found], refits.variance_scales(scheme.scales), bool(refits.found.all()))


def _means_at(parts: Sequence[Averaging], estimate: Estimate, rows: Chunks[Rows] | None) -> Floats | float:
    """NaN if the replicate has no estimate or no rows. Without `rows`, the parts keep their own."""
    if np.isnan(estimate.theta).any():
        return np.nan
    if rows is not None:
        rows = rows.map(lambda own: own) if rows.in_memory else rows
        if not rows.reduce(lambda own: own.table.rows):
            return np.nan
    means = []
    for plan, sums in parts:
        population = plan.population if rows is None else replace(plan.population, chunks=rows)
        there = replace(plan, predictor=plan.predictor.at_estimate(estimate), population=population)
        means.append(Averaging(there, sums).means())
    return Linearised.of_averages(replace(parts[0].plan.fitted, estimate=estimate), np.concatenate(means)).values
