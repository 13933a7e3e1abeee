"""The file that Save writes. version_1.polytome was written by the app, and must never be edited."""

import json
from pathlib import Path

import pandas as pd
import pytest
from app_samples import wage_earners

import polytome as pt
from polytome.app.analysis import file

VERSION_1 = Path(__file__).with_name("version_1.polytome")


def test_version_1_keeps_opening_and_keeps_its_meaning(app):
    data = pt.datasets.anes96().query("age >= 21")
    data = data.assign(
        old=data.age >= 65, education=data.education.astype(str).replace("Grades 1-8", "Some high school")
    )
    formula = "party ~ age + I(age**2) + income + old + education + income:old"
    fit = pt.multinomial(formula, data, base="Independent", vcov="HC1", reference={"education": "College"})
    shown = app.open(VERSION_1).result()
    pd.testing.assert_frame_equal(shown, fit.wald("income"))
    assert "Small Current model" in app.show("kept_table").text()


def test_what_is_saved_today_has_the_fields_of_its_version(app):
    """If this fails, the format needs a new version and a migration."""
    stored = json.loads(VERSION_1.read_text())
    assert json.loads(file.as_text(app.open(VERSION_1).analysis)) == stored | {"written_by": pt.__version__}


def changed(path, value):
    document = inner = json.loads(VERSION_1.read_text())
    *parents, last = path.split(".")
    for key in parents:
        inner = inner[int(key) if key.isdecimal() else key]
    inner[last] = value
    return json.dumps(document)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "does not hold valid JSON"),
        ("[" * 100_000, "does not hold valid JSON"),
        (" " * (file.LARGEST + 1), "too large"),
        ("[1]", "not a saved analysis"),
        (changed("version", 2), "Upgrade polytome"),
        (changed("analysis.model.terms", "age"), "'terms' is missing or has the wrong form"),
        (changed("analysis.model.options", {"base": float("nan")}), "does not hold valid JSON"),
        (changed("analysis.model.function", "load"), "no model 'load'"),
        (changed("analysis.kept.0.model.function", "__import__"), "no model '__import__'"),
        (changed("analysis.preparation.steps.0.function", "read"), "no data step 'read'"),
        (changed("analysis.source.name", "Path"), "no data set 'Path'"),
        (changed("analysis.view", "save"), "no view 'save'"),
        (changed("analysis.model.options", {"sample": "other.json"}), "the option 'sample'"),
        (changed("analysis.model.options", {"data": "other.csv"}), "the option 'data'"),
        (changed("analysis.source.options", {"catalog": "other.sas7bcat"}), "the option 'catalog'"),
        (changed("analysis.settings", {"summary": {"x=print(1),y": 1}}), "the option 'x=print(1),y'"),
    ],
    ids=lambda text: text[:40],
)
def test_a_damaged_or_hostile_file_is_refused(app, tmp_path, text, reason):
    (path := tmp_path / "bad.polytome").write_text(text)
    assert reason in app.open(path).text(".problem")
    assert app.workspace.history is None


def test_a_formula_in_it_runs_no_code(app, tmp_path):
    formula = f"party ~ I(open({str(tmp_path / 'ran')!r}, 'w'))"
    (path := tmp_path / "bad.polytome").write_text(changed("analysis.model.written", formula))
    assert app.open(path).text("#fold-formula .problem")
    assert not (tmp_path / "ran").exists()


def test_it_cannot_name_a_file_to_read(app, tmp_path, wages):
    (path := tmp_path / "a.polytome").write_text(changed("analysis.source", {"name": str(wages)}))
    assert app.open(path).text("h1") == "Choose the data for this analysis"
    assert app.workspace.path is None


def test_a_step_that_a_newer_file_cannot_take_is_marked_and_can_be_dropped(app, tmp_path, wages):
    app.open(wages).do("recode", column="experience", level="-99", how="missing").model("wage", "experience")
    clean = wage_earners(seed=1).query("experience >= 0")
    clean.to_csv(newer := tmp_path / "newer.csv", index=False)
    assert "-99" in app.open(newer, is_newer=True).text("#steps .problem")
    assert f"Observations {len(clean):,}" in app.do("remove_step", position=0).do("go", page="model").text()
