import csv
import io
import re

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from report.report_samples import party, row_named, stubs, voters

import polytome as pt
from polytome.report.tables.pages import blocks

DIFFERENT_ROWS = "not all fitted to the same rows"


def vote(formula="age + education", data=None, **options):
    return pt.binary(f"vote ~ {formula}", voters() if data is None else data, event="Dole", **options)


def texts(table, name):
    return [cell.text for cell in row_named(table, name)[0]]


def medical(row):
    return f"{row.estimate:.2f} ({row.conf_low:.2f}, {row.conf_high:.2f})"


def crude_and_adjusted(**options):
    fit = vote()
    return pt.table({"Crude": fit.unadjusted(), "Adjusted": fit}, layout="wide", exponentiate=True, **options)


def test_crude_and_adjusted_are_two_columns_on_the_tables_scale():
    table = crude_and_adjusted(level=0.9, per={"age": "10 years"})
    decades = voters().assign(age=voters().age / 10)
    rows = [vote(terms, decades).coef(level=0.9, exponentiate=True).iloc[1] for terms in ("age", "age + education")]
    assert table.column_names()[1:] == ["Crude: Odds ratio (90% CI)", "Adjusted: Odds ratio (90% CI)"]
    assert texts(table, "age, per 10 years") == list(map(medical, rows))
    assert "Intercept" not in stubs(table) and "*" not in str(table)


def test_a_step_scales_errors_too_and_takes_its_unit_from_the_label():
    decades = vote("age", voters().assign(age=voters().age / 10))
    for exponentiate in (False, True):
        table = pt.table(vote("age"), per={"age": 10}, rename={"age": "Age (years)"}, exponentiate=exponentiate)
        found = [cells[0].values[0] for cells in row_named(table, "Age, per 10 years")]
        assert found == pytest.approx(decades.coef(exponentiate=exponentiate).loc[1, ["estimate", "std_error"]])
    for result, per in ((vote(), "education"), (vote().marginal_effects("age", compare="ratio", change=1), "age")):
        with pytest.raises(pt.OptionError, match="`per`"):
            pt.table(result, per={per: 10})


def test_counts_and_p_values():
    table, doctors = crude_and_adjusted(counts=True, show="p"), voters().query("education == 'PhD'")
    found = texts(table, "PhD")
    assert found[:2] == [str(len(doctors)), str((doctors.vote == "Dole").sum())] and len(found) == 6
    assert found[5] == f"{vote().coef().p_value.iloc[-1]:.3f}"
    grouped = voters().value_counts(["vote", "education"]).rename("people").reset_index()
    weighted = vote("education", grouped, weights="people", weight_type="frequency")
    assert texts(pt.table(weighted, counts=True), "PhD")[:2] == found[:2]


def test_the_medical_cell_is_whole_in_every_format(tmp_path):
    table = crude_and_adjusted()
    row = vote().coef(exponentiate=True).iloc[-1]
    cell = medical(row)
    assert cell in table.to_text() and cell in table.to_markdown() and cell in table.to_html()
    assert cell in table.to_latex().replace("$", "")
    for ending in ("docx", "xlsx"):
        table.save(tmp_path / f"t.{ending}")
    assert cell in [box.text for line in docx.Document(tmp_path / "t.docx").tables[0].rows for box in line.cells]
    assert any(cell in line for line in openpyxl.load_workbook(tmp_path / "t.xlsx").active.values)
    fields = next(line for line in csv.reader(io.StringIO(table.to_csv())) if line[0] == "PhD")
    assert fields[-4] == cell and list(map(float, fields[-3:])) == [row.estimate, row.conf_low, row.conf_high]


@pytest.mark.parametrize("options", [{}, {"digits": 2}, {"layout": "wide"}, {"layout": "wide", "digits": 1}])
@pytest.mark.parametrize("unit", [1, 1e3, 1e9])
def test_a_small_estimate_never_rounds_to_zero(options, unit):
    fit = vote("age + population", voters().assign(population=voters().population * unit))
    shown = float(texts(pt.table(fit, **options), "population")[0].split()[0])
    assert shown == pytest.approx(fit.coef().estimate[2], rel=0.35)


def test_a_ratio_near_one_is_told_from_its_limits():
    cell = texts(pt.table(vote("population"), layout="wide", exponentiate=True), "population")[0]
    assert len(set(re.findall(r"[\d.]+", cell))) == 3


def test_different_rows_are_noted_also_when_they_are_as_many(tmp_path):
    data = voters()[["vote", "age", "income"]].astype({"age": float, "income": float})
    first, second = data.index[data.vote == "Dole"][:2]
    data.loc[first, "age"] = data.loc[second, "income"] = np.nan
    fits = [vote("age", data), vote("income", data)]
    for number, fit in enumerate(fits):
        fit.save(tmp_path / f"{number}.json")
    assert fits[0].nobs == fits[1].nobs and DIFFERENT_ROWS in str(pt.table(fits))
    assert DIFFERENT_ROWS in str(pt.table([pt.load(tmp_path / f"{number}.json") for number in (0, 1)]))
    assert DIFFERENT_ROWS in str(pt.table([vote("age", voters()[start::2]) for start in (0, 1)]))
    full = vote("age + income", data)
    alike = [full.unadjusted(), vote("age", data, sample=full), vote("income", data.sample(frac=1), sample=full), full]
    assert DIFFERENT_ROWS not in str(pt.table([*alike, vote("age", data.dropna())]))


def test_which_way_is_up_and_no_pseudo_likelihood():
    ordered = pt.ordered("party ~ age", voters(), order=["Republican", "Independent", "Democrat"])
    assert "favours higher outcomes (Republican < Independent < Democrat)" in " ".join(pt.table(ordered).notes)
    survey = vote(weights="income", weight_type="sampling")
    assert "likelihood" not in str(pt.table(survey)) and "likelihood" in str(pt.table(survey, stats="loglik"))


def test_predictions_have_no_stars_and_share_lines():
    frames = {"Small": vote("age").predictions(at={"age": [30, 60]}), "Large": vote().predictions(at={"age": [30, 60]})}
    table = pt.table(frames, layout="wide")
    assert texts(table, "60") == [medical(frame.iloc[1]) for frame in frames.values()]
    assert "*" not in str(pt.table(frames))
    assert stubs(pt.table(party().predictions(at={}), stats=())) == list(party().outcomes)


def test_tests_and_combinations():
    fit = vote()
    assert texts(pt.table(fit.linear_combination("10 * age")), "10 * age") == [f"{10 * fit.coef().estimate[1]:.3f}"]
    table = pt.table({"Small": vote("age").test_terms(), "Large": fit.test_terms()}, rename={"age": "Age"}, title="T")
    found = [[cell.text for cell in row.cells[:2]] for row in table.rows]
    assert found == [["Small", "Age"], ["Large", "Age"], ["Large", "education"]] and table.title == "T"
    with pytest.raises(pt.OptionError, match="table of its own"):
        pt.table([fit, fit.test_terms()])


def test_an_edited_crude_frame_is_shown_as_edited():
    crude = vote().unadjusted()
    assert stubs(pt.table(crude[crude.term == "age"], stats=())) == ["age"]
    assert texts(pt.table(crude.assign(estimate=7.0)), "age")[0].startswith("7.0")


def test_a_wrapped_label_leaves_the_error_under_its_estimate(tmp_path):
    table = pt.table(vote("age"), rename={"age": "A label that goes on and on, " * 6})
    lines = table.to_text(60).splitlines()
    first = next(number for number, line in enumerate(lines) if line.startswith("A label"))
    assert re.search(r"[a-z].*\(0\.\d+\)$", lines[first + 1]) and 'rowspan="2"' in table.to_html()
    assert re.search(r"\nA label[^\n]*\n[^\n]*goes[^\n]*& \$\(", table.to_latex())
    table.save(tmp_path / "t.docx")
    assert [row._tr.tc_lst[0].vMerge for row in docx.Document(tmp_path / "t.docx").tables[0].rows[1:3]] == [
        *("restart", "continue")
    ]


def test_no_page_breaks_inside_a_factor_and_a_long_one_is_named_again():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.choice(list("abcdefg"), 900) for name in "pqrs"})
    data = data.assign(y=rng.normal(size=900), town=[f"t{number % 45:02}" for number in range(900)])
    table = pt.table(pt.linear("y ~ p + q + r + s", data))
    assert [block[0].cells[0].text for block in blocks(table.rows)] == [*"pqrs", "Intercept", "Observations"]
    assert all(re.match(r"\n[pqrs] &", page.split(r"\midrule")[1]) for page in table.to_latex().split(r"\toprule")[1:3])
    assert "town (continued)" in pt.table(pt.linear("y ~ town", data)).to_latex()
