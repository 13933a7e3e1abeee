"""Which columns have no coefficient, and why."""

from collections.abc import Mapping

from polytome.design.schema import Schema

MOST_NAMED = 5
"""A note that names more columns or causes than this is no longer read."""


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
