"""Messages on standard error, with options spelt as the command line spells them."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from polytome.cli.spelling import respelt
from polytome.errors import PolytomeWarning

shown: list[str] = []
"""The results of this command that went to the terminal where its warnings go."""


def say(message: str, kind: str = "") -> None:
    """One line, with no characters that a terminal would obey."""
    line = " ".join(respelt(message).splitlines())
    line = "".join(character if character.isprintable() else repr(character)[1:-1] for character in line)
    print(f"{kind}: {line}" if kind else line, file=sys.stderr)


@contextmanager
def reporting_warnings() -> Iterator[None]:
    """Give each warning once, after the result, unless it is already on the screen as a note to a table."""
    found: dict[str, None] = {}
    shown.clear()
    warnings.simplefilter("always", PolytomeWarning)
    warnings.showwarning = lambda message, *_, **__: found.setdefault(str(message))
    try:
        yield
    finally:
        screen = "".join("".join(shown).split())
        for message in found:
            if "".join(message.split()) not in screen:
                say(message, "warning")
