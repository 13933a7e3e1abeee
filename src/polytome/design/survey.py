"""Clusters and survey designs: the independent units of a sample, and how their scores are weighed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from polytome.arrays import Array, Bools, Floats, Ints
from polytome.data.columns import Categorical, Table, label_of
from polytome.data.convert import distinct_values
from polytome.design.sample import column_numbers, kept
from polytome.design.specification import Specification
from polytome.errors import DataError, listing


def identifiers(table: Table, name: str | None) -> tuple[Array, Array]:
    """Codes, and the distinct values that they index. With no column, all rows share one value."""
    if name is None:
        return np.zeros(table.rows, np.int8), np.zeros(1)
    column = table[name]
    if isinstance(column, Categorical):
        return column.codes, np.array(column.labels, object)
    return _numbered(column.values)


def _numbered(values: Array) -> tuple[Array, Array]:
    """Whole numbers in a narrow range are their own codes, which saves hashing them."""
    if (
        values.dtype.kind == "i"
        and len(values)
        and (high := int(values.max())) < len(values) // 4
        and values.min() >= 0
    ):
        return values, np.arange(high + 1)
    return distinct_values(values)


def _units(table: Table, spec: Specification) -> tuple[Array, Any]:
    """Each row's code in a frame of (stratum, cluster) pairs, some of which may have no rows."""
    clusters, cluster_values = identifiers(table, spec.cluster)
    if not spec.strata:
        return clusters, pd.DataFrame({"stratum": 0, "cluster": cluster_values})
    strata, stratum_values = identifiers(table, spec.strata)
    codes, keys = _numbered(strata.astype(np.int64) * len(cluster_values) + clusters)
    stratum, cluster = np.divmod(keys, max(len(cluster_values), 1))
    return codes, pd.DataFrame({"stratum": stratum_values[stratum], "cluster": cluster_values[cluster]})


def count_units(table: Table, used: Bools | None, spec: Specification) -> Any:
    """A frame of this table's units, with their rows and their range of `fpc`.

    A survey keeps the units of rows that are not used: leaving them out would understate the variance.
    """
    keep = used if not spec.survey else None
    for name in filter(None, (spec.cluster, spec.strata, spec.fpc)):
        if (gaps := table[name].missing()) is not None:
            if (wrong := gaps if used is None else gaps & used).any():
                raise DataError(
                    f"{name!r} is missing in row {table.row_number(int(wrong.argmax())):,}, which is otherwise "
                    "complete, so its place in the sample is unknown. Fill it in, or leave the row out with `subset`."
                )
            if name != spec.fpc:
                keep = ~gaps if keep is None else keep & ~gaps
    table = kept(table, keep)
    codes, units = _units(table, spec)
    least, most = np.full((2, len(units)), np.nan)
    if spec.fpc:
        np.fmin.at(least, codes, column_numbers(table, spec.fpc))
        np.fmax.at(most, codes, column_numbers(table, spec.fpc))
    rows = np.bincount(codes, minlength=len(units))
    return units.assign(rows=rows, least=least, most=most)[rows > 0]


def merge_units(left: Any, right: Any) -> Any:
    both = pd.concat([left, right]).groupby(["stratum", "cluster"], as_index=False, sort=False)
    return both.agg(rows=("rows", "sum"), least=("least", "min"), most=("most", "max"))


@dataclass(frozen=True)
class Survey:
    """A unit is a cluster or, where there are none and each row is its own PSU, a stratum."""

    specification: Specification
    units: Any
    """The pandas index of the units."""
    strata: Ints
    """Each unit's stratum."""
    psus: Floats
    """Per stratum."""
    factors: Floats
    """Per stratum: G / (G - 1), times the finite-population correction."""

    @property
    def df(self) -> int:
        return int(self.psus.sum()) - len(self.psus)

    def codes(self, table: Table) -> Ints:
        codes, units = _units(table, self.specification)
        return self.units.get_indexer(_index(units, self.specification)).astype(np.int32).take(codes)


def _index(units: Any, spec: Specification) -> Any:
    return pd.MultiIndex.from_frame(units[["stratum", "cluster"]]) if spec.strata else pd.Index(units.cluster)


def build_survey(units: Any, spec: Specification) -> Survey:
    strata, names = pd.factorize(units.stratum)
    psus = np.bincount(strata, None if spec.cluster else units.rows).astype(float)

    def refuse(wrong: Bools, problem: str) -> None:
        if wrong.any():
            where = (
                f"Stratum {listing(map(label_of, names[wrong]))} of {spec.strata!r}" if spec.strata else "The sample"
            )
            raise DataError(f"{where} {problem}")

    sampled = np.zeros(len(psus))
    if spec.fpc:
        population = units.most.groupby(strata).max().to_numpy()
        varies = units.least.groupby(strata).min().to_numpy() < population
        refuse(varies, f"has several values of {spec.fpc!r}. It must be constant within a stratum.")
        sampled = np.nan_to_num(np.divide(psus, population, out=population.astype(float), where=population > 1))
        advice = "Give the population's number of PSUs, or the sampling fraction."
        refuse((sampled > 1) | (sampled < 0), f"has more PSUs than {spec.fpc!r} allows. {advice}")
    advice = "Merge it with a similar stratum, using `recode`." if spec.strata else "Errors need two or more."
    unit = f"one PSU in {spec.cluster!r}" if spec.cluster else "one row"
    refuse((psus == 1) & (sampled < 1), f"has only {unit}, so its variance cannot be estimated. {advice}")
    return Survey(spec, _index(units, spec), strata, psus, psus / np.maximum(psus - 1, 1) * (1 - sampled))
