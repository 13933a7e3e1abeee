"""`polytome fit`: a command for each model function."""

import inspect
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from cyclopts import App, Parameter

import polytome
from polytome.api.declarations import parameters_of
from polytome.api.fit import Fit
from polytome.api.frontend import row_notes
from polytome.api.models import MODELS
from polytome.cli.habits import refuse_split_formula
from polytome.cli.inputs import Files, MoreFiles, Reading, check_outputs, require_ending
from polytome.cli.messages import say
from polytome.cli.options import NO_FLAG, OUTPUT, Command, Options, with_options
from polytome.cli.output import Destination, Format, Output
from polytome.cli.spelling import arguments_for
from polytome.errors import OptionError, PolytomeError

_HELP = """{summary}

For example:

```
{example}
```

In a list of labels, put a backslash before a comma, colon or equals sign that is part of a label.
"""

Fits = Fit | dict[str, Fit]


@dataclass(frozen=True)
class _Results:
    destination: Destination
    save: str | None
    save_groups: bool
    report: str | None
    options: Mapping[str, Any]
    """Those of `Fit.summary` that were given."""

    def _for(self, function: object) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name in parameters_of(function)}

    def write(self, fits: Fits, inputs: Sequence[Path]) -> None:
        if self.save is not None:
            _write(fits, partial(Fit.save, groups=self.save_groups), self.save, inputs)
        if self.report is not None:
            _write(fits, partial(Fit.report, **self._for(Fit.report)), self.report, inputs)

    def show(self, fits: Fits) -> None:
        if self.destination.is_bare:
            self._show_bare(fits)
        elif isinstance(fits, Fit):
            self.destination.send([fits.summary(**self.options)])
        elif "intervals" in self.options or "level" in self.options:
            # A table of several fits shows no intervals.
            self.destination.send([fit.summary(**self.options) for fit in fits.values()])
        else:
            self.destination.send([polytome.table(fits, **self.options)])

    def _show_bare(self, fits: Fits) -> None:
        options = self._for(Fit.coef)
        if isinstance(fits, Fit):
            self.destination.send_frame(fits.coef(**options))
            # The bare table has no place for these.
            for note in row_notes(fits):
                say(note, "note")
        else:
            stacked = pd.concat({name: fit.coef(**options) for name, fit in fits.items()}, names=["model", "row"])
            self.destination.send_frame(stacked.reset_index("model"))


def _write(fits: Fits, write: Callable[[Fit, str], None], name: str, inputs: Sequence[Path]) -> None:
    """Several fits go to numbered files."""
    if isinstance(fits, Fit):
        write(fits, name)
        return
    path = Path(name)
    width = len(str(len(fits)))
    names = [str(path.with_stem(f"{path.stem}-{number + 1:0{width}}")) for number in range(len(fits))]
    check_outputs(names, inputs)
    for own, (title, fit) in zip(names, fits.items(), strict=True):
        write(fit, own)
        say(f"Wrote {title!r} to {own!r}.")


def model_command(name: str) -> Command:
    function = MODELS[name]

    @with_options({name: function}, parameters_of(Fit.summary).values())
    def command(
        formula: Annotated[str, Parameter(help="The outcome and its predictors, as in `y ~ x + z`.")],
        file: Files,
        /,
        *more: MoreFiles,
        format: Format = "text",
        output: Output = None,
        save: Annotated[str | None, Parameter(group=OUTPUT, help="Write a model file, for the other commands.")] = None,
        save_groups: Annotated[
            bool, Parameter(group=OUTPUT, negative="", help="Let the model file name each group and hold its effect.")
        ] = False,
        report: Annotated[
            str | None, Parameter(group=OUTPUT, help="Write an HTML page with effects, plots and diagnostics.")
        ] = None,
        options: Options,
        reading: Reading,
    ) -> None:
        files = [file, *more]
        refuse_split_formula(formula, files)
        inputs = reading.paths(files)
        if "sample" in options.given:
            inputs.append(Path(str(options.given["sample"])))
        destination = Destination.checked(format, output, inputs, [save, report])
        if save_groups and save is None:
            raise OptionError("--save-groups is about a model file. Name one with --save.")
        require_ending(report, [".html", ".htm"])
        results = _Results(destination, save, save_groups, report, options.take(Fit.summary))
        # The model keeps the options for reading, and reads new data in the same way.
        given = {**options.take_all(function, name), **reading.options}
        with reading.opened(files) if reading.scheduler else nullcontext(files) as data:
            fits = function(formula, data, memory=reading.memory, **given)
            # Files come first, so that a closed pipe cannot lose them.
            try:
                results.write(fits, inputs)
            except PolytomeError:
                results.show(fits)
                raise
            results.show(fits)

    summary = (inspect.getdoc(function) or name).partition("\n")[0]
    command.__doc__ = _HELP.format(summary=summary, example=_example(name))
    return command


def _example(name: str) -> str:
    words = ["polytome", "fit", name, "y ~ x + C(z)", "data.csv"]
    for option, parameter in parameters_of(MODELS[name]).items():
        if parameter.required and option not in NO_FLAG:
            words += arguments_for(option, parameter.option.example)
    return shlex.join([*words, "--save", "model.json"])


def add_models(app: App, wanted: str) -> None:
    """Add the command of the wanted model alone, which starts sooner, or else those of all."""
    if (name := wanted.replace("-", "_")) in MODELS:
        app.command(model_command(name), name=wanted)
        return
    for name in MODELS:
        app.command(model_command(name), name=name)
