"""The manual as a site. From the repository's root: sphinx-build -W -q -c docs . build/site"""

import re
import shutil
from pathlib import Path

from pygments.lexers import TextLexer
from sphinx.application import Sphinx

project = html_title = "polytome"
extensions = ["myst_parser"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**.md"]
myst_heading_anchors = 4
smartquotes = False  # It would turn the two hyphens of a flag into a dash.

html_theme = "furo"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = html_show_sphinx = html_use_index = False

_TABLE_OF_PAGES = re.compile(r"^\| (?P<caption>[^|\n]+) \| \|\n(?P<rows>(?:\|.*\n)+)", re.M)
_LINK_TO_PAGE = re.compile(r"\]\(([\w/-]+)\.md\)")


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """Make the sidebar from the README's tables of pages, so that no page needs markup that only Sphinx reads."""
    if page != root_doc:
        return
    sections = {table["caption"]: _LINK_TO_PAGE.findall(table["rows"]) for table in _TABLE_OF_PAGES.finditer(source[0])}
    sections["Releases"] = ["CHANGELOG"]
    for caption, pages in sections.items():
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""])


def add_index_page(app: Sphinx, error: Exception | None) -> None:
    if error is None and app.builder.name == "html":
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app: Sphinx) -> None:
    app.add_lexer("output", TextLexer)
    app.connect("source-read", add_navigation)
    app.connect("build-finished", add_index_page)
