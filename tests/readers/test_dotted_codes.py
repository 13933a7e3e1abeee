"""Codes such as 250.1 and 250.10 stay apart where they are categories, and are one number where they are a quantity."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt
from polytome.api.predict_file import predict_file
from polytome.errors import DataError

ROWS = 144
X, Y = np.random.default_rng(0).normal(size=(2, ROWS))
PEOPLE = pd.DataFrame({"id": [f"{row // 48 + 1}.{row // 4 % 12 + 1}" for row in range(ROWS)], "x": X, "y": Y})
"""Twelve people in each of three households."""
MEANS = {"250.1": 1.0, "250.10": 2.0, "401.9": 3.0, "V58.6": 4.0}


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


def results(fit):
    return fit.coef()[["estimate", "std_error"]].to_numpy()


@pytest.fixture(scope="module")
def diagnoses():
    codes = list(MEANS) * 2
    y = np.array([MEANS[code] for code in codes]) + np.repeat([-1, 1], len(MEANS))
    return pt.linear("y ~ C(icd)", {"icd": codes, "y": y})


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {"absorb": "id"}),
        ("y ~ x", {"cluster": "ID"}),
        ("y ~ x", {"subset": "id != '1.10'"}),
        ("y ~ x + (1 | id)", {}),
        ("y ~ C(id)", {}),
    ],
)
def test_a_file_has_the_groups_of_its_frame(tmp_path, formula, options):
    fit = pt.linear(formula, saved(PEOPLE, tmp_path / "people.csv"), **options)
    assert results(fit) == pytest.approx(results(pt.linear(formula, PEOPLE, **options)))
    assert "'1.1' and '1.10' differ" in str(fit)


def test_spellings_in_different_chunks_files_and_sheets(tmp_path):
    is_late = PEOPLE["id"].str.endswith("10")
    files = [saved(PEOPLE[~is_late], tmp_path / "early.csv"), saved(PEOPLE[is_late], tmp_path / "late.csv")]
    PEOPLE.to_excel(tmp_path / "people.xlsx", index=False)
    expected = results(pt.linear("y ~ x", PEOPLE, cluster="id"))
    for data, memory in ((files, None), (files, "1kB"), (tmp_path / "people.xlsx", None)):
        assert results(pt.linear("y ~ x", data, cluster="id", memory=memory)) == pytest.approx(expected)


def test_one_pair_of_spellings_among_many_numbers(tmp_path):
    ids = [*(f"{household}.1" for household in range(2_500)), "7.10"] * 2
    path = saved(pd.DataFrame({"id": ids, "y": np.resize(Y, len(ids))}), tmp_path / "many.csv")
    for memory in (None, "50kB"):
        assert "'7.1' and '7.10' differ" in str(pt.linear("y ~ 1", path, cluster="id", memory=memory))


def test_a_quantity_stays_numbers(tmp_path):
    path = saved(PEOPLE, tmp_path / "people.csv")
    numbers = PEOPLE.astype({"id": float})
    assert pt.read(path)["id"].tolist() == numbers["id"].tolist()
    for options in ({}, {"cluster": "id"}):
        expected = results(pt.linear("y ~ id", numbers, **options))
        assert results(pt.linear("y ~ id", path, **options)) == pytest.approx(expected)


@pytest.mark.parametrize("doses", [["2", "10", "2.0"], ["2.50", "10.00", "2.50"]])
def test_categories_that_are_plainly_numbers_stay_so(tmp_path, doses):
    path = saved(PEOPLE.assign(dose=np.resize(doses, ROWS)), tmp_path / "doses.csv")
    assert results(pt.linear("y ~ C(dose)", path)) == pytest.approx(results(pt.linear("y ~ C(dose)", pt.read(path))))


@pytest.mark.parametrize("codes", [["250.1", "250.10"], ["250.10"]])
def test_a_scored_file_keeps_the_spelling_of_the_fit(tmp_path, diagnoses, codes):
    path = saved(pd.DataFrame({"row": 1, "icd": codes}), tmp_path / "new.csv")
    assert diagnoses.predict(path).tolist() == pytest.approx([MEANS[code] for code in codes])
    predict_file(diagnoses, [str(path)], str(tmp_path / "scored.csv"))
    assert pd.read_csv(tmp_path / "scored.csv").iloc[:, -1].tolist() == pytest.approx([MEANS[code] for code in codes])


def test_a_number_that_could_be_either_level_is_refused(diagnoses):
    assert diagnoses.predict({"icd": [401.9]}).tolist() == pytest.approx([MEANS["401.9"]])
    with pytest.raises(DataError, match=r"'icd' was text in the fit.* could be any of '250.1'.*'250.10'"):
        diagnoses.predict({"icd": [401.9, 250.1]})


def test_an_absorbed_group_is_found_by_its_spelling(tmp_path):
    fit = pt.linear("y ~ x", PEOPLE, absorb="id")
    is_tenth = PEOPLE["id"] == "1.10"
    path = saved(PEOPLE[is_tenth].drop(columns="y"), tmp_path / "new.csv")
    predict_file(fit, [str(path)], str(tmp_path / "scored.csv"))
    assert pd.read_csv(tmp_path / "scored.csv").iloc[:, -1].tolist() == pytest.approx(fit.predict()[is_tenth].tolist())
    with pytest.raises(DataError, match="could be any of"):
        fit.predict(pt.read(path))


def test_a_further_spelling_is_a_new_code(diagnoses):
    with pytest.raises(DataError, match=r"'401.90'.*not fitted on"):
        diagnoses.predict({"icd": ["401.90"]})


def test_the_rows_of_a_fit_with_codes_serve_another(tmp_path):
    path = saved(PEOPLE, tmp_path / "people.csv")
    fit = pt.linear("y ~ x", path, sample=pt.linear("y ~ C(id)", path))
    assert results(fit) == pytest.approx(results(pt.linear("y ~ x", PEOPLE)))


def test_a_saved_model_finds_its_rows_again(tmp_path):
    path = saved(PEOPLE, tmp_path / "people.csv")
    fit = pt.linear("y ~ x", path, absorb="id")
    fit.save(tmp_path / "model.json")
    assert pt.load(tmp_path / "model.json", data=path).predict().to_numpy() == pytest.approx(fit.predict().to_numpy())
