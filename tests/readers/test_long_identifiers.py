"""Whole numbers that floats would merge stay apart, in whatever type they arrive."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import polytome as pt

GROUPS, SHORT = 12, 4
GROUP = np.arange(GROUPS).repeat(10)
X, Y = np.random.default_rng(0).normal(size=(2, len(GROUP)))
IDS = [group if group < SHORT else 202401010000000000 + group for group in GROUP.tolist()]
"""The first are short, so that the chunks of a file differ in what they hold."""
DECIMALS = list(map(Decimal, IDS))


def rows(ids):
    return {"id": ids, "x": X, "y": Y}


def clustered(data, **options):
    return pt.linear("y ~ x", data, cluster="id", **options).coef().std_error.to_numpy()


def groups(data, **options):
    return len(pt.linear("y ~ x", data, absorb="id", **options).absorbed_effects())


@pytest.mark.parametrize(
    "ids",
    [
        DECIMALS,
        pa.array(DECIMALS, pa.decimal128(38, 9)),
        pd.Categorical(DECIMALS),
        pd.Categorical(IDS),
        [float(number) if number < SHORT else Decimal(number) for number in IDS],
        [float(number) if number < SHORT else np.uint64(number) for number in IDS],
    ],
)
def test_long_identifiers_in_memory(ids):
    assert groups(rows(ids)) == GROUPS
    assert clustered(rows(ids)) == pytest.approx(clustered(rows(GROUP)))


def test_polars_integers_of_128_bits():
    pl = pytest.importorskip("polars")
    assert groups(pl.DataFrame(rows(pl.Series(IDS, dtype=pl.Int128)))) == GROUPS


@pytest.mark.parametrize("ids", [pa.array([None, *DECIMALS[1:]], pa.decimal128(38, 2)), pa.array([None, *IDS[1:]])])
def test_chunks_agree_on_long_identifiers(tmp_path, ids):
    path = tmp_path / "ids.parquet"
    parquet.write_table(pa.table(rows(ids)), path)
    streamed = clustered(path, subset="not missing(id)", memory="1kB")
    assert streamed == pytest.approx(clustered(pd.DataFrame(rows(GROUP))[1:]))


def test_negative_and_unsigned_hashes_in_files(tmp_path):
    pd.DataFrame(rows([-number for number in IDS])).to_csv(tmp_path / "ids.csv", index=False)
    unsigned = pd.DataFrame(rows([number + 2**63 for number in IDS]))
    unsigned.to_json(tmp_path / "ids.jsonl", orient="records", lines=True)
    assert groups(tmp_path / "ids.csv") == groups(tmp_path / "ids.jsonl") == GROUPS


def test_a_missing_code_leaves_long_identifiers_apart():
    assert groups(rows(np.array([-99, *IDS[1:]])), missing=[-99]) == GROUPS


def test_levels_fitted_as_integers_are_found_among_decimals():
    fit = pt.linear("y ~ C(id)", rows(IDS))
    assert fit.predict(rows(DECIMALS)).to_numpy() == pytest.approx(fit.predict().to_numpy())
