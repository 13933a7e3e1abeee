import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from polytome import datasets
from polytome.chunks.base import InMemory
from polytome.data.names import resolve_name
from polytome.design.borrowed import owned
from polytome.errors import DataError
from polytome.readers.frames import open_source

DATA = {"n": [1, None, 3], "x": [0.5, 1.5, None], "t": ["NA", None, "None"], "b": [True, None, False]}


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        lambda data: pd.DataFrame(data).convert_dtypes(),
        lambda data: pd.DataFrame(data).convert_dtypes(dtype_backend="pyarrow"),
        lambda data: pd.DataFrame(data, dtype=object),
        lambda data: dict(pd.DataFrame(data).items()),
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        lambda data: pa.concat_tables([pa.table(data)[:1], pa.table(data)[1:]]),
        lambda data: open_source(data).load(list(data)),
    ],
)
def test_every_container_gives_the_same_columns(make, settled):
    assert settled(make(DATA)) == {**DATA, "b": ["True", None, "False"]}
    assert len(open_source(make(DATA)).load([])) == 3


def test_names_are_matched_loosely_but_never_by_a_guess():
    assert resolve_name("région", ["x", " RE\u0301GION "]) == " RE\u0301GION "
    assert resolve_name("a", ["A", "a"]) == "a"
    for name, names, message in [
        ("agee", ["age"], "'age'"),
        ("ab", ["Ab", "AB"], "any of"),
        ("a", ["a", "a"], "2 col"),
    ]:
        with pytest.raises(DataError, match=message):
            resolve_name(name, names)


def test_columns_are_views_until_a_fit_makes_them_its_own():
    frame = pd.DataFrame({"x": [1.0, 2.0], "c": pd.Categorical(["a", "b"])}, index=[7, 9])
    table = open_source(frame).load(["X", "c"])
    assert np.shares_memory(table["X"].values, frame["x"].to_numpy())
    assert np.shares_memory(table["c"].codes, frame["c"].array.codes)
    (table,) = owned(InMemory([table])).results(lambda table: table)
    frame.loc[7, "x"], frame.loc[7, "c"] = 5.0, "b"
    assert (table["X"].values[0], table["c"].codes[0], list(table.index)) == (1, 0, [7, 9])


def test_declared_orders_are_kept():
    frame = pd.DataFrame({"c": pd.Categorical([3, 1], [3, 2, 1], ordered=True), "d": pd.Categorical(["b", "a"])})
    table = open_source(frame).load(["c", "d"])
    assert (table["c"].kind, table["c"].labels, table["c"].numbers) == ("ordered", ("3", "2", "1"), (3, 2, 1))
    assert table["d"].kind == "declared"
    frame = pl.DataFrame({"e": ["b", "a"], "c": ["b", "a"]}, {"e": pl.Enum(["z", "a", "b"]), "c": pl.Categorical})
    table = open_source(frame).load(["e", "c"])
    assert (table["e"].labels, table["c"].kind) == (("z", "a", "b"), "text")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([Decimal("0.3"), None], [0.3, None]),
        ([Decimal("0.3"), 1.5], [0.3, 1.5]),
        (["a", 1.0, None], ["a", "1", None]),
        ([2**60, 2**60 + 1, None], [str(2**60), str(2**60 + 1), None]),
        ([datetime.date(2020, 1, 2), None], ["2020-01-02", None]),
        (np.array(["2020-01-02", "NaT"], "datetime64[D]"), ["2020-01-02", None]),
        (np.ma.array([1, 2], mask=[0, 1]), [1, None]),
        (np.array(["a", "b"]), ["a", "b"]),
        (pd.cut(pd.Series([1, 3]), [0, 2, 4]), ["(0, 2]", "(2, 4]"]),
        ([None, None], [None, None]),
        ([], []),
    ],
)
def test_unusual_values(values, expected, settled):
    assert settled({"x": values}, factors=["x"]) == {"x": expected}


@pytest.mark.parametrize("values", [[[1], [2]], [[1], "a"], np.ones((2, 2)), 3, [datetime.timedelta(1)] * 2, [1, 2, 3]])
def test_unusable_columns_are_named(values):
    with pytest.raises(DataError, match="'x'"):
        open_source({"x": values, "y": [1, 2]}).load(["x", "y"])


def test_datasets_agree_with_their_source():
    from statsmodels import datasets as source

    anes, original = datasets.anes96(), source.anes96.load_pandas().data
    assert (anes["party_id"].cat.codes == original["PID"]).all()
    assert (anes["vote"] == "Dole").sum() == original["vote"].sum()
    health, original = datasets.randhie(), source.randhie.load_pandas().data
    np.testing.assert_allclose(np.log1p(health["coinsurance"]), original["lncoins"], atol=1e-5)
    assert ((health["health"] == "Fair") == original["hlthf"]).all()
    chosen = datasets.travel_mode().query("chosen")["mode"].value_counts().to_dict()
    assert chosen == {"air": 58, "train": 63, "bus": 30, "car": 59}
