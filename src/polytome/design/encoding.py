"""From a table to its design matrix, in an internal basis that is centred, scaled and well conditioned."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import prod, sqrt
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import BLOCK_ROWS, WRITTEN_ROWS
from polytome.chunks.threads import sum_blocks
from polytome.data.columns import DataTable
from polytome.data.unlabelled_codes import Span
from polytome.design.matrix import Matrix, Storage
from polytome.design.placement import Piece, Placement, placement_of
from polytome.design.schema import Schema
from polytome.formula.evaluate import Dual, Evaluator, times
from polytome.linalg.forms import Forms

_MIDDLE_VALUES = 6
SPARSE_FROM = 300
"""Maps between bases are sparse arrays from this size on. Below it, dense ones have less overhead."""
# A table is small, and quicker with plain dummies, if rows times equations times columns squared are below this.
_SMALL_WORK = 2_000_000
# Factors alone stay codes on all but the smallest tables, since they then become a table of counts.
_SMALL_TABLE_ROWS, _SMALL_TABLE_DUMMIES = 1000, 30
# So few dummies are quicker as plain columns, if there are twice as many numeric ones.
_FEW_DUMMIES = 6
# Sums by cell pay if a cell has this many rows on average, and if the cells of a group, or of a pair, stay in cache.
_ROWS_PER_CELL = 8
_MOST_CELLS_ALONE = 8192
_CELLS_IN_A_PAIR = (16, 160)
# Centres and scales come from about this many rows of each chunk.
_SAMPLE_ROWS = 512
# Among millions of normal values, the furthest is about half of this after scaling.
_FAR_FEATURE = 8
# It is about seven mean deviations from the centre.
_LIGHT_TAIL = 9
# Two to this power, and its reciprocal, are ordinary floats.
_LARGEST_POWER = 1000


class Refinement(NamedTuple):
    """Replaces dense features by combinations (k, F) of the features so far."""

    features: Ints
    weights: Floats


@dataclass(frozen=True)
class Basis:
    """Internal feature j is (user's column j - centres[j]) * scales[j], and is then refined."""

    coded: tuple[int, ...]
    """The terms that are stored as codes, by their first feature."""
    most_cells: int
    centres: Floats
    scales: Floats
    refinements: tuple[Refinement, ...] = ()
    aliased: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """The features that are dropped, each with the features that it is a combination of."""
    empty_cells: Floats | None = None
    """Combinations (k, F) that are zero on every row fitted, as for an interaction's empty cell. See `relations`."""
    within_groups: Floats | None = None
    """Likewise, those that are only constant within absorbed groups."""
    nested: Floats | None = None
    """Likewise, those that cost a factor some levels. Rows may break them, and only its contrasts are checked."""


@dataclass(frozen=True)
class Design:
    schema: Schema
    basis: Basis
    may_have_far_values: bool = True
    """False if every feature of the rows fitted is known to be of order one."""
    has_light_tails: bool = False
    """True if every number is known to lie within a few standard deviations, so that a sample misses no tail."""

    @cached_property
    def placement(self) -> Placement:
        return placement_of(self.schema.numbering, self.basis.coded, self.basis.most_cells)

    @property
    def storage(self) -> Storage:
        return self.placement.storage

    def encode(self, table: DataTable, along: str | None = None) -> Matrix:
        """The matrix of a table with no missing values or, with `along`, its derivative in that column."""
        pieces, groups = self.placement.dense, self.placement.groups
        place = self.placement.rows
        codes = {name: self.schema.codes(name, table) for name in self.schema.levels}
        constant = float(along is None)
        dense = np.empty((len(place), table.rows)) if pieces else np.broadcast_to(constant, (1, table.rows))
        cells = tuple(np.empty(table.rows, np.min_scalar_type(group.shape[1])) for group in self.storage.groups)
        multipliers = tuple(np.empty(table.rows) if group.pieces[0].numbers or along else None for group in groups)
        matrix = Matrix(self.storage, dense, cells, multipliers)

        def fill(rows: slice) -> None:
            block, part = (matrix, table) if rows == slice(0, table.rows) else (matrix.take(rows), table.take(rows))
            numbers = _Products(self.schema, Evaluator(part, self.schema.states, along))
            block_codes = {name: own[rows] for name, own in codes.items()}
            if pieces:
                block.dense[0] = constant
            for feature, column in self._dense_columns(pieces, numbers, block_codes):
                out = block.dense[place[feature]]
                if centre := constant * self.basis.centres.item(feature):
                    np.subtract(column, centre, out=out)
                else:
                    out[:] = column
                if (scale := self.basis.scales.item(feature)) != 1:
                    out *= scale
            for group, cell, multiplier in zip(groups, block.cells, block.multipliers, strict=True):
                cell[:] = self.placement.cells(group.factors, block_codes)
                if multiplier is not None:
                    multiplier[:] = numbers.of(group.pieces[0]) * self.basis.scales[group.pieces[0].features.min()]
            for refined, weights in self.basis.refinements:
                block.dense[[place[feature] for feature in refined]] = block.times(self.storage.spread(weights))

        sum_blocks(fill, table.rows, min(max(table.rows // 4, BLOCK_ROWS), WRITTEN_ROWS))
        return matrix

    def user_columns(self, table: DataTable) -> tuple[dict[int, Array | float], list[Floats | float]]:
        """A small table's dense features but the dummies, and each group's multiplier, neither centred nor scaled."""
        pieces = [piece for piece in self.placement.dense if piece.numbers]
        numbers = _Products(self.schema, Evaluator(table, self.schema.states))
        codes = {name: self.schema.codes(name, table) for piece in pieces for name in piece.factors}
        with np.errstate(all="ignore"):
            columns = dict(self._dense_columns(pieces, numbers, codes))
            return columns, [numbers.of(group.pieces[0]) for group in self.placement.groups]

    def _dense_columns(
        self, pieces: Sequence[Piece], numbers: "_Products", codes: Mapping[str, Ints]
    ) -> Iterator[tuple[int, Array | float]]:
        """Each feature of some dense pieces, with its column as the user has it."""
        for piece in pieces:
            values = numbers.of(piece)
            if not piece.factors:
                yield piece.features.item(), values
                continue
            cells = self.placement.cells(piece.factors, codes)
            only_dummies = not (piece.numbers or numbers.evaluator.along)
            for cell, feature in enumerate(piece.features.ravel().tolist()):
                if feature < self.schema.size:
                    yield feature, cells == cell if only_dummies else values * (cells == cell)

    def to_user(self, sparse: bool) -> Forms:
        """The matrix (F, F) that takes internal coefficients to those of the user's columns."""
        scales = self.basis.scales
        shift = -self.basis.centres * scales
        if sparse:
            index = np.flatnonzero(shift)
            matrix = diags_array(scales).tocsr() + csr_array((shift[index], (0 * index, index)), (len(scales),) * 2)
        else:
            matrix = np.diag(scales)
            matrix[0] += shift
        for features, weights in self.basis.refinements:
            change = matrix @ weights.T - matrix[:, features]
            if sparse:
                matrix = matrix + csr_array(change) @ diags_array(np.ones(len(scales))).tocsr()[features]
            else:
                matrix[:, features] += change
        return matrix


class _Products:
    """Products of numeric variables on one block, or their derivatives. Each variable is evaluated once."""

    def __init__(self, schema: Schema, evaluator: Evaluator) -> None:
        self.schema, self.evaluator = schema, evaluator
        self.known: dict[str, Dual] = {}

    def of(self, piece: Piece) -> Floats | float:
        """The product of the piece's numbers or, by the product rule, its derivative."""
        value: Floats | float = 1.0
        slope: Floats | float = 0.0
        for index, (name, column) in enumerate(piece.numbers):
            if name not in self.known:
                self.known[name] = self.evaluator.numbers(self.schema.variables[name])
            factor, rate = self.known[name]
            if name in self.schema.widths:
                factor = factor[column]
                rate = None if rate is None else np.asarray(rate)[column]
            if self.evaluator.along:
                slope = times(slope, factor) if np.any(slope) else 0.0
                if rate is not None:
                    slope = slope + times(value, rate)
            value = value * factor if index else factor
        return slope if self.evaluator.along else value


def plan_design(
    schema: Schema,
    tables: Chunks[DataTable],
    rows: int,
    dense: tuple[int, ...] = (),
    equations: int = 1,
    spans: Mapping[str, Span] | None = None,
) -> Design:
    """Choose what to store as codes, and centre and scale the rest. Terms that start at `dense` are never coded.

    `spans` are the ranges of the columns of numbers, where they are known.
    """
    coded = tuple(start for start in _terms_to_code(schema, rows, equations) if start not in dense)
    design = Design(schema, Basis(coded, most_shared_cells(schema, rows), np.zeros(schema.size), np.ones(schema.size)))
    if all(name in schema.levels for name in schema.variables):
        return Design(schema, design.basis, may_have_far_values=False, has_light_tails=True)
    extent = tables.reduce(partial(_measure, design), _widened)
    # Powers of two scale without rounding, and leave a column of 0 and 1 as it is.
    powers = (1 - np.frexp(extent.spreads)[1]) * (extent.spreads > 0)
    scales = np.ldexp(1.0, np.minimum(np.maximum(powers, -_LARGEST_POWER), _LARGEST_POWER))
    basis = Basis(coded, design.basis.most_cells, extent.centres, scales)
    reach = _reach(schema, extent.centres, spans or {})
    is_far = not (reach * scales < _FAR_FEATURE).all()
    return Design(schema, basis, is_far, has_light_tails=bool((reach <= _LIGHT_TAIL * extent.deviations).all()))


def _reach(schema: Schema, centres: Floats, spans: Mapping[str, Span]) -> Floats:
    """How far each feature lies from its centre at most, or zero for a dummy. Only a plain column's range is known."""
    reach = np.zeros(schema.size)
    for term in schema.terms:
        if term.is_dummy:
            continue
        if len(term.variables) > 1 or (span := spans.get(term.variables[0].column or "")) is None:
            reach[term.features] = np.inf
        else:
            centre = centres.item(term.start)
            reach[term.start] = max(span.whole.high - centre, centre - span.whole.low)
    return reach


def _terms_to_code(schema: Schema, rows: int, equations: int) -> list[int]:
    """The first feature of each term with a factor, unless plain dummies are quicker."""
    terms = [term for term in schema.terms if term.width and term.factors]
    dummies = sum(term.width for term in terms)
    if numeric := schema.size - 1 - dummies:
        plain = rows * equations * schema.size**2 < _SMALL_WORK or dummies <= min(_FEW_DUMMIES, numeric // 2)
    else:
        plain = rows < _SMALL_TABLE_ROWS and dummies < _SMALL_TABLE_DUMMIES
    return [] if plain else [term.start for term in terms]


def most_shared_cells(schema: Schema, rows: int) -> int:
    """How many combinations of levels may share one code: all if they are few, else so many that pairs are few."""
    all_cells = prod(len(levels) for levels in schema.levels.values())
    if all_cells <= min(_MOST_CELLS_ALONE, rows // _ROWS_PER_CELL):
        return all_cells
    fewest, most = _CELLS_IN_A_PAIR
    return max(fewest, min(int(sqrt(rows / _ROWS_PER_CELL)), most))


class _Extent(NamedTuple):
    """Where the features of a chunk lie."""

    centres: Floats
    spreads: Floats
    deviations: Floats
    """The mean distance from the centre."""
    rows: int


def _measure(design: Design, table: DataTable) -> _Extent:
    """Any centre and scale will do, so a few rows are enough. Dummies are left as they are."""
    # The last place is for the cells that switch on no feature.
    centres, spreads, deviations = np.zeros((3, design.schema.size + 1))
    if table.rows:
        few = table if table.rows <= 2 * _SAMPLE_ROWS else table.take(slice(None, None, table.rows // _SAMPLE_ROWS))
        columns, multipliers = design.user_columns(few)
        features = np.array(list(columns), np.intp)
        ascending = np.array(list(columns.values())).reshape(len(features), few.rows)
        ascending.sort()
        centres[features] = middles = _middles(ascending) * design.schema.numbering.has_intercept[features]
        distances = np.abs(ascending - middles[:, None])
        spreads[features] = np.maximum(distances[:, 0], distances[:, -1])
        deviations[features] = distances.sum(axis=1) / few.rows
        for group, multiplier in zip(design.storage.groups, multipliers, strict=True):
            spreads[group] = np.abs(multiplier).max()
    return _Extent(centres[:-1], spreads[:-1], deviations[:-1], table.rows)


def _middles(ascending: Floats) -> Floats:
    """The mean of each column's middle values. Model files hold them, and medians could together be a row."""
    skipped = max(ascending.shape[1] - _MIDDLE_VALUES, 0) // 2
    middle = ascending[:, skipped : skipped + _MIDDLE_VALUES]
    # Measured from the least of them, the mean of equal values is exact.
    return middle[:, 0] + (middle - middle[:, :1]).sum(axis=1) / middle.shape[1]


def _widened(first: _Extent, second: _Extent) -> _Extent:
    """The centres of the larger chunk, and spreads that reach the rows of both."""
    large, small = (first, second) if first.rows >= second.rows else (second, first)
    if not small.rows:
        return large
    return large._replace(spreads=np.maximum(large.spreads, small.spreads + np.abs(small.centres - large.centres)))
