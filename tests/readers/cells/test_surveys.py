"""Exports as survey tools write them, as text and as workbooks."""

import csv

import numpy as np
import openpyxl
import pytest

import polytome as pt

AGES = [20 + 7 * row % 50 for row in range(40)]
VOTES = ["Left", "Right", "Left", "Centre"] * 10
DATES = [f"2024-03-01 10:{row:02}:00" for row in range(40)]
VOTE, AGE = "Who will you vote for?", "How old are you?"
IMPORT_IDS = [f'{{"ImportId":"{name}"}}' for name in ("startDate", "QID1", "QID2_TEXT")]
NAMES, QUESTIONS = ["StartDate", "Q1", "Q2"], ["Start Date", "Who will\nyou vote for?", AGE]
HEADINGS = {
    "Qualtrics": [NAMES, QUESTIONS, IMPORT_IDS],
    "Qualtrics workbook": [NAMES, QUESTIONS],
    "Qualtrics under a title": [["Wave 1", None, None], NAMES, QUESTIONS, IMPORT_IDS],
    "Qualtrics with empty rows": [NAMES, [], QUESTIONS, [None] * 3, IMPORT_IDS],
    "Qualtrics, legacy": [["V1", "Q1", "Q2"], ["ResponseID", *QUESTIONS[1:]]],
    "Qualtrics without its own columns": [["day", "Q1", "Q2"], ["day", *QUESTIONS[1:]]],
    "SurveyMonkey": [["Respondent ID", VOTE, AGE], [None, "Response", "Open-Ended Response"]],
    "Google Forms": [["Timestamp", *QUESTIONS[1:]]],
    "REDCap": [["Record ID", VOTE, AGE]],
}


@pytest.fixture(params=["csv", "utf-16", "xlsx"])
def write(request, tmp_path):
    def workbook(rows):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path := tmp_path / "export.xlsx")
        return path

    def text(rows):
        encoding, separator = ("utf-16", "\t") if request.param == "utf-16" else ("utf-8-sig", ",")
        with (path := tmp_path / "export.csv").open("w", newline="", encoding=encoding) as file:
            csv.writer(file, delimiter=separator).writerows(rows)
        return path

    return workbook if request.param == "xlsx" else text


@pytest.mark.parametrize("tool", HEADINGS)
def test_headings_are_no_respondents_and_questions_are_labels(tool, write):
    path = write([*HEADINGS[tool], *zip(DATES, VOTES, AGES, strict=True)])
    frame = pt.read(path)
    vote, age = frame.columns[1:]
    assert (frame[vote].tolist(), frame[age].tolist()) == (VOTES, AGES)
    assert [frame.attrs["variable_labels"][name] for name in (vote, age)] == [VOTE, AGE]
    fit = pt.linear(f"`{age}` ~ 1", path, memory=1 if path.suffix == ".csv" else None)
    assert fit.coef()["estimate"][0] == pytest.approx(np.mean(AGES))
    assert ("headings" in str(fit)) == (len(HEADINGS[tool]) > 1)


def test_survey_monkey_tells_the_columns_of_one_question_apart(write):
    headings = [
        ["Respondent ID", "Collector ID", "Rate these", None, "Your job?", None],
        [None, None, "Bus", "Train", "Response", "Other (please specify)"],
    ]
    frame = pt.read(write([*headings, *([row, 7, row % 5, row % 3, "Cook", None] for row in range(20))]))
    names = ["Rate these - Bus", "Rate these - Train", "Your job?", "Your job? - Other (please specify)"]
    assert list(frame.columns[2:]) == names
    assert frame["Rate these - Train"].tolist() == [row % 3 for row in range(20)]


def test_redcap_with_repeated_instruments_and_checkboxes(write):
    names = ["Record ID", "Repeat Instrument", "Age", "Pain (choice=Back)", "Complete?", "Dose", "Complete?"]
    rows = []
    for row, age in enumerate(AGES):
        rows.append([row, None, age, "Checked" if row % 4 == 0 else "Unchecked", "Complete", None, None])
        rows.append([row, "Visit", None, None, None, 5, "Complete"])
    fit = pt.binary("`Pain (choice=Back)` ~ 1", write([names, *rows]))
    assert fit.coef()["estimate"][0] == pytest.approx(np.log(1 / 3))


@pytest.mark.parametrize(
    "first",
    [
        [["Q1", "Q2"], ["Agree", "Why?"]],
        [["field", "kind"], ["Timestamp", "date"]],
        [["patient", "result"], ["first", "Response"]],
        [["Progress", "StartDate"], ["none", "unknown"]],
    ],
)
def test_a_first_respondent_is_kept(first, write):
    assert len(pt.read(write([*first, *[["Agree", "No"], ["Differ", "Yes"]] * 10]))) == 21


def test_skip_rows_overrules_what_is_recognised(write):
    path = write([*HEADINGS["Qualtrics"], *zip(DATES, VOTES, AGES, strict=True)])
    assert [len(pt.read(path, skip_rows=count)) for count in (0, 2, 5)] == [42, 40, 37]
    assert pt.read(write([["dose", "age"], ["mg", "years"], [1, 30]]), skip_rows=1).values.tolist() == [[1, 30]]


@pytest.mark.parametrize(
    ("headings", "first_column"),
    [
        ([["ResponseId", "vote"], ["Antwort-ID", "Wahlabsicht"]], [f"R_{row}x" for row in range(40)]),
        ([["StartDate", "vote"], ["Startdatum", "Wahlabsicht"]], DATES),
        ([["sex", "vote"], ["What is your sex?", VOTE]], ["F", "M"] * 20),
        ([["Collector ID", VOTE], [None, "Response"]], [4021] * 40),
    ],
)
def test_an_export_with_columns_renamed_or_deleted_gains_no_respondent(write, headings, first_column):
    frame = pt.read(write([*headings, *zip(first_column, VOTES, strict=True)]))
    assert frame.iloc[:, 1].tolist() == VOTES
    assert frame.attrs["variable_labels"][frame.columns[1]] in ("Wahlabsicht", VOTE)


def test_survey_monkey_is_known_by_its_parts_without_its_ids(write):
    rows = [["Pets", None, VOTE], ["Cat", "Dog", "Response"], *(["Cat", "Dog", vote] for vote in VOTES)]
    assert pt.read(write(rows)).to_dict("list") == {"Pets - Cat": ["Cat"] * 40, "Pets - Dog": ["Dog"] * 40, VOTE: VOTES}


def test_a_first_respondent_who_asks_something_is_kept(write):
    answers = [[f"name {row}", f"remark {row}", vote] for row, vote in enumerate(VOTES)]
    assert len(pt.read(write([["name", "remark", "vote"], ["Ann", "Why ask?", "Green?"], *answers]))) == 41
