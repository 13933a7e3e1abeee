"""The app without a server or a browser: actions go straight to its workspace."""

import contextlib
import io
import re
import warnings
from html import unescape

from bs4 import BeautifulSoup

from polytome.app.analysis.calls import collecting_warnings
from polytome.app.analysis.entries import Form, as_entry
from polytome.app.page.results import outcome_of
from polytome.app.server.memory import Memory
from polytome.app.server.workspace import Workspace


class Clicks:
    def __init__(self, folder):
        self.workspace = Workspace(Memory(folder / "memory"))

    @property
    def analysis(self):
        return self.workspace.analysis

    def do(self, action, **fields):
        """A list stands for a field that repeats."""
        lists = {name: given if isinstance(given, list) else [given] for name, given in fields.items()}
        with collecting_warnings():
            self.workspace.act(action, Form([(name, str(text)) for name, texts in lists.items() for text in texts]))
        return self

    def open(self, source, **how):
        """A shipped data set's name, or a path."""
        if isinstance(source, str):
            return self.do("open_shipped", title=source)
        with collecting_warnings():
            self.workspace.attempt(lambda: self.workspace.open_file(source, is_upload=False, **how))
        return self

    def model(self, outcome, *predictors, function="", **options):
        self.do("outcome", column=outcome).do("model", function=function)
        for column in predictors:
            self.do("predictor", column=column, used="on")
        return self.set("model", **options)

    def set(self, scope, **options):
        for name, value in options.items():
            fields = (
                {"key": list(value), "value": list(map(as_entry, value.values()))}
                if isinstance(value, dict)
                else {"value": value}
            )
            self.do("option", scope=scope, option=name, **fields)
        return self

    def show(self, view, **options):
        return self.do("show", view=view).set(view, **options)

    def html(self):
        """The page, once its result is there."""
        workspace = self.workspace
        with collecting_warnings():
            html = workspace.page()
            if workspace.is_pending:
                workspace.outcome = outcome_of(workspace.runner, workspace.plan)
                html = workspace.page()
        return html

    def page(self):
        return BeautifulSoup(self.html(), "html.parser")

    def text(self, selector="#output"):
        return " ".join(" ".join(each.get_text(" ") for each in self.page().select(selector)).split())

    def result(self):
        """What the API returned for the page."""
        self.html()
        assert self.workspace.outcome.failure is None
        return self.workspace.runner.run(self.workspace.plan.shown).value

    def script(self):
        return unescape(re.search(r'<pre id="script".*?>(.*?)</pre>', self.html(), re.S)[1])

    def from_script(self):
        """The variables of the script on the page, once it has run."""
        variables = {}
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            exec(self.script(), variables)
        return variables
