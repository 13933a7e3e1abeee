import bz2
import gc
import gzip
import io
import lzma
import tempfile
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

import polytome as pt

FRAME = pd.DataFrame({"y": [1.5, 2.0, 4.5, 3.0] * 50, "x": range(200)})
TEXT = FRAME.to_csv(index=False).encode()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


PACKERS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lambda data: lzma.compress(data, preset=0),
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    ".zip": lambda data: zipped({"data.csv": data}),
}


@pytest.mark.parametrize("ending", PACKERS)
def test_packed_text_is_read_whole_and_streamed(ending, tmp_path):
    (path := tmp_path / f"data.csv{ending}").write_bytes(PACKERS[ending](TEXT))
    pd.testing.assert_frame_equal(pt.read(path), FRAME)
    pd.testing.assert_frame_equal(pt.linear("y ~ x", path, memory=1).coef(), pt.linear("y ~ x", FRAME).coef())


@pytest.mark.parametrize("ending", PACKERS)
def test_a_damaged_or_misnamed_file_gets_its_cause(ending, tmp_path):
    packed = PACKERS[ending](TEXT)
    for content in (packed[:-20], TEXT):
        (path := tmp_path / f"data.csv{ending}").write_bytes(content)
        with pytest.raises(pt.DataError, match=f"cut short or damaged, or is no {ending} file"):
            pt.read(path)
    (path := tmp_path / "data.csv").write_bytes(packed)
    with pytest.raises(pt.DataError, match=r"despite its name, it is .*(compressed|zip)"):
        pt.read(path)


@pytest.mark.parametrize("ending", PACKERS)
def test_what_expands_too_far_is_refused_before_it_is_parsed(ending, tmp_path, monkeypatch):
    monkeypatch.setattr("polytome.readers.formats.expansion.ALWAYS_ALLOWED", 100_000)
    monkeypatch.setattr("polytome.readers.formats.delimited.file.csv_layout", None)
    (path := tmp_path / f"data.csv{ending}").write_bytes(PACKERS[ending](b"x\n" * 300_000))
    with pytest.raises(pt.LimitError, match="expands"):
        pt.read(path)


@pytest.mark.parametrize("kind", ["parquet", "dta", "xlsx"])
def test_a_zip_holds_a_table_of_any_format(kind, tmp_path, monkeypatch):
    table = tmp_path / f"table.{kind}"
    write = {"parquet": FRAME.to_parquet, "xlsx": FRAME.to_excel}.get(kind)
    write(table, index=False) if write else FRAME.to_stata(table, write_index=False)
    files = {f"../../wave/out.{kind}": table.read_bytes(), "README.txt": "Read me", "__MACOSX/._out.csv": "?"}
    (path := tmp_path / "wave.zip").write_bytes(zipped(files))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    pd.testing.assert_frame_equal(pt.read(path), FRAME, check_dtype=False)
    path.write_bytes(zipped({f"out.{kind}": table.read_bytes()[:-300]}))
    with pytest.raises(pt.DataError, match=r"wave\.zip"):
        pt.read(path)
    gc.collect()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("files", "message"),
    [({}, "no file"), ({"a.csv": TEXT, "b.csv": TEXT}, "2 files: 'a.csv', 'b.csv'"), ({"a.zip": "PK"}, "Unpack it")],
)
def test_a_zip_without_exactly_one_table(files, message, tmp_path):
    (path := tmp_path / "all.zip").write_bytes(zipped(files))
    with pytest.raises(pt.DataError, match=message):
        pt.read(path)
