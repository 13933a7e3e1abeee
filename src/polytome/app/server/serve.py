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
            timeout_graceful_shutdown=1,
        )
        try:
            uvicorn.Server(config).run([listener])
        finally:
            routes.stop()
