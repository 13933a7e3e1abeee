"""Advice before and after a fit: what a column holds, which models suit it, what was found, and what to mend."""

from collections.abc import Iterator

import pandas as pd

from polytome.api.fit import Fit
from polytome.api.models import MODELS
from polytome.data.advice import FIRTH, Advice, Problem, Remedy, as_missing
from polytome.errors import OptionError
from polytome.options import preparing, reading, results
from polytome.options.declare import declared, parameters_of
from polytome.options.mentions import OptionMention, message_parts
from polytome.readers.frames import open_source
from polytome.readers.read import whole_frame
from polytome.report.checks.run import Diagnosis
from polytome.report.guidance.suggestions import Suggestion, suggestions
from polytome.report.guidance.variables import Variable, variable_of
from polytome.report.in_words import Statement, comparable_effects, statements

__all__ = [
    "Diagnosis",
    "Problem",
    "Remedy",
    "Statement",
    "Suggestion",
    "Variable",
    "as_missing",
    "findings",
    "problems",
    "suggest",
    "variable",
]

_OPTIONS = {name: parameter for model in MODELS.values() for name, parameter in parameters_of(model).items()}


@declared
def variable(data: reading.Data, column: preparing.OneColumn) -> Variable:
    """One column's label, type, missing values and distribution, and the values that may stand for no answer.

    Examples
    --------
    >>> pt.variable(pt.datasets.anes96(), "vote").counts
    {'Clinton': 551, 'Dole': 393}
    """
    return variable_of(open_source(data).load([column]), column)


@declared
def suggest(data: reading.Data, outcome: preparing.Outcome) -> list[Suggestion]:
    """The models that suit an outcome, best first, each with its `reason` and the `options` that it needs.

    Examples
    --------
    >>> pt.suggest(pt.datasets.randhie(), "visits")[0].model
    'negbin'
    """
    frame = data if isinstance(data, pd.DataFrame) else whole_frame(open_source(data))
    table = open_source(frame).load([outcome])
    return suggestions(variable_of(table, outcome), table[outcome], frame)


@declared
def findings(fit: preparing.OneFit, *, level: results.Level = 0.95) -> list[Statement]:
    """A short `sentence` on each predictor's average effect, as in the report. `clear` ones come first, by size.

    Examples
    --------
    >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
    >>> pt.findings(fit)[0].label
    'income'
    """
    if not isinstance(fit, Fit):
        raise OptionError("findings takes one fit, as a model function returns it.", "fit")
    effects = comparable_effects(fit._fitted, level)
    found = [] if effects is None else statements(fit._fitted, effects, level)
    return sorted(found, key=lambda each: (not each.clear, -each.size))


@declared
def problems(source: preparing.Troubled) -> list[Problem]:
    """Each note, failed check or error as `text`, with the `column` or `option` at fault and `remedies` as options.

    Examples
    --------
    >>> data = {"y": [0, 1, 0, 1, 1, 1], "g": ["a", "a", "b", "b", "c", "c"]}
    >>> remedy = pt.problems(pt.binary("y ~ g", data))[0].remedies[-1]
    >>> fit = pt.binary("y ~ g", data, **remedy.options)
    """
    if isinstance(source, Fit):
        return [_problem(note) for note in source.notes]
    if isinstance(source, Diagnosis):
        return [_problem(message) for message in source.messages]
    if not isinstance(source, Exception):
        raise OptionError("problems takes a fit, what its `diagnose` returned, an error or a warning.", "source")
    message = next((given for given in source.args if isinstance(given, Advice)), str(source))
    return [_problem(message, source.option if isinstance(source, OptionError) else None)]


def _problem(message: str, option: str | None = None) -> Problem:
    if isinstance(message, Advice):
        return message.problem
    mentions = [part for part in message_parts(message) if isinstance(part, OptionMention)]
    return Problem(message, None, option, tuple({each.label: each for each in _remedies(message, mentions)}.values()))


def _remedies(message: str, mentions: list[OptionMention]) -> Iterator[Remedy]:
    """Messages name models and options in a fixed notation. Any value but one of a few choices is only an example."""
    for mention in mentions:
        if mention.name in MODELS:
            yield Remedy(f"Use the {mention.name.replace('_', ' ')} model", {}, mention.name)
        elif {mention.name: mention.value} == FIRTH.options:
            yield FIRTH
        elif mention.name in _OPTIONS and mention.value in _OPTIONS[mention.name].choices:
            # As in "link='logit' or 'probit'". To offer only the first would be to recommend it.
            for choice in _OPTIONS[mention.name].choices:
                if repr(choice) in message[message.index(mention.text) :]:
                    yield Remedy(f"Use {mention.name.replace('_', ' ')} {choice}", {mention.name: choice})
