"""Clusters and survey designs: the independent units of a sample, and how their scores are weighed.

A unit is a cluster or, where no column names clusters and each row is its own PSU, a stratum.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.data.columns import Categorical, DataTable, label_of
from polytome.data.convert import distinct_values
from polytome.design.sample import UNMERGED_STRATUM, column_numbers, kept
from polytome.design.specification import Specification
from polytome.errors import DataError, listing

# The columns of `count_units` that say something of a unit, and how two chunks' values combine. The others name it.
_TALLIES = {"rows": "sum", "rows_used": "sum", "least_fpc": "min", "most_fpc": "max"}
# Whole numbers serve as their own codes if there are at least this many rows for each possible value.
_ROWS_PER_CODE = 4


@dataclass(frozen=True)
class Survey:
    specification: Specification
    units: pd.Index
    strata: Ints
    """Each unit's stratum."""
    psus: Floats
    """Each stratum's number of PSUs."""
    psus_used: Floats
    """Each stratum's number of PSUs that have a row in the analysis."""
    factors: Floats
    """Per stratum: G / (G - 1) for G PSUs, times the finite-population correction."""

    @property
    def df(self) -> int:
        """PSUs less strata, among those with a row in the analysis (Korn and Graubard 1999)."""
        return int(self.psus_used.sum()) - int(np.count_nonzero(self.psus_used))

    def codes(self, table: DataTable) -> Ints:
        """Each row's place in `units`."""
        codes, units = _units(table, self.specification)
        return self.units.get_indexer(_index(units)).astype(np.int32).take(codes)


def count_units(table: DataTable, used: Bools | None, spec: Specification) -> pd.DataFrame:
    """A row for each of this table's units, with its numbers of rows and its range of `fpc`.

    A survey keeps the units of rows that are not used: leaving them out would understate the variance.
    """
    keep = _placed_rows(table, used, spec)
    table = kept(table, keep)
    codes, units = _units(table, spec)
    rows = rows_used = np.bincount(codes, minlength=len(units))
    if spec.survey and used is not None:
        rows_used = np.bincount(codes[used if keep is None else used[keep]], minlength=len(units))
    least, most = np.full((2, len(units)), np.nan)
    if spec.fpc:
        np.fmin.at(least, codes, column_numbers(table, spec.fpc))
        np.fmax.at(most, codes, column_numbers(table, spec.fpc))
    counted = pd.DataFrame({**units, "rows": rows, "rows_used": rows_used, "least_fpc": least, "most_fpc": most})
    return counted[rows > 0]


def merge_units(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """The counts of two chunks together."""
    return pd.concat([left, right]).groupby(_keys(left), as_index=False, sort=False).agg(_TALLIES)


def build_survey(units: pd.DataFrame, spec: Specification) -> Survey:
    """The design of the whole sample, from the counts of its units."""
    if spec.strata:
        strata, names = pd.factorize(units["stratum"])
    else:
        strata, names = np.zeros(len(units), np.intp), pd.Index([])
    # Where no column names clusters, a unit is a stratum, and each of its rows is a PSU.
    rows, rows_used = units["rows"].to_numpy(), units["rows_used"].to_numpy()
    psus = np.bincount(strata, rows > 0 if spec.cluster else rows).astype(float)
    psus_used = np.bincount(strata, rows_used > 0 if spec.cluster else rows_used).astype(float)
    sampled = _sampling_fractions(units, strata, names, psus, spec) if spec.fpc else np.zeros(len(psus))
    # A stratum that was taken whole, or that has no row in the analysis, adds no variance however small it is.
    lonely = (psus == 1) & (psus_used > 0) & (sampled < 1)
    if lonely.any():
        unit = f"one PSU in {spec.cluster!r}" if spec.cluster else "one row"
        advice = "Merge it with a similar stratum, using `recode`." if spec.strata else "Errors need two or more."
        raise DataError(
            f"{_subject(names, lonely, spec)} has only {unit}, so its variance cannot be estimated. {advice}"
        )
    factors = psus / np.maximum(psus - 1, 1) * (1 - sampled)
    return Survey(spec, _index(units), strata, psus, psus_used, factors)


def _sampling_fractions(
    units: pd.DataFrame, strata: Ints, names: pd.Index, psus: Floats, spec: Specification
) -> Floats:
    """The share of each stratum's PSUs that were drawn. `fpc` is that share or, above 1, the population's PSUs."""
    fpc = units["most_fpc"].groupby(strata).max().to_numpy(float)
    varies = units["least_fpc"].groupby(strata).min().to_numpy(float) < fpc
    if varies.any():
        raise DataError(
            f"{_subject(names, varies, spec)} has several values of {spec.fpc!r}. It must be constant within a stratum."
        )
    sampled = np.nan_to_num(np.divide(psus, fpc, out=fpc.copy(), where=fpc > 1))
    impossible = (sampled > 1) | (sampled < 0)
    if impossible.any():
        units_name = f"PSUs in {spec.cluster!r}" if spec.cluster else "PSUs"
        raise DataError(
            f"{_subject(names, impossible, spec)} has more {units_name} than {spec.fpc!r} allows. Give the "
            "population's number of PSUs, or the sampling fraction."
        )
    return sampled


def _subject(names: pd.Index, wrong: Bools, spec: Specification) -> str:
    """The strata at fault, to open a message."""
    return f"Stratum {listing(map(label_of, names[wrong]))} of {spec.strata!r}" if spec.strata else "The sample"


def _placed_rows(table: DataTable, used: Bools | None, spec: Specification) -> Bools | None:
    """The rows that count towards the design, or None for all. A row that is used must have its place in it."""
    keep = None if spec.survey else used
    for name in filter(None, (spec.cluster, spec.strata, spec.fpc)):
        gaps = table[name].missing()
        if gaps is None:
            continue
        unplaced = gaps if used is None else gaps & used
        if unplaced.any():
            raise DataError(
                f"{name!r} is missing in row {table.row_number(int(unplaced.argmax())):,}, which is otherwise "
                "complete, so its place in the sample is unknown. Fill it in, or leave the row out with `subset`."
            )
        if name != spec.fpc:
            keep = ~gaps if keep is None else keep & ~gaps
    return keep


def _units(table: DataTable, spec: Specification) -> tuple[Array, pd.DataFrame]:
    """Each row's code in a frame of units, some of which may have no rows.

    The numbers of PSUs may restart in each stratum, so a PSU is also known by the stratum that it had before `recode`.
    """
    unmerged = UNMERGED_STRATUM if UNMERGED_STRATUM in table.columns else None
    columns = {"stratum": spec.strata, "unmerged": unmerged, "cluster": spec.cluster}
    parts = [(key, *_identifiers(table, column)) for key, column in columns.items() if column]
    if not parts:
        return np.zeros(table.rows, np.int8), pd.DataFrame({"stratum": [0]})
    key, codes, values = parts[0]
    units = {key: values}
    for key, inner_codes, values in parts[1:]:
        codes, pairs = _numbered(codes.astype(np.int64) * len(values) + inner_codes)
        outer, inner = np.divmod(pairs, max(len(values), 1))
        units = {name: known[outer] for name, known in units.items()} | {key: values[inner]}
    return codes, pd.DataFrame(units)


def _identifiers(table: DataTable, name: str) -> tuple[Array, Array]:
    """A column's codes, and the distinct values that they index."""
    column = table[name]
    if isinstance(column, Categorical):
        return column.codes, np.array(column.labels, object)
    return _numbered(column.values)


def _numbered(values: Array) -> tuple[Array, Array]:
    """Whole numbers in a narrow range are their own codes, which saves hashing them."""
    if values.dtype.kind == "i" and len(values):
        highest = int(values.max())
        if highest < len(values) // _ROWS_PER_CODE and values.min() >= 0:
            return values, np.arange(highest + 1)
    return distinct_values(values)


def _keys(units: pd.DataFrame) -> list[str]:
    return [name for name in units.columns if name not in _TALLIES]


def _index(units: pd.DataFrame) -> pd.Index:
    keys = _keys(units)
    return pd.MultiIndex.from_frame(units[keys]) if len(keys) > 1 else pd.Index(units[keys[0]])
