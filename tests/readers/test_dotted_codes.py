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
TYPED = PEOPLE.assign(dose=np.resize(["10", "0.50", "2", "0.5", "1.0", "5"], ROWS), count=np.arange(ROWS) % 5)
CLEAN = TYPED.astype({"dose": float})


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


def results(fit):
    return fit.coef()[["estimate", "std_error"]].to_numpy()


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    return saved(TYPED, tmp_path_factory.mktemp("doses") / "typed.csv")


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


@pytest.mark.parametrize("doses", [["2", "10", "2.0"], ["2.50", "10.00", "2.50"], ["0.5", ".5", "1", "1.0"]])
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
    with pytest.raises(DataError, match="'id' was text in the fit"):
        fit.predict(pt.read(path))


def test_a_further_spelling_is_a_new_code(diagnoses):
    with pytest.raises(DataError, match=r"'401.90'.*not fitted on"):
        diagnoses.predict({"icd": ["401.90"]})


def test_the_rows_of_a_fit_with_codes_serve_another(tmp_path):
    path = saved(PEOPLE, tmp_path / "people.csv")
    fit = pt.linear("y ~ x", path, sample=pt.linear("y ~ C(id)", path))
    assert results(fit) == pytest.approx(results(pt.linear("y ~ x", PEOPLE)))


@pytest.mark.parametrize(
    "options",
    [{"absorb": "id"}, {"subset": "id != '1.10'"}, {"absorb": "id", "recode": {"id": {"1.10": "1.2"}}}],
)
def test_a_saved_model_finds_its_rows_again(tmp_path, options):
    first_household = PEOPLE[PEOPLE["id"].str.startswith("1.")]
    path = saved(first_household, tmp_path / "people.csv")
    fit = pt.linear("y ~ x", path, **options)
    fit.save(tmp_path / "model.json")
    loaded = pt.load(tmp_path / "model.json", data=path)
    assert loaded.predict().to_numpy() == pytest.approx(fit.predict().to_numpy(), nan_ok=True)


@pytest.mark.parametrize("memory", [None, "1kB"])
def test_codes_are_in_the_order_of_their_numbers(typed, memory):
    terms = pt.linear("y ~ 0 + C(dose)", typed, memory=memory).coef()["term"]
    assert terms.tolist() == [f"C(dose)[{dose}]" for dose in ("0.5", "0.50", "1.0", "2", "5", "10")]


def test_the_advised_recode_gives_the_clean_fit(typed):
    recode = {"dose": {"0.50": "0.5"}}
    assert repr(recode) in " ".join(str(pt.linear("y ~ C(dose)", typed)).split())
    fit = pt.linear("y ~ C(dose)", typed, recode=recode)
    pd.testing.assert_frame_equal(fit.coef(), pt.linear("y ~ C(dose)", CLEAN).coef())
    assert "read as text" not in str(fit)


def test_merging_one_pair_leaves_the_others_apart(tmp_path):
    path = saved(PEOPLE, tmp_path / "people.csv")
    assert "'2.1' and '2.10' differ" in str(pt.linear("y ~ x", path, cluster="id", recode={"id": {"1.10": "1.1"}}))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("count ~ C(dose)", {"subset": "DOSE > 0.7"}),
        ("count ~ C(dose)", {"subset": "2 * dose != 4"}),
        ("count ~ I(dose > 1)", {"cluster": "dose"}),
        ("count ~ log(dose)", {"cluster": "dose"}),
        ("count ~ C(dose)", {"exposure": "dose"}),
        ("count ~ C(dose)", {"offset": "dose"}),
        ("count ~ x", {"weights": "dose", "weight_type": "sampling", "strata": "dose"}),
    ],
)
def test_a_category_that_is_also_used_as_a_number_stays_numbers(typed, formula, options):
    expected = results(pt.poisson(formula, CLEAN, **options))
    assert results(pt.poisson(formula, typed, **options)) == pytest.approx(expected)


def test_what_was_numbers_in_the_fit_is_numbers_in_new_data(typed):
    groups = pt.linear("y ~ x + (1 | dose)", CLEAN).for_group()
    assert groups.predict(typed).tolist() == pytest.approx(groups.predict(CLEAN).tolist())
    fit = pt.multinomial("dose ~ x", CLEAN)
    assert fit.residuals(data=typed).to_numpy() == pytest.approx(fit.residuals().to_numpy())


def test_groups_without_twins_may_be_given_as_numbers():
    people = PEOPLE[~PEOPLE["id"].str.endswith("0")]
    for fit in (pt.linear("y ~ x", people, absorb="id"), pt.linear("y ~ x + (1 | id)", people).for_group()):
        assert fit.predict(people.astype({"id": float})).tolist() == pytest.approx(fit.predict(people).tolist())


def test_long_identifiers_with_decimal_zeros_stay_apart(tmp_path):
    people = PEOPLE.assign(id=[f"{10**17 + row // 4}.00" for row in range(ROWS)])
    path = saved(people, tmp_path / "people.csv")
    expected = pt.linear("y ~ x", people, absorb="id").predict().tolist()
    assert pt.linear("y ~ x", path, absorb="id").predict(path).tolist() == pytest.approx(expected)


def test_long_identifiers_that_floats_hold_stay_numbers(tmp_path):
    people = PEOPLE.assign(id=4e15 + np.arange(ROWS) // 4)
    fit = pt.linear("y ~ x", saved(people, tmp_path / "people.csv"), absorb="id")
    assert fit.predict(people).tolist() == pytest.approx(fit.predict().tolist())
