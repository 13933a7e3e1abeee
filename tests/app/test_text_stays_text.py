"""Names and labels that look like markup, templates or code."""

import ast

import numpy as np
import pandas as pd
import pytest

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(1)>"
NAMES = [f'y"{MARKUP}', "x'); print('ran') #", "{{ 7 \\ 7 }}", "items"]
LABELS = [f"'{MARKUP}", '"""\nprint("ran")', "{% raw %} & =1+1"]


@pytest.fixture
def hostile(app, tmp_path):
    rng = np.random.default_rng(0)
    outcome, factor, *numbers = NAMES
    frame = pd.DataFrame({outcome: rng.choice(LABELS, 200), factor: rng.choice(LABELS, 200)})
    frame[numbers] = rng.normal(size=(200, 2))
    frame.attrs["variable_labels"] = dict.fromkeys(NAMES, MARKUP)
    frame.to_parquet(path := tmp_path / "<img src=x>'[1].parquet")
    app.open(path).model(*NAMES, base=LABELS[1]).do("reference", column=factor, level=LABELS[2])
    return app.do("keep").do("name_kept", position=0, title=MARKUP)


def assert_inert(page):
    assert page.select("script, img:not([src^='data:image/png']), [onerror]") == []
    assert "alert(1)" in page.get_text()


@pytest.mark.parametrize("view", ["summary", "findings", "explain", "person", "diagnose", "describe", "kept_table"])
def test_in_a_result_and_its_script(hostile, view):
    assert_inert(hostile.show(view).page())
    script = ast.parse(hostile.script())
    # The only call of a bare name is the one that prints the result.
    assert [each.func.id for each in ast.walk(script) if isinstance(getattr(each, "func", None), ast.Name)] == ["print"]
    assert str(hostile.from_script()["result"]) == str(hostile.result())


@pytest.mark.parametrize("page", ["variables", "rows", "start"])
def test_on_the_other_pages(hostile, page):
    hostile.do("recode", column=NAMES[1], level=LABELS[:2], how="merge")
    assert_inert(hostile.do("go", page=page).page())


@pytest.mark.parametrize("name", ["a` + `b", "a\\"])
def test_a_name_cannot_end_its_quotes_in_a_formula(hostile, name):
    assert "Rename it under Data" in hostile.do("rename", column="items", title=name).text()


def test_in_a_problem(hostile):
    assert_inert(hostile.do("subset", condition=f"`{NAMES[1]}` == '{MARKUP}!'", place="subset").page())
    assert "alert(1)" in hostile.text("#fold-subset .problem")
