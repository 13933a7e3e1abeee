import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from report.report_samples import awkward, voters

import polytome as pt


def page_of(fit, tmp_path, **options):
    fit.report(tmp_path / "r.html", **options)
    return re.sub(r"base64,[^\"]*", "", (tmp_path / "r.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def page(folder):
    return page_of(awkward(), folder, title="<script>1</script>")


def test_the_page_is_whole_and_offline(page):
    sections = ["Model", "In words", "Marginal effects", "Predictions", "Fit", "Diagnostics", "Data"]
    assert (
        re.findall("<details>\n<summary><h2>(.*)</h2>", page) == sections
        and page.count("<img") == 7
        and "not shown" not in page
    )
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert not re.search("<script|<b>|<r>|\x1b", page) and "&lt;b&gt;x&lt;/b&gt;" in page


def test_the_first_screen_says_what_was_found_and_what_needs_attention(tmp_path):
    first = page_of(pt.poisson("visits ~ diseases", pt.datasets.randhie()), tmp_path).split("<details>")[0]
    assert "When diseases is one standard deviation (6.7) higher" in first
    assert "<strong>Overdispersion.</strong>" in first and "<code>negbin</code>" in first and "<table" not in first


def test_no_rows_leak(tmp_path):
    data = voters().assign(name=[f"secret{k}" for k in range(944)], x=np.linspace(1, 2, 944) ** 0.5)
    data.loc[7, "age"] = 5_000
    page = page_of(pt.linear("age ~ x", data.set_index("name", drop=False), cluster="name"), tmp_path)
    assert "secret" not in page and sum(f"{value:.4f}" in page for value in data["x"]) < 20


def test_sections_that_do_not_apply(tmp_path):
    assert "Predictions" not in page_of(pt.poisson("tv_news ~ 1", voters()), tmp_path)
    choice = pt.conditional_logit("chosen ~ cost", pt.datasets.travel_mode(), group="traveller", alternative="mode")
    assert "Base alternative" in page_of(choice, tmp_path)


def test_only_a_page_is_written(tmp_path):
    (tmp_path / "data.csv").write_text("kept")
    with pytest.raises(pt.OptionError, match="html"):
        awkward().report(tmp_path / "data.csv")
    with pytest.raises(pt.OptionError, match="level"):
        awkward().report(tmp_path / "r.html", level=95)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_fits_a_phone(page, folder):
    probe = """<iframe src="r.html" style="border:0;width:360px;height:600px" onload="
        const page = this.contentDocument, root = page.documentElement;
        const loaded = [...page.images].filter(image => image.naturalWidth).length;
        document.title = `spill ${root.scrollWidth - root.clientWidth}, images ${loaded}`"></iframe>"""
    (folder / "phone.html").write_text(probe)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={folder / 'profile'}"]
    run = subprocess.run([*command, (folder / "phone.html").as_uri()], capture_output=True, text=True, timeout=120)
    assert "<title>spill 0, images 7</title>" in run.stdout
