"""The heading rows that survey tools write above their data."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from polytome.readers.cells.column_types import is_marker

TextRows = Sequence[Sequence[str]]

_IMPORT_ID = re.compile(r"""\{\s*["']+ImportId["']+\s*:""")
_QUALTRICS_COUNTS = frozenset({"startdate", "enddate", "recordeddate", "progress", "duration (in seconds)"})
"""Columns in which every respondent has digits."""
_QUALTRICS_NAME = re.compile(r"Q(ID)?\d+([._#]\w+)*")
_FEWEST_ANSWERS = 10
"""With fewer rows, an answer that no one else gave is too likely to be mistaken for a question."""
_RESPONSE_ID = re.compile(r"R_\w+")
_RESPONDENT_ID = re.compile(r"(respondent|collector)[ _]?id", re.IGNORECASE)
_WHOLE_ANSWER = ("", "Response", "Open-Ended Response")
"""What SurveyMonkey writes under a question that has a single column."""


class Headings(NamedTuple):
    tool: str
    names: Sequence[str]
    labels: Sequence[str]
    extra_rows: int
    """The heading rows under the first."""


def survey_headings(rows: TextRows) -> Headings | None:
    """The headings, if these rows begin as a survey tool's export does."""
    if len(rows) < 2 or not any(rows[0]):
        return None
    return _qualtrics(rows) or _survey_monkey(rows) or _questions_as_names(rows[0])


def _one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.splitlines())))


def _qualtrics(rows: TextRows) -> Headings | None:
    """Names, then questions and, in a CSV file, a row of import ids. Legacy exports have V1, V2 and so on for names."""
    names, second = rows[:2]
    if len(second) != len(names):
        return None
    if _holds_import_ids(second):
        return Headings("Qualtrics", names, [""] * len(names), 1)
    labels = ["" if question == name else _one_line(question) for name, question in zip(names, second, strict=True)]
    if len(rows) > 2 and _holds_import_ids(rows[2]):
        return Headings("Qualtrics", names, labels, 2)
    is_legacy = (names[0], second[0]) == ("V1", "ResponseID")
    if is_legacy or _has_words_for_counts(names, second) or _has_unique_questions(rows) or _is_unlike_answers(rows):
        return Headings("Qualtrics", names, labels, 1)
    return None


def _holds_import_ids(row: Sequence[str]) -> bool:
    return 2 * sum(_IMPORT_ID.match(cell) is not None for cell in row) > sum(map(bool, row))


def _is_words(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not is_marker(cell, None)


def _has_words_for_counts(names: Sequence[str], second: Sequence[str]) -> bool:
    """Whether the second row has words, in any language, where a respondent has dates and numbers."""
    cells = [cell for name, cell in zip(names, second, strict=True) if name.lower() in _QUALTRICS_COUNTS]
    if "Start Date" in cells or "Recorded Date" in cells:
        return True
    return len(cells) > 2 and all(_is_words(cell) and not any(map(str.isdigit, cell)) for cell in cells)


def _has_unique_questions(rows: TextRows) -> bool:
    """Whether columns such as Q1 and Q2_1 all begin with a sentence that is no one's answer, and some with "?"."""
    names, second, *answers = rows
    places = [place for place, name in enumerate(names) if _QUALTRICS_NAME.fullmatch(name)]
    if len(places) < 2 or len(answers) < _FEWEST_ANSWERS or not any("?" in second[place] for place in places):
        return False
    answers = [row for row in answers if len(row) == len(names)]
    return all(_is_words(second[place]) and all(row[place] != second[place] for row in answers) for place in places)


def _is_unlike_answers(rows: TextRows) -> bool:
    """Whether the second row is all words that no one else gave, in an export whose columns were renamed or deleted."""
    names, second, *answers = rows
    answers = [row for row in answers if len(row) == len(names) and any(row)]
    if len(answers) < _FEWEST_ANSWERS or not all(map(_is_words, second)):
        return False
    columns = [list(filter(None, cells)) for cells in zip(*answers, strict=True)]
    if any(heading in cells for heading, cells in zip(second, columns, strict=True)):
        return False
    if any(map(_heads_own_column, names, second, columns)):
        return True
    return sum(map(_heads_closed_question, second, columns)) > 1


def _heads_own_column(name: str, heading: str, cells: Sequence[str]) -> bool:
    """Whether this is one of Qualtrics' own columns, whose cells have a form that the heading lacks."""
    if not cells:
        return False
    if name.lower() == "responseid":
        return not _RESPONSE_ID.fullmatch(heading) and all(map(_RESPONSE_ID.fullmatch, cells))
    has_digits = all(any(map(str.isdigit, cell)) for cell in cells)
    return name.lower() in _QUALTRICS_COUNTS and has_digits and not any(map(str.isdigit, heading))


def _heads_closed_question(heading: str, cells: Sequence[str]) -> bool:
    """Whether a question stands above a few answers that recur."""
    return "?" in heading and 0 < 2 * len(set(cells)) <= len(cells) and not any("?" in cell for cell in cells)


def _survey_monkey(rows: TextRows) -> Headings | None:
    """Each question stands above the first of its columns, and the second row tells those columns apart."""
    questions, parts, *answers = rows
    if len(parts) != len(questions) or not any(parts):
        return None
    has_ids = _RESPONDENT_ID.fullmatch(questions[0]) and not parts[0] and all(row[0] for row in answers if any(row))
    says_response = any(
        part in _WHOLE_ANSWER[1:] and all(part not in row[place : place + 1] for row in answers)
        for place, part in enumerate(parts)
    )
    # A lone "Response" may be a patient's.
    has_parts = any(part and not question for question, part in zip(questions[1:], parts[1:], strict=True))
    is_sure = "Open-Ended Response" in parts or parts.count("Response") > 1 or has_parts
    if not ((has_ids and not any(parts[:2])) or (has_ids and says_response) or (says_response and is_sure)):
        return None
    names, question = [], ""
    for written, part in zip(questions, parts, strict=True):
        question = written or question
        if part in _WHOLE_ANSWER:
            names.append(_one_line(written))
        else:
            names.append(_one_line(f"{question} - {part}"))
    return Headings("SurveyMonkey", names, names, 1)


def _questions_as_names(names: Sequence[str]) -> Headings | None:
    """Google Forms, and REDCap's export with labels, have one heading row, which holds the questions."""
    if names[0] == "Timestamp":
        tool = "Google Forms"
    elif names[0] == "Record ID" or "Complete?" in names:
        tool = "REDCap"
    else:
        return None
    questions = list(map(_one_line, names))
    return Headings(tool, questions, questions, 0)
