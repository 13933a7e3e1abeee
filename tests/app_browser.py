"""The app as a process of its own, and a person at a browser. The benchmark and the guide's pictures use these too."""

import http.client
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
# Playwright's own waits look again only after growing pauses.
UNTIL_CURRENT = """() => new Promise((resolve, reject) => {
    const current = "body:not(.stale) #app:not([data-pending], [data-opening])";
    const look = () => document.querySelector(current) && resolve(observer.disconnect());
    const observer = new MutationObserver(look);
    observer.observe(document, { attributes: true, subtree: true });
    setTimeout(reject, 60_000, new Error("The page stayed out of date."));
    look();
})"""
LAPTOP = {"width": 1280, "height": 720}


class Reply(NamedTuple):
    status: int
    text: str
    headers: http.client.HTTPMessage


class Server:
    """`polytome app`, with all that it writes kept under `home`."""

    def __init__(self, home, *arguments):
        self.home = Path(home)
        self.temporary = self.home / "temporary"
        self.temporary.mkdir(parents=True, exist_ok=True)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "polytome", "app", "--no-browser", *map(str, arguments)],
            env=os.environ | {"XDG_STATE_HOME": str(home), "TMPDIR": str(self.temporary)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.address = re.search(r"http://\S+", self.process.stdout.readline())[0]
        self.port, self.token = urlsplit(self.address).port, self.address.partition("token=")[2]
        self.printed = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def request(self, method, path, body=None, headers=(), **query):
        """As the page would send it, but for the headers given. None leaves one out."""
        own = f"127.0.0.1:{self.port}"
        headers = {"Host": own, "Origin": f"http://{own}", **dict(headers)}
        query = {name: value for name, value in {"token": self.token, **query}.items() if value is not None}
        with closing(http.client.HTTPConnection(own, timeout=60)) as connection:
            sent = {name: value for name, value in headers.items() if value is not None}
            connection.request(method, f"{path}?{urlencode(query)}", body, sent)
            response = connection.getresponse()
            return Reply(response.status, response.read().decode(), response.headers)

    def stop(self, how=signal.SIGINT):
        if self.process.returncode is None:
            self.process.send_signal(how)
            self.printed = self.process.communicate(timeout=60)[0]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        try:
            yield browser
        finally:
            browser.close()


class Person:
    """Finds controls by the words on them, and waits after each step until the page is current."""

    def __init__(self, browser, **options):
        self.page = browser.new_page(**{"viewport": LAPTOP, **options})
        self.page.set_default_timeout(20_000)
        self.requests, self.errors = [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))

    def visit(self, address):
        self.page.goto(address)
        self.wait()

    def wait(self):
        self.page.evaluate(UNTIL_CURRENT)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=isinstance(name, str)).first

    def control(self, label, within="body"):
        return self.page.locator(within).get_by_label(label, exact=True).locator("visible=true").first

    def press(self, *names):
        for name in names:
            self.button(name).click()
            self.wait()

    def unfold(self, title):
        self.page.locator("details:not([open]) > summary", has_text=title).first.click()

    def choose(self, label, value):
        self.control(label).select_option(value)
        self.wait()

    def tick(self, *labels):
        for label in labels:
            self.control(label).click()
            self.wait()

    def enter(self, label, text, within="body"):
        self.control(label, within).fill(text)
        self.page.keyboard.press("Enter")
        self.wait()

    def model(self, outcome, *predictors):
        self.choose("Outcome", outcome)
        self.tick(*predictors)

    def switch_to(self, title):
        self.page.get_by_role("radio", name=title).click()
        self.wait()

    def upload(self, path, button="Choose a file…"):
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        with self.page.expect_request(lambda request: request.method == "POST"):
            chooser.value.set_files(path)
        self.wait()

    def download(self, button, folder):
        with self.page.expect_download() as download:
            self.button(button).click()
        download.value.save_as(path := Path(folder, download.value.suggested_filename))
        return path

    def text(self, selector="#output"):
        return " ".join(self.page.locator(selector).inner_text().split())
