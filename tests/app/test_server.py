"""The running server: whom it answers, and what it leaves behind."""

import asyncio
import json
import signal
import socket
import sys
import threading
import webbrowser

import psutil
import pytest
from app_browser import Server

from polytome.app.server import serve
from polytome.app.server.guard import Guard
from polytome.app.server.workspace import LARGEST_UPLOAD
from polytome.cli.commands.app import app as command
from polytome.errors import DataError, OptionError

POSTED = ("/action", "/result", "/upload", "/download", "/progress", "/cancel")
REQUESTS = [*(("GET", path) for path in ("/", "/app.js", "/app.css", "/other")), *(("POST", path) for path in POSTED)]


def action(name, **fields):
    return json.dumps({"action": name, "fields": list(fields.items())})


def copies(server):
    return [path.name for path in server.temporary.rglob("*") if path.is_file()]


def test_it_listens_on_the_loopback_address_only(server):
    assert server.request("GET", "/").status == 200
    process = psutil.Process(server.process.pid)
    sockets = getattr(process, "net_connections", process.connections)()
    assert [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN] == ["127.0.0.1"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"token": None},
        {"token": ""},
        {"token": "guessed é"},
        {"headers": {"Host": "other.invalid"}},
        {"headers": {"Host": "127.0.0.1:1", "Origin": "http://127.0.0.1:1"}},
        {"headers": {"Origin": "http://other.invalid"}},
        {"headers": {"Origin": "http://127.0.0.1:1"}},
        {"headers": {"Origin": "null"}},
    ],
    ids=str,
)
def test_every_request_needs_the_token_the_host_and_the_origin(server, wrong):
    for method, path in REQUESTS:
        reply = server.request(method, path, **wrong)
        assert reply.status == 403 and server.token not in reply.text


def test_only_fetching_a_page_may_lack_an_origin(server):
    statuses = [server.request(*each, headers={"Origin": None}).status for each in (("GET", "/"), ("POST", "/cancel"))]
    assert statuses == [200, 403]


def test_no_websocket_is_accepted(server):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "dGhlIHNhbXBsZSBub25jZQ=="
    assert server.request("GET", "/", headers=upgrade, token=None).status == 403
    assert server.request("GET", "/", headers=upgrade).status != 101


def test_the_page_may_load_nothing_from_elsewhere(server):
    policy = server.request("GET", "/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'")
    sources = {source for rule in policy.split(";") for source in rule.split()[1:]}
    assert sources == {"'none'", "'self'", "'unsafe-inline'", "data:"}


def test_too_large_an_upload_is_refused_before_any_of_it_is_sent(server):
    reply = server.request("POST", "/upload", headers={"Content-Length": str(LARGEST_UPLOAD + 1)}, name="large.csv")
    assert reply.status == 413 and "over the limit of 1 GB" in reply.text
    assert server.request("POST", "/upload", iter([b"a,b\n"]), name="large.csv").status == 400
    assert "large.csv" not in copies(server)


def test_an_upload_stays_in_its_folder_until_other_data_are_opened(server):
    for name in ("first.csv", "../../../second.csv"):
        assert "2 rows" in server.request("POST", "/upload", "a,b\n1,2\n3,4\n", name=name).text
    assert copies(server) == ["second.csv"]
    server.request("POST", "/action", action("open_shipped", title="anes96"))
    assert copies(server) == []


@pytest.mark.parametrize("body", ["", "[]", '{"action": "go", "fields": 1}'])
def test_a_malformed_action(server, body):
    assert server.request("POST", "/action", body).status == 400


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signal.")
def test_a_named_file_is_never_changed_and_no_copy_outlasts_the_app(tmp_path, wages):
    before = wages.read_bytes(), wages.stat().st_mtime_ns
    with Server(tmp_path / "home", wages) as server:
        server.request("POST", "/action", action("refresh"))
        server.request("POST", "/action", action("recode", column="experience", level="-99", how="missing"))
        server.request("POST", "/action", action("outcome", column="sex"))
        assert "residual" in server.request("POST", "/download", what="data").text
        server.request("POST", "/upload", before[0], name="copy.csv")
        assert copies(server) == ["copy.csv"]
        # It is stopped while a request waits for a long fit.
        server.request("POST", "/action", action("outcome", column="accidents"))
        server.request("POST", "/action", action("option", scope="model", option="vcov", value="bootstrap"))
        server.request("POST", "/action", action("option", scope="model", option="replications", value="10000"))
        (waiting := threading.Thread(target=server.request, args=["POST", "/result"])).start()
        server.request("GET", "/")
        server.stop(signal.SIGTERM)
        waiting.join()
    assert list(server.temporary.iterdir()) == []
    assert (wages.read_bytes(), wages.stat().st_mtime_ns) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "wages.csv"]
    assert "Traceback" not in server.printed and server.token not in server.printed
    if sys.platform == "linux":
        assert (server.home / "polytome/analyses").stat().st_mode & 0o077 == 0


def test_the_browser_is_started_with_a_token_that_works_once(monkeypatch, capsys):
    opened, served, is_open = [], [], threading.Event()
    monkeypatch.setattr(webbrowser, "open", lambda address: (opened.append(address), is_open.set()))
    monkeypatch.setattr(serve, "serve", lambda *given: served.extend(given))
    command()
    is_open.wait()
    _, token, launch_token, _ = served
    assert f"?token={token}\n" in capsys.readouterr().out
    assert opened[0].endswith(f"?token={launch_token}") and launch_token != token

    guard, sent = Guard(None, token, 80, launch_token), []

    async def send(message):
        sent.append(message)

    request = {"type": "http", "method": "GET", "headers": [(b"host", b"127.0.0.1:80")]}
    for _ in range(2):
        # On a thread of its own, since Playwright may be running a loop on this one.
        coroutine = guard(request | {"query_string": f"token={launch_token}".encode()}, None, send)
        (thread := threading.Thread(target=asyncio.run, args=[coroutine])).start()
        thread.join()
    first, second = (message for message in sent if "status" in message)
    assert (dict(first["headers"])[b"location"].decode(), second["status"]) == (f"/?token={token}", 403)


def test_the_command_refuses_a_missing_file_and_a_port_in_use(tmp_path):
    with pytest.raises(DataError, match="There is no file"):
        command(str(tmp_path / "none.csv"), no_browser=True)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(OptionError, match="is not free"):
        command(port=taken.getsockname()[1], no_browser=True)
