"""Running the app until it is interrupted."""

import socket
import tempfile
from pathlib import Path

import uvicorn
from platformdirs import user_state_path

from polytome.app.analysis.calls import collecting_warnings
from polytome.app.server.guard import Guard
from polytome.app.server.memory import Memory
from polytome.app.server.routes import Routes
from polytome.app.server.workspace import Workspace


class _Server(uvicorn.Server):
    """It stops the work first, so that no request is left waiting for it."""

    def __init__(self, config: uvicorn.Config, routes: Routes) -> None:
        super().__init__(config)
        self.routes = routes

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.routes.stop()
        await super().shutdown(sockets)


def serve(listener: socket.socket, token: str, launch_token: str | None, file: Path | None) -> None:
    workspace = Workspace(Memory(user_state_path("polytome") / "analyses"))
    with tempfile.TemporaryDirectory(prefix="polytome-") as uploads, collecting_warnings():
        routes = Routes(workspace, Path(uploads), token, file)
        config = uvicorn.Config(
            Guard(routes.application(), token, listener.getsockname()[1], launch_token),
            ws="none",
            lifespan="off",
            proxy_headers=False,
            # A log of requests would hold the token.
            access_log=False,
            log_level="error",
            timeout_graceful_shutdown=5,
        )
        try:
            _Server(config, routes).run([listener])
        finally:
            routes.pages.cancel()
            routes.fits.cancel()
