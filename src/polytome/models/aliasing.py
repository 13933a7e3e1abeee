"""Which columns have no coefficient, and why."""

from collections.abc import Mapping

from polytome.design.encoding import Design
from polytome.design.schema import Schema
from polytome.errors import listing

MOST_NAMED = 5
"""A note that names more columns or causes than this is no longer read."""


def aliasing_reasons(design: Design) -> dict[str, str]:
    """For each aliased column of independent rows, a clause that says why."""
    names = design.schema.names

    def reason(others: tuple[int, ...]) -> str:
        if not others:
            return "it is zero in every row used"
        if others == (0,):
            return "it is constant in the rows used"
        return f"it is a combination of {listing((names[other] for other in others), 6)}"

    return {names[feature]: reason(others) for feature, others in design.basis.aliased.items()}


def dropped_column_notes(schema: Schema, reasons: Mapping[str, str]) -> list[str]:
    """Notes on factors with one level, and on the aliased columns. `reasons` has a clause for each of these."""
    notes = [
        f"{name!r} is {levels[0]!r} in every row used, so it has no coefficient."
        for name, levels in schema.levels.items()
        if len(levels) == 1
    ]
    notes += [f"{name!r} is dropped (aliased): {reasons[name]}." for name in list(reasons)[:MOST_NAMED]]
    if len(reasons) > MOST_NAMED:
        notes.append(f"{len(reasons) - MOST_NAMED:,} more columns are dropped in the same way.")
    return notes
