import pytest
from app_browser import CHROMIUM, Person, Server, chromium
from app_clicks import Clicks
from app_samples import wage_earners


@pytest.fixture
def app(tmp_path, caplog):
    yield Clicks(tmp_path)
    # The app logs an error that it did not expect, and carries on.
    assert [record.exc_info for record in caplog.get_records("call") if record.name.startswith("polytome")] == []


@pytest.fixture
def wages(tmp_path):
    wage_earners().to_csv(path := tmp_path / "wages.csv", index=False)
    return path


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home")) as running:
        yield running
    assert "Traceback" not in running.printed


@pytest.fixture(scope="package")
def tab():
    if CHROMIUM is None:
        pytest.skip("There is no chromium on the PATH. On Debian: apt-get install chromium")
    with chromium() as browser:
        yield Person(browser, permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def visitor(tab):
    """A person whose page must raise no error and ask no other host for anything."""
    tab.errors.clear()
    tab.requests.clear()
    yield tab
    assert tab.errors == []
    assert [url for url in tab.requests if not url.startswith(("http://127.0.0.1:", "blob:", "data:"))] == []


@pytest.fixture
def person(server, visitor):
    """At the first screen of the shared server, which remembers nothing."""
    for remembered in server.home.glob("polytome/analyses/*"):
        remembered.unlink()
    server.request("POST", "/action", '{"action": "go", "fields": [["page", "start"]]}')
    visitor.visit(server.address)
    return visitor
