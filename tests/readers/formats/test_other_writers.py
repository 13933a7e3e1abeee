"""Files from writers and settings that are less common."""

import json
import lzma
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

import polytome as pt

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
