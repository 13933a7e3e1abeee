"""Clusters and survey designs: the independent units of a sample, and how their scores are weighed.

A unit is a cluster or, where no column names clusters and each row is its own PSU, a stratum. Where rows are
resampled, it is a set of equal rows, so that frequency weights and repeated rows give the same replicates.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.data.columns import Categorical, DataTable, label_of
from polytome.data.convert import index_values
from polytome.data.distinct import distinct_values, offsets_of
from polytome.design.replication import MOST_REPLICATES
from polytome.design.sample import UNMERGED_STRATUM, column_numbers, kept
from polytome.design.specification import Specification
from polytome.design.units import identity_keys
from polytome.errors import DataError, LimitError, listing

# The columns of `count_units` that say something of a unit, and how two chunks' values combine. The others name it.
_TALLIES = {"rows": "sum", "rows_used": "sum", "least_fpc": "min", "most_fpc": "max"}
# Whole numbers serve as their own codes if there are at least this many rows for each possible value.
_ROWS_PER_CODE = 4
MOST_RESAMPLED = 5_000_000
"""The bootstrap holds a few numbers for each distinct row or cluster, even where the rows are streamed."""
# Any large odd number spreads one column's hash before the next is added.
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)

UnitCounts = dict[str, Array]
"""Columns with a row for each unit. Making a frame of them would be a tenth of a small fit."""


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
    centring: Floats
    """Per stratum: what the square of its total is multiplied by, to take its PSUs' squares about their mean."""
    copies: Floats
    """How many PSUs each unit holds."""
    copies_used: Floats
    """How many of them have a row in the analysis."""
    order: Ints
    """The units in the order in which they are resampled: by name, which the order of the rows does not change."""
    identity: Sequence[str] = ()
    """Where rows are resampled, the columns that tell one observation from another."""

    @property
    def df(self) -> int:
        """PSUs less strata, among those with a row in the analysis (Korn and Graubard 1999)."""
        return int(self.psus_used.sum()) - int(np.count_nonzero(self.psus_used))

    @cached_property
    def margins(self) -> list[Ints]:
        """With two-way clusters a unit is a pair. This is each one's first cluster, and its second."""
        # `_index` makes no level that is unused, so the codes have no gaps.
        return [codes.astype(np.intp) for codes in self.units.codes]

    @property
    def cluster_counts(self) -> tuple[int, ...]:
        return tuple(int(codes.max()) + 1 for codes in self.margins)

    def blank_labels(self) -> Iterator[tuple[str, str]]:
        """Each column and blank text that names a stratum or a cluster with rows in the analysis."""
        spec = self.specification
        columns = {"stratum": spec.strata, "cluster": spec.cluster, "second": spec.second_cluster}
        for level in self.units.levels if isinstance(self.units, pd.MultiIndex) else [self.units]:
            if not (name := columns.get(level.name)) or level.dtype.kind != "O":
                continue
            for blank in (label for label in map(str, index_values(level)) if not label.strip()):
                if self.copies_used[self.units.get_level_values(level.name) == blank].any():
                    yield name, blank

    def codes(self, table: DataTable) -> Ints:
        """Each row's place in `units`."""
        codes, units = _units(table, self.specification, self.identity)
        # The units of a whole sample often come out in the same order, and need no looking up.
        own = (self.units.get_level_values(level) for level in range(self.units.nlevels))
        if self.units.nlevels == len(units) and all(map(np.array_equal, units.values(), own)):
            return codes.astype(np.int32)
        return self.units.get_indexer(_index(units)).astype(np.int32).take(codes)

    @property
    def varies(self) -> Bools:
        """Which strata add to the variance between their own PSUs."""
        return (self.psus > 1) & (self.psus_used > 0) & (self.factors > 0)

    def name_of(self, unit: int) -> str:
        """The replicate that leaves this unit out."""
        cluster, name = self.specification.cluster, self.units[unit]
        if not cluster:
            return "one row left out"
        return f"without {cluster} = {label_of(name[-1] if isinstance(name, tuple) else name)}"


def sums_by_code(values: Floats, codes: Ints, count: int) -> Floats:
    """The sums of the rows (n, k) that have each code: (count, k)."""
    members = csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(codes), count))
    return members.T @ values


def add_by_code(totals: Floats, values: Floats, codes: Ints) -> None:
    """Add each of the rows (n, k) to the row of `totals` that its code names."""
    if len(totals) <= len(codes):
        totals += sums_by_code(values, codes, len(totals))
        return
    # Or the work would grow as the batches of rows times the codes.
    present, places = np.unique(codes, return_inverse=True)
    totals[present] += sums_by_code(values, places, len(present))


def count_units(table: DataTable, used: Bools | None, spec: Specification, identity: Sequence[str] = ()) -> UnitCounts:
    """A row for each of this table's units, with its numbers of rows and its range of `fpc`.

    A survey keeps the units of rows that are not used: leaving them out would understate the variance.
    `identity` is as in `Survey`.
    """
    keep = _placed_rows(table, used, spec)
    table = kept(table, keep)
    if used is not None and keep is not None:
        used = used[keep]
    codes, units = _units(table, spec, identity, used)
    count = len(next(iter(units.values())))
    frequencies = spec.weighting.frequency_column if _resamples_rows(spec) else None
    rows = rows_used = np.bincount(codes, column_numbers(table, frequencies) if frequencies else None, count)
    if spec.survey and used is not None:
        rows_used = np.bincount(codes[used], minlength=count)
    _check_resampled(int(np.count_nonzero(rows)), spec)
    least, most = np.full((2, count), np.nan)
    if spec.fpc:
        np.fmin.at(least, codes, column_numbers(table, spec.fpc))
        np.fmax.at(most, codes, column_numbers(table, spec.fpc))
    counted = {**units, "rows": rows, "rows_used": rows_used, "least_fpc": least, "most_fpc": most}
    present = np.flatnonzero(rows > 0)
    return counted if len(present) == count else {name: values[present] for name, values in counted.items()}


def merge_units(left: UnitCounts, right: UnitCounts) -> UnitCounts:
    """The counts of two chunks together."""
    both = pd.concat([pd.DataFrame(left, copy=False), pd.DataFrame(right, copy=False)])
    merged = both.groupby(_keys(left), as_index=False, sort=False).agg(_TALLIES)
    return {name: merged[name].to_numpy() for name in left}


def build_survey(units: UnitCounts, spec: Specification, identity: Sequence[str] = ()) -> Survey:
    """The design of the whole sample, from the counts of its units."""
    rows, rows_used = units["rows"], units["rows_used"]
    _check_resampled(len(rows), spec)
    keys = {key: units[key] for key in _keys(units)}
    if spec.second_cluster:
        _require_two_clusters(keys, spec)
    if spec.strata:
        strata, names = pd.factorize(units["stratum"])
    else:
        strata, names = np.zeros(len(rows), np.intp), np.zeros(0)
    # Where no column names clusters, each of a unit's rows is a PSU.
    copies = (rows > 0 if spec.cluster else rows).astype(float)
    copies_used = (rows_used > 0 if spec.cluster else rows_used).astype(float)
    psus, psus_used = np.bincount(strata, copies).astype(float), np.bincount(strata, copies_used).astype(float)
    sampled = _sampling_fractions(units, strata, names, psus, spec) if spec.fpc else np.zeros(len(psus))
    # A stratum that was taken whole, or that has no row in the analysis, adds no variance however small it is.
    single = (psus == 1) & (sampled < 1)
    lonely = single & (psus_used > 0)
    if lonely.any() and (spec.single_psu is None or (psus == 1).all()):
        unit = f"one PSU in {spec.cluster!r}" if spec.cluster else "one row"
        advice = "Merge it with a similar stratum, using `recode`." if spec.strata else "Errors need two or more."
        if (psus > 1).any():
            advice += " Or give a rule: single_psu='adjust', 'average' or 'certainty'."
        raise DataError(
            f"{_subject(names, lonely, spec)} has only {unit}, so its variance cannot be estimated. {advice}"
        )
    factors = psus / np.maximum(psus - 1, 1) * (1 - sampled)
    if spec.single_psu in ("certainty", "average"):
        factors[single] = 0.0
    if spec.single_psu == "average":
        factors *= len(psus) / np.count_nonzero(~single)
    # With the rule "adjust" a lone PSU's total is taken about the mean of all, which is zero for influence values.
    centring = np.where(single & (spec.single_psu == "adjust"), 0.0, factors / psus)
    index = _index(keys)
    order = index.argsort() if spec.resamples else np.arange(len(index))
    return Survey(spec, index, strata, psus, psus_used, factors, centring, copies, copies_used, order, identity)


def _require_two_clusters(units: Mapping[str, Array], spec: Specification) -> None:
    for key, name in (("cluster", spec.cluster), ("second", spec.second_cluster)):
        if (units[key] == units[key][0]).all():
            raise DataError(f"All rows are in one cluster of {name!r}, and errors need two or more. Leave it out.")


def _resamples_rows(spec: Specification) -> bool:
    return spec.resamples and not spec.cluster


def _check_resampled(units: int, spec: Specification) -> None:
    """Before any time is spent on fitting."""
    most = MOST_REPLICATES if spec.vcov == "jackknife" else MOST_RESAMPLED
    if spec.resamples and units > most:
        what = f"clusters in {spec.cluster!r}" if spec.cluster else "distinct rows"
        instead = "Leave out `vcov`" if spec.cluster or spec.survey else "Use vcov='HC1'"
        raise LimitError(
            f"The limit for the {spec.vcov} is {most:,} {what}, and there are at least {units:,}. {instead}: with so "
            "many, the errors are nearly the same."
        )


def _sampling_fractions(units: UnitCounts, strata: Ints, names: Array, psus: Floats, spec: Specification) -> Floats:
    """The share of each stratum's PSUs that were drawn. `fpc` is that share or, above 1, the population's PSUs."""
    fpc = pd.Series(units["most_fpc"]).groupby(strata).max().to_numpy(float)
    varies = pd.Series(units["least_fpc"]).groupby(strata).min().to_numpy(float) < fpc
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


def _subject(names: Array, wrong: Bools, spec: Specification) -> str:
    """The strata at fault, to open a message."""
    return f"Stratum {listing(map(label_of, names[wrong]))} of {spec.strata!r}" if spec.strata else "The sample"


def _placed_rows(table: DataTable, used: Bools | None, spec: Specification) -> Bools | None:
    """The rows that count towards the design, or None for all. A row that is used must have its place in it."""
    keep = None if spec.survey else used
    for name in filter(None, (*spec.cluster_columns, spec.strata, spec.fpc)):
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


def _units(
    table: DataTable, spec: Specification, identity: Sequence[str], used: Bools | None = None
) -> tuple[Array, dict[str, Array]]:
    """Each row's code among the units, and the columns that name those. Some units may have no rows.

    The numbers of PSUs may restart in each stratum, so a PSU is also known by the stratum that it had before `recode`.
    """
    unmerged = UNMERGED_STRATUM if UNMERGED_STRATUM in table.columns else None
    columns = {"stratum": spec.strata, "unmerged": unmerged, "cluster": spec.cluster, "second": spec.second_cluster}
    parts = [(key, *_identifiers(table, column)) for key, column in columns.items() if column]
    if _resamples_rows(spec):
        codes, hashes = pd.factorize(_row_keys(table, spec, identity, used))
        parts.append(("row", codes, hashes))
    if not parts:
        return np.zeros(table.rows, np.int8), {"stratum": np.zeros(1, np.int64)}
    key, codes, values = parts[0]
    units = {key: values}
    for key, inner_codes, values in parts[1:]:
        codes, pairs = _codes_with_gaps(codes.astype(np.int64) * len(values) + inner_codes)
        outer, inner = np.divmod(pairs, max(len(values), 1))
        units = {name: known[outer] for name, known in units.items()} | {key: values[inner]}
    return codes, units


def _row_keys(table: DataTable, spec: Specification, identity: Sequence[str], used: Bools | None) -> Array:
    """A hash of all that makes a row what it is. The rows that are not used are all alike."""
    names = sorted(set(identity) - {spec.weighting.frequency_column})
    rows = np.arange(table.rows) if used is None else np.flatnonzero(used)
    own = np.zeros(len(rows), np.uint64)
    for name in names:
        gaps = table[name].missing()
        hashes = identity_keys(table, name, rows)
        if gaps is not None:
            hashes[gaps[rows]] = _HASH_FACTOR
        own = pd.util.hash_array(own * _HASH_FACTOR + hashes)
    keys = np.zeros(table.rows, np.int64)
    keys[rows] = own.view(np.int64)
    return keys


def _identifiers(table: DataTable, name: str) -> tuple[Array, Array]:
    """A column's codes, and the distinct values that they index."""
    column = table[name]
    if isinstance(column, Categorical):
        return column.codes, np.array(column.labels, object)
    return _codes_with_gaps(column.values)


def _codes_with_gaps(values: Array) -> tuple[Array, Array]:
    if (close := offsets_of(values, len(values) // _ROWS_PER_CODE)) is None:
        return distinct_values(values)
    return close.codes, close.lowest + np.arange(close.size)


def _keys(units: UnitCounts) -> list[str]:
    return [name for name in units if name not in _TALLIES]


def _sorted_codes(values: Array) -> tuple[Ints, Array]:
    return pd.factorize(values, sort=True) if values.dtype.kind == "O" else distinct_values(values)


def _index(units: Mapping[str, Array]) -> pd.Index:
    """From plain arrays, since frames and their checks would take half of a small fit's time."""
    if len(units) == 1:
        [(key, values)] = units.items()
        return pd.Index(values, name=key)
    codes, levels = zip(*map(_sorted_codes, units.values()), strict=True)
    return pd.MultiIndex(levels, codes, names=list(units), verify_integrity=False)
