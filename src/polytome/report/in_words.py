"""What a fit found, as one short sentence for each predictor, from its average marginal effects."""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from polytome.design.numbering import INTERCEPT
from polytome.errors import PolytomeError
from polytome.inference.effects.population import fitted_spreads
from polytome.inference.effects.results import marginal_effects
from polytome.inference.effects.variables import Variable, term_columns
from polytome.inference.hypotheses.terms import term_table
from polytome.inference.labels import labels_of
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.arrange import namer_for
from polytome.report.estimates.of_fit import from_fit
from polytome.report.labels import Namer, TermPart
from polytome.report.tables.numbers import distinct_figures, percent

PER_SD = "+sd"
"""The `level` of an effect of one standard deviation."""
MOST_LEVELS = 1_000
"""The effects of a factor take memory in the square of its levels, and nobody reads so long a table."""


class Statement(NamedTuple):
    label: str
    sentence: str
    size: float
    """The largest change in a prediction, or a coefficient's z, by which statements are ranked."""
    clear: bool
    """Whether the association is beyond chance, allowing for the number of levels and outcomes."""


def too_wide(model: Model) -> list[str]:
    return [name for name in term_columns(model) if len(Variable(name, model).levels) > MOST_LEVELS]


def comparable_effects(fitted: Fitted[Model], level: float) -> pd.DataFrame | None:
    """Average effects, with each number's for one standard deviation. None where there is no predictor."""
    skipped = [*too_wide(fitted.model), fitted.wording.equation_column]
    names = [name for name in term_columns(fitted.model) if name not in skipped]
    if not names:
        return None
    if len(names) == 1:
        # A change that is given for a single variable has to suit it.
        usual = marginal_effects(fitted, names, level=level)
        if not (usual["kind"] == "derivative").any():
            return usual
    return marginal_effects(fitted, names, change="sd", level=level)


def statements(fitted: Fitted[Model], effects: pd.DataFrame, level: float) -> list[Statement]:
    """One for each predictor that has an estimate, in the formula's order."""
    if "alternative" in effects:
        # What an attribute does to its own alternative says it all.
        effects = effects[effects["alternative"].isna() | (effects["alternative"] == effects["outcome"])]
    effects = effects[effects["estimate"].notna()]
    writer = _Writer(fitted, Namer.of([labels_of(fitted)]), effects.attrs["references"], level)
    tests = _term_tests(fitted)
    found = []
    for name, rows in effects.groupby("variable", sort=False):
        # Of two outcomes, one's gain is the other's loss.
        tries = len(rows) / (2 if rows["outcome"].nunique() == 2 else 1)
        p_value = min(rows["p_value"].min() * tries, 1.0)
        several_levels = rows["level"].nunique() > 1
        if several_levels:
            p_value = tests.get(str(name), p_value)
        sentence = (writer.of_levels if several_levels else writer.of_change)(str(name), rows)
        if not several_levels and _is_curved(fitted.model, str(name)):
            sentence += " This is an average over a curve: see Predictions."
        size = rows["estimate"].abs().max()
        found.append(Statement(writer.namer.variable(str(name)), sentence, size, bool(p_value < 1 - level)))
    return found


def coefficient_statements(fitted: Fitted[Model], level: float) -> list[Statement]:
    """One for each slope, for a model that has no average effects."""
    ratio = fitted.wording.ratio_name is not None
    model = from_fit(fitted, level, ratio)
    namer, quantity = namer_for([model], None), fitted.wording.estimate_name(ratio).lower()
    slopes = [
        (column, line, entry)
        for column, entries in model.columns.items()
        for line, entry in entries.items()
        if not line.ancillary and line.term != INTERCEPT and not math.isnan(entry.p_value)
    ]
    tries = Counter(line.term for _, line, _ in slopes)
    found = []
    for column, line, entry in slopes:
        label = ", ".join(filter(None, [line.in_words(namer), line.section, column]))
        size, low, high = distinct_figures(entry.estimate, entry.conf_low, entry.conf_high, float(ratio))
        sentence = f"The {quantity} for {label} is {size} ({percent(level)} interval {low} to {high})."
        found.append(Statement(label, sentence, abs(entry.statistic), entry.p_value * tries[line.term] < 1 - level))
    return found


def _is_curved(model: Model, column: str) -> bool:
    """Whether it enters through several expressions or a basis, so that its effect may change sign along the way."""
    schema = model.schema
    own = [name for name, variable in schema.variables.items() if column in variable.columns]
    numeric = [name for name in own if name not in schema.levels]
    return sum(schema.widths.get(name, 1) for name in numeric) > 1


def _term_tests(fitted: Fitted[Model]) -> dict[str, float]:
    """A joint test of a factor does not depend on its reference level, as its effects do."""
    with suppress(PolytomeError):
        tests = term_table(fitted, "wald").dropna(subset="p_value")
        schema = fitted.model.schema
        in_interactions = {each.name for term in schema.terms if len(term.variables) > 1 for each in term.variables}
        return {
            schema.variables[term].factor_column or term: p_value
            for term, p_value in zip(tests["term"], tests["p_value"], strict=True)
            if term in schema.variables and term not in in_interactions
        }
    return {}


def _two_digits(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.12g}"


@dataclass(frozen=True)
class _Writer:
    fitted: Fitted[Model]
    namer: Namer
    references: Mapping[str, str]
    level: float

    def of_change(self, name: str, rows: pd.DataFrame) -> str:
        """A number that rises, or a factor with two levels. Of several outcomes, the two that move most."""
        ends = rows.loc[list(dict.fromkeys([rows["estimate"].idxmax(), rows["estimate"].idxmin()]))]
        own_attribute = "alternative" in rows and rows["alternative"].notna().all()
        if own_attribute or rows["outcome"].nunique() == 2:
            ends = ends.loc[[ends["estimate"].abs().idxmax()]]
        label = self.namer.variable(name)
        if own_attribute:
            label += f" of {ends['alternative'].iloc[0]}"
        first, *others = (row for _, row in ends.iterrows())
        results = [self._result(first, f"{percent(self.level)} interval "), *(self._result(row, "") for row in others)]
        return f"When {label} is {self._change(name, first['level'])}, {', and '.join(results)}."

    def of_levels(self, name: str, rows: pd.DataFrame) -> str:
        """The levels that lie furthest apart. They are picked by their estimates, so an interval would mislead."""
        by_outcome = rows.groupby(rows["outcome"].fillna(""), sort=False)["estimate"]
        outcome = (by_outcome.max().clip(lower=0) - by_outcome.min().clip(upper=0)).idxmax()
        own = rows[rows["outcome"].fillna("") == outcome]
        effects = {self.references[name]: 0.0} | dict(zip(own["level"], own["estimate"], strict=True))
        lowest, *_, highest = sorted(effects, key=lambda level: effects[level])
        gap = _two_digits(self._scale * (effects[highest] - effects[lowest]))
        high, low = (self.namer.level(TermPart(name, level)) for level in (highest, lowest))
        return (
            f"The {self._quantity(str(outcome))} is highest when {self.namer.variable(name)} is “{high}” and lowest "
            f"when it is “{low}”: {gap}{self._unit} apart."
        )

    def _change(self, name: str, level: str) -> str:
        if level == PER_SD:
            return f"one standard deviation ({_two_digits(fitted_spreads(self.fitted)[name])}) higher"
        if name not in self.references:
            return f"higher by {level.removeprefix('+')}"
        now, before = (self.namer.level(TermPart(name, each)) for each in (level, self.references[name]))
        return f"“{now}” rather than “{before}”"

    def _result(self, row: pd.Series, heading: str) -> str:
        sign = math.copysign(self._scale, row["estimate"])
        low, high = sorted([sign * row["conf_low"], sign * row["conf_high"]])
        size, least, most = distinct_figures(sign * row["estimate"], low, high, 0.0)
        interval = "no interval" if math.isnan(low) else f"{heading}{least} to {most}"
        unit = self._unit if heading else self._unit.replace(" percentage", "")
        outcome = "" if pd.isna(row["outcome"]) else row["outcome"]
        return f"the {self._quantity(outcome)} is {size}{unit} {'higher' if sign > 0 else 'lower'} ({interval})"

    def _quantity(self, outcome: str) -> str:
        prediction = self.fitted.wording.prediction
        return f"{prediction} of “{outcome}”" if outcome and self.fitted.model.outcomes else prediction

    @property
    def _scale(self) -> float:
        return 100.0 if self.fitted.wording.predicts_probability else 1.0

    @property
    def _unit(self) -> str:
        return " percentage points" if self.fitted.wording.predicts_probability else ""
