"""From an analysis to the calls that give what is on screen."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import polytome as pt
from polytome.api.declarations import Named
from polytome.app.analysis import catalog
from polytome.app.analysis.calls import Call, script
from polytome.app.analysis.data import Data, stages
from polytome.app.analysis.description import Analysis, Kept, Model, Options, Preparation, Value
from polytome.app.analysis.formulas import formula_of, is_made_categories, names_in, predictors_of, quoted
from polytome.app.analysis.renaming import model_renamed

CURRENT = "Current model"
_MOST_IN_A_MEDIAN = 4
"""Significant digits."""


@dataclass(frozen=True)
class Plan:
    fit: Call | None
    """The current model's."""
    shown: Call

    @property
    def calls(self) -> list[Call]:
        """All that lead from the fits to what is shown."""
        found = [self.shown]
        for call in found:
            found += [each for each in call.inputs if each is not self.fit and each.variable != "data"]
        return found

    @property
    def script(self) -> str:
        if self.shown.variable == "figure":
            last = "figure.savefig('figure.png')"
        elif self.shown.function == "findings":
            last = "for finding in result:\n    print(finding.sentence)"
        else:
            last = "print(result)"
        return "\n".join(["import polytome as pt", "", *script(self.shown), last, ""])


def fit_call(variable: str, data: Data, preparation: Preparation, model: Model) -> Call:
    options = dict(model.options)
    if preparation.subset:
        options["subset"] = preparation.subset
    used = predictors_of(model, preparation.references)
    if references := {name: preparation.references[name] for name in used if _has_levels(data, model, name)}:
        options["reference"] = references
    if any(step.function == "impute" for step in preparation.steps):
        options.setdefault("imputation", "imputation")
    rows = stages(data.source, data.file, preparation)[-1]
    return Call(variable, model.function, (formula_of(model), rows), options)


def _has_levels(data: Data, model: Model, column: str) -> bool:
    return column not in data.numeric or is_made_categories(model, column)


def compared(analysis: Analysis) -> list[Kept]:
    """The kept models, and the current one unless it is among them."""
    current = Kept(CURRENT, analysis.preparation, analysis.model)
    is_kept = any(replace(each, name=CURRENT) == current for each in analysis.kept)
    return [*analysis.kept, current] if analysis.model.is_complete and not is_kept else list(analysis.kept)


def view_options(analysis: Analysis, data: Data) -> Options:
    """Those that were set, and values to start from where the view cannot do without one."""
    given = analysis.settings.get(analysis.view, {})
    predictors = predictors_of(analysis.model, data.labels)
    if analysis.view == "person":
        chosen = given.get("at")
        chosen = chosen if isinstance(chosen, Mapping) else {}
        own = own_variables(analysis.model, data.labels)
        at = {name: chosen[name] if name in chosen else _typical(data, analysis.model, name) for name in own}
        return {**given, "at": at or "means"}
    factors = [name for name in predictors if _has_levels(data, analysis.model, name)]
    starts: dict[str, Value] = {}
    for name, parameter in catalog.options_of(catalog.VIEWS[analysis.view].function).items():
        candidates = {"x": predictors, "variable": factors}.get(name) if parameter.required else None
        if candidates and given.get(name) not in candidates:
            starts[name] = candidates[0]
    if analysis.view == "predictions" and not given.keys() & {"at", "by"}:
        starts = {"by": factors[0]} if factors else {"at": "means"}
    return {**given, **starts}


def own_variables(model: Model, columns: Collection[str]) -> list[str]:
    """Those that describe a person. The formula of a choice describes the alternatives."""
    if model.function and catalog.takes_choices(catalog.model_function(model.function)):
        model = Model(options=model.options)
    return predictors_of(model, columns)


def _typical(data: Data, model: Model, column: str) -> Value:
    variable = data.variable(column)
    if not _has_levels(data, model, column):
        if not variable.distinct:
            return None
        return round(variable.median) if variable.whole else float(f"{variable.median:.{_MOST_IN_A_MEDIAN}g}")
    if variable.counts:
        return max(variable.counts, key=variable.counts.__getitem__)
    return next(map(str, data.frame[column].dropna()), None)


def plan_of(analysis: Analysis, data: Data) -> Plan | None:
    """None while there is nothing to compute."""
    view = catalog.VIEWS[analysis.view]
    function = view.function.__name__
    variable = "figure" if function.startswith("plot") else "result"
    options = view_options(analysis, data)
    if view.tab == catalog.COMPARE:
        fits = _compared_fits(analysis, data)
        if len(fits) < (2 if function in ("lr_test", "compare") else 1):
            return None
        arguments = tuple(fits.values())[-2:] if function in ("lr_test", "compare") else (fits,)
        return Plan(None, Call(variable, function, arguments, options))
    if not analysis.model.is_complete:
        return None
    fit = fit_call("fit", data, analysis.preparation, analysis.model)
    if not catalog.gives_one_fit(catalog.model_function(analysis.model.function)):
        if analysis.view not in catalog.OF_SEPARATE_FITS:
            raise pt.OptionError(catalog.ONLY_A_TABLE)
        shared = {name: value for name, value in options.items() if name in catalog.options_of(pt.table)}
        return Plan(fit, Call(variable, "table", (fit,), shared))
    if getattr(pt.Fit, function, None) is view.function:
        if view.as_table:
            return Plan(fit, Call(variable, "table", (Call("estimates", function, (), options, on=fit),)))
        return Plan(fit, Call(variable, function, *_by_position(view.function, options), on=fit))
    return Plan(fit, Call(variable, function, (fit,), options))


def _by_position(function: catalog.Function, options: Options) -> tuple[tuple[str, ...], Options]:
    """The texts of a `*name`, which cannot be given by keyword, and the other options."""
    for name, parameter in catalog.options_of(function).items():
        if parameter.repeated and name in options:
            texts = given if isinstance(given := options[name], list) else [given]
            return tuple(map(str, texts)), {key: value for key, value in options.items() if key != name}
    return (), options


def _compared_fits(analysis: Analysis, data: Data) -> dict[str, Call]:
    fits = {}
    for number, each in enumerate(_on_the_same_rows(analysis, data) if analysis.same_rows else compared(analysis), 1):
        fits[each.name] = fit_call(f"fit_{number}", data, each.preparation, each.model)
        if analysis.view == "kept_effects":
            fits[each.name] = Call(f"effects_{number}", "marginal_effects", on=fits[each.name])
    return fits


def _on_the_same_rows(analysis: Analysis, data: Data) -> list[Kept]:
    models = {each.name: _with_present_names(each, analysis.preparation) for each in compared(analysis)}
    shared = _complete_for_all(models.values(), analysis, data)
    return [Kept(name, shared, model) for name, model in models.items()]


def _with_present_names(kept: Kept, present: Preparation) -> Model:
    model = kept.model
    for step in present.steps:
        if step not in kept.preparation.steps:
            for old, new in step.by_column("rename").items():
                model = model_renamed(model, old, str(new))
    return model


def _needed_columns(model: Model, columns: Collection[str]) -> list[str]:
    """Those in which a gap takes a row out of the fit."""
    names = [*names_in(formula_of(model)), *predictors_of(model, columns)]
    names += catalog.options_naming(Named.COLUMNS, model)
    return [name for name in names if name in columns]


def _complete_for_all(models: Iterable[Model], analysis: Analysis, data: Data) -> Preparation:
    columns = [name for model in models for name in _needed_columns(model, data.labels)]
    complete = f"not missing({', '.join(map(quoted, dict.fromkeys(columns)))})"
    subset = analysis.preparation.subset
    return replace(analysis.preparation, subset=f"({subset}) and {complete}" if subset else complete)
