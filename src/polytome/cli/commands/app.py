"""`polytome app`."""

import secrets
import socket
import threading
import webbrowser
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from polytome.errors import DataError, OptionError

_LOOPBACK = "127.0.0.1"
_NEEDED = ("platformdirs", "starlette", "uvicorn")


def app(
    file: Annotated[str | None, Parameter(help="Data to open, or a saved analysis.")] = None,
    /,
    *,
    port: Annotated[
        int, Parameter(help="By default any free one.", validator=validators.Number(gte=0, lte=65_535))
    ] = 0,
    no_browser: Annotated[bool, Parameter(help="Only print the address.")] = False,
) -> None:
    """It serves this computer only, and runs until you press Ctrl+C. For example:

    ```
    polytome app survey.dta
    ```
    """
    if not all(map(find_spec, _NEEDED)):
        raise OptionError('The app needs the extra "app". In a clone of polytome, run: pip install ".[app]"')
    path = Path(file).expanduser().resolve() if file else None
    if path and not path.is_file():
        raise DataError(f"There is no file {file!r}.")
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError:
        raise OptionError(f"Port {port} is not free. Give another, or leave out --port.") from None
    # Or else the body of each answer waits 40 ms for the browser to acknowledge its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener:
        token = secrets.token_urlsafe(32)
        launch_token = None if no_browser else secrets.token_urlsafe(32)
        address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?token="
        print(f"Polytome is at {address}{token}\nPress Ctrl+C to stop it.", flush=True)
        if launch_token:
            threading.Thread(target=webbrowser.open, args=[address + launch_token], daemon=True).start()
        # The browser starts meanwhile, and its request waits at the socket.
        from polytome.app.server.serve import serve

        with suppress(KeyboardInterrupt):
            serve(listener, token, launch_token, path)
