"""The schema: levels and transforms, learnt once over all rows, and the columns that they give each term."""

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from polytome.arrays import Ints
from polytome.chunks.base import Chunks
from polytome.chunks.quantiles import Weighted
from polytome.data.coding import Codings
from polytome.data.columns import DataTable
from polytome.design.codings import learn_codings
from polytome.design.numbering import INTERCEPT, CodedTerm, Numbering, Part, numbering_of
from polytome.design.sample import column_numbers
from polytome.design.specification import Specification
from polytome.errors import DataError, FormulaError, OptionError
from polytome.formula.evaluate import Evaluator, call_key, is_factor
from polytome.formula.expressions import LEARNT_FUNCTIONS, Expression, column_expression
from polytome.formula.levels import FoundLevels, find_label, level_codes
from polytome.formula.parse import RightSide
from polytome.formula.transforms import State, learn_transform


@dataclass(frozen=True)
class Schema:
    sides: tuple[RightSide, ...]
    levels: Mapping[str, tuple[str, ...]]
    """By the name of each factor variable, the reference first."""
    widths: Mapping[str, int]
    """By the name of each numeric variable that has several columns."""
    states: Mapping[str, State]
    codings: Codings = field(default_factory=Codings)

    @cached_property
    def variables(self) -> dict[str, Expression]:
        return {variable.name: variable for side in self.sides for variable in side.variables}

    @cached_property
    def numbering(self) -> Numbering:
        counts = tuple([(name, len(levels)) for name, levels in self.levels.items()])
        return numbering_of(self.sides, counts, tuple(self.widths.items()))

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.numbering.parts

    @property
    def terms(self) -> tuple[CodedTerm, ...]:
        return self.numbering.terms

    @property
    def size(self) -> int:
        return self.numbering.size

    @cached_property
    def names(self) -> list[str]:
        """Each feature's name."""
        names = [INTERCEPT]
        for term in self.terms:
            own, *others = map(self._column_names, term.variables, term.choices)
            for further in others:
                own = [f"{name}:{other}" for other in further for name in own]
            names += own
        return names

    @property
    def term_names(self) -> tuple[str, ...]:
        return self.numbering.term_names

    def with_sides(self, sides: Sequence[RightSide]) -> "Schema":
        """For right sides that have some of these variables."""
        names = {variable.name for side in sides for variable in side.variables}
        levels = {name: own for name, own in self.levels.items() if name in names}
        widths = {name: own for name, own in self.widths.items() if name in names}
        return replace(self, sides=tuple(sides), levels=levels, widths=widths)

    def codes(self, name: str, table: DataTable) -> Ints:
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


_Shapes = dict[str, FoundLevels | int]
"""By variable: a factor's levels, the number of columns of a basis, or 0 for a single column of numbers."""


def learn_schema(
    sides: Sequence[RightSide], tables: Chunks[DataTable], spec: Specification, others: Sequence[Expression] = ()
) -> Schema:
    """`tables` hold the rows used. `others`, such as the outcome, may have transforms and `levels` too."""
    variables = list(dict.fromkeys(variable for side in sides for variable in side.variables))
    _refuse_namesakes(variables)
    states = learn_states([*variables, *others], tables, spec)
    shapes = tables.reduce(lambda table: _shapes(variables, table, states), _merge)
    found = {name: shape for name, shape in shapes.items() if isinstance(shape, FoundLevels)}
    widths = {name: shape for name, shape in shapes.items() if isinstance(shape, int) and shape}
    factors = [variable for variable in variables if variable.name in found]
    levels = {factor.name: _ordered_levels(factor, found[factor.name], spec) for factor in factors}
    _refuse_unused_options(spec, factors, shapes, others)
    codings = learn_codings([*others, *variables], tables, found, spec.recode)
    return Schema(tuple(sides), levels, widths, states, codings)


def _refuse_namesakes(variables: Sequence[Expression]) -> None:
    """Variables are known by their names, and a column may be called `log(x)`. None of these repeats."""
    by_name: dict[str, Expression] = {}
    for variable in variables:
        if by_name.setdefault(variable.name, variable) is not variable:
            raise FormulaError(f"{variable.name!r} is both a column and an expression. Rename the column.")


def _shapes(variables: Sequence[Expression], table: DataTable, states: Mapping[str, State]) -> _Shapes:
    if not table.rows:
        return {}
    shapes: _Shapes = {}
    for variable in variables:
        if is_factor(variable, table):
            shapes[variable.name] = Evaluator(table, states).levels(variable)
        elif variable.column is None:
            values = Evaluator(table.take(slice(1)), states).numbers(variable).value
            shapes[variable.name] = len(values) if values.ndim == 2 else 0
        else:
            shapes[variable.name] = 0
    return shapes


def _merge(left: _Shapes, right: _Shapes) -> _Shapes:
    merged = {**left, **right}
    for name in left.keys() & right.keys():
        mine, theirs = left[name], right[name]
        if isinstance(mine, FoundLevels) and isinstance(theirs, FoundLevels):
            merged[name] = mine + theirs
        elif mine != theirs:
            raise DataError(f"{name!r} holds numbers in some rows and labels in others. Give it one type throughout.")
    return merged


def _option_keys(factor: Expression) -> tuple[str, str]:
    """What `levels` and `reference` may call a factor: C(x), or x."""
    return factor.name, factor.factor_column or factor.name


def _ordered_levels(factor: Expression, found: FoundLevels, spec: Specification) -> tuple[str, ...]:
    """The levels in order, the reference first."""
    keys = _option_keys(factor)
    listed = next((spec.levels[key] for key in keys if key in spec.levels), None)
    wanted = next((spec.reference[key] for key in keys if key in spec.reference), None)
    order = found.in_order(keys[1], listed)
    if wanted is None:
        return order
    reference = find_label(wanted, order, f"For {keys[1]!r}, the reference", found.codes)
    return (reference, *(label for label in order if label != reference))


def _refuse_unused_options(
    spec: Specification, factors: Sequence[Expression], predictors: Collection[str], others: Sequence[Expression]
) -> None:
    used = {key for factor in factors for key in _option_keys(factor)}
    elsewhere = {spec.cluster, spec.strata, *(name for other in others for name in (other.name, *other.columns))}
    unused = [("levels", key) for key in spec.levels if key not in used and key not in elsewhere]
    unused += [("reference", key) for key in spec.reference if key not in used]
    if not unused:
        return
    option, key = min(unused)
    if key in elsewhere:
        advice = "For the outcome, use `base` or `event`."
    elif key in predictors:
        advice = f"Write C({key}) to make it one."
    else:
        advice = "Add it to the formula, or leave the entry out."
    raise OptionError(f"`{option}` names {key!r}, which is not a factor among the predictors. {advice}", option)


def learn_states(
    variables: Sequence[Expression], tables: Chunks[DataTable], spec: Specification, copies: int = 1
) -> dict[str, State]:
    """The tables hold each person `copies` times, as imputed data sets do."""
    states: dict[str, State] = {}
    frequencies = spec.weighting.frequency_column
    for variable in variables:
        for call in variable.calls(LEARNT_FUNCTIONS):
            if not call.args:
                raise FormulaError(f"{variable.name} needs a column as its first argument.")

            def argument(table: DataTable, variable: Expression = variable, node: ast.expr = call.args[0]) -> Weighted:
                values = Evaluator(table, states).numbers(variable, node).value
                if np.ndim(values) != 1:
                    raise FormulaError(f"In {variable.name}, each transform takes a single column.")
                counts = column_numbers(table, frequencies) if frequencies else np.ones(table.rows)
                return Weighted(values, counts / copies)

            if call_key(call) not in states:
                states[call_key(call)] = learn_transform(call, tables.view(argument))
    return states
