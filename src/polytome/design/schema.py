"""The schema: levels and transforms, learnt once over all rows, and the columns that they give each term."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from polytome.arrays import Ints
from polytome.chunks.base import Chunks
from polytome.chunks.quantiles import Weighted
from polytome.data.columns import Table
from polytome.design.sample import column_numbers
from polytome.design.specification import Specification
from polytome.errors import DataError, FormulaError, OptionError
from polytome.formula.evaluate import Evaluator, call_key, is_factor
from polytome.formula.expressions import LEARNT_FUNCTIONS, Expression, column_expression
from polytome.formula.levels import FoundLevels, find_label, find_levels, level_codes
from polytome.formula.parse import RightSide, Term, term_name
from polytome.formula.transforms import State, learn_transform

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class CodedTerm:
    """A term's run of features. Within it, the first variable changes fastest."""

    variables: Term
    choices: tuple[range, ...]
    """Per variable, the levels or numeric columns that get a feature. A reference level is left out."""
    start: int

    @property
    def name(self) -> str:
        return term_name(self.variables)

    @property
    def width(self) -> int:
        return prod(map(len, self.choices))

    @property
    def features(self) -> range:
        return range(self.start, self.start + self.width)


@dataclass(frozen=True)
class Part:
    """One right side, coded."""

    terms: tuple[CodedTerm, ...]
    intercept: bool

    @cached_property
    def features(self) -> Ints:
        first, last = (self.terms[0].start, self.terms[-1].features.stop) if self.terms else (0, 0)
        return np.concatenate([np.zeros(int(self.intercept), np.intp), np.arange(first, last)])


@dataclass(frozen=True)
class Schema:
    """Features are numbered as the user reads them: 0 is the constant, and then come the columns of each part."""

    sides: tuple[RightSide, ...]
    levels: Mapping[str, tuple[str, ...]]
    """By the name of each factor variable, the reference first."""
    widths: Mapping[str, int]
    """By the name of each numeric variable that has several columns."""
    states: Mapping[str, State]

    @cached_property
    def variables(self) -> dict[str, Expression]:
        return {variable.name: variable for side in self.sides for variable in side.variables}

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        parts: list[Part] = []
        start = 1
        for side in self.sides:
            terms = []
            for term, choices in zip(side.terms, self._choices(side), strict=True):
                terms.append(CodedTerm(term, choices, start))
                start += terms[-1].width
            parts.append(Part(tuple(terms), side.intercept))
        return tuple(parts)

    @cached_property
    def terms(self) -> list[CodedTerm]:
        return [term for part in self.parts for term in part.terms]

    @property
    def size(self) -> int:
        return 1 + sum(term.width for term in self.terms)

    @cached_property
    def names(self) -> list[str]:
        """Each feature's name."""
        names = [INTERCEPT]
        for term in self.terms:
            pieces = [self._column_names(*pair) for pair in zip(term.variables, term.choices, strict=True)]
            names += [":".join(reversed(combination)) for combination in product(*reversed(pieces))]
        return names

    @cached_property
    def term_names(self) -> list[str]:
        """The term that each feature belongs to."""
        return [INTERCEPT, *(name for term in self.terms for name in [term.name] * term.width)]

    def codes(self, name: str, table: Table) -> Ints:
        """Each row's level of a factor variable. A column named after a condition stands in for it."""
        variable = self.variables[name]
        if variable.column is None and name in table.columns:
            variable = column_expression(name)
        column = Evaluator(table, self.states).factor(variable)
        return level_codes(variable.factor_column or name, column, self.levels[name], table)

    def _column_names(self, variable: Expression, choices: range) -> list[str]:
        name = variable.name
        if name in self.levels:
            return [f"{name}[{self.levels[name][level]}]" for level in choices]
        return [f"{name}[{column + 1}]" for column in choices] if name in self.widths else [name]

    def _choices(self, side: RightSide) -> list[tuple[range, ...]]:
        """A factor loses its reference level where earlier terms already span the rest of its term, as in R."""
        spanned: set[frozenset[Expression]] = {frozenset()} if side.intercept else set()
        choices = {}
        for term in sorted(side.terms, key=len):
            whole = frozenset(term)
            choices[term] = tuple(
                range(whole - {variable} in spanned, len(self.levels[variable.name]))
                if variable.name in self.levels
                else range(self.widths.get(variable.name, 1))
                for variable in term
            )
            spanned.add(whole)
            spanned.update(whole - {variable} for variable in term if variable.name in self.levels)
        return [choices[term] for term in side.terms]


def learn_schema(
    sides: Sequence[RightSide], tables: Chunks[Table], spec: Specification, others: Sequence[Expression] = ()
) -> Schema:
    """`tables` hold the rows used. `others`, such as the outcome, may have transforms and `levels` too."""
    variables = list(dict.fromkeys(variable for side in sides for variable in side.variables))
    states = learn_states([*variables, *others], tables, spec)

    def survey(table: Table) -> dict[str, FoundLevels | int]:
        found: dict[str, FoundLevels | int] = {}
        first = table.take(slice(1))
        for variable in variables if table.rows else ():
            if is_factor(variable, first):
                found[variable.name] = find_levels(variable.name, Evaluator(table, states).factor(variable))
            elif variable.column is None:
                shape = Evaluator(first, states).numbers(variable).value.shape
                found[variable.name] = shape[0] if len(shape) == 2 else 0
            else:
                found[variable.name] = 0
        return found

    found = tables.reduce(survey, _merge)
    unused = {(option, key) for option in ("levels", "reference") for key in getattr(spec, option)}
    levels = {}
    for variable in variables:
        if isinstance(seen := found[variable.name], FoundLevels):
            keys = (variable.name, variable.factor_column or variable.name)
            order = seen.in_order(variable.name, next((spec.levels[k] for k in keys if k in spec.levels), None))
            if (wanted := next((spec.reference[k] for k in keys if k in spec.reference), None)) is not None:
                first = find_label(wanted, order, f"For {variable.name!r}, the reference", seen.numbers)
                order = (first, *(label for label in order if label != first))
            levels[variable.name] = order
            unused = {pair for pair in unused if pair[1] not in keys}
    elsewhere = {spec.cluster, spec.strata, *(name for other in others for name in (other.name, *other.columns))}
    for option, key in sorted(unused - {("levels", name) for name in elsewhere}):
        advice = f"Write C({key}) to make it one." if key in found else "Add it to the formula, or leave the entry out."
        advice = "For the outcome, use `base` or `event`." if key in elsewhere else advice
        raise OptionError(f"`{option}` names {key!r}, which is not a factor among the predictors. {advice}")
    widths = {name: width for name, width in found.items() if isinstance(width, int) and width}
    return Schema(tuple(sides), levels, widths, states)


def _merge(left: dict[str, FoundLevels | int], right: dict[str, FoundLevels | int]) -> dict[str, FoundLevels | int]:
    merged = {**left, **right}
    for name in left.keys() & right.keys():
        mine, theirs = left[name], right[name]
        if isinstance(mine, FoundLevels) and isinstance(theirs, FoundLevels):
            merged[name] = mine + theirs
        elif mine != theirs:
            raise DataError(f"{name!r} holds numbers in some rows and labels in others. Give it one type throughout.")
    return merged


def learn_states(variables: Sequence[Expression], tables: Chunks[Table], spec: Specification) -> dict[str, State]:
    states: dict[str, State] = {}
    frequencies = spec.weighting.frequency_column
    for variable in variables:
        for call in variable.calls(LEARNT_FUNCTIONS):
            if not call.args:
                raise FormulaError(f"{variable.name} needs a column as its first argument.")

            def argument(table: Table, variable: Expression = variable, node: ast.expr = call.args[0]) -> Weighted:
                values = Evaluator(table, states).numbers(variable, node).value
                if np.ndim(values) != 1:
                    raise FormulaError(f"In {variable.name}, each transform takes a single column.")
                return Weighted(values, column_numbers(table, frequencies) if frequencies else np.ones(table.rows))

            if call_key(call) not in states:
                states[call_key(call)] = learn_transform(call, tables.view(argument))
    return states
