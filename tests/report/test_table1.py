import docx
import openpyxl
import pandas as pd
import pytest

import polytome as pt

ROWS = pd.DataFrame(
    {
        "arm": ["a", "a", "a", "b", "b", "b"],
        "dose": [0.011, 0.013, 0.015, 0.02, None, 0.03],
        "cost": [1000, 2000, 6000, 3000, 4000, 5000],
        "sex": ["f", "f", "m", "m", None, "m"],
    }
)


def lines(table):
    return [[cell.text for cell in row.cells] for row in (*table.header, *table.rows)]


def test_the_layout():
    table = pt.table1(ROWS, by="arm", medians="cost", compare=None, rename={"sex": "Sex", "sex[f]": "Female", "a": "A"})
    assert lines(table) == [
        ["", "", "arm"],
        ["", "Total", "A", "b"],
        ["Characteristic", "(n = 6)", "(n = 3)", "(n = 3)"],
        ["dose, mean (SD)", "0.0178 (0.0076)", "0.0130 (0.0020)", "0.0250 (0.0071)"],
        ["Missing", "1", "0", "1"],
        ["cost, median (Q1, Q3)", "3,500 (2,250, 4,750)", "2,000 (1,500, 4,000)", "4,000 (3,500, 4,500)"],
        ["Sex, n (%)", "", "", ""],
        ["Female", "2 (40.0)", "2 (66.7)", "0 (0.0)"],
        ["m", "3 (60.0)", "1 (33.3)", "2 (100.0)"],
        ["Missing", "1", "0", "1"],
    ]


def test_parts_can_be_left_out():
    table = pt.table1(ROWS, "dose", "arm", total=False, show_missing=False, compare="smd", digits=2)
    assert lines(table)[2:] == [
        ["Characteristic", "(n = 3)", "(n = 3)", "SMD"],
        ["dose, mean (SD)", "0.01 (0.00)", "0.03 (0.01)", "2.309"],
    ]


def test_a_rare_level_is_not_zero_percent():
    rows = pd.DataFrame({"kind": ["common", "rare"], "n": [9_999, 1]})
    table = pt.table1(rows, weights="n", weight_type="frequency")
    assert lines(table)[-2:] == [["common", "9,999 (>99.9)"], ["rare", "1 (<0.1)"]]


def test_a_files_labels_name_variables_and_codes(tmp_path):
    pd.DataFrame({"sex": [0, 1, 1]}).to_stata(
        tmp_path / "a.dta", write_index=False, variable_labels={"sex": "Sex (0=male, 1=female)"}
    )
    assert [line[0] for line in lines(pt.table1(tmp_path / "a.dta"))[2:]] == ["Sex, n (%)", "male", "female"]


@pytest.mark.parametrize("label", ["=1+1", "<b>x</b>", r"\input{x} 5%"])
def test_labels_stay_text(label, tmp_path):
    rows = ROWS.replace({"a": label, "f": label}).rename(columns={"cost": label})
    table = pt.table1(rows, by="arm")
    assert "<b>" not in table.to_html() + table.to_markdown().replace(r"\<", "")
    assert r"\input" not in table.to_latex()
    assert '"=' not in table.to_csv()
    table.save(tmp_path / "t.xlsx")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "t.xlsx").active for cell in row]
    assert [cell.data_type for cell in cells if cell.value == label] == ["s", "s"]
    table.save(tmp_path / "t.docx")
    assert label in [cell.text for row in docx.Document(tmp_path / "t.docx").tables[0].rows for cell in row.cells]
