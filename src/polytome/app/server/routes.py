"""The requests. One thread draws the page and another fits, so a long fit holds up neither clicks nor Cancel."""

import asyncio
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from polytome.api.frontend import TABLE_STYLE, Cancelled
from polytome.app.analysis.entries import Form
from polytome.app.analysis.plan import Plan
from polytome.app.page.render import render, worded
from polytome.app.page.results import STOPPED, Outcome, outcome_of, problem_of
from polytome.app.server.downloads import Download
from polytome.app.server.lane import Lane
from polytome.app.server.workspace import LARGEST_UPLOAD, Workspace, too_large

_STATIC = files("polytome.app.page") / "static"
_LONGEST_NAME = 200


class Routes:
    def __init__(self, workspace: Workspace, uploads: Path, token: str, first_file: Path | None = None) -> None:
        self.workspace = workspace
        self.uploads = uploads
        self.copies: set[Path] = set()
        self.token = token
        self.first_file = first_file
        """It is read after the first page is sent, which can then show the progress."""
        self.pages = Lane("page")
        self.fits = Lane("fit")
        self.job: tuple[str, asyncio.Task[Outcome]] | None = None

    def application(self) -> Starlette:
        posted = (self.action, self.result, self.upload, self.download, self.progress, self.cancel)
        routes = [Route(f"/{each.__name__}", each, methods=["POST"]) for each in posted]
        routes += [Route("/", self.document), Route("/app.css", self.style), Route("/app.js", self.script)]
        return Starlette(routes=routes, exception_handlers={Exception: self.failed})

    async def document(self, request: Request) -> Response:
        name = self.first_file.name if self.first_file else None
        content = render("opening", name=name) if name or self.pages.is_busy else await self._page()
        return HTMLResponse(render("document", content=content, token=self.token, largest=LARGEST_UPLOAD))

    async def style(self, request: Request) -> Response:
        return Response(TABLE_STYLE + (_STATIC / "app.css").read_text("utf-8"), media_type="text/css")

    async def script(self, request: Request) -> Response:
        return Response((_STATIC / "app.js").read_text("utf-8"), media_type="text/javascript")

    async def failed(self, request: Request, error: Exception) -> Response:
        return PlainTextResponse("Polytome could not do this. The terminal has the details.", 500)

    async def action(self, request: Request) -> Response:
        if path := self.first_file:
            self.first_file = None
            await self._do(partial(self.workspace.attempt, partial(self.workspace.open_file, path, is_upload=False)))
            return HTMLResponse(await self._page())
        try:
            sent = await request.json()
            name, form = str(sent["action"]), Form([(str(key), str(text)) for key, text in sent["fields"]])
        except (ValueError, KeyError, TypeError):
            return PlainTextResponse("This is not an action.", 400)
        await self._do(partial(self.workspace.act, name, form))
        return HTMLResponse(await self._page())

    async def result(self, request: Request) -> Response:
        """The page, once the result that it waits for is there or is no longer wanted."""
        if self.job:
            job = key, task = self.job
            await asyncio.wait([task])
            if job is self.job:
                self.workspace.outcome = Outcome(key, failure=STOPPED) if task.cancelled() else task.result()
                self.job = None
        return HTMLResponse(await self._page())

    async def upload(self, request: Request) -> Response:
        name = Path(request.query_params.get("name", "").replace("\\", "/").replace("\0", "")).name[-_LONGEST_NAME:]
        size = request.headers.get("content-length", "")
        if name in ("", "..") or not size.isdecimal():
            return PlainTextResponse("An upload needs a name and a size.", 400)
        # The server reads no more than the stated size, so nothing of too large a file is ever stored.
        if int(size) > LARGEST_UPLOAD:
            return PlainTextResponse(too_large(name), 413, {"Connection": "close"})
        path = Path(tempfile.mkdtemp(dir=self.uploads), name)
        is_newer = request.query_params.get("purpose") == "newer"
        try:
            with path.open("wb") as copy:
                async for piece in request.stream():
                    copy.write(piece)
        except (OSError, ClientDisconnect) as error:
            shutil.rmtree(path.parent)
            return PlainTextResponse(f"{name} could not be copied. {error}", 400)
        opening = partial(self.workspace.open_file, path, is_upload=True, is_newer=is_newer)
        await self._do(partial(self.workspace.attempt, opening), path)
        return HTMLResponse(await self._page())

    async def download(self, request: Request) -> Response:
        what, ending = (request.query_params.get(name, "") for name in ("what", "format"))
        workspace = self.workspace
        try:
            download = await self.pages.run(
                lambda: Download(workspace.analysis, workspace.data_of(workspace.analysis), workspace.runner)
            )
            lane = self.pages if what in ("analysis", "script") else self.fits
            name, content = await lane.run(partial(download.named_content, what, ending))
        except (Exception, Cancelled) as error:
            return PlainTextResponse(worded(problem_of(error).text).striptags(), 400)
        return Response(content, media_type="application/octet-stream", headers={"X-File-Name": quote(name)})

    async def progress(self, request: Request) -> Response:
        return PlainTextResponse(self.pages.progress or self.fits.progress)

    async def cancel(self, request: Request) -> Response:
        self.stop()
        return Response(status_code=204)

    def stop(self) -> None:
        self.pages.cancel()
        self.fits.cancel()
        if self.job:
            self.job[1].cancel()

    async def _do(self, work: Callable[[], None], *new_copies: Path) -> None:
        """Then the copy of any upload that is not open is removed."""

        def tidily() -> None:
            self.copies.update(new_copies)
            work()
            for copy in self.copies - {self.workspace.path}:
                shutil.rmtree(copy.parent, ignore_errors=True)
                self.copies.remove(copy)

        with suppress(Cancelled):
            await self.pages.run(tidily)

    async def _page(self) -> str:
        """Also starts the work that the page waits for, in place of any that is no longer wanted."""
        workspace = self.workspace

        def drawn() -> tuple[str, Plan | None]:
            html = workspace.page()
            return html, workspace.plan if workspace.is_pending else None

        while True:
            with suppress(Cancelled):
                html, plan = await self.pages.run(drawn)
                break
        if self.job and (plan is None or self.job[0] != plan.shown.key):
            self.job[1].cancel()
            self.job = None
        if plan and not self.job:
            work = partial(outcome_of, workspace.runner, plan)
            self.job = plan.shown.key, asyncio.create_task(self._finished(plan.shown.key, work))
        return html

    async def _finished(self, key: str, work: Callable[[], Outcome]) -> Outcome:
        try:
            return await self.fits.run(work)
        except Cancelled:
            return Outcome(key, failure=STOPPED)
