"""Crude estimates: each term in a model of its own, on the rows of the full fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, TypeVar

import pandas as pd

from polytome.design.numbering import Part
from polytome.errors import ConvergenceError, DataError, OptionError, SeparationWarning, listing, warn
from polytome.formula.parse import RightSide, Term, term_name
from polytome.inference.coefficients import coefficient_table
from polytome.inference.estimates.frame import EstimateFrame
from polytome.inference.labels import labels_of
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.gather import Gathered

Refit = Callable[[Model, Gathered], Fitted[Model]]
Frame = TypeVar("Frame", bound="UnadjustedFrame")
_Subject = frozenset[frozenset[str]]
"""What a term is about: the columns of each of its variables. `age` and `I(age**2)` have the same subject."""


class Crude(NamedTuple):
    fitted: Fitted[Model]
    terms: frozenset[str]
    """Those that it was fitted for. An interaction's model also holds its parts."""


@dataclass(frozen=True, eq=False)
class Unadjusted:
    full: Fitted[Model]
    crude: tuple[Crude, ...]

    def __getstate__(self) -> dict[str, object]:
        """A frame is pickled without any rows of the data."""
        crude = tuple(Crude(_without_rows(fitted), terms) for fitted, terms in self.crude)
        return {"full": _without_rows(self.full), "crude": crude}

    def frame(self, level: float, exponentiate: bool, kind: type[Frame]) -> Frame:
        """Like the full fit's table of coefficients, without its intercepts and other parameters."""
        tables = [pd.DataFrame(coefficient_table(fitted, level, exponentiate)) for fitted, _ in self.crude]
        keys = [key for fitted, _ in self.crude for key in _parameter_keys(fitted)]
        is_shown = [term in terms for fitted, terms in self.crude for term in fitted.model.parameters.terms]
        places = {key: row for row, key in enumerate(_parameter_keys(self.full))}
        order = sorted(compress(range(len(keys)), is_shown), key=lambda row: places.get(keys[row], len(places)))
        frame = kind(pd.concat(tables, ignore_index=True).take(order).reset_index(drop=True))
        name = self.full.wording.estimate_name(exponentiate)
        frame.attrs = {
            "content": "coefficients",
            "title": f"Unadjusted: {name[0].lower()}{name[1:]} of each term alone",
            "keys": ["equation", "term"],
            "level": level,
            "variable_labels": labels_of(self.full),
            "null": float(exponentiate),
        }
        frame._unadjusted = self
        frame._returned = {keys[row]: value for row, value in zip(order, frame["estimate"].tolist(), strict=True)}
        return frame


class UnadjustedFrame(EstimateFrame):
    """It keeps its fits, so that a table can show it at the table's own level and scale."""

    _metadata = [*EstimateFrame._metadata, "_unadjusted", "_returned"]  # noqa: RUF012
    _unadjusted: Unadjusted | None = None
    _returned: dict[tuple[str | None, str], float] | None = None


def _parameter_keys(fitted: Fitted[Model]) -> Iterator[tuple[str | None, str]]:
    return zip(fitted.model.parameters.equations, fitted.model.parameters.names, strict=True)


def _without_rows(fitted: Fitted[Model]) -> Fitted[Model]:
    return fitted.with_completions([replace(each, sample=None) for each in fitted.completions])


def unadjusted_behind(frame: pd.DataFrame) -> Unadjusted | None:
    """The fits of a frame from `Fit.unadjusted`, which may have been filtered. None if its estimates were changed."""
    if not isinstance(frame, UnadjustedFrame) or frame._returned is None:
        return None
    if not {"equation", "term", "estimate"} <= set(frame.columns):
        return None
    returned = pd.Series([frame._returned.get(key) for key in coefficient_keys(frame)], frame.index, float)
    return frame._unadjusted if returned.equals(pd.Series(frame["estimate"])) else None


def coefficient_keys(frame: pd.DataFrame) -> list[tuple[str | None, str]]:
    pairs = zip(frame["equation"], frame["term"], strict=True)
    return [(None if pd.isna(equation) else equation, term) for equation, term in pairs]


def unadjusted(fitted: Fitted[Model], refit: Refit) -> Unadjusted:
    rows = [(each.model, each.gathered("unadjusted")) for each in fitted.completions]
    parameters, crude = fitted.model.parameters, []
    for sides, terms in _crude_sides(fitted.model):
        try:
            fits = [refit(model.with_sides(sides, gathered), gathered) for model, gathered in rows]
        except (ConvergenceError, DataError) as error:
            if terms.isdisjoint(compress(parameters.terms, ~parameters.aliased)):
                # It has no adjusted estimate either, as with a variable that sets were matched on.
                continue
            raise type(error)(f"The model of {listing(sorted(terms))} alone cannot be fitted. {error}") from error
        if any(each.estimate.limit is not None for each in fits):
            warn(f"Separation: the model of {listing(sorted(terms))} alone has infinite estimates.", SeparationWarning)
        # Only a penalised fit needs its rows again, for profile intervals.
        if not fitted.model.specification.penalty:
            fits = [replace(each, sample=None) for each in fits]
        crude.append(Crude(replace(fitted.with_completions(fits), notes=(), caveats=()), terms))
    if not crude:
        raise OptionError("The model has no predictors, so nothing in it is adjusted. Use `coef`.")
    return Unadjusted(fitted, tuple(crude))


def _crude_sides(model: Model) -> Iterator[tuple[list[RightSide], frozenset[str]]]:
    """The right sides of each crude model, with the names of the terms that it is for.

    A model holds the terms of one subject, in every equation that has them. That of an interaction holds its parts
    too, without which its coefficient would depend on where zero is.
    """
    schema, standing = model.schema, model.standing_variables

    def proper(term: Term) -> Term:
        return tuple(variable for variable in term if variable not in standing)

    def subject_of(term: Term) -> _Subject:
        return frozenset(frozenset(variable.columns) for variable in proper(term))

    names: dict[_Subject, set[str]] = {}
    for coded in schema.terms:
        if subject := subject_of(coded.variables):
            names.setdefault(subject, set()).add(term_name(proper(coded.variables)))
    for subject, own in names.items():
        sides = []
        for part in schema.parts:
            terms = tuple(coded.variables for coded in part.terms if subject_of(coded.variables) <= subject)
            sides.append(RightSide(terms, part.intercept or not terms or _loses_constant(model, part, terms)))
        yield sides, frozenset(own)


def _loses_constant(model: Model, part: Part, kept: tuple[Term, ...]) -> bool:
    """In `0 + a + b` the levels of `a` stand for the intercept, so `b` alone needs one to keep its reference."""
    return any(
        coded.variables not in kept and coded.name in model.schema.levels and not coded.choices[0].start
        for coded in part.terms
    )
