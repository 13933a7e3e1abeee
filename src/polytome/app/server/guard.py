"""Only the person who started the app may use it: not another user of the machine, and not another web page."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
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

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self.app = app
        self.token = token
        self.hosts = (f"127.0.0.1:{port}", f"localhost:{port}")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] != "http":
            # The page opens no WebSocket, so none is accepted.
            await send({"type": "websocket.close"})
        elif refusal := self._refusal(HTTPConnection(scope)):
            await PlainTextResponse(refusal, 403)(scope, receive, with_headers)
        else:
            await self.app(scope, receive, with_headers)

    def _refusal(self, request: HTTPConnection) -> str | None:
        host, origin = request.headers.get("host"), request.headers.get("origin")
        if host not in self.hosts:
            return "The app answers only at the address that it printed."
        # A browser leaves the origin out only when it fetches a page or its files.
        if origin != f"http://{host}" and (origin is not None or request.scope["method"] != "GET"):
            return "The app answers only its own page."
        if not secrets.compare_digest(request.query_params.get("token", "").encode(), self.token.encode()):
            return "This address lacks the app's present token. Open the one that “polytome app” printed last."
        return None
