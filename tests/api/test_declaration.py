"""Signatures, help, type checkers, the command line and the reference all agree with the declared options."""

import doctest
import inspect
import os
import pydoc
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from api.public import DECLARED

import polytome as pt
from polytome.api.declarations import EVERY_MODEL, READING, parameters_of
from polytome.api.models import MODELS
from polytome.api.reading import READING_OPTIONS
from polytome.cli.app import build_app
from polytome.cli.commands.fit import model_command
from polytome.cli.methods import EFFECTS, PLOTS, TESTS
from polytome.cli.options import NO_FLAG, Options
from polytome.cli.spelling import arguments_for
from polytome.engine.integration.mixing import DISTRIBUTIONS
from polytome.families.links import LINKS
from polytome.options import kinds

ROOT = Path(__file__).parents[2]
COMMANDS = [
    *((["fit", name, "y ~ x", "data.csv"], model) for name, model in MODELS.items()),
    *((["effects", "model.json"], getattr(pt.Fit, method.name)) for method in EFFECTS.values()),
    *((["test", name, "model.json"], getattr(pt.Fit, m.name, pt.lr_test)) for name, m in TESTS.items()),
    *((["plot", name, "model.json", "-o", "a.png"], getattr(pt.Fit, m.name)) for name, m in PLOTS.items()),
    (["table", "model.json"], pt.table),
    (["describe", "data.csv"], pt.describe),
    (["predict", "model.json", "data.csv"], pt.Fit.predict),
]


def topic_of(function, topic):
    return {name: parameter for name, parameter in parameters_of(function).items() if parameter.option.topic == topic}


@pytest.mark.parametrize("name", DECLARED)
def test_help_shows_every_option(name):
    function = DECLARED[name]
    text = pydoc.plain(pydoc.render_doc(function))
    parameters = inspect.signature(function).parameters
    assert [name for name in parameters if name != "self"] == list(parameters_of(function))
    assert all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values())
    for option, parameter in parameters_of(function).items():
        assert f"{option} : " in text and parameter.option.help in text
        assert all(repr(choice) in text for choice in parameter.choices)


@pytest.mark.parametrize("name", [*DECLARED, "Fit", "polytome"])
@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    documented = {**DECLARED, "Fit": pt.Fit, "polytome": pt}[name]
    examples = doctest.DocTestParser().get_doctest(documented.__doc__, {"pt": pt}, name, None, 0)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted and not outcome.failed


def test_the_package_lists_every_model():
    text = pydoc.plain(pydoc.render_doc(pt))
    assert set(MODELS) <= set(pt.__all__) <= set(dir(pt))
    assert [name for name in MODELS if f"\n    {name}(formula, data" not in text] == []
    assert set(MODELS) <= set(pt.__doc__.replace(",", " ").split())


def test_every_model_has_the_same_shared_options():
    for topic in (EVERY_MODEL, READING):
        assert [name for name, model in MODELS.items() if topic_of(model, topic) != topic_of(pt.linear, topic)] == []


@pytest.mark.parametrize("function", [pt.read, pt.describe, pt.load, pt.wide_to_long, pt.linear])
def test_what_takes_a_path_takes_every_option_for_reading(function):
    assert set(topic_of(function, READING)) - {"memory"} == set(READING_OPTIONS)


def test_the_declared_choices_are_those_that_exist():
    assert parameters_of(pt.ordered)["link"].choices == tuple(LINKS)
    assert parameters_of(pt.binary)["link"].choices == (*LINKS, "log")
    assert kinds.alternatives(parameters_of(pt.mixed_logit)["random"].kind)[0].member.choices == DISTRIBUTIONS


def values_for(parameter):
    """Values that the option takes, of each shape that it declares."""
    if parameter.option.example is not None:
        return [parameter.option.example, *parameter.choices]
    match kinds.alternatives(parameter.kind):
        case [kinds.Flag()]:
            return [True, False]
        case [kinds.Choice(choices)]:
            return choices
        case [kinds.Whole(least)]:
            return [least]
        case [kinds.Number()]:
            return [0.5]
        case [kinds.Number(), kinds.ListOf()]:
            return [[0.5], [0.5, 2.0]]
        case [*others] if any(isinstance(kind, kinds.ListOf) for kind in others):
            return [["a, b", "c=d"]]
    return ["a, b"]


@pytest.mark.parametrize(("words", "function"), COMMANDS, ids=[f"{w[0]}-{f.__name__}" for w, f in COMMANDS])
def test_each_option_has_a_flag_that_gives_its_value(words, function):
    app = build_app(words)
    for name, parameter in parameters_of(function).items():
        # The options for reading are the same in every command.
        if name in NO_FLAG or (parameter.option.topic and words[0] == "fit" and function is not pt.linear):
            continue
        for value in values_for(parameter):
            _, given, _ = app.parse_args([*words, *arguments_for(name, value)], exit_on_error=False)
            assert Options({name: given.kwargs[name]}).take(function) == {name: value}


def test_a_model_has_no_flag_of_another():
    assert "link" not in inspect.signature(model_command("poisson")).parameters


def test_the_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs" / "reference.py"))
    for page in reference["PAGES"]:
        assert page.read_text("utf-8") == reference["filled"](page), "Run: python docs/reference.py"


def test_a_type_checker_sees_every_name_and_option(tmp_path):
    pytest.importorskip("mypy")
    right = [f"pt.{name}" for name in pt.__all__] + [
        "pt.binary('y ~ x', {}, link='probit', cluster='g').coef(level=0.9)"
    ]
    wrong = [
        "pt.multinomal",
        "pt.binary('y ~ x', {}, link='probt')",
        "pt.poisson('y ~ x', {}, vcov='HC9')",
        "pt.linear('y ~ x', {}, clustr='g')",
        "pt.conditional_logit('y ~ x', {}, alternative='a')",
        "pt.linear('y ~ x', {}).coef(exponentiate='no')",
    ]
    (tmp_path / "use.py").write_text("\n".join([*wrong, *right]).join(["import polytome as pt\n", "\n"]))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", str(tmp_path / "use.py")]
    done = subprocess.run(command, cwd=ROOT, env={**os.environ, "MYPYPATH": "src"}, capture_output=True, text=True)
    lines = [int(line.split("use.py:")[1].split(":")[0]) for line in done.stdout.splitlines() if ": error:" in line]
    assert lines == list(range(2, 2 + len(wrong))), done.stdout
