"""The sampling variance of totals of any values, under a sample's clusters, strata or replicate weights.

A smooth statistic has the variance of the total of its influence values, which is Taylor linearisation.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.block_sizes import BLOCK_ROWS, LIKELIHOOD_NUMBERS
from polytome.chunks.threads import map_threads
from polytome.data.columns import DataTable
from polytome.design.sample import column_numbers
from polytome.design.specification import Specification
from polytome.design.survey import Survey, sums_by_code
from polytome.design.units import grouping
from polytome.engine.variance.two_way import ScoreVariances
from polytome.errors import LimitError

Values = Callable[[DataTable], Floats]
"""From some of the rows used to their weighted values (k, rows)."""

# Totals of this many numbers take 1.6 GB.
_MOST_NUMBERS = 200_000_000
_FEWEST_BLOCK_ROWS = 64


class _Sums(NamedTuple):
    """They add up over chunks."""

    totals: Floats
    """(places, k): for each replicate, cluster or stratum."""
    squares: Floats | float = 0.0
    """Where each observation is a PSU, the sum of their own products."""
    observations: float = 0.0


@dataclass(frozen=True)
class Totals:
    """A sample's design. It holds no rows, so that it can be sent to them."""

    specification: Specification
    survey: Survey | None
    unit: str | None = None
    """The column whose rows form one observation, as in a choice set. A block of rows holds them whole."""
    groups: tuple[str, ...] = ()
    """In its place, the columns of independent groups, whose observations have weights of their own."""

    @property
    def _together(self) -> tuple[str, ...]:
        return self.groups or (() if self.unit is None else (self.unit,))

    def covariance(self, tables: Chunks[DataTable], values: Values, count: int) -> Floats:
        """(count, count): that of the totals of `count` values over the rows used."""
        return self._spread(tables, values, count, _cross_products)

    def variances(self, tables: Chunks[DataTable], values: Values, count: int) -> Floats:
        """The diagonal of `covariance`, without the rest."""
        return self._spread(tables, values, count, _squares)

    def _spread(
        self, tables: Chunks[DataTable], values: Values, count: int, products: Callable[[Floats, Floats], Floats]
    ) -> Floats:
        spec, survey = self.specification, self.survey
        if self._places * count > _MOST_NUMBERS:
            raise LimitError(
                f"That would be {count:,} estimates in {self._places:,} clusters or strata, and the limit on their "
                f"product is {_MOST_NUMBERS:,}. Ask for fewer at a time."
            )
        totals, squares, observations = tables.reduce(partial(self._of_chunk, values, count, products))
        if spec.replication is not None:
            return products(totals, spec.replication.scales)
        if survey is None:
            spread = squares - products(totals, np.array([1 / observations]))
            return spread * observations / (observations - 1)
        if spec.second_cluster:
            return _two_way(totals, survey, products)
        if spec.cluster:
            squares = products(totals, survey.factors[survey.strata])
            totals = sums_by_code(totals, survey.strata, len(survey.psus))
        return squares - products(totals, survey.centring)

    @property
    def _places(self) -> int:
        if (replication := self.specification.replication) is not None:
            return len(replication.columns)
        if self.survey is None:
            return 1
        return len(self.survey.strata if self.specification.cluster else self.survey.psus)

    def _of_chunk(
        self, values: Values, count: int, products: Callable[[Floats, Floats], Floats], table: DataTable
    ) -> _Sums:
        def of_block(rows: Ints | slice) -> tuple[Ints, _Sums]:
            block = table.take(rows)
            return self._of_block(block, values(block).T, products)

        replicates = 0 if self.specification.replication is None else self._places
        size = min(max(LIKELIHOOD_NUMBERS // (count + replicates), _FEWEST_BLOCK_ROWS), BLOCK_ROWS)
        totals, observations = np.zeros((self._places, count)), 0.0
        squares: Floats | float = 0.0
        for places, sums in map_threads(of_block, list(whole_blocks(table, self._together, size))):
            totals[places] += sums.totals
            squares = squares + sums.squares
            observations += sums.observations
        return _Sums(totals, squares, observations)

    def _of_block(
        self, table: DataTable, values: Floats, products: Callable[[Floats, Floats], Floats]
    ) -> tuple[Ints, _Sums]:
        """The places that these rows add to, and what they add. `values` is (rows, k)."""
        spec, survey = self.specification, self.survey
        if self._together:
            units = grouping(table, *self._together)
            values, table = sums_by_code(values, units.codes, len(units.first)), table.take(units.first)
        if table.replicates is not None:
            every = np.arange(self._places)
            changes = table.replicates.values(every) / column_numbers(table, str(spec.weights)) - 1
            return every, _Sums(changes @ values)
        codes = np.zeros(table.rows, np.intp) if survey is None else survey.codes(table)
        if survey is not None and not spec.cluster:
            codes = survey.strata[codes]
        places, inner_codes = np.unique(codes, return_inverse=True)
        totals = sums_by_code(values, inner_codes, len(places))
        if spec.cluster:
            return places, _Sums(totals)
        # Each copy that a frequency stands for has its share of the row's value.
        frequencies = None if self.groups else spec.weighting.frequency_column
        copies = column_numbers(table, frequencies) if frequencies else np.ones(table.rows)
        factors = 1.0 if survey is None else survey.factors[codes]
        return places, _Sums(totals, products(values, factors / copies), float(copies.sum()))


def _two_way(totals: Floats, survey: Survey, products: Callable[[Floats, Floats], Floats]) -> Floats:
    """From the totals of the pairs of clusters. A variance that comes out negative is the larger one-way variance."""
    fewer = min(survey.cluster_counts)
    margins = [sums_by_code(totals, *margin) for margin in zip(survey.margins, survey.cluster_counts, strict=True)]
    first, second, pairs = (products(each, np.full(len(each), fewer / (fewer - 1))) for each in (*margins, totals))
    both = first + second - pairs
    if both.ndim == 1:
        return np.where(both < 0, np.maximum(first, second), both)
    return ScoreVariances(first, second, both).repaired_in_own_units()


def _cross_products(values: Floats, factors: Floats) -> Floats:
    return (values.T * factors) @ values


def _squares(values: Floats, factors: Floats) -> Floats:
    return factors @ values**2


def whole_blocks(table: DataTable, together: tuple[str, ...], size: int) -> Iterator[Ints | slice]:
    """About `size` rows at a time, and none apart that agree in the columns `together`."""
    if not together or not table.rows:
        yield from (slice(start, start + size) for start in range(0, table.rows, size))
        return
    units = grouping(table, *together)
    order = np.argsort(units.codes, kind="stable")
    starts = np.searchsorted(units.codes[order], np.unique(units.codes[order[::size]]))
    yield from np.split(order, starts[1:])
