"""Calls of the public API as data. The same calls are run for the page and written as the script."""

import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, TypeAlias

import polytome as pt
from polytome.app.analysis.description import Options

_LINE = 100
_SPARE_RESULTS = 8
"""Results that the analysis no longer needs are kept for Undo, but each may hold a copy of the rows."""


class File(NamedTuple):
    path: Path
    written: str
    """How the script names it: an upload's temporary copy will be gone."""
    stamp: int = 0
    """When it was last changed."""


Argument: TypeAlias = "Call | File | str | Mapping[str, Call]"


@dataclass(frozen=True)
class Call:
    """`function` and the names of `options` come from the declarations, and all else is written as a literal."""

    variable: str
    function: str
    arguments: tuple[Argument, ...] = ()
    options: Options = field(default_factory=dict)
    on: "Call | None" = None
    """The call whose result has this method. Without one, it is a function of the package."""

    @cached_property
    def key(self) -> str:
        """Equal for calls that give the same result."""
        files = [each for each in self.arguments if isinstance(each, File)]
        inputs = ", ".join(each.key for each in self.inputs)
        return f"{self.function}{self._written_arguments(anonymous=True)}{files}[{inputs}]"

    @property
    def inputs(self) -> list["Call"]:
        found = [self.on] if self.on else []
        for argument in self.arguments:
            members = argument.values() if isinstance(argument, Mapping) else [argument]
            found += [member for member in members if isinstance(member, Call)]
        return found

    @property
    def line(self) -> str:
        start = f"{self.variable} = {self.on.variable if self.on else 'pt'}.{self.function}("
        parts = self._written_arguments(anonymous=False)
        line = f"{start}{', '.join(parts)})"
        return line if len(line) <= _LINE else "\n".join([start, *(f"    {part}," for part in parts), ")"])

    def _written_arguments(self, anonymous: bool) -> list[str]:
        def written(argument: Argument) -> str:
            if isinstance(argument, Call):
                return "_" if anonymous else argument.variable
            if isinstance(argument, Mapping):
                return f"{{{', '.join(f'{name!r}: {written(each)}' for name, each in argument.items())}}}"
            return repr(argument.written if isinstance(argument, File) else argument)

        return [*map(written, self.arguments), *(f"{name}={value!r}" for name, value in self.options.items())]


def script(call: Call) -> list[str]:
    """The lines that lead to a call's result."""
    lines: list[str] = []
    held: dict[str, str] = {}

    def write(each: Call) -> None:
        if held.get(each.variable) != each.key:
            for earlier in each.inputs:
                write(earlier)
            if any(isinstance(given, File) and given.written != str(given.path) for given in each.arguments):
                lines.append("# Run this in the folder that holds the file, or give its whole path.")
            lines.append(each.line)
            held[each.variable] = each.key

    write(call)
    return lines


class Answer(NamedTuple):
    value: object
    warnings: list[Warning]


_warned: ContextVar[list[Warning] | None] = ContextVar("warned", default=None)


@contextmanager
def collecting_warnings() -> Iterator[None]:
    """Sends each warning to the call that gave it. `catch_warnings` around each call would mix up threads."""

    def collect(message: Warning | str, *_: object, **__: object) -> None:
        if isinstance(message, pt.PolytomeWarning) and (found := _warned.get()) is not None:
            found.append(message)

    with warnings.catch_warnings():
        warnings.simplefilter("always", pt.PolytomeWarning)
        warnings.showwarning = collect
        yield


class Runner:
    """Runs calls, and remembers their results."""

    def __init__(self) -> None:
        self._answers: dict[str, Answer] = {}
        self._lock = threading.Lock()

    def run(self, call: Call) -> Answer:
        answer = self._answers.get(call.key) or self._computed(call)
        with self._lock:
            # The most recently used comes last.
            self._answers.pop(call.key, None)
            self._answers[call.key] = answer
        return answer

    def trim(self, needed: Iterable[Call]) -> None:
        keys = set()
        waiting = list(needed)
        while waiting:
            call = waiting.pop()
            keys.add(call.key)
            waiting += call.inputs
        with self._lock:
            for key in [key for key in self._answers if key not in keys][:-_SPARE_RESULTS]:
                del self._answers[key]

    def _computed(self, call: Call) -> Answer:
        function = attrgetter(call.function)(self.run(call.on).value if call.on else pt)
        arguments = [self._value(argument) for argument in call.arguments]
        found: list[Warning] = []
        token = _warned.set(found)
        try:
            return Answer(function(*arguments, **call.options), found)
        finally:
            _warned.reset(token)

    def _value(self, argument: Argument) -> object:
        if isinstance(argument, Call):
            return self.run(argument).value
        if isinstance(argument, Mapping):
            return {name: self._value(each) for name, each in argument.items()}
        return argument.path if isinstance(argument, File) else argument
