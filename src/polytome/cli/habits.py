"""Commands and flags that do not exist, and formulas that the shell has taken apart."""

import os
import re
import shlex
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path

from cyclopts import UnknownOptionError

from polytome.api.declarations import habits
from polytome.cli.spelling import arguments_for
from polytome.errors import OptionError, suggestion

_OPERATORS = tuple("~+-*:|")


class UsageError(OptionError):
    """The command line itself is wrong, whatever the data hold."""


def unknown_command(
    name: str, rest: Sequence[str], what: str, choices: Collection[str], models: Collection[str]
) -> UsageError:
    """`rest` are the arguments that follow the name."""
    call = habits.model_for(name, models)
    if call and rest and "~" in rest[0]:
        options = [word for option, value in call.options.items() for word in arguments_for(option, value)]
        needed = [] if any(word in rest for word in options[::2]) else options
        advice = f"Use: {shlex.join(['polytome', 'fit', call.model, *rest, *needed])}"
    else:
        advice = habits.advice_on_name(name, models) or suggestion(name, choices)
    return UsageError(f"There is no {what} {name!r}. {advice}")


def unknown_flag(error: UnknownOptionError, arguments: Sequence[str]) -> str:
    """The message for a flag among the arguments that the command does not have."""
    word = error.token.keyword or error.token.value
    flags = [argument.name for argument in error.argument_collection if argument.name.startswith("--")]
    flag, *attached = re.split(r"[=(]", word.removesuffix(")"), maxsplit=1)
    following = arguments[arguments.index(word) + 1 :] if word in arguments else ()
    values = attached or list(takewhile(lambda argument: not argument.startswith("-"), following))
    # Stata's vce(cluster g) may come as two words. After any other value, a word is a file's name.
    value = " ".join(values[: 2 if values[:1] == ["cluster"] else 1]) or None
    options = [name.lstrip("-").replace("-", "_") for name in flags]
    advice = habits.advice_on_option(flag.lstrip("-"), value, options)
    return f"There is no option {flag}. {advice or suggestion(flag, flags)}"


def refuse_split_formula(formula: str, files: Sequence[str]) -> None:
    """Without quotes a shell cuts a formula into words, makes ~ the home folder, and makes * the names of files."""
    home = str(Path.home())
    if "~" in formula and len(files) == 1:
        return
    if "~" not in formula and "~" in files[0][1:] and Path(formula).suffix:
        raise UsageError(f"The formula comes before the file, as in: {shlex.join([files[0], formula, *files[1:]])}")
    if "~" not in formula and home in formula.split():
        raise _needs_quotes(formula.replace(home, "~", 1).split())
    *words, last = _with_stars(files)
    if words and not (Path(last).suffix or os.path.lexists(last)):
        # No file follows, so this is the formula's last word.
        words.append(last)
    is_cut = formula.rstrip().endswith(_OPERATORS) or any(word in _OPERATORS or word[:1] == "+" for word in words)
    if words and (is_cut or "~" not in formula):
        raise _needs_quotes([formula, *words])


def _with_stars(words: Sequence[str]) -> list[str]:
    """The words, with a * for each run of all the names in this folder that is followed by a word that is no file."""
    if all(map(os.path.lexists, words)):
        return list(words)
    names = {path.name for path in Path().iterdir() if not path.name.startswith(".")}
    found, place = [], 0
    while place < len(words):
        end = place + len(names)
        is_run = place < end < len(words) and set(words[place:end]) == names
        if is_run and not (os.path.lexists(words[end]) or Path(words[end]).suffix):
            found.append("*")
            place = end
        else:
            found.append(words[place])
            place += 1
    return found


def _needs_quotes(words: list[str]) -> UsageError:
    if not any("~" in word for word in words):
        outcome, first, *others = words
        terms = others if Path(first).is_absolute() else [" + ".join([first, *others])]
        words = [outcome, "~", *terms]
    return UsageError(
        "The shell has taken the formula apart: it splits words, and turns ~ into a folder and * into file names. "
        f"Put quotes around it, and around any option's value that has spaces: {shlex.quote(' '.join(words))}"
    )
