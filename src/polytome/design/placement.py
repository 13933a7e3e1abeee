"""Where the features of each term are stored: as dense rows, or as codes that a group of factors shares."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from polytome.arrays import Ints
from polytome.design.matrix import Storage
from polytome.design.numbering import CodedTerm, Numbering


class Piece(NamedTuple):
    """The features of a term that share one product of numeric columns."""

    numbers: tuple[tuple[str, int], ...]
    factors: tuple[str, ...]
    features: Ints
    """By the level of each factor, with F for none."""


class Group(NamedTuple):
    factors: list[str]
    pieces: list[Piece]


class Placement:
    def __init__(self, numbering: Numbering, coded: tuple[int, ...], most_cells: int) -> None:
        """`coded` has the first feature of each term that is stored as codes. A group has up to `most_cells` cells."""
        self.numbering = numbering
        self.dense: list[Piece] = []
        self.groups: list[Group] = []
        starts = set(coded)
        for term in numbering.terms:
            for piece in self._pieces(term) if term.width else ():
                if term.start in starts:
                    self._add_to_group(piece, most_cells)
                else:
                    self.dense.append(piece)
        features = {0, *(feature for piece in self.dense for feature in piece.features.ravel().tolist())}
        ascending = sorted(features - {numbering.size})
        self.rows = {feature: row for row, feature in enumerate(ascending)}
        """The dense row of each feature that has one."""
        self.storage = Storage(numbering.size, np.array(ascending), tuple(map(self._features_by_cell, self.groups)))

    def _pieces(self, term: CodedTerm) -> list[Piece]:
        levels = self.numbering.levels
        names = [variable.name for variable in term.variables]
        factors = tuple(filter(levels.__contains__, names))
        if not factors and term.width == 1:
            return [Piece(tuple([(name, 0) for name in names]), (), np.array(term.start))]
        if len(factors) == len(names) == 1:
            references = [self.numbering.size] * term.choices[0].start
            return [Piece((), factors, np.array([*references, *term.features]))]
        grid = np.full([choices.stop for choices in term.choices], self.numbering.size)
        inside = tuple(slice(choices.start, None) for choices in term.choices)
        grid[inside] = np.array(term.features, int).reshape(grid[inside].shape, order="F")
        # A piece takes all levels of each factor, and one column of each numeric variable.
        picks: list[Sequence[int | slice]] = [
            [slice(None)] if name in levels else choices for name, choices in zip(names, term.choices, strict=True)
        ]
        pieces = []
        for pick in product(*picks):
            numbers = tuple((name, column) for name, column in zip(names, pick, strict=True) if isinstance(column, int))
            pieces.append(Piece(numbers, factors, grid[pick]))
        return pieces

    def _add_to_group(self, piece: Piece, most_cells: int) -> None:
        """The first that has the same numbers and room for its factors, or a new one."""
        for group in self.groups:
            extra = [name for name in piece.factors if name not in group.factors]
            fits = not extra or prod(self._shape(group.factors + extra)) <= most_cells
            if fits and group.pieces[0].numbers == piece.numbers:
                group.factors.extend(extra)
                group.pieces.append(piece)
                return
        self.groups.append(Group(list(piece.factors), [piece]))

    def _shape(self, factors: Sequence[str]) -> list[int]:
        return [self.numbering.levels[name] for name in factors]

    def _features_by_cell(self, group: Group) -> Ints:
        levels = dict(zip(group.factors, np.indices(self._shape(group.factors)), strict=True))
        return np.array([p.features[tuple(levels[name] for name in p.factors)].ravel() for p in group.pieces])

    def cells(self, factors: Sequence[str], codes: Mapping[str, Ints]) -> Ints:
        """Each row's combination of levels, numbered with the last factor changing fastest."""
        first, *others = factors
        if not others:
            return codes[first]
        cells = codes[first].astype(np.min_scalar_type(prod(self._shape(factors))))
        for name in others:
            cells *= self.numbering.levels[name]
            cells += codes[name].astype(cells.dtype)
        return cells


placement_of = lru_cache(maxsize=16)(Placement)
