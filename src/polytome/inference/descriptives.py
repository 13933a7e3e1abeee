"""Descriptive statistics of columns, as sums over chunks."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.chunks.quantiles import Weighted, quantiles
from polytome.chunks.threads import map_threads, sum_blocks
from polytome.data.checks import recode_and_check, refuse_missing_codes
from polytome.data.columns import Categorical, Column, DataTable, Numeric, label_of
from polytome.data.distinct import distinct_values
from polytome.design.sample import checked_amounts
from polytome.errors import DataError
from polytome.formula.levels import FoundLevels, find_levels
from polytome.inference.intervals import tidy

FEW_VALUES = 12
"""Numbers with up to so many different values get frequencies too."""
MOST_LEVELS = 1_000
"""Text with more different values is taken for names or free answers, and gets no frequencies."""
_QUARTILES = np.array([0.25, 0.5, 0.75])
_NUMBER_COLUMNS = ("mean", "sd", "min", "q1", "median", "q3", "max", "skew_ratio")
# The first rows are enough to show that most numeric columns have many values, which saves sorting them.
_FIRST_ROWS = 4096
# A block of so many numbers stays in cache, and one of fewer rows than this is mostly overhead.
_BLOCK_NUMBERS = 400_000
_FEWEST_BLOCK_ROWS = 256
# What rounding leaves of a sum of squares that cancels, as a share of it.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Tally:
    """One column. It adds up over chunks."""

    numeric: bool
    present: float
    infinite: float
    total: float
    low: float
    high: float
    levels: FoundLevels | None
    """None where there are too many to count."""
    counts: Counter[tuple[str, str | None]]
    """By level and outcome."""
    doubt: str | None

    def __add__(self, other: "Tally") -> "Tally":
        levels = self.levels + other.levels if self.levels and other.levels else None
        if levels and len(levels.present) > MOST_LEVELS:
            levels = None
        return Tally(
            self.numeric and other.numeric,
            self.present + other.present,
            self.infinite + other.infinite,
            self.total + other.total,
            min(self.low, other.low),
            max(self.high, other.high),
            levels,
            self.counts + other.counts if levels else Counter(),
            self.doubt or other.doubt,
        )


class Tallies(NamedTuple):
    rows: float
    columns: tuple[Tally, ...]


def frequencies_of(table: DataTable, weights: str | None) -> Floats | None:
    """A row whose weight is missing counts for nothing."""
    if weights is None:
        return None
    gaps = table[weights].missing()
    amounts = checked_amounts(table, weights, "weights", None if gaps is None else ~gaps, whole=True)
    return np.nan_to_num(np.asarray(amounts), nan=0.0)


def as_categories(column: Column, most: int) -> Categorical | None:
    """The column as codes, or None if it plainly has over `most` values."""
    if isinstance(column, Categorical):
        return column
    if len(np.unique(column.values[:_FIRST_ROWS])) > most + 1:
        return None
    codes, values = distinct_values(column.values)
    if len(values) > MOST_LEVELS:
        return None
    return Categorical(codes, tuple(map(label_of, values)), "number", tuple(map(float, values)))


def tally_columns(
    tables: Chunks[DataTable], names: Sequence[str], weights: str | None, outcome: str | None, factors: Collection[str]
) -> Tallies:
    """Numeric columns in `factors` are taken for categories."""

    def of_table(table: DataTable) -> Tallies:
        amounts = frequencies_of(table, weights)
        if amounts is not None and not amounts.all():
            table, amounts = table.take(np.flatnonzero(amounts)), amounts[amounts > 0]
        against = as_categories(table[outcome], MOST_LEVELS) if outcome else None
        if against is not None and len(against.labels) > MOST_LEVELS:
            against = None
        columns = tuple(map_threads(partial(_tally, table, amounts, against, factors), names))
        return Tallies(table.rows if amounts is None else float(amounts.sum()), columns)

    return tables.reduce(of_table)


def _tally(
    table: DataTable, weights: Floats | None, against: Categorical | None, factors: Collection[str], name: str
) -> Tally:
    column = table[name]

    def count(rows: Bools) -> float:
        return float(np.count_nonzero(rows) if weights is None else weights @ rows)

    gaps = column.missing()
    present = count(np.ones(table.rows, bool) if gaps is None else ~gaps)
    numeric = isinstance(column, Numeric) and name not in factors
    infinite = total = 0.0
    low, high = np.inf, -np.inf
    if numeric:
        values, amounts = _finite(table, name, weights)
        infinite = present - float(amounts.sum())
        total = float(values @ amounts)
        low, high = values.min(initial=low), values.max(initial=high)
    levels, counts = None, Counter[tuple[str, str | None]]()
    if (coded := as_categories(column, FEW_VALUES if numeric else MOST_LEVELS)) is not None:
        rows = slice(None) if gaps is None else np.flatnonzero(~gaps)
        coded = coded.take(rows)
        if np.count_nonzero(np.bincount(coded.codes, minlength=1)) <= MOST_LEVELS:
            levels = find_levels(name, coded)
            outcome = None if against is None else against.take(rows)
            counts = _level_counts(coded, outcome, None if weights is None else weights[rows])
    return Tally(numeric, present, infinite, total, low, high, levels, counts, _doubt(table, name, name in factors))


def _level_counts(
    coded: Categorical, outcome: Categorical | None, weights: Floats | None
) -> Counter[tuple[str, str | None]]:
    """By level and outcome, which is None where it is missing or there is none."""
    outcomes: tuple[str | None, ...] = (None,) if outcome is None else (None, *outcome.labels)
    cells = coded.codes.astype(np.intp) * len(outcomes)
    if outcome is not None:
        cells += outcome.codes.astype(np.intp) + 1
    sums = np.bincount(cells, weights)
    counts = Counter[tuple[str, str | None]]()
    for cell in np.flatnonzero(sums).tolist():
        level, place = divmod(cell, len(outcomes))
        counts[coded.labels[level], outcomes[place]] += int(sums[cell])
    return counts


def _doubt(table: DataTable, name: str, factor: bool) -> str | None:
    """What a model would refuse the column for."""
    alone = DataTable({name: table[name]}, table.rows, positions=table.positions)
    try:
        recode_and_check(alone, factors=[name] if factor else [])
        if isinstance(table[name], Numeric) and not factor:
            refuse_missing_codes(alone, name)
    except DataError as error:
        return str(error)
    return None


def _numbers(table: DataTable, name: str) -> Floats:
    column = table[name]
    assert isinstance(column, Numeric)
    return np.asarray(column.values, float)


def _finite(table: DataTable, name: str, weights: Floats | None) -> Weighted:
    values = _numbers(table, name)
    amounts = np.broadcast_to(1.0, len(values)) if weights is None else weights
    keep = np.isfinite(values)
    if weights is not None:
        keep &= weights > 0
    return Weighted(values, amounts) if keep.all() else Weighted(values[keep], amounts[keep])


def _mean(tally: Tally) -> float:
    if tally.low >= tally.high:
        return tally.low if tally.low == tally.high else np.nan
    return tally.total / (tally.present - tally.infinite)


def number_table(tables: Chunks[DataTable], tallies: dict[str, Tally], weights: str | None) -> pd.DataFrame:
    """Of the finite values. Hildebrand's skew ratio is (mean - median) / sd."""

    def summary(name: str) -> list[float]:
        tally = tallies[name]
        if not (count := tally.present - tally.infinite):
            return [0.0] + [np.nan] * len(_NUMBER_COLUMNS)
        mean = _mean(tally)
        parts = tables.view(lambda table: _finite(table, name, frequencies_of(table, weights)))
        squares = parts.reduce(lambda part: (part.values - mean) ** 2 @ part.weights)
        if tables.in_memory and weights is None:
            quartiles = np.quantile(np.concatenate(list(parts.results(lambda part: part.values))), _QUARTILES)
        else:
            quartiles = quantiles(parts, _QUARTILES, tally.low, tally.high)
        spread = np.sqrt(squares / (count - 1)) if count > 1 else np.nan
        skew = (mean - quartiles[1]) / spread if spread > 0 else np.nan
        return [count, mean, spread, tally.low, *quartiles, tally.high, skew]

    names = list(tallies)
    with np.errstate(over="ignore", invalid="ignore"):
        found = list(map_threads(summary, names) if tables.in_memory else map(summary, names))
    rows = np.array(found).reshape(-1, 1 + len(_NUMBER_COLUMNS))
    columns = dict(zip(_NUMBER_COLUMNS, rows.T[1:], strict=True))
    return tidy({"variable": names, "n": rows[:, 0].astype(np.int64), **columns})


def correlation_table(tables: Chunks[DataTable], tallies: dict[str, Tally], weights: str | None) -> pd.DataFrame:
    """Pearson's r for each pair, on the rows that have both, with its t test."""
    names = [name for name, tally in tallies.items() if tally.low < tally.high]
    centres = np.array([_mean(tallies[name]) for name in names])[:, None]
    ranges = np.array([tallies[name].high - tallies[name].low for name in names])[:, None]

    def block_sums(table: DataTable) -> Floats:
        values = np.array([_numbers(table, name) for name in names]).reshape(len(names), table.rows)
        known, amounts = np.isfinite(values), frequencies_of(table, weights)
        values = np.where(known, (values - centres) / ranges, 0.0)
        weighted, counted = (values, known * 1.0) if amounts is None else (values * amounts, known * amounts)
        return np.array([counted @ known.T, values @ counted.T, values**2 @ counted.T, weighted @ values.T])

    size = max(_BLOCK_NUMBERS // (len(names) + 1), _FEWEST_BLOCK_ROWS)
    n, sums, squares, products = tables.reduce(
        lambda table: sum_blocks(lambda rows: block_sums(table.take(rows)), table.rows, size)
    )
    first, second = np.triu_indices(len(names), 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = squares - sums**2 / n
        spread = np.where(spread > _ROUNDING * squares, spread, np.nan)
        r = np.clip((products - sums * sums.T / n) / np.sqrt(spread * spread.T), -1, 1)[first, second]
        # What rounding leaves of a perfect correlation would give an arbitrary statistic.
        r = np.where(np.abs(r) > 1 - _ROUNDING, np.sign(r), r)
        n = n[first, second]
        df = np.where(n > 2, n - 2, np.nan)
        statistic = r * np.sqrt(df / (1 - r * r))
    pairs = {"variable": [names[i] for i in first], "versus": [names[i] for i in second], "n": n.astype(np.int64)}
    return tidy({**pairs, "r": r, "statistic": statistic, "p_value": 2 * special.stdtr(df, -np.abs(statistic))})
