"""What one more unit of an attribute adds to each column of the utility, given the columns that it interacts with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from polytome.arrays import Floats
from polytome.data.columns import DataTable
from polytome.design.numbering import CodedTerm
from polytome.errors import OptionError, suggestion
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.utility import FeatureName, alternative_variable, features_named

Terms = str | Sequence[str] | None


@dataclass(frozen=True)
class Attribute:
    """A change in some variables, or a derivative in a column, through all the terms that hold them."""

    model: ChoiceModel
    label: FeatureName
    terms: list[CodedTerm]
    changes: dict[Expression, Floats]
    """For each variable that changes, what that adds to each of its levels or columns."""
    along: str | None = None

    @property
    def moderators(self) -> list[str]:
        """The columns on whose values the attribute's worth depends."""
        held = [v for term in self.terms for v in term.variables if v not in self.changes]
        curved = [variable for variable in held if variable.column is None or variable.column != self.along]
        return list(dict.fromkeys(name for variable in curved for name in variable.columns))

    def alone(self) -> "Attribute":
        """Without its interactions."""
        return replace(self, terms=[term for term in self.terms if len(term.variables) == len(self.changes)])

    def weights(self, values: DataTable) -> Floats:
        """(rows, reported columns): the change in each column, at each row's values of the moderators."""
        found = np.zeros((values.rows, self.model.schema.size))
        for term in self.terms:
            pairs = [self._columns(variable, values) for variable in term.variables]
            columns = [pair[0][:, own.start :] for pair, own in zip(pairs, term.choices, strict=True)]
            if self.along is None:
                found[:, term.features] = reduce(_crossed, columns)
            for place, (_, slopes) in enumerate(pairs):
                if slopes is not None:
                    found[:, term.features] += reduce(_crossed, [*columns[:place], slopes, *columns[place + 1 :]])
        return found[:, list(self.model.labels)]

    def _columns(self, variable: Expression, values: DataTable) -> tuple[Floats, Floats | None]:
        """A variable's levels or columns (rows, width), and their derivatives if it moves with `along`."""
        schema, rows = self.model.schema, values.rows
        if variable in self.changes:
            return np.tile(self.changes[variable], (rows, 1)), None
        if variable.name in schema.levels:
            return np.eye(len(schema.levels[variable.name]))[schema.codes(variable.name, values)], None
        if variable.column is not None and variable.column not in values.columns:
            # It is `along`, and its value matters to no term.
            return np.zeros((rows, 1)), np.ones((rows, 1))
        numbers, slopes = Evaluator(values, schema.states, self.along).numbers(variable)
        if slopes is None:
            return np.atleast_2d(numbers).T, None
        return np.atleast_2d(numbers).T, np.atleast_2d(np.broadcast_to(slopes, np.shape(numbers))).T


def _crossed(first: Floats, second: Floats) -> Floats:
    """The products of two variables' columns. The first changes fastest, as in a term."""
    return (second[:, :, None] * first[:, None, :]).reshape(len(first), first.shape[1] * second.shape[1])


def _of_column(model: ChoiceModel, label: FeatureName, column: str) -> Attribute:
    levels = model.schema.levels
    terms = [
        term
        for term in model.schema.parts[0].terms
        if any(column in variable.columns and variable.name not in levels for variable in term.variables)
    ]
    return Attribute(model, label, terms, {}, column)


def _of_feature(model: ChoiceModel, feature: int, label: FeatureName) -> Attribute:
    """A level is valued against its reference, and an alternative against the base that is reported."""
    levels, terms = model.schema.levels, model.schema.parts[0].terms
    own = next(term for term in terms if feature in term.features)
    first = own.variables[0]
    if feature not in model.features:
        terms = (own,)
    elif len(own.variables) == 1 and first.column is not None and first.name not in levels:
        return _of_column(model, label, first.column)
    picks = np.unravel_index(feature - own.start, list(map(len, own.choices)), order="F")
    changes = {}
    for variable, choices, pick in zip(own.variables, own.choices, picks, strict=True):
        level, reference = choices[pick], 0
        if variable == alternative_variable(model.options.alternative):
            level, reference = (levels[variable.name].index(str(name)) for name in (label.equation, model.base))
        identity = np.eye(choices.stop)
        changes[variable] = identity[level] - identity[reference] if choices.start else identity[level]
    return Attribute(model, label, [term for term in terms if changes.keys() <= set(term.variables)], changes)


def price_attribute(model: ChoiceModel, price: str) -> Attribute:
    """A row of the coefficient table, or a column that enters through other terms, such as I(cost / income)."""
    generic = {label.name: feature for feature, label in model.labels.items() if label.equation is None}
    if price in generic:
        if generic[price] not in model.features:
            raise OptionError(f"{price!r} is aliased, so it has no coefficient to divide by.")
        return _of_feature(model, generic[price], model.labels[generic[price]])
    attribute = _of_column(model, FeatureName(None, price, price), price)
    if not attribute.terms:
        raise OptionError(f"{price!r} is not an attribute in the formula. {suggestion(price, generic)}")
    return attribute


def valued_attributes(model: ChoiceModel, price: Attribute, terms: Terms) -> list[Attribute]:
    """Those that `terms` names. By default, every row of the coefficient table but those that make up the price."""
    labels = {
        feature: label._replace(equation=model.reported_alternative(label.equation))
        for feature, label in model.labels.items()
        if label != price.label
    }
    if not terms:
        of_price = {feature for term in price.terms for feature in term.features} if price.along else set()
        return [_of_feature(model, feature, label) for feature, label in labels.items() if feature not in of_price]
    features, columns = set(), []
    for name in [terms] if isinstance(terms, str) else terms:
        if found := features_named(name, labels):
            features.update(found)
        elif name != price.label.name and (column := _of_column(model, FeatureName(None, name, name), name)).terms:
            columns.append(column)
        else:
            known = dict.fromkeys(text for label in labels.values() for text in (label.term, label.text))
            raise OptionError(f"{name!r} is not a term of the model, other than the price. {suggestion(name, known)}")
    return [_of_feature(model, feature, label) for feature, label in labels.items() if feature in features] + columns
