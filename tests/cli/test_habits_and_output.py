import shlex
from pathlib import Path

import docx
import openpyxl
import pandas as pd
import pytest

import polytome as pt

FIT = 'fit binary "vote ~ age" anes.csv --event Dole'


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("logit vote age", "`polytome fit binary FORMULA FILE`"),
        ("fit oprobit", "`polytome fit ordered FORMULA FILE --link probit`"),
        ("margins", "polytome effects"),
        (f"{FIT} --or", "Write --exponentiate."),
        (f"{FIT} --robust", "Write --vcov HC1."),
        (f"{FIT} --vce cluster income", "Write --cluster income."),
        (f"{FIT} '--vce(robust)'", "Write --vcov HC1."),
        (f"{FIT} --pweight=income", "Write --weights income and --weight-type sampling."),
        (f"{FIT} --wieghts income", "Did you mean '--weights'? The choices are '--format'"),
        ("fit binary 'cbind(age, income - age) ~ vote' anes.csv", "fit binomial 'age ~ vote' FILE --trials income"),
        ("fit binary 'vote ~ ib2.income' anes.csv", "Write 'vote ~ C(income)', with --reference income=2."),
        (
            "fit binary 'vote ~ party_id' anes.csv --event Dole --link log --subset \"age < 30\"",
            "polytome fit poisson",
        ),
    ],
)
def test_the_spelling_to_use(cli, command, advice):
    outcome = cli(command)
    assert outcome.status
    assert advice in outcome.err


def test_a_whole_command_is_given_back_ready_to_run(cli):
    advice = cli('fit probit "vote ~ age" anes.csv --event Dole').err.partition("Use: polytome ")[2]
    assert "Binary probit" in cli(advice).out


@pytest.mark.parametrize(
    ("words", "formula"),
    [
        ("vote {home} age + income", "vote ~ age + income"),
        ("vote {home} age {star} income", "vote ~ age * income"),
        ("vote~age {star} income", "vote~age * income"),
        ("vote~age + income", "vote~age + income"),
        ("vote~ age", "vote~ age"),
        ("vote age income", "vote ~ age + income"),
    ],
)
def test_a_formula_that_the_shell_took_apart(cli, words, formula):
    star = shlex.join(sorted(path.name for path in Path().iterdir()))
    outcome = cli(f"fit binary {words.format(home=shlex.quote(str(Path.home())), star=star)} anes.csv")
    assert outcome.status == 2
    assert "Put quotes around it" in outcome.err
    assert outcome.err.endswith(f": '{formula}'\n")


@pytest.mark.parametrize(
    ("command", "word"),
    [
        (FIT, "age"),
        ("fit pairwise_logits 'party ~ age' anes.csv --level 0.9", "age"),
        ("effects model.json anes.csv", "age"),
        ("test terms model.json anes.csv", "age"),
        ("test stats model.json anes.csv", "944"),
        ("test explain model.json", "age"),
        ("table model.json", "age"),
        ("demo", "age"),
        ("table1 anes.csv --columns age --by vote", "47.0 (16.4)"),
        ("describe anes.csv --columns age,vote", "Dole"),
    ],
)
def test_every_table_goes_to_word(cli, command, word):
    outcome = cli(f"{command} --output table.docx")
    assert (outcome.status, outcome.out) == (0, "")
    tables = docx.Document("table.docx").tables
    assert word in [cell.text.strip() for table in tables for row in table.rows for cell in row.cells]


def test_several_tables_share_a_file(cli):
    for name in ("d.xlsx", "d.html", "d.tex"):
        assert cli(f"describe anes.csv --columns age,vote -o {name}").status == 0
    assert len(openpyxl.load_workbook("d.xlsx").sheetnames) == 3
    assert [Path("d.html").read_text().count(tag) for tag in ("<html", "<table")] == [1, 3]
    assert Path("d.tex").read_text().count(r"\begin{table}") == 3


@pytest.mark.parametrize(
    ("flags", "words"),
    [("-o anes.csv", "never overwritten"), ("-o t.pdf", ".docx"), ("-o t.md --format csv", "decides")],
)
def test_an_output_that_will_not_do(cli, flags, words):
    assert words in cli(f"{FIT} {flags}").err


def test_stats_prints_counts_as_whole_numbers(cli):
    assert ["nobs", "944"] in map(str.split, cli("test stats model.json anes.csv").out.splitlines())
    assert "nobs,944\n" in cli("test stats model.json anes.csv --format csv").out


def test_table1_is_that_of_python(cli):
    for flags, table in [
        (
            "--columns age,C(income) --by vote --medians all",
            pt.table1("anes.csv", ["age", "C(income)"], "vote", medians=True),
        ),
        ("--model model.json --compare none", pt.load("model.json", "anes.csv").table1(compare=None)),
    ]:
        assert cli(f"table1 anes.csv {flags}").out == f"{table!r}\n"
        found = cli(f"table1 anes.csv {flags} --format csv").frame
        pd.testing.assert_frame_equal(found[["n", "mean"]], table.frame[["n", "mean"]])
