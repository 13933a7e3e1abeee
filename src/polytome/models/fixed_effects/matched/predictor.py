"""Each row's probability of being an event, given how many events its set has."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.data.names import match_name
from polytome.design.sample import complete_rows, kept
from polytome.design.units import require_whole_units
from polytome.engine.separation.programs import ZERO
from polytome.errors import OptionError
from polytome.families.residuals import ResidualKind, standardised
from polytome.models.fixed_effects.groups import Groups, groups_of
from polytome.models.fixed_effects.matched.recursion import Walk
from polytome.models.fixed_effects.matched.sets import Sets, grids
from polytome.models.fixed_effects.matched.structure import MatchedStructure
from polytome.models.prediction.base import Predictions, Predictor, Purpose
from polytome.models.prediction.changes import Change
from polytome.models.prediction.means import MeanColumn
from polytome.models.prediction.rows import Rows

# Log odds that differ by this much are certainties, to the last digit.
_CERTAIN = 50.0


@dataclass(frozen=True)
class MatchedPredictions(Predictions):
    model: MatchedStructure

    def residuals(self, kind: ResidualKind, uniform: Floats) -> Floats:
        if kind not in ("response", "pearson"):
            raise OptionError(
                f"The rows of a matched set are not independent, so they have no {kind} residuals. Use "
                "kind='response' or 'pearson'.",
                "kind",
            )
        gaps = self.model.events(self.table) - self.values
        return gaps if kind == "response" else standardised(gaps, self.values * (1 - self.values))


@dataclass(frozen=True)
class MatchedPredictor(Predictor):
    """A set whose outcomes are not given has one event, as in a choice among its rows."""

    model: MatchedStructure

    def identifiers(self, available: Sequence[str]) -> list[str]:
        outcome = self.model.outcome.columns
        return [self.model.group, *(outcome if all(match_name(name, available) for name in outcome) else [])]

    def unit(self, available: Sequence[str]) -> str:
        return self.model.group

    def require_whole_units(self, tables: Chunks[DataTable], available: Sequence[str]) -> None:
        require_whole_units(tables, self.model.group, "matched sets")

    def predictable(self, table: DataTable, needed: Sequence[str]) -> Bools:
        """As in the fit, a row without its outcome is left out, unless no row of its set has one."""
        keep = _complete(table, [*needed, self.model.group])
        rows = kept(table, keep)
        sets, observed = groups_of(rows, (self.model.group,)), self._observed(rows)
        keep[keep] = observed | (sets.sums(observed) == 0)[sets.codes]
        return keep

    def _observed(self, table: DataTable) -> Bools:
        outcome = self.model.outcome.columns
        return _complete(table, outcome) if set(outcome) <= set(table.columns) else np.zeros(table.rows, bool)

    def block_rows(self, purpose: Purpose) -> int:
        """All, since a cut could part a set."""
        return sys.maxsize

    def predict(self, table: DataTable) -> MatchedPredictions:
        return MatchedPredictions(table, self._chances(table, jacobian=False)[0], self.model)

    def with_jacobian(self, table: DataTable) -> tuple[Floats, Floats]:
        return self._chances(table, jacobian=True)

    def _chances(self, table: DataTable, jacobian: bool) -> tuple[Floats, Floats]:
        sets, x = groups_of(table, (self.model.group,)), self.model.columns(table)
        events, eta = self._events(table, sets), self._predictors(table, x)
        x = x if jacobian else x[:0]
        # A set with one outcome only is certain.
        values, slopes = events.astype(float), np.zeros(x.shape)
        for grid in grids(sets, events, len(x)):
            piece, rows = Sets.laid_out(x, eta, grid), grid.rows[grid.present]
            walk = Walk(piece.offset, piece.rises)
            chances, later = walk.expectations(piece.x)
            values[rows] += (grid.signs * chances)[grid.present]
            if jacobian:
                # The derivative of a chance is the covariance of that switch with the sum of x over all switches.
                earlier = walk.reversed().expectations(piece.x[:, ::-1])[1][:, ::-1]
                means = (piece.x * chances).sum(axis=1, keepdims=True)
                slopes[:, rows] = (grid.signs * (earlier + later + chances * (piece.x - means)))[:, grid.present]
        return values.clip(0, 1)[None], slopes[None]

    def _events(self, table: DataTable, sets: Groups) -> Bools:
        """Only their number in each set matters."""
        events, observed = np.zeros(table.rows, bool), self._observed(table)
        events[sets.representatives()] = True
        if observed.any():
            events[observed] = self.model.events(kept(table, observed))
        return events

    def _predictors(self, table: DataTable, x: Floats) -> Floats:
        """Under separation, rows that run off faster than others are set beyond their reach."""
        eta, offset, limit = self.estimate.theta @ x, self.model.offset(table), self.estimate.limit
        if offset is not None:
            eta += offset
        if limit is None:
            return eta
        if not self.own_rows and (len(limit.interior) > 1 or limit.undetermined is not None):
            raise OptionError(
                "The outcome is separated in a way that does not settle the order of new rows. Leave out `data`, or "
                "remove the terms that have no finite estimate."
            )
        speeds = limit.direction @ x
        order = np.argsort(speeds)
        tiers: Ints = np.zeros(len(eta), np.intp)
        tiers[order[1:]] = np.cumsum(np.diff(speeds[order]) > ZERO)
        return eta + tiers * (np.ptp(eta) + _CERTAIN)

    # A set's probabilities add up to its number of events, whatever the predictors are.

    def sums(self, rows: Rows) -> NoReturn:
        raise _no_averages()

    def means(self, chunks: Chunks[Rows], columns: Sequence[MeanColumn]) -> NoReturn:
        raise _no_averages()

    def effect_sums(self, changes: Sequence[Change], example: Callable[[], Rows]) -> NoReturn:
        raise _no_averages()


def _complete(table: DataTable, names: Sequence[str]) -> Bools:
    keep = complete_rows(table, names)[0]
    return np.ones(table.rows, bool) if keep is None else keep


def _no_averages() -> OptionError:
    return OptionError(
        "A conditional logit does not estimate each matched set's own risk, so it has no average probabilities or "
        "marginal effects. Use the odds ratios of coef(exponentiate=True)."
    )
