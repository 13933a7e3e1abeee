"""Valid CSV is read as the standard says, and in the file's encoding, wherever the blocks are cut."""

import csv
import io

import numpy as np
import pytest

import polytome as pt
from polytome.readers.dataset import FileSet
from polytome.readers.options import ReadOptions
from polytome.readers.whole_rows import whole_rows

PIECES = ["a", "é", ",", ";", '"', '""', "\n", "\r\n", "\r", " ", "1,2,3"]


@pytest.fixture
def blocks_of(monkeypatch):
    def cut(size):
        monkeypatch.setattr("polytome.readers.formats.archives.BLOCK_BYTES", size)
        monkeypatch.setattr("polytome.readers.formats.archives._USUAL_LINE_BYTES", 0)

    return cut


def cells_in(path, **options):
    rows = whole_rows(FileSet([path], ReadOptions(**options)), [], None)
    return [list(row.values()) for table in rows.written() for row in table.to_pylist()]


@pytest.mark.parametrize("seed", range(40))
def test_what_python_wrote_comes_back_wherever_blocks_are_cut(seed, tmp_path, blocks_of):
    rng = np.random.default_rng(seed)
    rows = [
        ["".join(rng.choice(PIECES, rng.integers(5))), f"k{row}", "".join(rng.choice(PIECES, 3))] for row in range(30)
    ]
    text = io.StringIO()
    quoting = [csv.QUOTE_MINIMAL, csv.QUOTE_ALL][seed % 2]
    csv.writer(text, quoting=quoting).writerows([["é\nfirst", "key", "last"], *rows, ["A note,\nin two lines"]])
    (path := tmp_path / "any.csv").write_bytes(text.getvalue().encode(["utf-8", "cp1252", "utf-16"][seed % 3]))
    blocks_of(int(rng.integers(8, 90)))
    assert cells_in(path, separator=",", header_row=1, skip_footer=1) == rows


@pytest.mark.parametrize("size", range(9, 30, 4))
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_quotes_within_plain_text_open_nothing(size, end, tmp_path, blocks_of):
    lines = ["height,note", *['5\'10","two\nlines"', "6',none"] * 8]
    (path := tmp_path / "inches.csv").write_bytes(end.join(lines).encode())
    blocks_of(size)
    assert cells_in(path) == [["5'10\"", "two\nlines"], ["6'", "none"]] * 8


@pytest.mark.parametrize("size", [50, 1 << 20])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ('3,"open,x\n4,b,x\n', "Line 42 .* quote"),
        ('3,"open,x\n4,"again,x\n', "Line 42 .* quote"),
        ('3,b,"open\n4,b,x\n5,b,"again\n', "Line 42 .* quote"),
        ("3,b\n4,b,x\n", "Line 42 .* 2 fields where 3"),
        ("3,b", "Line 42 .* cut short"),
    ],
)
def test_a_fault_is_placed_on_its_line(size, fault, message, tmp_path, blocks_of):
    (path := tmp_path / "bad.csv").write_bytes(("n,g,t\n" + '1,a,"x\ny"\n' * 20 + fault).encode())
    blocks_of(size)
    with pytest.raises(pt.DataError, match=message):
        pt.read(path, columns=["n"])


def test_a_long_cell_is_read_and_an_endless_one_refused(tmp_path, monkeypatch):
    essay = "word, word\n" * 300_000
    (path := tmp_path / "essay.csv").write_bytes(f'n,text\n1,"{essay}end"\n2,short\n'.encode())
    assert pt.read(path)["text"].tolist() == [f"{essay}end", "short"]
    monkeypatch.setattr("polytome.readers.formats.delimited.rows.LONGEST_ROW", 1_000_000)
    with pytest.raises(pt.LimitError, match="from line 2 "):
        pt.read(path)


@pytest.mark.parametrize("memory", [None, 1])
@pytest.mark.parametrize(("encoding", "named"), [("utf-8", False), ("cp1252", True)])
def test_a_late_accent_decides_the_encoding(encoding, named, memory, tmp_path, blocks_of):
    text = "y,city\n" + "1,Bern\n2,Bern\n" * 50 + "3,Zürich\n5,Zürich\n"
    (path := tmp_path / "late.csv").write_bytes(text.encode(encoding))
    blocks_of(100)
    fit = pt.linear("y ~ city", path, memory=memory)
    assert fit.coef().set_index("term")["estimate"]["city[Zürich]"] == pytest.approx(2.5)
    assert ("windows-1252" in str(fit)) == named


@pytest.mark.parametrize("memory", [None, 1])
def test_bytes_of_another_encoding_stop_only_a_fit_that_uses_them(memory, tmp_path):
    (path := tmp_path / "waves.csv").write_bytes("y,city\n1,Zürich\n2,Bern\n".encode() + "6,Zürich\n".encode("cp1252"))
    assert pt.linear("y ~ 1", path, memory=memory).coef()["estimate"][0] == pytest.approx(3)
    with pytest.raises(pt.DataError, match=r"'Z\?rich' in row 3.*encoding="):
        pt.linear("y ~ city", path, memory=memory)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_its_mark_is_named(encoding, tmp_path):
    (path := tmp_path / "wide.csv").write_bytes("name,x\na,1\n".encode(encoding))
    with pytest.raises(pt.DataError, match=f"encoding='{encoding}'"):
        pt.read(path)
    assert pt.read(path, encoding=encoding).to_dict("list") == {"name": ["a"], "x": [1]}


@pytest.mark.parametrize(("late", "value"), [("NaN", np.nan), ("n/a", np.nan), (" 7 ", 7), ("1,234.5", 1234.5)])
def test_a_late_oddity_among_fractions(late, value, tmp_path):
    (path := tmp_path / "late.csv").write_text("g;x\n" + "a;0.5\n" * 300 + f"a;{late}\n")
    frame = pt.read(path)
    np.testing.assert_array_equal(frame["x"], [0.5] * 300 + [value])
    assert ("notes" in frame.attrs) == np.isnan(value)


@pytest.mark.parametrize("seed", range(8))
def test_noise_is_not_blamed_on_its_encoding(seed, tmp_path):
    (path := tmp_path / "noise.csv").write_bytes(np.random.default_rng(seed).bytes(3000))
    with pytest.raises(pt.DataError, match="it is no text"):
        pt.read(path)


def test_rows_above_and_below_the_data_get_their_options(tmp_path):
    (path := tmp_path / "units.csv").write_text("y,x\ncm,kg\n1,2\n2,5\n4,3\n")
    with pytest.raises(pt.DataError, match="skip_rows=1"):
        pt.linear("y ~ x", path)
    with pytest.raises(pt.DataError, match="skip_footer=4 leaves no rows"):
        pt.read(path, skip_footer=4)
