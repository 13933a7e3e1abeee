"""The commands."""

from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, Parameter

from polytome import __version__

_HELP = """Regression for outcomes that are categories or counts.

For example:

```
polytome demo --write anes96.csv
polytome fit multinomial "party ~ age + income" anes96.csv --save model.json
polytome effects model.json anes96.csv
polytome predict model.json anes96.csv --output probabilities.csv
```
"""
_FIT_HELP = """Fit a model, and print its table.

`polytome fit MODEL --help` lists a model's options.

For example:

```
polytome fit multinomial "party ~ age + income" anes96.csv --base Independent
polytome fit binary "vote ~ age + income" anes96.csv --event Dole --format csv
polytome fit negbin "visits ~ health" randhie.csv --reference health=Good
polytome fit nested_logit "chosen ~ cost + wait" travel_mode.csv \\
    --group traveller --alternative mode --nest ground=train,bus,car
```
"""
_MODULES = {
    "demo": "demo",
    "describe": "describe",
    "fit": None,
    "effects": "results",
    "test": "results",
    "predict": "predict",
    "table": "table",
    "plot": "plot",
}


def build_app(arguments: Sequence[str]) -> App:
    """Only the command that the arguments name is imported, if they name one."""
    first, second, *_ = *arguments, "", ""
    defaults = Parameter(negative=(), show_default=False)
    app = App(name="polytome", help=_HELP, version=__version__, verbose=False, default_parameter=defaults)
    for place, name in enumerate([first] if first in _MODULES else () if first == "--version" else _MODULES):
        if name != "fit":
            app.command(getattr(import_module(f"polytome.cli.commands.{_MODULES[name]}"), name), sort_key=place)
            continue
        app.command(
            App(name=name, help=_FIT_HELP, usage="Usage: polytome fit MODEL FORMULA FILE [OPTIONS]", sort_key=place)
        )
        if first == "fit":
            from polytome.cli.commands.fit import add_models

            add_models(app[name], second)
    return app
