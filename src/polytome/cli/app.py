"""The commands."""

import inspect
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, Parameter

from polytome import __version__
from polytome.cli.habits import unknown_command

_HELP = """Regression for outcomes that are categories or counts.

For example:

```
polytome demo --write anes96.csv
polytome fit multinomial "party ~ age + income" anes96.csv --save model.json
polytome effects model.json anes96.csv
polytome predict model.json anes96.csv --output probabilities.csv
```
"""
_FIT_HELP = """`polytome fit MODEL --help` lists a model's options.

For example:

```
polytome fit multinomial "party ~ age + income" anes96.csv --base Independent
polytome fit binary "vote ~ age + income" anes96.csv --event Dole --format csv
polytome fit negbin "visits ~ health" randhie.csv --reference health=Good
polytome fit nested_logit "chosen ~ cost + wait" travel_mode.csv \\
    --group traveller --alternative mode --nest ground=train,bus,car
```
"""
SUMMARIES = {
    "demo": "Run a real analysis of data that come with polytome. It needs no network.",
    "app": "Point and click: from a file to a finished table in your browser, with no code.",
    "describe": "Summarise the columns of a file: missing values, means, spread, frequencies and correlations.",
    "impute": "Fill the gaps in FILE several times, for `fit --imputation imputation`.",
    "table1": "A paper's Table 1: the characteristics of a sample by group, with tests.",
    "fit": "Fit a model, and print its table.",
    "effects": "Marginal effects, average predictions, contrasts and shares, averaged over the rows of FILE.",
    "test": "Test hypotheses about a saved model, or diagnose it.",
    "predict": "Write each row of FILE with its predictions, its likeliest class and its residuals.",
    "table": "Put saved models side by side.",
    "plot": "Draw a saved model.",
}
"""Each command is the function of the same name, in the module of that name in `commands`."""


def _is_name(argument: str) -> bool:
    return bool(argument) and not argument.startswith("-")


def build_app(arguments: Sequence[str]) -> App:
    """Only the command that the arguments name is imported, so that the list of commands loads no numerical library."""
    wanted, model, *_ = *arguments, "", ""
    defaults = Parameter(negative=(), show_default=False)
    app = App(name="polytome", help=_HELP, version=__version__, verbose=False, default_parameter=defaults)
    if wanted not in SUMMARIES:
        if _is_name(wanted):
            models = import_module("polytome.api.models").MODELS
            raise unknown_command(wanted, arguments[1:], "command", SUMMARIES, models)
        for place, (name, summary) in enumerate(SUMMARIES.items()):
            app.command(App(name=name, help=summary, sort_key=place))
        return app
    module = import_module(f"polytome.cli.commands.{wanted}")
    if wanted == "fit":
        if _is_name(model) and model.replace("-", "_") not in module.MODELS:
            raise unknown_command(model, arguments[2:], "model", module.MODELS, module.MODELS)
        usage = "Usage: polytome fit MODEL FORMULA FILE [OPTIONS]"
        app.command(App(name="fit", help=f"{SUMMARIES['fit']}\n\n{_FIT_HELP}", usage=usage))
        module.add_models(app["fit"], model)
    else:
        command = getattr(module, wanted)
        app.command(command, help=f"{SUMMARIES[wanted]}\n\n{inspect.getdoc(command)}")
    return app
