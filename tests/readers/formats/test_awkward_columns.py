"""Dates, durations and old encodings in workbooks and in the files of statistical packages."""

import datetime

import openpyxl
import pandas as pd
import pyreadstat
import pytest

import polytome as pt


@pytest.mark.parametrize(
    ("write", "ending", "form"), [(pyreadstat.write_sav, "sav", "TIME8"), (pyreadstat.write_xport, "xpt", "TIME")]
)
def test_times_beyond_a_day_are_durations(write, ending, form, tmp_path):
    frame = pd.DataFrame({"stay": [3_600.0, 90_000, None], "clock": [3_600.0, 7_200, 0]})
    write(frame, str(tmp_path / f"stays.{ending}"), variable_format={"stay": form, "clock": form})
    found = pt.read(tmp_path / f"stays.{ending}")
    pd.testing.assert_series_equal(found["stay"].dt.total_seconds(), frame["stay"])
    assert list(found["clock"]) == [datetime.time(1), datetime.time(2), datetime.time(0)]


@pytest.mark.parametrize(
    ("write", "ending", "form", "code", "born"),
    [
        (pyreadstat.write_dta, "dta", "%td", 99_999_999, "1960-01-01"),
        (pyreadstat.write_dta, "dta", "%tc", -1e17, "1960-01-01"),
        (pyreadstat.write_xport, "xpt", "DATE9.", 1e12, "1960-01-01"),
        (pyreadstat.write_sav, "sav", "DATE11", 1e15, "1582-10-14"),
    ],
)
def test_a_date_beyond_the_calendar_spoils_no_other_column(write, ending, form, code, born, tmp_path):
    frame = pd.DataFrame({"y": [0, 1], "born": [0.0, 0.0], "died": [20_000.0, code]})
    write(frame, str(tmp_path / f"cohort.{ending}"), variable_format={"born": form, "died": form})
    found = pt.read(tmp_path / f"cohort.{ending}")
    assert list(found["y"]) == [0, 1] and list(found["died"]) == [20_000, code]
    assert str(found["born"][0]).startswith(born)
    assert list(found.attrs["notes"]) == ["died"]


@pytest.mark.parametrize(
    ("encoding", "town"),
    [
        ("latin_1", "Zürich"),
        ("L2", "Łódź"),
        ("mac_roman", "Zürich"),
        ("sjis", "東京"),
        ("euc_kr", "서울"),
        ("1251", "Київ"),
    ],
)
def test_an_old_stata_file_takes_pythons_names_of_encodings(encoding, town, tmp_path):
    raw = town.encode(encoding).decode("latin-1")
    pd.DataFrame({"town": [raw]}).to_stata(tmp_path / "old.dta", version=117, write_index=False)
    assert list(pt.read(tmp_path / "old.dta", encoding=encoding)["town"]) == [town]


@pytest.mark.parametrize(
    ("version", "town", "noted"), [(117, "Zürich", True), (117, "Bern", False), (118, "Zürich", False)]
)
def test_an_assumed_encoding_is_named(version, town, noted, tmp_path):
    pd.DataFrame({"town": [town]}).to_stata(tmp_path / "towns.dta", version=version, write_index=False)
    assert ("Windows-1252" in str(pt.read(tmp_path / "towns.dta").attrs)) == noted


def test_durations_among_words_and_empty_columns_in_a_workbook(tmp_path, caplog):
    book = openpyxl.Workbook()
    book.active.append(["y", "remarks", "time", "lap"])
    book.active.append([0, None, datetime.timedelta(hours=3, minutes=20), "DNS"])
    book.active.append([1, None, "DNF", datetime.timedelta(hours=25)])
    book.save(tmp_path / "race.xlsx")
    found = pt.read(tmp_path / "race.xlsx")
    assert list(found["y"]) == [0, 1] and found["remarks"].isna().all()
    assert list(found["time"]) == ["3:20:00", "DNF"] and list(found["lap"]) == ["DNS", "1 day, 1:00:00"]
    assert not caplog.records
