"""Files from writers and settings that are less common."""

import gzip
import json
import lzma
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

import polytome as pt
from polytome.readers.formats.archives import BLOCK_BYTES

SAMPLES = Path(__file__).parent / "samples"


def test_r_may_compress_with_zstandard(tmp_path):
    source = SAMPLES / "workspace.RData"
    path = tmp_path / source.name
    path.write_bytes(pa.compress(lzma.decompress(source.read_bytes()), "zstd", asbytes=True))
    pd.testing.assert_frame_equal(pt.read(path, sheet=0), pt.read(source, sheet=0))


def test_long_identifiers_in_json_lines_stay_apart_beside_a_gap(tmp_path):
    path = tmp_path / "posts.jsonl"
    path.write_text("".join(json.dumps({"id": number}) + "\n" for number in (2**60, 2**60 + 1, None)))
    assert list(map(int, pt.read(path)["id"].dropna())) == [2**60, 2**60 + 1]


def test_json_lines_in_utf16_are_refused_for_their_encoding(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text('{"vote": "Left"}\n{"vote": "Right"}\n', encoding="utf-16")
    with pytest.raises(pt.DataError, match="has to be in UTF-8"):
        pt.read(path)


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_cut_between_records_but_within_a_row_is_refused(tmp_path, version):
    path = tmp_path / "rows.xpt"
    frame = pd.DataFrame({"x": [1.5 + row for row in range(101)], "y": 2.5, "z": 3.5})
    pyreadstat.write_xport(frame, path, file_format_version=version)
    pd.testing.assert_frame_equal(pt.read(path), frame)
    # Rows of 24 bytes fill 31 records of 80, and the first 29 end within a row.
    path.write_bytes(path.read_bytes()[:-160])
    with pytest.raises(pt.DataError, match="cut short"):
        pt.read(path)


@pytest.mark.parametrize("bytes_before_cut", [1, 2])
def test_utf8_is_known_when_a_block_ends_within_its_first_character(tmp_path, bytes_before_cut):
    path = tmp_path / "prices.csv.gz"
    head = "unit,n\n" + "x" * 999 + ",1\n"
    head = head + ("x" * 999 + ",1\n") * (BLOCK_BYTES // 1002 - 2)
    text = head.ljust(BLOCK_BYTES - bytes_before_cut, "x") + "€,1\n€,2\n"
    path.write_bytes(gzip.compress(text.encode(), 1))
    assert pt.read(path)["unit"].iloc[-1] == "€"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_shows_the_encoding(tmp_path, encoding):
    path = tmp_path / "towns.csv"
    path.write_bytes("\ufefftown,n\nŁódź,1\n".encode(encoding))
    assert pt.read(path).to_dict("list") == {"town": ["Łódź"], "n": [1]}


def test_a_zip_may_hold_its_table_as_txt_beside_a_codebook(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "study.zip", "w") as archive:
        archive.writestr("codebook.pdf", "%PDF-")
        archive.writestr("data.txt", "a\tb\n1\t2\n")
    assert pt.read(path).to_dict("list") == {"a": [1], "b": [2]}


def test_it_is_said_that_parquet_lost_a_ranking_of_numbers(tmp_path):
    path = tmp_path / "grades.parquet"
    pd.DataFrame({"grade": pd.Categorical([1, 2, 3], [3, 2, 1], ordered=True)}).to_parquet(path)
    assert "'grade' ascends" in pt.read(path).attrs["notes"]["grade"][0]
