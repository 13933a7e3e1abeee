import csv
import html
import io
import re
import shutil
import subprocess

import docx
import openpyxl
import pytest
from report.report_samples import AWKWARD, awkward, party, shown

import polytome as pt
from polytome.report.tables.latex import escaped
from polytome.report.tables.lettering import width_of

LABELS = set(map(shown, AWKWARD))


def make(outcomes=3, **options):
    return pt.table(awkward(outcomes, ("中文",)), title=AWKWARD[0], notes=AWKWARD, **options)


def test_text_fits_and_loses_no_column():
    text = make(12, show=None, digits=6).to_text()
    assert max(map(width_of, text.splitlines())) <= 100 and "(continued)" in text
    assert all(label in text for label in LABELS)
    assert all(f"{value:z.6f}" in text for value in awkward(12, ("中文",)).coef()["estimate"])


def test_html_is_escaped():
    page = make().to_html(standalone=True)
    assert set(map(html.unescape, re.findall(r'scope="row"[^>]*>([^<]*)<', page))) >= LABELS
    assert "<b>" not in page and "<b>" not in awkward()._repr_html_()


def test_markdown_renders_as_the_same_text():
    parser = pytest.importorskip("markdown_it").MarkdownIt("commonmark").enable(["table", "strikethrough"])
    page = parser.render(make().to_markdown())
    assert {html.unescape(text).strip() for text in re.findall(r"<td[^>]*>([^<]*)</td>", page)} >= LABELS
    assert set(map(html.unescape, re.findall(r"<p>([^<]*)</p>", page))) >= LABELS


def test_csv_has_bare_numbers_and_no_formulas():
    rows = list(csv.reader(io.StringIO(make(show="ci").to_csv())))
    assert len(set(map(len, rows))) == 1 and {"'=SUM(A1)", "'@cmd", "a|b"} <= {row[0] for row in rows}
    assert not any(field.startswith(("=", "@")) for row in rows for field in row)
    index, wanted = [row[0] for row in rows].index("x"), awkward(3, ("中文",)).coef().query("term == 'x'").iloc[0]
    assert [float(row[1]) for row in rows[index : index + 3]] == [wanted.estimate, wanted.conf_low, wanted.conf_high]


def test_excel_keeps_text_and_numbers_apart(tmp_path):
    make().save(tmp_path / "t.xlsx")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "t.xlsx").active.rows for cell in row]
    assert {cell.value for cell in cells if cell.data_type == "s"} >= LABELS
    assert not any(cell.data_type == "f" for cell in cells)
    pt.table(party(), terms="income").save(tmp_path / "t.xlsx")
    sheet, row = openpyxl.load_workbook(tmp_path / "t.xlsx").active, party().coef().query("term == 'income'").iloc[0]
    assert (sheet["B3"].value, sheet["B4"].value) == pytest.approx((row.estimate, row.std_error), rel=1e-14)
    assert sheet["B3"].number_format.startswith('0.000"***"') and sheet["B4"].number_format.startswith('"("0.000")"')


def test_word_holds_the_labels_and_fits_the_page(tmp_path):
    make(12, show=None).save(tmp_path / "t.docx")
    document = docx.Document(tmp_path / "t.docx")
    section = document.sections[0]
    for grid in document.tables:
        assert {row.cells[0].text for row in grid.rows} >= LABELS
        assert sum(c.width for c in grid.columns) <= section.page_width - section.left_margin - section.right_margin
    assert sum(len(grid.columns) - 1 for grid in document.tables) == 11


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("table", [lambda: make(12, show="ci"), lambda: awkward(6).summary()])
def test_latex_compiles_within_the_page(tmp_path, table):
    (tmp_path / "t.tex").write_text(table().to_latex(label="tab:x", standalone=True), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "t.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout[-800:]
    assert b"Overfull" not in run.stdout and b"too large" not in run.stdout
    if shutil.which("pdftotext"):
        text = subprocess.run(["pdftotext", "t.pdf", "-"], cwd=tmp_path, capture_output=True).stdout.decode()
        assert all(label in text for label in AWKWARD[:5])


def test_saving_by_ending(tmp_path):
    table = pt.table(party())
    for ending, text in {"txt": str(table), "MD": table.to_markdown(), "tex": table.to_latex()}.items():
        table.save(tmp_path / f"t.{ending}")
        assert (tmp_path / f"t.{ending}").read_text(encoding="utf-8") == f"{text}\n"
    with pytest.raises(pt.OptionError, match="docx"):
        table.save(tmp_path / "t.doc")
    with pytest.raises(pt.PolytomeError, match="Cannot write"):
        table.save(tmp_path / "nowhere" / "t.txt")
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\input{x}", r"{\textbackslash}input\{x\}"),
        ("5% & $1_#", r"5\% \& \$1\_\#"),
        ("[*]--^~", r"{[}{*}{]}-{}-{\textasciicircum}{\textasciitilde}"),
        ("é≥α", r"é\ensuremath{\geq}\ensuremath{\alpha}"),
        ("Ж", r"\anychar{Ж}{0416}"),
    ],
)
def test_latex_takes_labels_as_text(text, expected):
    assert escaped(text) == expected


@pytest.mark.parametrize(("text", "width"), [("R²", 2), ("中文", 4), ("e\u0301", 1), ("Київ", 4)])
def test_width_in_a_terminal(text, width):
    assert width_of(text) == width
