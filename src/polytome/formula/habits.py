"""Formulas in the notation of Stata, R or patsy, which are refused with the same formula in ours."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from polytome.data.names import match_name
from polytome.errors import FormulaError
from polytome.options.habits import keywords, settings_for_option

_NAME = r"(?:`[^`]*`|[^\W\d][\w.]*)"
_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_LEVEL = r"""(?P<level>'[^']*'|"[^"]*"|-?\d+)"""
_PREFIX = r"(?:i|c|i?bn|i?b(?P<base>\d+)|i?b\(\w+\)|(?P<only>\d+))"
_FUNCTIONS = {
    **dict.fromkeys(("as.factor", "as_factor", "as.character", "as.ordered", "ordered", "pd.Categorical"), "C"),
    **dict.fromkeys(("as.numeric", "as.integer"), "I"),
    **dict.fromkeys(("cr", "rcs", "splines::ns"), "ns"),
    **{
        f"{module}.{name}": name
        for module in ("np", "numpy", "math")
        for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
    },
    "splines::bs": "bs",
    "ln": "log",
    "standardize": "scale",
    "is.na": "missing",
}
_SIGNS = re.compile(r"[.#[]|::|(?<![\w.])(?!(?:C|I|log|poly|bs|ns|center)\()\w+\s*\(")
"""A formula with none of these is ours, and saves compiling the patterns."""
_LONGEST = 10_000
"""Nobody retypes a longer formula from a message."""

Rewrite = str | Callable[[re.Match[str]], str]


@dataclass
class _Translation:
    """A formula on its way to our notation. What has no place in a formula here becomes an option."""

    text: str
    columns: Sequence[str]
    options: dict[str, object] = field(default_factory=dict)
    references: dict[str, object] = field(default_factory=dict)

    def rewrite(self, pattern: str, new: Rewrite) -> None:
        """Text in quotes or backticks is passed over, and so is the middle of a name."""

        def replacement(found: re.Match[str]) -> str:
            if found["quoted"]:
                return found[0]
            return found.expand(new) if isinstance(new, str) else new(found)

        self.text = re.sub(rf"(?:{pattern})|(?P<quoted>{_QUOTED})", replacement, self.text)

    def call(self, pattern: str, new: Rewrite) -> None:
        self.rewrite(rf"(?<![\w.]){pattern}", new)

    def from_r_and_patsy(self) -> None:
        self.call(rf"(?P<f>{'|'.join(map(re.escape, _FUNCTIONS))})\s*\(", lambda found: f"{_FUNCTIONS[found['f']]}(")
        self.call(r"""Q\(\s*['"](?P<x>[^'"`]*)['"]\s*\)""", r"`\g<x>`")
        self.call(rf"(?:np|numpy)\.square\(\s*(?P<x>{_NAME})\s*\)", r"I(\g<x>**2)")
        self.call(rf"(?:(?:np|numpy)\.power|pow)\(\s*(?P<x>{_NAME})\s*,\s*(?P<k>[\d.]+)\s*\)", r"I(\g<x>**\g<k>)")
        factor = rf"(?:(?:C|factor)\(\s*)?(?P<x>{_NAME})\s*\)?"
        self.call(rf"relevel\(\s*{factor}\s*,\s*(?:ref\s*=\s*)?{_LEVEL}\s*\)", self._with_reference)
        treatment = rf"Treatment\(\s*(?:reference\s*=\s*)?{_LEVEL}\s*\)"
        self.call(rf"C\(\s*(?P<x>{_NAME})\s*,\s*{treatment}\s*\)", self._with_reference)
        self._move_term(rf"offset\(\s*log\(\s*(?P<x>{_NAME})\s*\)\s*\)", "exposure")
        self._move_term(rf"offset\(\s*(?P<x>{_NAME})\s*\)", "offset")
        self._move_term(rf"strata\(\s*(?P<x>{_NAME})\s*\)", "group")
        self._move_term(rf"cluster\(\s*(?P<x>{_NAME})\s*\)", "cluster")

    def _with_reference(self, found: re.Match[str]) -> str:
        level = found["level"]
        self.references[found["x"].strip("`")] = level[1:-1] if level[0] in "'\"" else int(level)
        return f"C({found['x']})"

    def _move_term(self, pattern: str, option: str) -> None:
        def moved(found: re.Match[str]) -> str:
            self.options[option] = found["x"].strip("`")
            return ""

        self.rewrite(rf" *\+ *{pattern}", moved)
        self.call(rf"{pattern} *\+ *", moved)
        self.call(pattern, lambda found: moved(found) + "1")

    def from_stata(self) -> None:
        self.rewrite(rf" *\[ *(?P<kind>[pfa]w(?:eight)?) *= *(?P<x>{_NAME}) *\]", self._weights)
        square = rf"c\.(?P<x>{_NAME}) *{{}} *c\.(?P=x)(?![\w.])"
        self.call(square.format("##"), r"\g<x> + I(\g<x>**2)")
        self.call(square.format("#"), r"I(\g<x>**2)")
        self.call(rf"(?P<prefix>{_PREFIX})\.(?P<x>{_NAME})", self._without_prefix)
        self.rewrite(" *## *", " * ")
        self.rewrite(" *# *", ":")

    def _weights(self, found: re.Match[str]) -> str:
        self.options |= settings_for_option(found["kind"], found["x"]) or {}
        return ""

    def _without_prefix(self, found: re.Match[str]) -> str:
        name = found["x"]
        # A column may be called i.race, and 2.e3 is a number.
        if match_name(found[0], self.columns) or not match_name(name, self.columns):
            return found[0]
        if found["only"]:
            return f"I({name} == {found['only']})"
        if found["base"]:
            self.references[name] = int(found["base"])
        return name if found["prefix"] == "c" else f"C({name})"

    @property
    def advice(self) -> str:
        options = {"reference": self.references, **self.options} if self.references else self.options
        rest = f", with {' and '.join(keywords(options))}" if options else ""
        return f"{self.text.strip()!r}{rest}"


def _translated(text: str, columns: Sequence[str]) -> _Translation:
    translation = _Translation(text, columns)
    if len(text) <= _LONGEST and _SIGNS.search(text):
        translation.from_r_and_patsy()
        translation.from_stata()
    return translation


def refuse_foreign_terms(text: str, columns: Sequence[str] = ()) -> None:
    """For a right side or an expression. Stata's prefixes are recognised only on the data's `columns`."""
    translation = _translated(text, columns)
    if translation.text != text:
        raise FormulaError(f"{text!r} is in another program's notation. Write {translation.advice}.")


def refuse_foreign_formula(text: str, columns: Sequence[str] = ()) -> None:
    if counts := re.fullmatch(r"\s*cbind\s*\((?P<counts>[^~]*)\)\s*~(?P<right>.*)", text, re.S):
        raise _cbind_error([part.strip() for part in counts["counts"].split(",")], counts["right"].strip(), columns)
    if "~" not in text and (command := _stata_command(text, columns)):
        raise FormulaError(f"The formula {text!r} needs an outcome, a ~ and predictors. Write {command.advice}.")
    refuse_foreign_terms(text, columns)


def _stata_command(text: str, columns: Sequence[str]) -> _Translation | None:
    """From `y x z if condition [weights]`."""
    parts = re.fullmatch(r"(?P<variables>[\w.# ]+?)(?: if (?P<condition>[^[]+?))?(?P<weights> *\[.*\])?", text.strip())
    if parts is None or len(words := parts["variables"].split()) < 2:
        return None
    translation = _translated(f"{words[0]} ~ {' + '.join(words[1:])}{parts['weights'] or ''}", columns)
    if parts["condition"]:
        translation.options["subset"] = parts["condition"]
    return translation


def _cbind_error(counts: list[str], right: str, columns: Sequence[str]) -> FormulaError:
    """R's glm takes successes and failures, and its multinom a count for each category."""
    translation = _translated(right, columns)
    right, first = translation.text, counts[0]
    difference = re.fullmatch(rf"(?P<trials>{_NAME}|\d+) *- *{re.escape(first)}", counts[-1])
    if len(counts) == 2 and difference:
        trials = difference["trials"]
        value = int(trials) if trials.isdecimal() else trials.strip("`")
        advice = f"pt.binomial({f'{first} ~ {right}'!r}, data, trials={value!r})"
    elif len(counts) == 2:
        advice = (
            f"pt.binomial({f'{first} ~ {right}'!r}, data, trials=...) with a column of {first} + {counts[1]} or, for "
            f"the same logit without one, pt.multinomial({f'{counts[1]} + {first} ~ {right}'!r}, data)"
        )
    else:
        formula = f"{' + '.join(counts)} ~ {right}"
        advice = f"pt.multinomial({formula!r}, data)"
    return FormulaError(f"cbind() is R's notation. Use {advice}.")
