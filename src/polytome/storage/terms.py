"""A model file's account of the columns: variables, terms, levels, transforms and the internal basis."""

import ast
import copy
from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Literal, get_args

import numpy as np

from polytome.data.coding import Coding, Codings
from polytome.data.columns import Kind
from polytome.design.encoding import Basis, Design, Refinement, most_shared_cells
from polytome.design.relations import blended
from polytome.design.schema import Schema
from polytome.formula.evaluate import call_key
from polytome.formula.expressions import LEARNT_FUNCTIONS, Expression, column_expression, parse_expression
from polytome.formula.parse import RightSide
from polytome.formula.transforms import State
from polytome.models.gather import check_parameter_count
from polytome.storage.facts import Entry, Facts, packed

_MOST_CELLS = 1 << 24


def variable_facts(variable: Expression, states: Mapping[str, State]) -> Facts:
    """A column, or an expression with what its transforms learnt, inner ones first."""
    if variable.column is not None:
        return {"name": variable.name, "column": variable.column}
    tree = copy.deepcopy(variable.tree)
    functions = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node not in functions:
            node.id = f"`{node.id}`"
    learnt = [_state_facts(states[call_key(call)]) for call in variable.calls(LEARNT_FUNCTIONS)]
    return {"name": variable.name, "expression": ast.unparse(tree), "transforms": learnt}


def read_variable(facts: Entry, states: dict[str, State]) -> Expression:
    """It adds to `states`. An expression passes the same allow-list as a formula."""
    name = facts["name"].text()
    if "column" in facts:
        return replace(column_expression(facts["column"].text()), name=name)
    variable = replace(parse_expression(facts["expression"].text()), name=name)
    for call, state in zip(variable.calls(LEARNT_FUNCTIONS), facts["transforms"], strict=True):
        states[call_key(call)] = _read_state(state)
    return variable


def _state_facts(state: State) -> Facts:
    if "mean" in state:
        return {"mean": state["mean"], "spread": state["spread"]}
    if "norms" in state:
        return {"centres": state["centres"], "norms": state["norms"]}
    tails = state.get("linear_tails", 0)
    return {"knots": state["knots"], "degree": state["degree"], "mixing": state["mixing"], "linear_tails": tails}


def _read_state(facts: Entry) -> State:
    if "mean" in facts:
        return State(mean=facts["mean"].number(), spread=facts["spread"].number())
    if "norms" in facts:
        return State(centres=list(facts["centres"].numbers()), norms=list(facts["norms"].numbers()))
    return State(
        knots=list(facts["knots"].numbers()),
        degree=facts["degree"].whole(),
        mixing=[list(row.numbers()) for row in facts["mixing"]],
        linear_tails=facts.get("linear_tails", 0).whole(),
    )


def codings_facts(codings: Codings) -> Facts | None:
    """None for a model that came from a version-1 file."""

    def listed(by_column: Mapping[str, Coding]) -> list[Facts]:
        return [
            {
                "column": name,
                "kind": coding.kind,
                "labels": coding.labels,
                "codes": [coding.numbers[label] for label in coding.labels] if coding.numbers else [],
                "verbatim": coding.verbatim,
                "partial": coding.partial,
            }
            for name, coding in by_column.items()
        ]

    if codings.verbatim:
        return None
    return {"columns": listed(codings.columns), "before_recode": listed(codings.before_recode)}


def read_codings(facts: Entry) -> Codings:
    kinds: dict[str, Kind | Literal["quantity"]] = {kind: kind for kind in get_args(Kind)}
    kinds["quantity"] = "quantity"

    def read(entry: Entry) -> Coding:
        labels, codes = entry["labels"].texts(), entry["codes"].numbers()
        numbers = dict(zip(labels, map(float, codes), strict=bool(codes)))
        return Coding(labels, kinds[entry["kind"].text()], numbers, entry["verbatim"].flag(), entry["partial"].flag())

    if facts.value is None:
        return Codings(verbatim=True)
    return Codings(
        {entry["column"].text(): read(entry) for entry in facts["columns"]},
        {entry["column"].text(): read(entry) for entry in facts["before_recode"]},
    )


def design_facts(design: Design) -> Facts:
    schema, basis = design.schema, design.basis
    return {
        "variables": [
            {
                **variable_facts(variable, schema.states),
                "levels": schema.levels.get(name),
                "width": schema.widths.get(name),
            }
            for name, variable in schema.variables.items()
        ],
        "codings": codings_facts(schema.codings),
        "sides": [
            {"intercept": side.intercept, "terms": [[variable.name for variable in term] for term in side.terms]}
            for side in schema.sides
        ],
        "basis": {
            "centres": packed(basis.centres),
            "scales": packed(basis.scales),
            "refinements": [
                {"features": step.features.tolist(), "weights": packed(step.weights)} for step in basis.refinements
            ],
            "aliased": [{"feature": feature, "depends_on": others} for feature, others in basis.aliased.items()],
            "empty_cells": None if basis.empty_cells is None else packed(blended(basis.empty_cells)),
            "within_groups": None if basis.within_groups is None else packed(blended(basis.within_groups)),
            "nested": None if basis.nested is None else packed(blended(basis.nested)),
            "coded": basis.coded,
        },
    }


def read_design(facts: Entry, states: dict[str, State], rows: int) -> Design:
    """It adds to `states`. `rows` is the number fitted."""
    variables = {entry["name"].text(): read_variable(entry, states) for entry in facts["variables"]}
    entries = {entry["name"].text(): entry for entry in facts["variables"]}
    sides = []
    for side in facts["sides"]:
        terms = tuple(tuple(variables[name] for name in term.texts()) for term in side["terms"])
        sides.append(RightSide(terms, side["intercept"].flag()))
    levels = {name: entry["levels"].texts() for name, entry in entries.items() if entry["levels"].value is not None}
    widths = {name: entry["width"].whole() for name, entry in entries.items() if entry["width"].value is not None}
    schema = Schema(tuple(sides), levels, widths, states, read_codings(facts["codings"]))
    # Sizes are checked by arithmetic, before anything of those sizes is made.
    check_parameter_count(schema, schema.size - 1)
    if sum(prod(choices.stop for choices in term.choices) for term in schema.terms) > _MOST_CELLS:
        raise ValueError("its interactions have too many cells")
    return Design(schema, _read_basis(facts["basis"], schema.size, most_shared_cells(schema, rows)))


def _read_basis(facts: Entry, size: int, most_cells: int) -> Basis:
    refinements = []
    for step in facts["refinements"]:
        features = np.array(step["features"].wholes(), np.intp)
        refinements.append(Refinement(features, step["weights"].array(len(features), size)))
    return Basis(
        coded=facts["coded"].wholes(),
        most_cells=most_cells,
        centres=facts["centres"].array(size),
        scales=facts["scales"].array(size),
        refinements=tuple(refinements),
        aliased={entry["feature"].whole(): entry["depends_on"].wholes() for entry in facts["aliased"]},
        empty_cells=facts["empty_cells"].optional(lambda cells: cells.array(None, size)),
        nested=facts.get("nested").optional(lambda cells: cells.array(None, size)),
        within_groups=facts.get("within_groups").optional(lambda cells: cells.array(None, size)),
    )
