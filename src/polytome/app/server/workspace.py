"""The one open analysis, its history, and every action on it. All of this runs on one thread."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polytome as pt
from polytome.api.frontend import Cancelled
from polytome.app.analysis import catalog, file
from polytome.app.analysis.calls import File, Runner
from polytome.app.analysis.data import Data
from polytome.app.analysis.description import Analysis, Source
from polytome.app.analysis.edits import EDITS, following_the_outcome
from polytome.app.analysis.entries import Form
from polytome.app.analysis.plan import Plan, compared, fit_call, plan_of
from polytome.app.page.panels import Panels
from polytome.app.page.render import render
from polytome.app.page.results import Outcome, problem_of
from polytome.app.page.screen import Screen
from polytome.app.server.memory import History, Memory, key_of

LARGEST_UPLOAD = 1_000_000_000
"""In bytes. A larger file can be named on the command line, which needs no copy."""
LARGEST_IN_WORDS = "1 GB"


def too_large(name: str) -> str:
    return f"{name} is over the limit of {LARGEST_IN_WORDS}. To open it, name it when you start: polytome app FILE."


class Workspace:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.runner = Runner()
        self.screen = Screen()
        self.history: History | None = None
        self.path: Path | None = None
        self.is_upload = False
        self.waiting: History | None = None
        """An analysis whose data have yet to be chosen."""
        self.plan: Plan | None = None
        self.outcome: Outcome | None = None
        """The latest, which is shown only while it answers the plan."""
        self._refused_views: frozenset[str] = frozenset()
        self._data: tuple[object, Data] | None = None

    @property
    def analysis(self) -> Analysis:
        if self.history is None:
            raise pt.OptionError("Open some data first.")
        return self.history.analysis

    def data_of(self, analysis: Analysis) -> Data:
        source = None
        if self.path:
            stamp = self.path.stat().st_mtime_ns if self.path.exists() else 0
            source = File(self.path, self.path.name if self.is_upload else str(self.path), stamp)
        key = (source, analysis.source, analysis.preparation.steps, analysis.preparation.subset)
        if self._data is None or self._data[0] != key:
            self._data = key, Data(self.runner, analysis.source, source, analysis.preparation)
        return self._data[1]

    # The page

    def page(self) -> str:
        try:
            return self._drawn()
        except Exception as error:
            # From the first screen, the person can at least go on with other data.
            self.history = self.plan = None
            self.screen = Screen(refusals={"top": [problem_of(error)]})
            return self._drawn()

    def _drawn(self) -> str:
        panels = self._panels() if self.history else None
        html = render(
            "app",
            p=panels,
            screen=self.screen,
            pending=self.is_pending,
            waiting=self.waiting and self.waiting.analysis,
            recent=self.memory.recent() if self.screen.page == "start" else [],
            can_undo=bool(self.history and self.history.past),
            can_redo=bool(self.history and self.history.future),
            largest_in_words=LARGEST_IN_WORDS,
        )
        # Messages name an upload's copy, which the person has never heard of.
        return html.replace(f"{self.path.parent}{os.sep}", "") if self.path and self.is_upload else html

    @property
    def is_pending(self) -> bool:
        return self.plan is not None and (self.outcome is None or self.outcome.key != self.plan.shown.key)

    def _panels(self) -> Panels:
        analysis = self.analysis
        data = self.data_of(analysis)
        self.plan = outcome = None
        try:
            if self.screen.page == "model" and data.failure is None:
                self.plan = plan_of(analysis, data)
        except pt.PolytomeError as error:
            outcome = Outcome("", failure=problem_of(error))
        if self.plan and self.outcome and not self.is_pending:
            outcome = self.outcome
            if outcome.refused_views is not None:
                self._refused_views = outcome.refused_views
        needed = [*data.calls, *([self.plan.shown] if self.plan else [])]
        with suppress(pt.PolytomeError):
            needed += [fit_call("fit", data, each.preparation, each.model) for each in compared(analysis)]
        self.runner.trim(needed)
        return Panels(analysis, data, self.screen, self.plan, outcome, self._refused_views)

    # Actions

    def attempt(self, work: Callable[[], None], place: str = "top") -> None:
        """A failure leaves the analysis as it was, and is shown beside the control."""
        before = self.history
        self.screen.refusals = {}
        try:
            work()
            if self.history and self.history is not before and (self.history.past or self.history.future):
                self.memory.save(self.history, None if self.is_upload else self.path)
        except (Exception, Cancelled) as error:
            self.screen.refusals = {place: [problem_of(error)]}

    def act(self, action: str, form: Form) -> None:
        self.screen.resumed &= action == "refresh"
        if action in EDITS:
            self.attempt(lambda: self._edit(action, form), form.text("place") or "top")
        else:
            self.attempt(lambda: self._navigate(action, form))

    def _edit(self, action: str, form: Form) -> None:
        before = self.data_of(self.analysis)
        analysis = file.checked(EDITS[action](self.analysis, before, form))
        after = self.data_of(analysis)
        # Reading options are tried one at a time, and may only work together.
        if after.failure and not before.failure and analysis.source == self.analysis.source:
            raise after.failure
        if after is not before:
            analysis = replace(analysis, model=following_the_outcome(analysis.model, before, after))
        if action in ("new_variable", "rename"):
            self.screen.selected = form.text("title").strip()
        self.history = self.history and self.history.then(analysis)

    def _navigate(self, action: str, form: Form) -> None:
        match action:
            case "go" if self.history and form.text("page") in ("start", "model", "variables", "rows"):
                self.screen.page = form.text("page")
                self.screen.selected = form.text("column") or self.screen.selected
                self.waiting = None
            case "show" if self.history:
                analysis = file.checked(replace(self.analysis, view=form.text("view")))
                self.history = replace(self.history, analysis=analysis)
            case "select":
                self.screen.selected = form.text("column")
            case "search":
                self.screen.searches[form.text("list")] = form.text("text")
                self.screen.starts = {}
            case "scroll":
                self.screen.starts[form.text("list")] = form.position("start", sys.maxsize)
            case "retry":
                self.outcome = self._data = None
            case "refresh":
                pass
            case _:
                self._manage(action, form)

    def _manage(self, action: str, form: Form) -> None:
        match action:
            case "undo" if self.history:
                self.history = self.history.undone()
            case "redo" if self.history:
                self.history = self.history.redone()
            case "open_shipped":
                catalog.looked_up(catalog.DATA_SETS, form.text("title"), "data set")
                self._open(Source(form.text("title"), shipped=True), None, is_upload=False)
            case "resume" if found := self.memory.load(form.text("key")):
                self._reopen(found.history, found.path)
            case "forget":
                self.memory.forget(form.text("key"))
            case "use_open_data" if self.waiting:
                self._open(self.analysis.source, self.path, self.is_upload)
            case "stop_waiting":
                self.waiting = None
            case "too_large":
                raise pt.LimitError(too_large(form.text("title")))
            case _:
                raise pt.OptionError("That is no longer possible. The page is now up to date.")

    # Opening

    def open_file(self, path: Path, *, is_upload: bool, is_newer: bool = False) -> None:
        if path.suffix.lower() == file.ENDING:
            if path.stat().st_size > file.LARGEST:
                raise pt.LimitError(f"{path.name} is too large to be a saved analysis.")
            self._reopen(History(file.from_document(file.parsed(path.read_bytes()))), None)
            return
        if is_newer:
            self.waiting = self.history
        self._open(Source(path.name), path, is_upload)

    def _reopen(self, history: History, path: Path | None) -> None:
        self.waiting = history
        source = history.analysis.source
        if source.shipped or path:
            self._open(source, path, is_upload=False)
        elif self.history and self.analysis.source.name == source.name:
            self._open(source, self.path, self.is_upload)
        else:
            self.screen.page = "start"

    def _open(self, source: Source, path: Path | None, is_upload: bool) -> None:
        """With the analysis that is waiting for data, or else the one that was last made of these."""
        found = self.memory.load(key_of(source, None if is_upload else path))
        history = found.history if found else History(Analysis(replace(source, options={})))
        if waiting := self.waiting:
            moved = waiting.on(source)
            # Other work on these data stays within reach of Undo.
            replaces_work = found is not None and found.analysis != moved.analysis
            history = moved if moved.past and not replaces_work else history.then(moved.analysis)
        self.history = history
        self.path = path
        self.is_upload = is_upload
        self.waiting = None
        self.screen = Screen("model", resumed=bool(found and not waiting))
        if self.data_of(history.analysis).failure:
            self.screen.page = "variables"
