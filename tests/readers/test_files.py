import datetime
import re

import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from polytome import read
from polytome.data.atomic_write import atomic_write
from polytome.errors import DataError, PolytomeError
from polytome.readers.frames import open_source

SURVEY = pd.DataFrame({"vote": [3.0, 1, 2, 9], "scale": [1.0, 2, 3, 98], "town": ["b ", "", "a", "b"]})
LABELS = {"vote": {1: "Left", 2: "Centre", 3: "Right", 9: "Refused"}, "scale": {1: "Low", 98: "Don't know"}}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(("ending", "write"), [("dta", pyreadstat.write_dta), ("sav", pyreadstat.write_sav)])
def test_labels_come_through(ending, write, tmp_path, settled):
    path = tmp_path / f"survey.{ending}"
    write(SURVEY, path, column_labels={"vote": "Party"}, variable_value_labels=LABELS)
    table = open_source(path).load(["VOTE"])
    assert (table["VOTE"].labels, table.variable_labels) == (("Left", "Centre", "Right", "Refused"), {"VOTE": "Party"})
    for data in (path, read(path)):
        with pytest.raises(DataError, match="98"):
            settled(data)
    assert settled(path, recode={"scale": {98: None}, "vote": {9: None}}) == {
        "vote": ["Right", "Left", "Centre", None],
        "scale": [1, 2, 3, None],
        "town": ["b", None, "a", "b"],
    }
    read(path).to_parquet(tmp_path / "copy.parquet")
    assert settled(tmp_path / "copy.parquet", ["vote"], recode={"vote": {9: None}})["vote"][3] is None


def test_spss_declarations(tmp_path, settled):
    path = tmp_path / "survey.sav"
    labels = {**LABELS, "vote": {1: "Same", 2: "Same", 3: "Right", 9: "Refused"}, "town": {"a": "York", "b": "Bath"}}
    missing = {"vote": [9], "scale": [{"lo": 90, "hi": 99}]}
    pyreadstat.write_sav(
        SURVEY, path, variable_value_labels=labels, missing_ranges=missing, variable_measure={"vote": "ordinal"}
    )
    assert settled(path) == {
        "vote": ["Right", "Same (1)", "Same (2)", None],
        "scale": [1, 2, 3, None],
        "town": ["Bath", None, "York", "Bath"],
    }
    table = open_source(path).load(["vote", "scale"])
    assert table["vote"].kind == "ordered"
    assert "90 to 99" in table.notes[1]


def test_sas_transport_and_stata_missing_codes(tmp_path, settled):
    pyreadstat.write_xport(SURVEY, tmp_path / "survey.xpt")
    assert settled(tmp_path / "survey.xpt")["scale"] == [1, 2, 3, 98]
    frame = pd.DataFrame({"x": [1, "a", 2], "day": [datetime.date(2020, 1, 2)] * 3})
    labels = {"x": {1: "No", 2: "Yes", "a": "Refused"}}
    pyreadstat.write_dta(frame, tmp_path / "x.dta", missing_user_values={"x": ["a"]}, variable_value_labels=labels)
    assert settled(tmp_path / "x.dta") == {"x": ["No", None, "Yes"], "day": ["2020-01-02"] * 3}


def test_parquet_keeps_types_and_orders(tmp_path, settled):
    path = tmp_path / "data.parquet"
    ranked = pd.Categorical(["hi", "lo", None], ["lo", "mid", "hi"], ordered=True)
    frame = pd.DataFrame({"c": ranked, "t": ["NA", "b", None], "b": [True, False, True]}, index=[5, 3, 9])
    frame.to_parquet(path, row_group_size=1)
    assert settled(path) == {"c": ["hi", "lo", None], "t": ["NA", "b", None], "b": ["True", "False", "True"]}
    assert open_source(path).load(["c"])["c"].labels == ("lo", "mid", "hi")
    pl.DataFrame({"c": ["z", "a"]}, {"c": pl.Categorical}).write_parquet(path)
    assert open_source(path).load(["c"])["c"].kind == "text"


def test_a_workbook_as_people_keep_it(tmp_path, settled):
    day = datetime.date(2020, 1, 2)
    rows = [[], [None, "Survey"], [], [None, "t", "x", "mixed", "b", "day"], [None, "None", 1e-12, 1e-12, True, day]]
    rows += [[], [None, " a ", "NA", "oops", False, day], [None, "a", 2, "2.5", True, day]]
    path = workbook(tmp_path / "book.xlsx", Notes=[["Read me"]], Data=rows)
    assert settled(path, recode={"mixed": {"oops": None}}) == {
        "t": ["None", "a", "a"],
        "x": [1e-12, None, 2],
        "mixed": [1e-12, None, 2.5],
        "b": ["True", "False", "True"],
        "day": ["2020-01-02"] * 3,
    }
    assert "'Data'" in open_source(path).load(["x"]).notes[1]
    with pytest.raises(DataError, match="Did you mean 'Data'"):
        read(path, sheet="Date")


def test_number_cells_keep_their_value_among_decimal_commas(tmp_path):
    path = workbook(tmp_path / "book.xlsx", Empty=[], Data=[["y", "x"], ["a", 1.234], ["b", "1.234"], ["Total", "0,5"]])
    assert read(path, decimal=",", skip_footer=0)["x"].tolist() == [1.234, 1234, 0.5]
    with pytest.raises(DataError, match="totals"):
        read(path)


@pytest.mark.parametrize("ending", ["xlsx", "dta", "sav", "sas7bdat", "xpt", "parquet", "csv.gz", "rds"])
def test_a_damaged_file_is_named(ending, tmp_path):
    path = tmp_path / f"broken.{ending}"
    path.write_bytes(b"not what it says")
    with pytest.raises(DataError, match="broken"):
        read(path)


def test_atomic_write_leaves_the_old_file_or_the_new(tmp_path):
    path, plain = tmp_path / "out.txt", tmp_path / "plain.txt"
    plain.write_text("")
    with atomic_write(path) as temporary:
        temporary.write_text("old")
    assert path.stat().st_mode == plain.stat().st_mode
    for failure, raised in ((KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space"), PolytomeError)):
        with pytest.raises(raised), atomic_write(path) as temporary:
            temporary.write_text("half")
            raise failure
    assert (path.read_text(), sorted(tmp_path.iterdir())) == ("old", [path, plain])
    with pytest.raises(PolytomeError, match="nowhere"), atomic_write(tmp_path / "nowhere" / "out.txt"):
        pass


@pytest.mark.parametrize("error", ["#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"])
def test_a_failed_formula_is_refused_as_in_a_csv_file(error, tmp_path, settled):
    rows = [["y", "x", "t"], [1, 1e-12, "a"], ["#N/A", error, "b"], [3, 2, error], [4, "#N/A", "a"]]
    (text := tmp_path / "book.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    for path in (text, workbook(tmp_path / "book.xlsx", Data=[[], *([None, *row] for row in rows)])):
        assert settled(path, ["y"]) == {"y": [1, None, 3, 4]}
        assert "'#N/A' was read as missing" in open_source(path).load(["y"]).notes[0]
        for name, row in (("x", 2), ("t", 3)):
            with pytest.raises(DataError, match=f"{re.escape(error)}' in row {row}"):
                settled(path, [name])
        mended = settled(path, ["x", "t"], recode={"x": {error: None}, "t": {error: None}})
        assert mended == {"x": [1e-12, None, 2, None], "t": ["a", "b", None, "a"]}


def test_a_sas_transport_file_keeps_labels_gaps_and_text(tmp_path, settled):
    frame = pd.DataFrame({"dose": [0.1, None, -2.5, 0], "town": ["York", "", "Bath", "York"]})
    for version in (5, 8):
        path = tmp_path / f"version{version}.xpt"
        pyreadstat.write_xport(frame, path, column_labels={"dose": "Daily dose"}, file_format_version=version)
        assert settled(path) == {"dose": [0.1, None, -2.5, 0], "town": ["York", None, "Bath", "York"]}
        assert open_source(path).load(["dose"]).variable_labels == {"dose": "Daily dose"}
