"""Comparing the rows of two fits, to show that one model is nested in the other.

The two fits' chunks cannot be laid side by side, so each is reduced to a sketch: sums of its rows with pseudo-random
multipliers, in pseudo-random buckets. A linear relation between columns holds in the sketches just if it holds in
the rows, bar a coincidence, and sketches add up over chunks.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from polytome.arrays import Array, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable, Origin
from polytome.design.schema import Schema
from polytome.errors import DataError, OptionError, listing

# Sketches of the same rows differ by the rounding of sums taken in another order, which is far below this share.
_SAME = 1e-9
# With this many buckets beyond twice its columns, the larger model cannot reproduce a foreign column by chance.
_SPARE_BUCKETS = 64
# A column is reproduced if less than this share of its length is left, which allows for single-precision data.
_REPRODUCED = 1e-6

Sums = TypeVar("Sums")


class Hashes(NamedTuple):
    """The bucket and the multiplier of each row of a table."""

    buckets: Ints
    multipliers: Floats
    size: int

    def sums(self, values: Array | float) -> Floats:
        return np.bincount(self.buckets, self.multipliers * values, self.size).astype(float)


def first_places(tables: Chunks[DataTable]) -> dict[tuple[Origin, ...], int]:
    """By each table's origins, the place of its first row among those of all the tables."""
    starts, seen = {}, 0
    for origins, rows in tables.results(lambda table: (table.origins, table.rows)):
        starts[origins] = seen
        seen += rows
    return starts


def buckets_for(larger: Schema) -> int:
    return 2 * larger.size + _SPARE_BUCKETS


def sketch(tables: Chunks[DataTable], buckets: int, function: Callable[[DataTable, Hashes], Sums]) -> Sums:
    """The sum of a function over the tables. A row is known by its place among those used."""
    starts = first_places(tables)

    def of_table(table: DataTable) -> Sums:
        keys = pd.util.hash_array(starts[table.origins] + 1 + np.arange(table.rows, dtype=np.int64))
        multipliers = keys / 2.0**63 - 1
        return function(table, Hashes((keys % np.uint64(buckets)).astype(np.intp), multipliers, buckets))

    return tables.reduce(of_table)


def require_same(what: str, first: Floats, second: Floats) -> None:
    if np.abs(first - second).max() > _SAME * np.abs(first).max():
        raise DataError(
            f"The two fits differ in {what}, so their likelihoods cannot be compared. Fit both to the same rows in the "
            "same order, with the same outcome and weights."
        )


def require_terms_reproduced(larger: Schema, smaller: Schema, predictor: Floats, residuals: Floats) -> None:
    """`residuals` are those of the smaller model's sketched linear predictor, regressed on the larger's columns."""
    if np.linalg.norm(residuals) > _REPRODUCED * np.linalg.norm(predictor):
        alone = [name for name in smaller.term_names if name not in larger.term_names]
        what = listing(dict.fromkeys(alone)) or "all of the smaller one, on these rows"
        raise not_nested(f"the larger one cannot reproduce {what}")


def require_offsets_reproduced(larger: Floats, smaller: Floats, residuals: Floats) -> None:
    """`residuals` are those of the difference between the two sketched offsets."""
    if np.linalg.norm(residuals) > _REPRODUCED * (np.linalg.norm(smaller) + np.linalg.norm(larger)):
        raise not_nested("their offsets or exposures differ")


def not_nested(reason: str) -> OptionError:
    return OptionError(f"The models are not nested: {reason}. Compare them by AIC or BIC instead.")
