"""A choice model's probabilities on any sets, with their derivatives, under separation too."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.threads import map_blocks
from polytome.data.columns import Categorical, Table
from polytome.design.sample import complete_rows, kept
from polytome.engine.separation.cone import distinct
from polytome.engine.separation.programs import ZERO
from polytome.engine.variance.base import Variance
from polytome.errors import OptionError
from polytome.formula.evaluate import Evaluator, times
from polytome.formula.levels import find_levels, level_codes
from polytome.models.choice.likelihoods.base import Menu
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.sample import Identifiers
from polytome.models.choice.sets import Grid, Grouping, Sets, arrange
from polytome.models.choice.utility import alternative_variable
from polytome.models.fitted import Estimate, Fitted

R = TypeVar("R")


def choice_model(fitted: Fitted[Any], purpose: str) -> ChoiceModel:
    if not isinstance(fitted.model, ChoiceModel):
        raise OptionError(
            f"{purpose} is for conditional, nested and mixed logits, and this is a {fitted.model.specification.model} "
            "model."
        )
    return fitted.model


@dataclass(frozen=True)
class Offer:
    """Whole choice sets with no gaps, one row for each alternative."""

    table: Table
    sets: Grouping
    labels: tuple[str, ...]
    """The model's alternatives, and then any that are new."""
    codes: Ints
    """Each row's position in `labels`."""
    weights: Floats
    """Each row's set's weight."""

    def take(self, rows: Ints) -> "Offer":
        """Some rows, which may repeat."""
        _, first, codes = np.unique(self.sets.codes[rows], return_index=True, return_inverse=True)
        return Offer(self.table.take(rows), Grouping(codes, first), self.labels, self.codes[rows], self.weights[rows])


def whole_sets(model: ChoiceModel, table: Table, needed: Sequence[str]) -> Bools:
    """The rows of the sets that have no gap in these columns. The table is settled, and may lack the panel."""
    names = _identifiers(model, table)
    keep = np.ones(table.rows, bool) if (placed := names.placed(table)) is None else placed
    if (complete := complete_rows(table, [names.alternative, *needed])[0]) is not None:
        sets = names.sets(kept(table, keep))
        keep[keep.copy()] = ~sets.any(~complete[keep])[sets.codes]
    return keep


def _identifiers(model: ChoiceModel, table: Table) -> Identifiers:
    names = model.identifiers
    return names if names.panel in table.columns else replace(names, panel=None)


def _alternatives(model: ChoiceModel, table: Table) -> Categorical:
    return Evaluator(table, {}).factor(alternative_variable(model.identifiers.alternative))


def offered_labels(model: ChoiceModel, tables: Chunks[Table]) -> tuple[str, ...]:
    """The model's alternatives, and any others in these rows if it can know them by their attributes alone."""
    if model.nests or model.base is not None:
        return model.outcomes
    name = model.identifiers.alternative
    found = tables.reduce(lambda table: find_levels(name, _alternatives(model, table)))
    return tuple(dict.fromkeys([*model.outcomes, *found.in_order(name)]))


def offer_of(model: ChoiceModel, table: Table, labels: tuple[str, ...] = (), weights: Floats | None = None) -> Offer:
    """From whole sets. By default the labels are the model's, and the weights are one."""
    names, labels = _identifiers(model, table), labels or model.outcomes
    codes, sets = level_codes(names.alternative, _alternatives(model, table), labels, table), names.sets(table)
    names.refuse_repeats(table, sets, codes)
    return Offer(table, sets, labels, codes.astype(np.intp), np.ones(table.rows) if weights is None else weights)


class Block(NamedTuple):
    """Some sets of an offer. Arrays are (J, n)."""

    menu: Menu
    rows: Ints
    present: Bools
    unknown: Bools | None
    """The places whose probability the data do not determine."""
    tangent: Floats | None
    """The derivative of `menu.x` in a column, if one is named."""


@dataclass(frozen=True)
class Chooser:
    """It holds no rows, so that it can travel to them."""

    model: ChoiceModel
    estimate: Estimate

    def blocks(
        self, offer: Offer, function: Callable[[Block], R], jacobian: bool = True, along: str | None = None
    ) -> Iterator[R]:
        model, table = self.model, offer.table
        if not table.rows:
            return
        tangent = None if along is None else model.design.encode(table, along)
        # An added alternative has the table's label of the one that it is like, and so its nest.
        alternatives = model.alternatives(table) if model.nests else offer.codes
        for grid in arrange(offer.sets, offer.codes):
            sets = Sets.laid_out(model.design, table, grid, alternatives, model.offset(table))

            def of_block(part: slice, grid: Grid = grid, sets: Sets = sets) -> R:
                rows, present, own = grid.rows[0][:, part], grid.present[0][:, part], sets.take(part)
                offset = np.zeros(rows.shape) if own.offset is None else own.offset[0]
                menu, unknown = self._in_limit(Menu(own.differences(model.features)[:, 0], offset, own.alternatives[0]))
                if (empty := model.design.basis.empty_cells) is not None:
                    off = own.matrix.times(own.storage.spread(empty)).reshape(len(empty), *rows.shape)
                    unseen = (np.abs(off - off[:, :1]) > 1e-6).any(axis=(0, 1)) & present
                    unknown = unseen if unknown is None else unknown | unseen
                slopes = None if tangent is None else tangent.take(rows.ravel()).expanded()[model.features]
                return function(
                    Block(menu, rows, present, unknown, None if slopes is None else slopes.reshape(menu.x.shape))
                )

            yield from map_blocks(of_block, len(sets), model.likelihood.menu_size(sets.shape[1], jacobian))

    def _in_limit(self, menu: Menu) -> tuple[Menu, Bools | None]:
        """Rule out the alternatives that separation surely leaves behind the best of their set."""
        if (limit := self.estimate.limit) is None:
            return menu, None
        likelihood, possible = self.model.likelihood, np.isfinite(menu.offset)
        moves, generic_moves = np.tensordot(
            likelihood.coefficients(np.array([limit.direction, limit.generic_direction])), menu.x, 1
        )
        best = np.where(possible, moves, -np.inf).argmax(axis=0)
        generic_moves = generic_moves - generic_moves[best, np.arange(len(best))]
        places, sets = np.nonzero((np.abs(generic_moves) > ZERO) & possible)
        first, inverse = distinct(generic_moves[places, sets])
        forms = (menu.x[:, places[first], sets[first]] - menu.x[:, best[sets[first]], sets[first]]).T
        signs = np.zeros(generic_moves.shape)
        signs[places, sets] = limit.signs(forms @ likelihood.coefficients(np.eye(likelihood.size)).T)[inverse]
        unknown = np.isnan(signs).any(axis=0) & ~(signs < 0) & possible
        return menu._replace(offset=np.where(signs < 0, -np.inf, menu.offset)), unknown

    def respond(self, block: Block, jacobian: bool = True) -> Floats:
        """The probabilities and then, with `jacobian`, their derivatives in theta: (1 or 1 + size, J, n)."""
        shares, slopes = self.model.likelihood.probabilities(self.estimate.theta, block.menu, jacobian)
        stack = shares[None] if slopes is None else np.concatenate([shares[None], slopes])
        return stack if block.unknown is None else np.where(block.unknown, np.nan, stack)

    def rate(self, block: Block, scale: Floats) -> Floats:
        """The derivative of `respond` as each place's column rises at the rate `scale`, by a central difference."""
        assert block.tangent is not None
        move = times(block.tangent, scale)
        # Internal features are of order one, so this step leaves about ten digits.
        longest = np.abs(move).max(axis=(0, 1)) * max(1.0, np.abs(self.estimate.theta).max())
        step = 1e-5 / np.where(longest > 0, longest, 1.0)
        ahead, behind = (block._replace(menu=block.menu._replace(x=block.menu.x + s * move)) for s in (step, -step))
        return (self.respond(ahead) - self.respond(behind)) / (2 * step)

    def by_row(self, offer: Offer, variance: Variance | None = None) -> Floats:
        """Each row's probability and, given the fit's variance, its standard error: (1 or 2, rows)."""
        errors = variance is not None

        def of_block(block: Block) -> tuple[Ints, Floats]:
            stack = self.respond(block, errors)[:, block.present]
            if variance is not None:
                stack = np.array([stack[0], variance.of_forms(stack[1:].T).errors])
            return block.rows[block.present], stack

        found = np.empty((1 + errors, offer.table.rows))
        for rows, values in self.blocks(offer, of_block, errors):
            found[:, rows] = values
        return found

    def totals(self, offer: Offer, cells: Ints, count: int) -> Floats:
        """The weighted sums of `respond` by each row's cell: (1 + size, count)."""
        sums = self.blocks(offer, lambda block: binned(self.respond(block), block, offer.weights, cells, count))
        return sum(sums, np.zeros((1 + self.model.likelihood.size, count)))


def binned(stack: Floats, block: Block, weights: Floats, cells: Ints, count: int) -> Floats:
    rows = block.rows[block.present]
    return np.array([np.bincount(cells[rows], values, count) for values in stack[:, block.present] * weights[rows]])
