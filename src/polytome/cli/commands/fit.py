"""`polytome fit`: a command for each model function."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from cyclopts import App, Parameter

import polytome
from polytome.api import models
from polytome.api.fit import Fit
from polytome.cli.inputs import AS_FOUND, Files, Reading, check_outputs, require_ending
from polytome.cli.messages import say
from polytome.cli.options import as_parameter, model_options, option_types
from polytome.cli.output import BARE, OUTPUT, Digits, Exponentiate, Format, Level, emit_frame, emit_tables
from polytome.errors import require_choice
from polytome.inference.intervals import critical_value
from polytome.report.tables.numbers import Precision

_EXAMPLE = """

For example:

```
polytome fit {name} "y ~ x + C(group)" data.csv {required}--save model.json
```

In a list of labels, put a backslash before a comma, colon or equals sign that is part of a label.
"""
_REQUIRED = {"trials": "n", "dist": "poisson", "group": "trip", "alternative": "mode"}
_REQUIRED |= {"nests": "public=bus,train", "random": "x=normal"}
_OTHER_MODELS = ("pairwise_logits", "one_vs_rest", "conditional_logit", "nested_logit", "mixed_logit")


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Results:
    format: Format = "text"
    exponentiate: Exponentiate = False
    level: Level = None
    digits: Digits = None
    intervals: Annotated[str | None, Parameter(help="`wald`, or `profile` for profile-likelihood intervals.")] = None
    save: Annotated[str | None, Parameter(help="Write a model file, for the other commands.")] = None
    report: Annotated[str | None, Parameter(help="Write an HTML page with effects, plots and diagnostics.")] = None

    @property
    def scale(self) -> dict[str, Any]:
        return {"level": 0.95 if self.level is None else self.level, "exponentiate": self.exponentiate}

    def check(self, inputs: Sequence[Path]) -> None:
        check_outputs([self.save, self.report], inputs)
        require_ending(self.report, [".html", ".htm"])
        require_choice("intervals", self.intervals or "wald", ["wald", "profile"])
        critical_value(self.scale["level"], None)
        Precision.given(self.digits, 4)

    def write(self, fits: Fit | dict[str, Fit], inputs: Sequence[Path]) -> None:
        """Several fits go to numbered files."""
        for name, method, options in ((self.save, Fit.save, {}), (self.report, Fit.report, self.scale)):
            if name is not None and isinstance(fits, Fit):
                method(fits, name, **options)
            elif name is not None and isinstance(fits, dict):
                path, width = Path(name), len(str(len(fits)))
                names = [str(path.with_stem(f"{path.stem}-{number + 1:0{width}}")) for number in range(len(fits))]
                check_outputs(names, inputs)
                for own, (title, fit) in zip(names, fits.items(), strict=True):
                    method(fit, own, **options)
                    say(f"Wrote {title!r} to {own!r}.")

    def show(self, fits: Fit | dict[str, Fit]) -> None:
        options = {**self.scale, "intervals": self.intervals}
        if self.format not in BARE:
            if isinstance(fits, Fit):
                emit_tables([fits.summary(digits=self.digits, **options)], self.format)
            elif self.intervals or self.level:
                emit_tables([fit.summary(digits=self.digits, **options) for fit in fits.values()], self.format)
            else:
                emit_tables([polytome.table(fits, digits=self.digits, **self.scale)], self.format)
        elif isinstance(fits, Fit):
            emit_frame(fits.coef(**options), self.format)
            # The bare table has no place for these.
            census = fits._fitted.census
            for note in [*(f"Left out: {rows}." for rows in census.dropped()), *census.notes]:
                say(note, "note")
        else:
            stacked = pd.concat({name: fit.coef(**options) for name, fit in fits.items()}, names=["model", "row"])
            emit_frame(stacked.reset_index("model"), self.format)


AS_TEXT = Results()


def _command(name: str) -> Callable[..., None]:
    function = getattr(polytome, name)
    types = option_types(function)

    def command(
        formula: Annotated[str, Parameter(help="The outcome and its predictors, as in `y ~ x + z`.")],
        file: Files,
        /,
        *more: Annotated[str, Parameter(show=False)],
        reading: Reading = AS_FOUND,
        results: Results = AS_TEXT,
        **given: Any,
    ) -> None:
        files, options = [file, *more], model_options(given, types)
        inputs = reading.paths(files)
        results.check(inputs)
        with reading.opened(files) as data:
            fits = function(formula, data, memory=reading.memory, **options)
            # Files come first, so that a closed pipe cannot lose them.
            try:
                results.write(fits, inputs)
            except polytome.PolytomeError:
                results.show(fits)
                raise
            results.show(fits)

    fixed = list(inspect.signature(command).parameters.values())[:-1]
    parameters = [*fixed, *(as_parameter(option, hint) for option, hint in types.items())]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    required = "".join(f"--{key.replace('nests', 'nest')} {value} " for key, value in _REQUIRED.items() if key in types)
    summary = (inspect.getdoc(function) or name).partition("\n")[0]
    command.__doc__ = summary + _EXAMPLE.format(name=name, required=required)
    return command


def add_models(app: App, wanted: str) -> None:
    """Add the command of the wanted model alone, which starts sooner, or else those of all."""
    names = [*models.__all__, *_OTHER_MODELS]
    for name in [name for name in names if wanted in (name, name.replace("_", "-"))] or names:
        app.command(_command(name), name=wanted if wanted == name.replace("_", "-") else name)
