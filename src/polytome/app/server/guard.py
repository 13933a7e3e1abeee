"""Only the person who started the app may use it: not another user of the machine, and not another web page."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token is in each address and in no cookie, since a browser sends cookies to every port of a host."""

    def __init__(self, app: ASGIApp, token: str, port: int, launch_token: str | None = None) -> None:
        self.app = app
        self.token = token
        self.launch_token = launch_token
        """It is traded for the token once, because other users can read the command that starts a browser."""
        self.hosts = (f"127.0.0.1:{port}", f"localhost:{port}")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] != "http":
            # The page opens no WebSocket, so none is accepted.
            await send({"type": "websocket.close"})
        else:
            await self._answerer(HTTPConnection(scope))(scope, receive, with_headers)

    def _answerer(self, request: HTTPConnection) -> ASGIApp:
        host, origin = request.headers.get("host"), request.headers.get("origin")
        if host not in self.hosts:
            return PlainTextResponse("The app answers only at the address that it printed.", 403)
        # A browser leaves the origin out only when it fetches a page or its files.
        if origin != f"http://{host}" and (origin is not None or request.scope["method"] != "GET"):
            return PlainTextResponse("The app answers only its own page.", 403)
        given = request.query_params.get("token", "").encode()
        if secrets.compare_digest(given, self.token.encode()):
            return self.app
        if self.launch_token and secrets.compare_digest(given, self.launch_token.encode()):
            self.launch_token = None
            return RedirectResponse(f"/?token={self.token}", 303)
        return PlainTextResponse(
            "This address lacks the app's present token. Open the one that “polytome app” printed last.", 403
        )
