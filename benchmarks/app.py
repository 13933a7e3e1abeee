"""The app as a person meets it, in Chromium: `python benchmarks/app.py [ROWS ...]`.

A change is timed inside the page, from the click until the frame that shows the new table. The models are a multinomial
logit of three outcomes on up to five numbers and five factors.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from table1 import FACTORS, NUMBERS, sample

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from app_browser import Person, Server, chromium

FIRST_PAGE = 2.5
NEW_TABLE = {100_000: 0.3, 1_000_000: 1.5}
"""The goals, in seconds."""
STARTS = 5

TIMED = """(control, value) => new Promise((resolve) => {
    const start = performance.now();
    if (value === null) control.click();
    else Object.assign(control, { value }).dispatchEvent(new Event("change", { bubbles: true }));
    new MutationObserver((_, observer) => {
        if (document.body.classList.contains("stale")) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - start) / 1000)));
    }).observe(document.body, { attributes: true });
})"""


def first_page(browser):
    person = Person(browser)
    with tempfile.TemporaryDirectory() as home:
        start = time.perf_counter()
        with Server(home) as server:
            person.page.goto(server.address)
            person.button("Choose a file…").wait_for()
            return time.perf_counter() - start


def changes(person):
    """Each gives a table that has not been computed before."""
    yield "pick the outcome", person.control("Outcome"), "y"
    for number, factor in zip(NUMBERS[:5], FACTORS[:5], strict=True):
        yield f"add {number}", person.control(number), None
        yield f"add {factor}", person.control(factor), None
    yield "make a curve", person.control("Shape of x0"), "quadratic"
    yield "change a reference", person.control("Reference level of f0"), "c"
    yield "change the base", person.control("Base level"), "q"
    yield "show ratios", person.control("Show as ratios"), None
    person.unfold("Keep only some rows")
    yield "keep some rows", person.control("Condition"), "x9 > -2"
    yield "pick a binary outcome", person.control("Outcome"), "event"


def long_work(person):
    """The seconds until a click is answered during a bootstrap, and until Cancel has freed the app for a new fit."""
    person.unfold("Weights, design and errors")
    person.control("Standard errors").select_option("bootstrap")
    person.button("Cancel").wait_for()
    start = time.perf_counter()
    person.control("x1").click()
    person.control("Shape of x1").wait_for(state="detached")
    answered = time.perf_counter()
    person.press("Cancel")
    person.choose("Standard errors", "")
    return answered - start, time.perf_counter() - answered


def with_rows(browser, rows):
    with tempfile.TemporaryDirectory() as home:
        sample(rows).to_parquet(path := Path(home, "rows.parquet"))
        person, start = Person(browser), time.perf_counter()
        with Server(home, path) as server:
            person.visit(server.address)
            print(f"{rows:,} rows: open {time.perf_counter() - start:.2f} s after the command")
            times = {}
            for name, control, value in changes(person):
                times[name] = control.evaluate(TIMED, value)
                assert "Observations" in person.text(), name
            slowest = max(times, key=times.get)
            print(f"  a new table: median {statistics.median(times.values()):.2f} s, ", end="")
            print(f"slowest {times[slowest]:.2f} s ({slowest}); the goal is {NEW_TABLE.get(rows, '-')} s")
            print("  during a bootstrap: a click {:.2f} s; Cancel and a new table {:.2f} s".format(*long_work(person)))


def main(*sizes):
    with chromium() as browser:
        times = [first_page(browser) for _ in range(STARTS)]
        print(f"first page: median {statistics.median(times):.2f} s, ", end="")
        print(f"slowest {max(times):.2f} s; the goal is {FIRST_PAGE} s")
        for rows in sizes or NEW_TABLE:
            with_rows(browser, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
