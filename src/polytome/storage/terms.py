"""A model file's account of the columns: variables, terms, levels, transforms and the internal basis."""

import ast
import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from polytome.data.coding import Coding, Codings
from polytome.design.encoding import Basis, Design, Refinement
from polytome.design.schema import Schema
from polytome.formula.evaluate import call_key
from polytome.formula.expressions import LEARNT_FUNCTIONS, Expression, column_expression, parse_expression
from polytome.formula.parse import RightSide
from polytome.models.gather import check_parameter_count
from polytome.storage.file import packed, unpacked

Facts = Mapping[str, Any]

_MOST_CELLS = 1 << 24
_MOST_SHARED_CELLS = 1 << 16


def variable_facts(variable: Expression, states: Facts) -> Facts:
    """A column, or an expression with what its transforms learnt, inner ones first."""
    if variable.column is not None:
        return {"name": variable.name, "column": variable.column}
    tree = copy.deepcopy(variable.tree)
    functions = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node not in functions:
            node.id = f"`{node.id}`"
    learnt = [states[call_key(call)] for call in variable.calls(LEARNT_FUNCTIONS)]
    return {"name": variable.name, "expression": ast.unparse(tree), "transforms": learnt}


def read_variable(facts: Facts, states: dict[str, Any]) -> Expression:
    """It adds to `states`. An expression passes the same allow-list as a formula."""
    if "column" in facts:
        return replace(column_expression(text(facts["column"])), name=text(facts["name"]))
    variable = replace(parse_expression(facts["expression"]), name=text(facts["name"]))
    states.update(zip(map(call_key, variable.calls(LEARNT_FUNCTIONS)), facts["transforms"], strict=True))
    return variable


def text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("a name is not text")
    return value


def texts(values: Sequence[object]) -> tuple[str, ...]:
    return tuple(map(text, values))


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


def read_codings(facts: Facts | None) -> Codings:
    def read(entry: Facts) -> Coding:
        labels = texts(entry["labels"])
        numbers = dict(zip(labels, map(float, entry["codes"]), strict=bool(entry["codes"])))
        return Coding(labels, entry["kind"], numbers, bool(entry["verbatim"]), bool(entry["partial"]))

    if facts is None:
        return Codings(verbatim=True)
    return Codings(
        {text(entry["column"]): read(entry) for entry in facts["columns"]},
        {text(entry["column"]): read(entry) for entry in facts["before_recode"]},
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
            "refinements": [{"features": step.features, "weights": packed(step.weights)} for step in basis.refinements],
            "aliased": [{"feature": feature, "depends_on": others} for feature, others in basis.aliased.items()],
            "empty_cells": None if basis.empty_cells is None else packed(basis.empty_cells),
            "coded": basis.coded,
            "most_cells": basis.most_cells,
        },
    }


def read_design(facts: Facts, states: dict[str, Any]) -> Design:
    entries = facts["variables"]
    variables = {entry["name"]: read_variable(entry, states) for entry in entries}
    sides = tuple(
        RightSide(tuple(tuple(variables[name] for name in term) for term in side["terms"]), bool(side["intercept"]))
        for side in facts["sides"]
    )
    levels = {entry["name"]: texts(entry["levels"]) for entry in entries if entry["levels"] is not None}
    widths = {entry["name"]: int(entry["width"]) for entry in entries if entry["width"] is not None}
    schema = Schema(sides, levels, widths, states, read_codings(facts.get("codings")))
    # Sizes are checked by arithmetic, before anything of those sizes is made.
    check_parameter_count(schema, schema.size - 1)
    if sum(prod(choices.stop for choices in term.choices) for term in schema.terms) > _MOST_CELLS:
        raise ValueError("its interactions have too many cells")
    size, basis = schema.size, facts["basis"]
    refinements = tuple(
        Refinement(np.array(step["features"], np.intp), unpacked(step["weights"], len(step["features"]), size))
        for step in basis["refinements"]
    )
    return Design(
        schema,
        Basis(
            coded=tuple(map(int, basis["coded"])),
            most_cells=min(int(basis["most_cells"]), _MOST_SHARED_CELLS),
            centres=unpacked(basis["centres"], size),
            scales=unpacked(basis["scales"], size),
            refinements=refinements,
            aliased={int(entry["feature"]): tuple(map(int, entry["depends_on"])) for entry in basis["aliased"]},
            empty_cells=basis["empty_cells"] and unpacked(basis["empty_cells"], None, size),
        ),
    )
