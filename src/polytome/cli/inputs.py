"""Data files and model files, as the commands name them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import polytome
from polytome.api import frontend
from polytome.api.fit import Fit
from polytome.cli.messages import say
from polytome.errors import OptionError

Files = Annotated[str, Parameter(name="FILE", help="Data: a file, or several files, a pattern or a folder.")]
MoreFiles = Annotated[str, Parameter(show=False)]
ModelFile = Annotated[str, Parameter(name="MODEL", help="A model file, from `fit --save`.")]


@dataclass(frozen=True)
class Reading:
    """What the flags say about reading the data."""

    options: Mapping[str, object] = field(default_factory=dict)
    """Those options of `pt.read` that were given."""
    memory: str | None = None
    scheduler: str | None = None

    def opened(self, files: Sequence[str]) -> AbstractContextManager[object]:
        """The files as data for any function, or None if there are none."""
        if files:
            return frontend.opened(files, self.options, self.scheduler)
        if self != Reading():
            raise OptionError("An option for reading data is given, but no data. Name the file after the model.")
        return nullcontext()

    def paths(self, files: Sequence[str]) -> list[Path]:
        """Every file that will be read."""
        paths = frontend.files_named(files) if files else []
        if "catalog" in self.options:
            paths.append(Path(str(self.options["catalog"])))
        return paths

    def load(self, model: str, data: object) -> Fit:
        """A saved model with its own rows, if there are data."""
        return polytome.load(model, data=data, memory=self.memory)

    def load_for_averages(self, model: str, data: object, by: Sequence[str]) -> tuple[Fit, object]:
        """The model with its own rows attached and None or, if those cannot serve, the model and the data."""
        fit = polytome.load(model)
        if data is None:
            return fit, None
        if outside := [name for name in by if not frontend.uses_column(fit, name)]:
            if frontend.left_rows_out(fit):
                say(f"{outside[0]!r} is not in the model, so rows that the fit left out are averaged over too.", "note")
            return fit, data
        if own := frontend.with_own_rows(model, data, self.memory):
            return own, None
        say("These are not the rows that the model was fitted on. The results are for the rows given.", "note")
        return fit, data


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | Path]) -> None:
    """Refuse, before any long work, a path that cannot be written or that leads to an input."""
    protected = {_identity(Path(path).expanduser()) for path in inputs} - {None}
    seen = set()
    for name in (name for name in outputs if name is not None):
        path = Path(os.path.realpath(Path(name).expanduser()))
        if _identity(path) in protected:
            raise OptionError(f"{name!r} is one of the input files, which are never overwritten. Choose another name.")
        if path in seen:
            raise OptionError(f"Two results would be written to {name!r}. Give each a name of its own.")
        if path.exists() and not path.is_file():
            raise OptionError(f"Cannot write {name!r}: it is a folder or a device. Give a file's name.")
        if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise OptionError(f"Cannot write {name!r}: its folder does not exist, or may not be written to.")
        seen.add(path)


def _identity(path: Path) -> tuple[int, int] | None:
    """It is the same for every link to a file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def require_ending(name: str | None, endings: Sequence[str]) -> None:
    if name is not None and not name.lower().endswith(tuple(endings)):
        raise OptionError(f"Cannot tell the format of {name!r}. End its name with one of: {' '.join(endings)}")
