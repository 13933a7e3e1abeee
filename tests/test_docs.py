"""The manual is short, its examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import polytome as pt

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?P<skip><!-- not run -->\s*)?^```(?P<language>\w*)\n(?P<code>.*?)^```", re.M | re.S)
MOST_WORDS = 25_000
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def squeezed(text):
    return " ".join(text.split())


@every_page
@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    """An `output` block holds lines that the example before it prints, in order. `...` stands for others."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace, printed = {"__name__": "__main__"}, ""
    for block in BLOCK.finditer(page.read_text("utf-8")):
        if block["skip"]:
            continue
        if block["language"] == "python":
            exec(compile(block["code"], page.name, "exec"), namespace)
            printed = capsys.readouterr().out
        elif block["language"] == "sh" and os.name == "posix":
            done = subprocess.run(["sh", "-ec", block["code"]], capture_output=True, text=True, check=False)
            assert done.returncode == 0, f"{block['code']}\n{done.stderr}"
            printed = done.stdout
        elif block["language"] == "output":
            rest = squeezed(printed)
            for line in map(squeezed, block["code"].splitlines()):
                if line not in ("", "..."):
                    assert line in rest
                    rest = rest.partition(line)[2]


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub and the site make them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_manual_is_short():
    """Words are counted as `wc -w` does, with code and tables."""
    words = {page.name: len(page.read_text("utf-8").split()) for page in PAGES if page.parent.name != "contributing"}
    assert sum(words.values()) <= MOST_WORDS, words


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    names = [*pt.__all__, *(name for name in vars(pt.Fit) if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"`(pt\.|fit\.)?{name}`", reference)] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []


def test_the_architecture_names_files_that_exist():
    page = (ROOT / "docs" / "contributing" / "architecture.md").read_text("utf-8")
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", page)
    assert len(paths) > 40
    assert [path for path in paths if not (ROOT / "src" / "polytome" / path).exists()] == []
