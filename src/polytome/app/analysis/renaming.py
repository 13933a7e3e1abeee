"""What a person has chosen follows a column or a level to its new name."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from polytome.api.declarations import Named, Parameter
from polytome.app.analysis import catalog
from polytome.app.analysis.description import Analysis, Group, Model, Options, Term, Value
from polytome.app.analysis.entries import as_entry
from polytome.app.analysis.formulas import renamed_in

_Change = Callable[[Parameter, Value], Value]


def with_column_renamed(analysis: Analysis, old: str, new: str) -> Analysis:
    before = analysis.preparation
    references = {new if name == old else name: level for name, level in before.references.items()}
    return replace(
        analysis,
        preparation=replace(before, subset=renamed_in(before.subset, old, new), references=references),
        model=model_renamed(analysis.model, old, new),
        settings=_changed_settings(analysis, _renaming(old, new)),
    )


def model_renamed(model: Model, old: str, new: str) -> Model:
    def renamed(name: str) -> str:
        return new if name == old else name

    return replace(
        _changed_model(model, _renaming(old, new)),
        outcome=renamed(model.outcome),
        terms=tuple(Term(renamed(term.column), term.form) for term in model.terms),
        interactions=tuple(tuple(map(renamed, columns)) for columns in model.interactions),
        groups=tuple(Group(renamed(each.column), tuple(map(renamed, each.slopes))) for each in model.groups),
        written=renamed_in(model.written, old, new),
    )


def _renaming(old: str, new: str) -> _Change:
    def renamed(names: Named | None, text: str) -> str:
        if names is Named.COLUMNS:
            return new if text == old else text
        if names in (Named.TERMS, Named.PREDICTORS):
            return new if text == old else renamed_in(text, old, new)
        return text

    def change(parameter: Parameter, value: Value) -> Value:
        if isinstance(value, list):
            return [change(parameter, each) for each in value]
        if isinstance(value, Mapping):
            return {renamed(parameter.option.keys, key): each for key, each in value.items()}
        return renamed(parameter.names, value) if isinstance(value, str) else value

    return change


def with_levels_recoded(analysis: Analysis, column: str, changes: Options) -> Analysis:
    """A choice of a level that becomes missing goes back to its default."""
    model = analysis.model
    column_of: dict[Named | None, Value] = {
        Named.OUTCOME_VALUES: model.outcome,
        Named.CATEGORIES: model.options.get("alternative") or model.outcome,
    }

    def recoded(value: Value) -> Value:
        if isinstance(value, list):
            return list({as_entry(each): each for each in map(recoded, value) if each is not None}.values()) or None
        if isinstance(value, Mapping):
            return _set_only({key: recoded(each) for key, each in value.items()}) or None
        return changes.get(as_entry(value), value)

    def by_column(given: Options) -> Options:
        return _set_only({name: recoded(value) if name == column else value for name, value in given.items()})

    def with_keys_recoded(given: Options) -> Options:
        return {as_entry(level): value for key, value in given.items() if (level := recoded(key)) is not None}

    def change(parameter: Parameter, value: Value) -> Value:
        if isinstance(value, Mapping) and parameter.names is Named.LEVELS_OF_KEY:
            return by_column(value) or None
        if isinstance(value, Mapping) and column_of.get(parameter.option.keys) == column:
            return with_keys_recoded(value) or None
        return recoded(value) if column_of.get(parameter.names) == column else value

    return replace(
        analysis,
        preparation=replace(analysis.preparation, references=by_column(analysis.preparation.references)),
        model=_changed_model(model, change),
        settings=_changed_settings(analysis, change),
    )


def _changed_model(model: Model, change: _Change) -> Model:
    if not model.function:
        return model
    return replace(model, options=_changed(model.options, catalog.model_function(model.function), change))


def _changed_settings(analysis: Analysis, change: _Change) -> dict[str, Options]:
    return {scope: _changed(options, catalog.settable(scope), change) for scope, options in analysis.settings.items()}


def _changed(options: Options, function: catalog.Function, change: _Change) -> Options:
    declared = catalog.options_of(function)
    return _set_only({name: change(declared[name], value) for name, value in options.items()})


def _set_only(options: Options) -> Options:
    return {name: value for name, value in options.items() if value is not None}
