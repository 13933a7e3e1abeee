"""Each format reads a valid file, and refuses a bad one for the true cause."""

import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
import xlwt

import polytome as pt

SAMPLES = Path(__file__).with_name("samples")
ROWS = pd.DataFrame({"y": [0, 1, np.nan], "x": [0.5, -2, 1e-12], "g": np.array(["a", "b", "a"], object)})
CELLS = [list(ROWS), *ROWS.to_numpy().tolist()]


def filled(row):
    return [(column, cell) for column, cell in enumerate(row) if not pd.isna(cell)]


def write_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for number, row in enumerate(CELLS):
        for column, cell in filled(row):
            sheet.write(number, column, cell)
    book.save(path)


def write_xlsb(frame, path):
    """The fewest records of Microsoft's specification MS-XLSB that make a chart sheet and a worksheet."""

    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128]) + bytes([len(body)]) + body

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    begin_sheet, end_sheet, dimension, begin_data, end_data = 129, 130, 148, 145, 146
    row_header, number_cell, text_cell, sheet_entry, end_entries, end_book = 0, 5, 6, 156, 144, 132
    cells = record(dimension, struct.pack("<4I", 0, len(CELLS) - 1, 0, 2)) + record(begin_data)
    for number, row in enumerate(CELLS):
        cells += record(row_header, struct.pack("<I13x", number))
        for column, cell in filled(row):
            kind, value = (text_cell, text(cell)) if isinstance(cell, str) else (number_cell, struct.pack("<d", cell))
            cells += record(kind, struct.pack("<2I", column, 0) + value)
    sheets = {"chartsheets": b"", "worksheets": cells + record(end_data)}
    entries = b"".join(record(sheet_entry, struct.pack("<2I", 0, 1) + text(name) + text(name)) for name in sheets)
    schema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = "".join(f'<Relationship Id="{s}" Type="{schema}/{s[:-1]}" Target="{s}/sheet1.bin"/>' for s in sheets)
    with zipfile.ZipFile(path, "w") as archive:
        book = f'<Relationship Id="book" Type="{schema}/officeDocument" Target="xl/workbook.bin"/>'
        archive.writestr("_rels/.rels", f"<Relationships>{book}</Relationships>")
        archive.writestr("xl/workbook.bin", entries + record(end_entries) + record(end_book))
        archive.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{links}</Relationships>")
        for name, content in sheets.items():
            archive.writestr(f"xl/{name}/sheet1.bin", record(begin_sheet) + content + record(end_sheet))


def write_workbook(frame, path):
    frame.to_excel(path, index=False)


def write_json_lines(frame, path):
    frame.to_json(path, orient="records", lines=True, double_precision=15)


WRITERS = {
    "xlsx": write_workbook,
    "xlsm": write_workbook,
    "ods": write_workbook,
    "xls": write_xls,
    "xlsb": write_xlsb,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "por": lambda frame, path: pyreadstat.write_por(frame.rename(columns=str.upper), path),
    "xpt": pyreadstat.write_xport,
    "sas7bdat": lambda frame, path: shutil.copy(SAMPLES / "rows.sas7bdat", path),
    "parquet": pd.DataFrame.to_parquet,
    "feather": pd.DataFrame.to_feather,
    "arrow": pd.DataFrame.to_feather,
    "jsonl": write_json_lines,
    "ndjson": write_json_lines,
    "json": write_json_lines,
    "rds": lambda frame, path: rdata.write_rds(path, frame.astype({"g": "string[python]"})),
    "rda": lambda frame, path: rdata.write_rda(
        path, {"rows": frame.astype({"g": "string[python]"})}, compression="bzip2"
    ),
}


def written(folder, ending):
    path = folder / f"rows.{ending}"
    WRITERS[ending](ROWS, str(path))
    return path


@pytest.mark.parametrize("ending", WRITERS)
def test_a_valid_file(ending, tmp_path, settled):
    found = settled(written(tmp_path, ending), ["y", "x", "g"])
    assert found == {"y": [0, 1, None], "x": pytest.approx([0.5, -2, 1e-12], rel=1e-12, abs=0), "g": ["a", "b", "a"]}


@pytest.mark.parametrize("ending", WRITERS)
def test_a_file_that_is_cut_short_or_empty(ending, tmp_path):
    path = written(tmp_path, ending)
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2 + 1])
    with pytest.raises(pt.DataError, match=r"Cannot read .*rows"):
        pt.read(path)
    path.write_bytes(b"")
    with pytest.raises(pt.DataError, match="is empty"):
        pt.read(path)


@pytest.mark.parametrize(
    ("ending", "name", "cause"),
    [
        ("xlsx", "rows.csv", "Excel workbook"),
        ("xls", "rows.xlsx", "old Excel workbook"),
        ("sav", "rows.dta", "SPSS file"),
        ("parquet", "rows.txt", "Parquet file"),
        ("feather", "rows.parquet", "Feather file"),
        ("jsonl", "rows.txt", "JSON"),
        ("sas7bdat", "rows.xpt", "SAS file"),
    ],
)
def test_a_misnamed_file(ending, name, cause, tmp_path):
    with pytest.raises(pt.DataError, match=f"despite its name, it is .*{cause}"):
        pt.read(written(tmp_path, ending).rename(tmp_path / name))


@pytest.mark.parametrize(("text", "cause"), [("y,x\n1,2\n", "plain text"), ("<html>\n<table>", "web page")])
def test_an_export_that_only_calls_itself_excel(text, cause, tmp_path):
    (tmp_path / "export.xls").write_text(text)
    with pytest.raises(pt.DataError, match=cause):
        pt.read(tmp_path / "export.xls")


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["records", "columns", "split", "values", "table"])
def test_one_json_document_is_refused_with_the_way_to_read_it(orient, indent, tmp_path):
    ROWS.to_json(tmp_path / "rows.json", orient=orient, indent=indent)
    with pytest.raises(pt.DataError, match=r"pandas\.read_json"):
        pt.read(tmp_path / "rows.json")


def test_json_lines_with_absent_and_nested_fields(tmp_path, settled):
    (tmp_path / "rows.jsonl").write_text('{"y": 1, "tags": ["a"]}\n\n{"y": 2.5, "g": "NA"}\n')
    assert settled(tmp_path / "rows.jsonl", ["y", "g"]) == {"y": [1, 2.5], "g": [None, "NA"]}


def test_feather_keeps_the_order_of_categories(tmp_path):
    grade = pd.Categorical(["high", "low"], ["low", "high"], ordered=True)
    pd.DataFrame({"x": [1, 2], "grade": grade}).to_feather(tmp_path / "rows.feather")
    found = pt.read(tmp_path / "rows.feather", columns=["grade"])["grade"]
    assert list(found) == ["high", "low"] and list(found.cat.categories) == ["low", "high"] and found.cat.ordered


def test_a_workspace_that_r_wrote(settled):
    with pytest.raises(pt.DataError, match=r"'survey', 'towns'\. Choose one"):
        pt.read(SAMPLES / "workspace.RData")
    frame = pt.read(SAMPLES / "workspace.RData", sheet="survey")
    assert settled(frame, ["grade", "town", "id", "income", "voted", "name", "day", "vote"]) == {
        "grade": ["low", "high", None, "middle"],
        "town": ["Zürich", "Bern", "Zürich", None],
        "id": [1, 2, 3, 4],
        "income": [0.5, None, 1.5, 2],
        "voted": ["True", None, "False", "True"],
        "name": ["José", None, "Ann", "Bo"],
        "day": ["2020-01-31", "2020-02-01", None, "2020-02-02"],
        "vote": ["Right", "Left", None, None],
    }
    assert list(frame["grade"].cat.categories) == ["low", "middle", "high"] and frame["grade"].cat.ordered
    assert list(frame["town"].cat.categories) == ["Zürich", "Bern"] and not frame["town"].cat.ordered
    assert list(frame["stay"].dropna() / pd.Timedelta(hours=1)) == [1, 25, 49]
    assert frame.attrs["variable_labels"] == {"income": "Net income"}
    assert frame.attrs["value_labels"] == {"vote": [[1, "Left"], [2, "Right"]]}
    assert "not a plain vector" in frame.attrs["notes"]["visits"][0]


def test_an_r_file_without_a_data_frame(tmp_path):
    rdata.write_rds(tmp_path / "vector.rds", np.arange(3.0))
    with pytest.raises(pt.DataError, match="holds no data frame"):
        pt.read(tmp_path / "vector.rds")


def test_r_sequences_count_towards_the_limit():
    with pytest.raises(pt.LimitError, match="expands"):
        pt.read(SAMPLES / "two_billion_rows.rds")


@pytest.mark.parametrize("ending", ["xlsx", "rds"])
def test_a_file_that_expands_too_far(ending, tmp_path, monkeypatch):
    monkeypatch.setattr("polytome.readers.formats.expansion.ALWAYS_ALLOWED", 0)
    monkeypatch.setattr("polytome.readers.formats.expansion.MOST_TIMES", 1)
    with pytest.raises(pt.LimitError, match="expands"):
        pt.read(written(tmp_path, ending))


def test_a_stray_cell_in_the_far_corner(tmp_path):
    path = written(tmp_path, "xlsx")
    book = openpyxl.load_workbook(path)
    book.active["XFD1048576"].number_format = "0.0"
    book.save(path)
    assert pt.read(path).shape == ROWS.shape
    book.active["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(pt.LimitError, match="column XFD and row 1,048,576"):
        pt.read(path)
