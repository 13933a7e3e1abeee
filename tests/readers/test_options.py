"""The reading options work wherever a path does, and `missing` wherever data do."""

from pathlib import PureWindowsPath

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import polytome as pt
from polytome.readers.paths import shared_depth

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame({"y": RNG.normal(size=60).round(3), "x": RNG.integers(0, 9, 60), "g": ["č", "b", "a"] * 20})
CODED = pd.concat([CLEAN, pd.DataFrame({"y": [-99, 1, 2], "x": [1, -99, 2], "g": ["a", "b", "Refused"]})])
CODED = CODED.reset_index(drop=True)
MISSING = [-99, "Refused"]
ODD = {"encoding": "cp1250", "separator": "!", "decimal": ",", "header_row": 2, "skip_rows": 1, "skip_footer": 1}


def assert_as_clean(fit, copies=1):
    expected = pt.linear("y ~ x + g", pd.concat([CLEAN] * copies)).coef()
    pd.testing.assert_frame_equal(fit.coef(), expected, rtol=1e-8)


def write_odd(path):
    header, *lines = CODED.to_csv(sep="!", decimal=",", index=False).splitlines()
    path.write_bytes("\n".join(["a!b!c", header, "cm!n!kind", *lines, "The end"]).encode("cp1250"))
    return path


@pytest.mark.parametrize("memory", [None, 1])
def test_every_option_applies_to_each_file_of_a_folder(memory, tmp_path):
    for name in ("a.csv", "b.csv"):
        write_odd(tmp_path / name)
    assert_as_clean(pt.linear("y ~ x + g", tmp_path, memory=memory, missing=MISSING, **ODD), copies=2)


def test_a_saved_model_reads_files_as_its_fit_did(tmp_path):
    path = write_odd(tmp_path / "odd.csv")
    pt.linear("y ~ x + g", path, missing=MISSING, **ODD).save(model := tmp_path / "model.json")
    assert_as_clean(pt.load(model, data=path))
    assert_as_clean(pt.load(model, data=CODED))
    with pytest.warns(pt.PolytomeWarning, match="leaves out rows"):
        from_file = pt.load(model).predict(path)
    CODED.to_parquet(other := tmp_path / "other.parquet")
    for predicted in (from_file, pt.load(model).predict(other), pt.load(model).predict(CODED)):
        np.testing.assert_allclose(predicted[:60], pt.linear("y ~ x + g", CLEAN).predict())
        assert predicted[60:].isna().tolist() == [False, True, True]


WRITERS = {
    "csv": lambda path: CODED.to_csv(path, index=False),
    "parquet": CODED.to_parquet,
    "feather": CODED.to_feather,
    "xlsx": lambda path: CODED.to_excel(path, index=False),
    "dta": lambda path: CODED.to_stata(path, write_index=False, version=118),
    "jsonl": lambda path: CODED.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_missing_codes_in_every_format(kind, tmp_path):
    WRITERS[kind](path := tmp_path / f"coded.{kind}")
    assert pt.read(path, missing=MISSING).isna().sum().tolist() == [1, 1, 1]
    for memory in [None, 1] if kind in ("csv", "parquet") else [None]:
        fit = pt.linear("y ~ x + g", path, missing=MISSING, memory=memory)
        assert_as_clean(fit)
        assert "In 'x', '-99' was read as missing (1 missing in the file)." in str(fit)


@pytest.mark.parametrize("kind", ["pandas", "arrow", "dict", "dask"])
def test_missing_codes_in_frames(kind):
    if kind == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(CODED, npartitions=3)
    else:
        data = {"pandas": CODED, "arrow": pa.table(CODED), "dict": CODED.to_dict("list")}[kind]
    assert_as_clean(pt.linear("y ~ x + g", data, missing=MISSING))
    with pytest.raises(pt.OptionError, match="does not apply"):
        pt.linear("y ~ x + g", data, encoding="cp1250")


@pytest.mark.parametrize("memory", [None, 1])
def test_a_categorical_of_numbers_in_parquet(memory, tmp_path):
    frame = CLEAN.sort_values("x", ascending=False).astype({"x": "category"})
    frame.to_parquet(path := tmp_path / "regions.parquet")
    pd.testing.assert_frame_equal(pt.linear("y ~ x", path, memory=memory).coef(), pt.linear("y ~ x", frame).coef())


def test_folders_on_two_drives_share_nothing():
    assert shared_depth([PureWindowsPath("C:/a/year=1"), PureWindowsPath("D:/a/year=2")]) == 0
    assert shared_depth([PureWindowsPath("C:/a/year=1"), PureWindowsPath("C:/a/year=2")]) == 2
