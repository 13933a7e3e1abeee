"""The analyses that a restart brings back: one private file for each source of data. None holds rows."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polytome as pt
from polytome.api.frontend import write_file
from polytome.app.analysis import file
from polytome.app.analysis.description import Analysis, Source

_MOST_UNDONE = 100
_MOST_RECENT = 3


@dataclass(frozen=True)
class History:
    analysis: Analysis
    past: tuple[Analysis, ...] = ()
    future: tuple[Analysis, ...] = ()

    def then(self, analysis: Analysis) -> "History":
        return self if analysis == self.analysis else History(analysis, (*self.past, self.analysis)[-_MOST_UNDONE:])

    def undone(self) -> "History":
        return History(self.past[-1], self.past[:-1], (self.analysis, *self.future)) if self.past else self

    def redone(self) -> "History":
        return History(self.future[0], (*self.past, self.analysis), self.future[1:]) if self.future else self

    def on(self, source: Source) -> "History":
        """The same analyses of other data."""

        def moved(analysis: Analysis) -> Analysis:
            is_alike = Path(source.name).suffix == Path(analysis.source.name).suffix and not source.shipped
            return replace(analysis, source=replace(source, options=analysis.source.options if is_alike else {}))

        return History(moved(self.analysis), tuple(map(moved, self.past)), tuple(map(moved, self.future)))


@dataclass(frozen=True)
class Remembered:
    key: str
    history: History
    path: Path | None
    """Of a file that was named on the command line. The copy of an upload does not outlast the app."""

    @property
    def analysis(self) -> Analysis:
        return self.history.analysis


def key_of(source: Source, path: Path | None) -> str:
    return hashlib.sha256(ascii((source.name, source.shipped, str(path))).encode()).hexdigest()[:20]


class Memory:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, history: History, path: Path | None) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        analyses = [*history.past, history.analysis, *history.future]
        content = {"path": path and str(path), "at": len(history.past), "all": list(map(file.as_document, analyses))}
        write_file(self.folder / f"{key_of(history.analysis.source, path)}.json", json.dumps(content).encode())

    def load(self, key: str) -> Remembered | None:
        """None if there is none, or if it is damaged or from a later version."""
        for stored in self._files(key):
            with suppress(OSError, pt.PolytomeError):
                match file.parsed(stored.read_bytes()):
                    case {"path": str() | None as path, "at": int(at), "all": list(found)} if 0 <= at < len(found):
                        analyses = tuple(map(file.from_document, found))
                        history = History(analyses[at], analyses[:at], analyses[at + 1 :])
                        return Remembered(key, history, Path(path) if path else None)
        return None

    def recent(self) -> list[Remembered]:
        newest = sorted(self.folder.glob("*.json"), key=lambda path: -path.stat().st_mtime)[:_MOST_RECENT]
        return [found for path in newest if (found := self.load(path.stem))]

    def forget(self, key: str) -> None:
        for stored in self._files(key):
            stored.unlink()

    def _files(self, key: str) -> list[Path]:
        return [path for path in self.folder.glob("*.json") if path.stem == key]
