"""The commands that use a saved model, and `describe` and `demo`."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import polytome as pt

CHOICE = "'chosen ~ cost + wait' trips.csv --group traveller --alternative mode --save choice.json"


def test_predict_adds_columns_and_changes_no_cell_but_a_formula(cli):
    lines = ["id,age,vote,Class", '007,30.50,Dole,"a,b"', "008,NA,Clinton,=1", "009,41, Dole ,"]
    Path("new.csv").write_text("\n".join(lines))
    status, out, err = cli("predict model.json new.csv --output out.csv")
    assert (status, out) == (0, "") and "1 of 3 rows" in err and "'_2'" in err
    written, given = (pd.read_csv(name, dtype=str, keep_default_na=False) for name in ("out.csv", "new.csv"))
    assert "apostrophe" in err
    given = given.replace("=1", "'=1")
    assert written.iloc[:, :4].equals(given) and written["class_2"].tolist() == ["Republican", "", "Republican"]
    found = pd.read_csv("out.csv", float_precision="round_trip").filter(like="probability_")
    np.testing.assert_array_equal(found, pt.load("model.json").predict("new.csv"))


@pytest.mark.parametrize("options", ["", "--memory 4KB"])
def test_predict_to_parquet_with_residuals(cli, options):
    data, fit = pt.datasets.anes96(), pt.load("model.json")
    data.to_parquet("anes.parquet")
    assert cli(f"predict model.json anes.parquet -o out.parquet {options}") == (0, "", "")
    found = pd.read_parquet("out.parquet")
    assert found[data.columns].astype(str).equals(data.astype(str))
    np.testing.assert_allclose(found.filter(like="residual_"), fit.residuals(data=data), atol=1e-14)


def test_copied_formulas_are_text_in_csv_and_untouched_in_parquet(cli):
    notes = ["=SUM(A1)", " @x", "-2+3", "-1.234,5", "+7", "-", "-1e-3", "a=b"]
    Path("new.csv").write_text("age;vote;=note\n" + "".join(f"30,5;Dole;{note}\n" for note in notes))
    assert cli("predict model.json new.csv -o out.csv").status == 0
    assert pd.read_csv("out.csv", sep=";")["'=note"].tolist() == ["'=SUM(A1)", "' @x", "'-2+3", *notes[3:]]
    assert cli("predict model.json new.csv -o out.parquet") == (0, "", "")
    assert pd.read_parquet("out.parquet")["=note"].tolist() == notes


def test_text_from_other_formats_is_no_formula(cli):
    data = pd.DataFrame({"y": ["=a", "b", "=a"] * 4, "x": range(-6, 6), "+note": pd.Categorical(["@b", "-1"] * 6)})
    data.to_parquet("data.parquet")
    pt.multinomial("y ~ x", data).save("own.json")
    found = cli("predict own.json data.parquet").frame
    assert (set(found["class"]), set(found["'+note"]), found["x"][0]) == ({"'=a"}, {"'@b", "-1"}, -6)


def test_an_outcome_outside_the_model_costs_only_the_residual(cli):
    fit = pt.pairwise_logits("party ~ age", "anes.csv")["Republican vs Democrat"]
    fit.save("pair.json")
    result = cli("predict pair.json anes.csv")
    assert result.frame["probability"].notna().all() and "no residual" in result.err
    np.testing.assert_allclose(result.frame["residual"], fit.residuals())


def test_a_late_error_leaves_the_old_file(cli):
    Path("new.csv").write_text("age,vote\n" + "30,Dole\n" * 2000 + "30,Perot\n")
    Path("out.csv").write_text("old")
    before = set(Path().iterdir())
    assert "'Perot' in row 2,001" in cli("predict model.json new.csv -o out.csv --memory 4KB").err
    assert (Path("out.csv").read_text(), set(Path().iterdir())) == ("old", before)


def test_choice_models(cli):
    assert cli(f"fit nested_logit {CHOICE} --nest ground=train,bus,car").status == 0
    fit = pt.load("choice.json", "trips.csv")
    np.testing.assert_allclose(cli("predict choice.json trips.csv").frame["probability"], fit.predict())
    expected = {
        "shares --scale cost:air=1.1 --remove bus": fit.shares(scale={"cost": {"air": 1.1}}, remove="bus"),
        "shares --add tram:like=bus,cost=20": fit.shares(add={"tram": {"like": "bus", "cost": 20}}),
        "surplus --price cost --remove bus": fit.consumer_surplus("cost", remove="bus"),
        "logsums --scale cost=2": fit.logsums(scale={"cost": 2}),
        "elasticities --variables cost": fit.elasticities("cost"),
        "willingness-to-pay --price cost": fit.willingness_to_pay("cost"),
    }
    for options, frame in expected.items():
        found = cli(f"effects choice.json trips.csv --format csv --show {options}").frame
        np.testing.assert_allclose(found["estimate"], frame["estimate"])
    pd.read_csv("trips.csv").head(80).to_csv("some.csv", index=False)
    found = cli("test held-out choice.json some.csv --format csv").frame
    np.testing.assert_allclose(found["value"], fit.held_out("some.csv"))
    assert cli("test nests choice.json --format csv").frame["statistic"][0] == fit.test_nests()["statistic"][0]
    for part in (0, 1):
        pt.datasets.travel_mode()[part::2].to_csv(f"part{part}.csv", index=False)
    assert "more than one file" in cli("predict choice.json part0.csv part1.csv -o out.csv").err


def test_effects(cli):
    fit = pt.load("model.json", "anes.csv")
    expected = {
        "": fit.marginal_effects(),
        "--at means": fit.marginal_effects(at="means"),
        "--variables age --change 30,60 --by vote": fit.marginal_effects("age", change=(30, 60), by="vote"),
        "--by education": fit.marginal_effects(by="education", data="anes.csv"),
        "--change age=sd": fit.marginal_effects(change={"age": "sd"}),
        "--show predictions --at age=30,60 --at vote=Dole": fit.predictions(at={"age": [30, 60], "vote": "Dole"}),
        "--show predictions": fit.predictions(at={}),
        "--show contrasts --exponentiate": fit.contrasts(exponentiate=True),
    }
    for options, frame in expected.items():
        found = cli(f"effects model.json anes.csv --format csv {options}").frame
        np.testing.assert_array_equal(found["std_error"], frame["std_error"])
    pt.datasets.anes96().head(50).to_csv("some.csv", index=False)
    result = cli("effects model.json some.csv --format csv")
    np.testing.assert_allclose(result.frame["estimate"], fit.marginal_effects(data="some.csv")["estimate"])
    assert "not the rows" in result.err


def test_tests(cli):
    fit, smaller = pt.load("model.json", "anes.csv"), pt.multinomial("party ~ age", "anes.csv")
    smaller.save("smaller.json")
    expected = {
        "terms": fit.test_terms(),
        "combine --method wald": fit.test_combine("wald"),
        "iia --replications 99 --seed 3": fit.test_iia(replications=99, seed=3),
        "fit --groups 5": fit.test_fit(groups=5),
        "wald --expression age": fit.wald("age"),
        "combination --expression [Republican]age": fit.linear_combination("[Republican]age"),
        "lr --against smaller.json": pt.lr_test(fit, smaller),
    }
    for options, frame in expected.items():
        found = cli(f"test {options} model.json anes.csv --format csv").frame
        np.testing.assert_allclose(found["p_value"], frame["p_value"])
    assert cli("test diagnose model.json anes.csv").out == f"{fit.diagnose()}\n"
    assert cli("test explain model.json").out == f"{fit.explain()}\n"
    assert cli("test stats model.json --format csv").frame["value"][0] == 944
    assert cli("test confusion model.json anes.csv --format csv").frame.iloc[:, 1:].to_numpy().sum() == 944


def test_table_and_plot(cli):
    fit = pt.load("model.json")
    expected = pt.table([fit, fit], names=["A", "B"], stars=[0.1], rename={"age": "Age"}, show="ci")
    assert cli("table model.json model.json --names A,B --stars 0.1 --rename age=Age --show ci").out == f"{expected}\n"
    assert "marginal effects" in cli("table model.json --effects anes.csv").out
    assert cli("table model.json -o table.docx") == cli("plot odds model.json -o odds.png") == (0, "", "")
    assert (Path("table.docx").read_bytes()[:2], Path("odds.png").read_bytes()[1:4]) == (b"PK", b"PNG")


def test_describe(cli):
    assert cli("describe anes.csv --outcome party").out == f"{pt.describe('anes.csv', outcome='party')}\n"
    mean = json.loads(cli("describe anes.csv --columns age,vote --format json").out)["numbers"][0]["mean"]
    assert mean == pytest.approx(pt.datasets.anes96()["age"].mean())


@pytest.mark.parametrize("dataset", ["anes96", "randhie", "travel_mode"])
def test_the_steps_that_the_demo_suggests_work(cli, dataset):
    _, out, err = cli(f"demo {dataset}")
    steps = [line.removeprefix("  polytome ") for line in err.splitlines()[1:]]
    assert "Log-likelihood" in out and [cli(step).status for step in steps] == [0] * 5


@pytest.mark.parametrize(
    "command", ["", "demo", "describe", "fit", "fit hurdle", "effects", "test", "predict", "table"]
)
def test_help_has_examples_whose_flags_exist(cli, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    examples = re.findall(r"^ *polytome (.*)", cli(f"{command} --help").out.partition("For example")[2], re.M)
    assert any(example.startswith(command) for example in examples)
    for example in examples:
        words = shlex.split(example)
        own_help = cli(" ".join([*words[: 2 if words[0] == "fit" else 1], "--help"]))
        flags = set(re.findall(r"--[\w-]+", re.sub(r"(?m)^ *polytome .*", "", own_help.out)))
        assert own_help.status == 0 and {word for word in words if word.startswith("--")} <= flags


def test_several_models_in_one_plot(cli):
    assert cli("fit multinomial 'party ~ age' anes.csv --save crude.json").status == 0
    assert cli("plot coef crude.json model.json --numbers -o coef.svg") == (0, "", "")
    assert cli("plot effects crude.json model.json anes.csv -o effects.svg") == (0, "", "")
    assert cli("plot predictions crude.json model.json anes.csv --at age=20,50,80 -o age.svg") == (0, "", "")
    assert all("crude" in Path(name).read_text() for name in ("coef.svg", "effects.svg", "age.svg"))
