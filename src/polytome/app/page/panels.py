"""What the templates need to know about an open analysis. Each part is worked out only if it is on screen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

import polytome as pt
from polytome.api.declarations import Named, Parameter
from polytome.api.guidance import Problem, Suggestion, Variable, as_missing
from polytome.app.analysis import catalog
from polytome.app.analysis.data import Data
from polytome.app.analysis.description import Analysis, Options, Step, Value
from polytome.app.analysis.entries import as_entry
from polytome.app.analysis.formulas import formula_of, is_made_categories, outcome_in, predictors_of
from polytome.app.analysis.plan import Plan, compared, own_variables, view_options
from polytome.app.page.controls import Control, controls
from polytome.app.page.places import placed
from polytome.app.page.results import Outcome, problem_of, warned
from polytome.app.page.screen import COLUMNS_SHOWN, LIST_LENGTH, Screen

_UP_FRONT = ("link", "event", "base", "alternative", "random", "classes")
_UP_FRONT_IN_A_VIEW = ("exponentiate", "by", "change")
"""With the required options, these are not folded away."""
_USUAL_IN_A_DESIGN = ("weights", "weight_type", "cluster", "strata", "vcov")
_PREDICTORS_ONLY = ("x", "variable", "variables", "along", "price")
_STEP_WORDS = {
    "numbers": "Made numbers of",
    "categories": "Made categories of",
    "ranked": "Ranked",
    "impute": "Imputed the missing values",
    "wide_to_long": "Reshaped to a row for each alternative",
}


@dataclass
class Panels:
    analysis: Analysis
    data: Data
    screen: Screen
    plan: Plan | None
    outcome: Outcome | None
    """None while it is being computed."""
    refused_views: frozenset[str]

    @cached_property
    def problems(self) -> dict[str, list[Problem]]:
        found = placed(self.analysis, self.outcome) | {"data": warned(self.data.warnings)}
        if self.data.failure is not None:
            call = self.data.calls[self.data.done]
            found["subset" if call.variable == "rows" else f"step-{self.data.done}"] = [problem_of(self.data.failure)]
        elif self.analysis.model.outcome and not self.suggestions and not self.analysis.model.written:
            try:
                self.data.suggestions(self.analysis.model.outcome)
            except pt.PolytomeError as error:
                found["outcome"] = [problem_of(error)]
        return found | self.screen.refusals

    @cached_property
    def columns(self) -> list[str]:
        return list(self.data.labels)

    # The model

    @cached_property
    def suggestions(self) -> list[Suggestion]:
        return self.data.suggested(self.outcome_column)

    @property
    def outcome_column(self) -> str:
        """Empty where a written formula explains something else, such as a logarithm."""
        model = self.analysis.model
        return "" if model.written and outcome_in(model.written) != model.outcome else model.outcome

    @cached_property
    def predictors(self) -> list[str]:
        return predictors_of(self.analysis.model, self.data.labels)

    @property
    def formula(self) -> str:
        model = self.analysis.model
        try:
            return formula_of(model) if model.outcome or model.written else ""
        except pt.FormulaError:
            return ""

    def candidates(self) -> tuple[list[str], int]:
        """The predictors to list, and how many more match. Those in the model are never out of sight."""
        model = self.analysis.model
        matches = self.data.matching(self.screen.searches.get("predictors", ""))
        shown = [name for name in matches if name != model.outcome]
        others = [term.column for term in model.terms if term.column not in shown[:LIST_LENGTH]]
        return [*shown[:LIST_LENGTH], *others], len(set(shown[LIST_LENGTH:]).difference(others))

    def levels(self, column: str) -> list[str]:
        """Those of a column that enters as categories."""
        is_factor = column not in self.data.numeric or is_made_categories(self.analysis.model, column)
        return list(self.data.variable(column).counts) if is_factor and column in self.data.labels else []

    @cached_property
    def _outcome_levels(self) -> list[str]:
        model = self.analysis.model
        column = str(model.options.get("alternative") or model.outcome)
        return list(self.data.variable(column).counts) if column in self.data.labels else []

    @cached_property
    def model_controls(self) -> dict[str, list[Control]]:
        model = self.analysis.model
        sections: dict[str, list[Control]] = {"front": [], "own": [], "design": [], "rare": []}
        if not model.function:
            return sections
        for parameter in catalog.options_of(catalog.model_function(model.function)).values():
            is_event_of_choice = parameter.names is Named.OUTCOME_VALUES and "group" in self._model_options
            levels = [] if is_event_of_choice else self._outcome_levels
            section = "own"
            if catalog.is_of_design(parameter):
                section = "design" if parameter.name in _USUAL_IN_A_DESIGN else "rare"
            if parameter.required or (parameter.name in _UP_FRONT and not is_event_of_choice):
                section = "front"
            sections[section] += controls("model", [parameter], model.options, self.columns, levels)
        sections["front"].sort(key=lambda control: control.name not in ("group", "alternative"))
        return sections

    @property
    def outcome_order(self) -> list[str]:
        """From lowest to highest, if the model ranks the outcome's labels."""
        model = self.analysis.model
        if not model.function or "order" not in self._model_options or self.outcome_column in self.data.numeric:
            return []
        order = model.options.get("order")
        return list(map(str, order)) if isinstance(order, list) else self._outcome_levels

    @property
    def _model_options(self) -> Mapping[str, Parameter]:
        return catalog.options_of(catalog.model_function(self.analysis.model.function))

    # The results

    @cached_property
    def views(self) -> dict[str, catalog.View]:
        """Those that apply to the model."""
        hidden, function = self.refused_views, self.analysis.model.function
        if function and not catalog.gives_one_fit(catalog.model_function(function)):
            of_one_fit = (name for name, view in catalog.VIEWS.items() if view.tab != catalog.COMPARE)
            hidden = frozenset(of_one_fit).difference(catalog.OF_SEPARATE_FITS)
        hidden -= {self.analysis.view}
        return {name: view for name, view in catalog.VIEWS.items() if name not in hidden}

    @cached_property
    def view_options(self) -> Options:
        return view_options(self.analysis, self.data)

    @cached_property
    def view_controls(self) -> dict[str, list[Control]]:
        name = self.analysis.view
        sections: dict[str, list[Control]] = {"front": [], "other": []}
        for parameter in catalog.options_of(catalog.VIEWS[name].function).values():
            if name == "person" and parameter.name in ("at", "by", "pairwise", "adjust"):
                continue
            columns = self.predictors if parameter.name in _PREDICTORS_ONLY else self.columns
            section = "front" if catalog.is_needed(parameter) or parameter.name in _UP_FRONT_IN_A_VIEW else "other"
            sections[section] += controls(name, [parameter], self.view_options, columns, self._outcome_levels)
        return sections

    @property
    def awaited(self) -> Control | None:
        """The first option that has to be set before there can be a result. That is no error."""
        return next((c for c in (*self.model_controls["front"], *self.view_controls["front"]) if c.is_awaited), None)

    @property
    def own_variables(self) -> list[str]:
        return own_variables(self.analysis.model, self.data.labels)

    @property
    def compared(self) -> list[str]:
        return [each.name for each in compared(self.analysis)]

    @property
    def is_kept(self) -> bool:
        return len(self.compared) == len(self.analysis.kept)

    # The data

    def step_controls(self, function: str) -> list[Control]:
        if function == "read":
            parameters, given = catalog.options_of(pt.read), self.analysis.source.options
        else:
            parameters, given = catalog.options_of(catalog.STEPS[function]), self.analysis.settings.get(function, {})
        return controls(function, [each for each in parameters.values() if each.name != "recode"], given, self.columns)

    @cached_property
    def matches(self) -> list[str]:
        return self.data.matching(self.screen.searches.get("variables", ""))

    @property
    def selected(self) -> Variable | None:
        names = [self.screen.selected] if self.screen.selected in self.data.labels else self.matches
        return self.data.variable(names[0]) if names else None

    def doubts(self, variable: Variable) -> list[Problem]:
        if not variable.suspects:
            return []
        remedy = as_missing(variable.name, variable.suspects)
        return [Problem("Some values may stand for no answer.", remedies=(remedy,))]

    def rows(self) -> tuple[list[str], list[tuple[int, list[str | None]]]]:
        """The names and the cells that are in view."""
        # A plain frame, since pandas would copy the codebook for each column.
        frame = pd.DataFrame(self.data.frame)
        names = [self.matches[place] for place in self.screen.window("columns", len(self.matches), COLUMNS_SHOWN)]
        window = self.screen.window("rows", len(frame))
        positions = {name: place for place, name in enumerate(map(str, frame.columns))}
        part = frame.iloc[window.start : window.stop, [positions[name] for name in names]]
        return names, [(row[0] + 1, list(map(_cell, row[1:]))) for row in part.itertuples(name=None)]


def _cell(value: object) -> str | None:
    if pd.isna(value) is True:
        return None
    return f"{value:.10g}" if isinstance(value, float) else str(value)[:200]


def step_in_words(step: Step) -> str:
    if step.function in _STEP_WORDS:
        return _STEP_WORDS[step.function]
    sentences = []
    for name, given in step.options.items():
        entries = given if isinstance(given, Mapping) else {as_entry(given): None}
        sentences += [_change_in_words(name, column, change) for column, change in entries.items()]
    return "; ".join(sentences)


def _change_in_words(name: str, column: str, change: Value) -> str:
    if isinstance(change, Mapping):
        new = as_entry(next(iter(change.values()), None))
        return f"{column}: {', '.join(change)} → {new or 'missing'}"
    if name in _STEP_WORDS:
        order = f", in the order {as_entry(change)}" if isinstance(change, Sequence) else ""
        return f"{_STEP_WORDS[name]} {column}{order}"
    return f"{column} {'=' if name == 'new' else '→'} {as_entry(change)}"
