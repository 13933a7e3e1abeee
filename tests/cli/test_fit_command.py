"""`polytome fit` gives what the model functions give."""

import json
import re
import shlex
from pathlib import Path
from typing import Annotated

import catalogue
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from storage.saved_cases import CASES, data_of, fit_of

import polytome as pt
from polytome.api.models import MODELS
from polytome.cli.values import by_name, parse_labels
from polytome.options.declare import Option, declared
from polytome.options.models import Formula
from polytome.options.reading import Data, Memory


def flags(options):
    for name, value in options.items():
        flag = "--" + name.replace("_", "-").replace("nests", "nest")
        if name == "recode":
            yield from (f"{flag}={key}:{old}={new}" for key, changes in value.items() for old, new in changes.items())
        elif isinstance(value, dict):
            yield from (f"{flag}={key}={','.join(v) if isinstance(v, list) else v}" for key, v in value.items())
        else:
            yield f"{flag}={','.join(value) if isinstance(value, list) else value}"


def assert_command_gives(cli, fit, model, data, options):
    data.to_parquet("data.parquet")
    found = cli(shlex.join(["fit", model, fit.formula, "data.parquet", *flags(options), "--format", "csv"])).frame
    expected = fit.coef()
    numbers = ["estimate", "std_error", "p_value", "conf_low"]
    np.testing.assert_allclose(found[numbers].tail(len(expected)), expected[numbers], rtol=1e-12)


@pytest.mark.parametrize("name", catalogue.MODELS)
def test_every_model(cli, name):
    entry = catalogue.MODELS[name]
    assert_command_gives(cli, entry.fit(entry.data()), entry.function.__name__, entry.data(), entry.options)


@pytest.mark.parametrize("case", [case for case, (_, _, options) in CASES.items() if options])
def test_the_options_of_the_kept_models(cli, case):
    model, _, options = CASES[case]
    assert_command_gives(cli, fit_of(case), model, data_of(case), options)


def test_a_new_model_function_appears(cli, monkeypatch):
    @declared
    def doubled(formula: Formula, data: Data, *, times: Annotated[int, Option("A factor.")] = 1, memory: Memory = None):
        return pt.linear(formula.replace("age", f"I({times} * age)"), data)

    monkeypatch.setitem(MODELS, "doubled", doubled)
    assert "I(2 * age)" in cli("fit doubled 'income ~ age' anes.csv --times 2").out


def test_formats(cli):
    fit, line = pt.load("model.json"), "fit multinomial 'party ~ age + vote' anes.csv"
    assert cli(line) == (0, f"{fit}\n", "")
    rows = json.loads(cli(f"{line} --format json --exponentiate --level 0.9").out)
    assert rows == fit.coef(level=0.9, exponentiate=True).to_dict("records")
    for name, mark in {"markdown": "|", "latex": r"\toprule", "html": "<table"}.items():
        assert mark in cli(f"{line} --format {name}").out


def test_separation_warns_once_and_json_stays_strict(cli):
    Path("s.csv").write_text("y,g\n" + "0,a\n1,a\n1,b\n" * 3 + "1,\n")
    status, out, err = cli("fit binary 'y ~ g' s.csv --format json")
    assert (status, err.count("Separation")) == (0, 1)
    assert "--penalty firth" in err and "Left out: 1 row" in err
    assert [json.loads(out)[1][key] for key in ("estimate", "std_error")] == ["Infinity", None]


def test_awkward_labels_stay_text(cli):
    pd.DataFrame({"y": ["=1+1", "b", "b", "=1+1", "b"] * 6, "g": ["x,y", "p=q", "z"] * 10}).to_csv("a.csv", index=False)
    table = cli(r"fit multinomial 'y ~ g' a.csv --base b --levels 'g=z,x\,y,p=q' --format csv").frame
    assert table["term"].tolist() == ["Intercept", "g[x,y]", "g[p=q]"]
    assert set(table["equation"]) == {"'=1+1"}


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.text("a,=:\\", min_size=1), min_size=2))
def test_any_label_can_be_escaped(labels):
    name, *rest = ("".join(f"\\{c}" if c != "a" else c for c in label) for label in labels)
    assert by_name([f"{name}={','.join(rest)}"], "", parse_labels) == {labels[0]: labels[1:]}


def test_reader_options(cli):
    rows = "".join(f"{x},5|{x * x % 7}\n" for x in range(20))
    Path("odd.txt").write_bytes(f"Přehled\nč|y\n{rows}-99|3\nend\n".encode("cp1250"))
    options = "--encoding cp1250 --separator '|' --decimal , --missing -99 --header-row 2 --skip-footer 1"
    found = cli(f"fit linear 'y ~ č' odd.txt {options} --format csv --save odd.json").frame
    x = np.arange(20)
    np.testing.assert_allclose(found["estimate"][::-1], np.polyfit(x + 0.5, x * x % 7, 1))
    lines = cli(f"predict odd.json odd.txt {options}").out.splitlines()
    assert (len(lines), lines[1][:6], lines[-1]) == (22, "0,5;0;", "-99;3;;")
    with pd.ExcelWriter("book.xlsx") as book:
        for sheet, slope in {"first": 1, "2020": 2}.items():
            pd.DataFrame({"x": x, "y": slope * x + x % 2}).to_excel(book, sheet_name=sheet, index=False)
    for sheet in ("2020", "1"):
        assert round(cli(f"fit linear 'y ~ x' book.xlsx --sheet {sheet} --format csv").frame["estimate"][1]) == 2


def test_streamed_files(cli):
    for part in (0, 1):
        pt.datasets.anes96()[part::2].to_csv(f"part{part}.csv", index=False)
    line = "fit multinomial 'party ~ age + vote' part0.csv part1.csv --memory 4KB --save streamed.json"
    assert cli(line).status == 0
    np.testing.assert_allclose(pt.load("streamed.json", "anes.csv").vcov(), pt.load("model.json").vcov(), atol=1e-9)


def test_several_fits_go_to_numbered_files(cli):
    assert "Independent vs" in cli("fit pairwise_logits 'party ~ age' anes.csv --save pair.json").out
    assert pt.load("pair-3.json").name == "Republican vs Independent"


def test_report(cli):
    assert cli("fit linear 'income ~ 1' anes.csv --report page.html").status == 0
    assert "Diagnostics" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit multinomial 'party ~ agee' anes.csv", "Did you mean 'age'"),
        ("fit multinomal 'party ~ age' anes.csv", "multinomial"),
        ("fit multinomial 'party ~ age' absent.csv", "no file"),
        ("fit multinomial 'party ~ age'", "FILE"),
        ("fit multinomial 'party ~ age' anes.csv --link cloglog", "--link"),
        ("fit multinomial 'party ~ eval(age)' anes.csv", "not allowed"),
        ("fit binary 'vote ~ age' anes.csv", "--event Clinton"),
        ("fit linear 'age ~ 1' anes.csv --weights income", "--weight-type frequency"),
        ("fit linear 'age ~ vote' anes.csv --reference vote", "--reference race=White"),
        ("fit linear 'age ~ nothing' anes.csv --level 95", "level"),
        ("fit linear 'age ~ nothing' anes.csv --save absent/m.json", "folder"),
        ("fit linear 'age ~ nothing' anes.csv --report page.txt", ".html"),
        ("fit binary 'vote ~ age' anes.csv --link probt", "--link probt is not available. Did you mean 'probit'?"),
        ("fit nested_logit 'chosen ~ cost' trips.csv --group traveller --alternative mode", "--nest public=bus,train"),
        ("predict anes.csv model.json", "anes.csv"),
        ("predict model.json trips.csv", "'age'"),
        ("effects model.json", "data"),
        ("effects model.json anes.csv --price age", "--price does not apply"),
        ("test term model.json", "'terms'"),
        ("test wald model.json", "--expression"),
        ("test diagnose model.json trips.csv", "not the rows"),
        ("test confusion model.json", "Load it with a data file"),
        ("plot predictions model.json anes.csv -o p.png", "--x"),
        ("demo --write trips.csv", "other data"),
    ],
)
def test_bad_input_gets_one_line(cli, line, words):
    status, out, err = cli(line)
    assert status and not out
    assert words in err and err.count("\n") == 1


@pytest.mark.parametrize("output", ["anes.csv", "soft.csv", "hard.csv", "folder/../anes.csv"])
@pytest.mark.parametrize("command", ["fit linear 'age ~ 1' 'an*.csv' --save", "predict model.json folder --output"])
def test_inputs_are_never_overwritten(cli, command, output):
    Path("folder").mkdir()
    Path("folder/part.csv").symlink_to("../anes.csv")
    Path("soft.csv").symlink_to("anes.csv")
    Path("hard.csv").hardlink_to("anes.csv")
    before = Path("anes.csv").read_bytes()
    assert "never overwritten" in cli(f"{command} {output}").err
    assert Path("anes.csv").read_bytes() == before


@pytest.mark.parametrize("word", ["unknown", "#DIV/0!", "see: a=b"])
def test_the_recode_that_an_error_offers_can_be_pasted(cli, word):
    Path("stray.csv").write_text("y,x\n" + "".join(f"{row % 7},{row}\n" for row in range(30)) + f"1,{word}\n")
    flag = re.search(r"--recode ('.*?'|\S+=)", cli("fit linear y~x stray.csv").err)[0]
    assert len(cli(f"fit linear y~x stray.csv {flag} --format csv").frame) == 2
