"""A choice model's probabilities on any sets, with their derivatives, under separation too."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.threads import map_blocks
from polytome.data.columns import Categorical, DataTable
from polytome.design.matrix import Matrix, Storage
from polytome.design.relations import BROKEN, distances, least_move
from polytome.design.sample import complete_rows, kept
from polytome.design.units import Grouping
from polytome.engine.separation.cone import distinct
from polytome.engine.separation.programs import ZERO
from polytome.engine.variance.base import Variance
from polytome.formula.evaluate import Evaluator, times
from polytome.formula.levels import find_levels, level_codes
from polytome.linalg.bins import bin_sums
from polytome.models.choice.likelihoods.base import PaddedSets
from polytome.models.choice.sets import SetGrid, Sets, set_grids
from polytome.models.choice.structure import ChoiceStructure
from polytome.models.choice.utility import alternative_variable
from polytome.models.fitted import Estimate
from polytome.models.prediction.means import MeanDesign
from polytome.models.prediction.rows import Rows

R = TypeVar("R")


@dataclass(frozen=True, kw_only=True)
class ChoiceSets(Rows):
    """Whole choice sets with no gaps, one row for each alternative. A row's weight and group are its set's."""

    sets: Grouping
    labels: tuple[str, ...]
    """The model's alternatives or those of a new market, and then any that are added."""
    codes: Ints
    """Each row's position in `labels`."""
    like: Ints
    """The same, except that an added alternative has the position of the one whose nest it shares."""

    def take(self, rows: Array | slice) -> Self:
        """Some rows, which may repeat."""
        _, first, codes = np.unique(self.sets.codes[rows], return_index=True, return_inverse=True)
        return replace(Rows.take(self, rows), sets=Grouping(codes, first), codes=self.codes[rows], like=self.like[rows])

    @property
    def group_codes(self) -> Ints:
        return np.zeros(self.table.rows, np.intp) if self.groups is None else self.groups

    @property
    def cells(self) -> Ints:
        """A code for each row's group and alternative."""
        return self.group_codes * len(self.labels) + self.codes

    def varies_within(self, values: Array) -> bool:
        return bool((values != values[self.sets.first][self.sets.codes]).any())


def whole_sets(model: ChoiceStructure, table: DataTable, needed: Sequence[str]) -> Bools:
    """The rows of the sets that have no gap in these columns. The table is prepared, and may lack the panel."""
    names = model.identifiers.among(table.columns)
    keep = np.ones(table.rows, bool) if (placed := names.placed(table)) is None else placed
    if (complete := complete_rows(table, [names.alternative, *needed])[0]) is not None:
        sets = names.sets(kept(table, keep))
        keep[keep.copy()] = ~sets.any(~complete[keep])[sets.codes]
    return keep


def _alternatives(model: ChoiceStructure, table: DataTable) -> Categorical:
    return Evaluator(table, {}).factor(alternative_variable(model.identifiers.alternative))


def offered_labels(model: ChoiceStructure, tables: Chunks[DataTable]) -> tuple[str, ...]:
    """The model's alternatives or, if it knows them by their attributes alone, those in these rows."""
    if model.needs_labels:
        return model.outcomes
    name = model.identifiers.alternative
    found = tables.reduce(lambda table: find_levels(name, _alternatives(model, table)))
    known = [label for label in model.outcomes if label in found.present]
    return tuple(dict.fromkeys([*known, *found.in_order(name)])) or model.outcomes


def alternative_codes(model: ChoiceStructure, table: DataTable, labels: tuple[str, ...]) -> Ints:
    """Each row's position in `labels`."""
    return level_codes(model.identifiers.alternative, _alternatives(model, table), labels, table).astype(np.intp)


def choice_sets(
    model: ChoiceStructure, table: DataTable, labels: tuple[str, ...] = (), weights: Floats | None = None
) -> ChoiceSets:
    """From whole sets. By default the labels are the model's, and the weights are one."""
    names, labels = model.identifiers.among(table.columns), labels or model.outcomes
    codes, sets = alternative_codes(model, table, labels), names.sets(table)
    names.refuse_repeats(table, sets, codes)
    weights = np.ones(table.rows) if weights is None else weights
    return ChoiceSets(table, weights, sets=sets, labels=labels, codes=codes, like=codes)


class SetBlock(NamedTuple):
    """Some sets of like size. Arrays are (J, n), for J places in each of n sets."""

    padded: PaddedSets
    rows: Ints
    present: Bools
    unknown: Bools | None
    """The places whose probability the data do not determine."""
    tangent: PaddedSets | None
    """The derivative of the features and the offset in a column, if one is named."""
    drift: Floats | None = None
    """(k, J, n): that of the distances from the relations among the columns, if there are any."""


@dataclass(frozen=True)
class ChoiceProbabilities:
    """A model at its estimates. It holds no rows, so that it can be sent to them."""

    model: ChoiceStructure
    estimate: Estimate
    calibration: Floats | None = None
    """What is added to each alternative's utility, so that the shares are known ones."""

    def blocks(
        self, sets: ChoiceSets, function: Callable[[SetBlock], R], jacobian: bool = True, along: str | None = None
    ) -> Iterator[R]:
        """A function's results on blocks of the sets. `jacobian` says that it needs room for derivatives."""
        model, table = self.model, sets.table
        if not table.rows:
            return
        means = None if sets.mean_factors is None else self.features(sets)
        tangent = None if along is None else self.features(sets, along)
        choosers = None
        if len(model.traits):
            choosers = model.design.encode(table) if means is None else means
        offset = self._offset(sets)
        offset_rate = float(along is not None and along == model.specification.offset)
        for grid in set_grids(sets.sets, sets.codes):
            encoded = Sets.laid_out(model.design, table, grid, sets.like, offset)
            if means is not None:
                dense = means.dense[:, grid.rows]
                encoded = Sets(means.storage, dense - dense[:, :, :1], (), (), encoded.alternatives, encoded.offset)

            def of_block(part: slice, grid: SetGrid = grid, encoded: Sets = encoded) -> R:
                block = self._block(encoded.take(part), grid.rows[0][:, part], grid.present[0][:, part])
                block = block._replace(padded=block.padded._replace(traits=self._traits(choosers, block)))
                if tangent is None:
                    return function(block)
                own = tangent.take(block.rows.ravel())
                x = own.expanded()[model.features].reshape(block.padded.x.shape)
                if (empty := model.design.basis.empty_cells) is not None:
                    block = block._replace(drift=distances(empty, own).reshape(-1, *block.rows.shape))
                rates = np.full(block.rows.shape, offset_rate)
                moving = block.padded._replace(x=x, offset=rates, traits=self._traits(tangent, block))
                return function(block._replace(tangent=moving))

            yield from map_blocks(of_block, len(encoded), model.likelihood.prediction_block(encoded.shape[1], jacobian))

    def _traits(self, features: Matrix | None, block: SetBlock) -> Floats | None:
        if features is None or not len(self.model.traits):
            return None
        return features.take(block.rows[0]).expanded()[self.model.traits]

    def _offset(self, sets: ChoiceSets) -> Floats | None:
        offset = self.model.offset(sets.table)
        if self.calibration is None:
            return offset
        return self.calibration[sets.like] + (0.0 if offset is None else offset)

    def in_levels(self, sets: ChoiceSets, block: SetBlock) -> PaddedSets:
        """A block with the utilities that the coefficient table gives, and not their differences from the first."""
        model, first = self.model, sets.take(block.rows[0])
        uncentred = self.features(first).expanded()[model.features] - model.to_user[0][:, None]
        offset = self._offset(first)
        padded = block.padded
        return padded._replace(
            x=padded.x + uncentred[:, None], offset=padded.offset + (0.0 if offset is None else offset)
        )

    def features(self, sets: ChoiceSets, along: str | None = None) -> Matrix:
        """Each row's, or their derivatives in a column."""
        if sets.mean_factors is None:
            return self.model.design.encode(sets.table, along)
        size = self.model.schema.size
        return Matrix(Storage(size, np.arange(size), ()), MeanDesign(self.model.design).encode(sets, along))

    def _block(self, encoded: Sets, rows: Ints, present: Bools) -> SetBlock:
        offset = np.zeros(rows.shape) if encoded.offset is None else encoded.offset[0]
        x = encoded.differences(self.model.features)[:, 0]
        padded, unknown = self._in_limit(PaddedSets(x, offset, encoded.alternatives[0]))
        if (empty := self.model.design.basis.empty_cells) is not None:
            off = distances(empty, encoded.matrix).reshape(-1, *rows.shape)
            unseen = (np.abs(off - off[:, :1]) > BROKEN).any(axis=(0, 1)) & present
            unknown = unseen if unknown is None else unknown | unseen
        return SetBlock(padded, rows, present, unknown, None)

    def _in_limit(self, padded: PaddedSets) -> tuple[PaddedSets, Bools | None]:
        """Rule out the alternatives that separation surely leaves behind the best of their set."""
        if (limit := self.estimate.limit) is None:
            return padded, None
        likelihood, possible = self.model.likelihood, np.isfinite(padded.offset)
        moves, generic_moves = np.tensordot(
            likelihood.coefficients(np.array([limit.direction, limit.generic_direction])), padded.x, 1
        )
        best = np.where(possible, moves, -np.inf).argmax(axis=0)
        generic_moves = generic_moves - generic_moves[best, np.arange(len(best))]
        places, sets = np.nonzero((np.abs(generic_moves) > ZERO) & possible)
        first, inverse = distinct(generic_moves[places, sets])
        forms = (padded.x[:, places[first], sets[first]] - padded.x[:, best[sets[first]], sets[first]]).T
        signs = np.zeros(generic_moves.shape)
        signs[places, sets] = limit.signs(forms @ likelihood.coefficients(np.eye(likelihood.size)).T)[inverse]
        unknown = np.isnan(signs).any(axis=0) & ~(signs < 0) & possible
        return padded._replace(offset=np.where(signs < 0, -np.inf, padded.offset)), unknown

    def respond(self, block: SetBlock, jacobian: bool = True) -> Floats:
        """The probabilities and then, with `jacobian`, their derivatives in theta: (1 or 1 + size, J, n)."""
        shares, slopes = self.model.likelihood.probabilities(self.estimate.theta, block.padded, jacobian)
        stack = shares[None] if slopes is None else np.concatenate([shares[None], slopes])
        return stack if block.unknown is None else np.where(block.unknown, np.nan, stack)

    def slopes(self, block: SetBlock, rates: Floats) -> Floats:
        """The derivative of `respond` as each place's value of the block's column rises at these rates (J, n)."""
        assert block.tangent is not None
        tangent = block.tangent._replace(x=times(block.tangent.x, rates), offset=block.tangent.offset * rates)
        if tangent.traits is not None:
            tangent = tangent._replace(traits=times(tangent.traits, rates[0]))
        slopes, jacobian = self.model.likelihood.probability_slopes(self.estimate.theta, block.padded, tangent)
        stack = np.concatenate([slopes[None], jacobian])
        if block.drift is not None:
            drift = times(block.drift, rates)
            stack[..., (np.abs(drift - drift[:, :1]) > least_move(tangent.x)).any(axis=(0, 1))] = np.nan
        return stack if block.unknown is None else np.where(block.unknown, np.nan, stack)

    def by_row(self, sets: ChoiceSets, variance: Variance | None = None) -> Floats:
        """Each row's probability and, given the fit's variance, its standard error: (1 or 2, rows)."""
        if variance is None:
            return self.stacked_by_row(sets, lambda stack: stack, 1, jacobian=False)
        return self.stacked_by_row(sets, lambda stack: np.array([stack[0], variance.of_forms(stack[1:].T).errors]), 2)

    def stacked_by_row(
        self, sets: ChoiceSets, function: Callable[[Floats], Floats], height: int, jacobian: bool = True
    ) -> Floats:
        """A function (height, rows) of each row's values from `respond`."""

        def of_block(block: SetBlock) -> tuple[Ints, Floats]:
            return block.rows[block.present], function(self.respond(block, jacobian)[:, block.present])

        found = np.empty((height, sets.table.rows))
        for rows, values in self.blocks(sets, of_block, jacobian):
            found[:, rows] = values
        return found


def binned(stack: Floats, block: SetBlock, weights: Floats, cells: Ints, count: int) -> Floats:
    """The weighted sums (k, count) of values (k, J, n), by each row's cell."""
    own = cells[block.rows]
    if block.present.all() and (own == own[:, :1]).all():
        # All sets have the same alternatives, so a place is a cell.
        return bin_sums(own[:, 0], stack @ weights[block.rows[0]], count)
    rows = block.rows[block.present]
    return bin_sums(cells[rows], stack[:, block.present] * weights[rows], count)
