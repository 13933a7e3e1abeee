"""From one row per choice to one row per alternative."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from polytome.arrays import Array, Bools, Ints
from polytome.data.columns import Categorical, Column, DataTable, label_of
from polytome.data.names import resolve_name
from polytome.data.text_columns import text_at
from polytome.design.sample import column_numbers, refuse_rows
from polytome.design.specification import label_list
from polytome.errors import DataError, OptionError, listing
from polytome.formula.evaluate import Evaluator
from polytome.formula.levels import find_label, find_levels
from polytome.models.choice.utility import alternative_variable
from polytome.readers.frames import open_source

Columns = str | Mapping[str, str | float] | Mapping[int, str | float]
"""A pattern such as "cost_{}", or a column or a number for each alternative."""


def wide_to_long(
    data: object,
    *,
    choice: str | None = None,
    attributes: Mapping[str, Columns] | Sequence[str] = (),
    available: Columns | None = None,
    alternatives: Sequence[object] | None = None,
    group: str = "set",
    alternative: str = "alternative",
    chosen: str = "chosen",
) -> pd.DataFrame:
    """A row for each available alternative of each row of `data`."""
    source = open_source(data)
    table = source.load(source.names)
    if not isinstance(attributes, Mapping):
        attributes = {name: f"{name}_{{}}" for name in label_list("attributes", attributes)}
    picks, labels = _choices(table, choice and resolve_name(choice, source.names), alternatives)
    sources = {name: _columns(name, given, labels, table) for name, given in attributes.items()}
    flags = [1.0] * len(labels) if available is None else _columns("available", available, labels, table, 1.0)
    offered = np.column_stack([_offered(table, flag) for flag in flags])
    if picks is not None and (wrong := (picks >= 0) & ~offered[np.arange(table.rows), picks]).any():
        row = int(wrong.argmax())
        raise DataError(f"Row {row + 1:,} chose {labels[picks[row]]!r}, which it marks as unavailable. Correct one.")

    spent = {name for names in [*sources.values(), flags] for name in names}
    rest = [name for name in source.names if name not in spent]
    added = [alternative, *([chosen] if choice else []), *sources]
    if clash := [name for name in added if name in [*rest, group] or added.count(name) > 1]:
        raise OptionError(
            f"The long data would have two columns called {clash[0]!r}. Give the new one another name, with "
            "`alternative`, `chosen` or the keys of `attributes`."
        )
    if group in rest and (twice := _series(table[group]).duplicated().to_numpy()).any():
        raise DataError(
            f"{group!r} repeats in row {int(twice.argmax()) + 1:,}, so it cannot name the choice sets. Give `group` a "
            "new name, and they will be numbered."
        )
    rows, places = np.nonzero(offered)
    long: dict[str, Array | ExtensionArray] = {
        group: rows + 1,
        alternative: pd.Categorical.from_codes(places, labels),
    }
    if picks is not None:
        long[chosen] = picks[rows] == places
        if (picks < 0).any():
            long[chosen] = pd.arrays.BooleanArray(long[chosen], picks[rows] < 0)
    for name, columns in sources.items():
        parts = [_series(table[c]) if isinstance(c, str) else pd.Series(np.full(table.rows, c)) for c in columns]
        long[name] = pd.concat(parts).array.take(places * table.rows + rows)
    originals = data.set_axis(source.names, axis=1) if isinstance(data, pd.DataFrame) else None
    for name in rest:
        long[name] = (_series(table[name]) if originals is None else originals[name]).array.take(rows)
    frame = pd.DataFrame(long)
    frame.attrs = {} if originals is None else originals.attrs
    return frame


def _choices(
    table: DataTable, choice: str | None, alternatives: Sequence[object] | None
) -> tuple[Ints | None, list[str]]:
    """Each row's choice as a position among the alternatives, with -1 for none, and the alternatives."""
    listed = None if alternatives is None else label_list("alternatives", alternatives)
    if choice is None:
        if not listed:
            raise OptionError("wide_to_long needs `choice`, the column that names the choice, or `alternatives`.")
        return None, listed
    column = Evaluator(table, {}).factor(alternative_variable(choice))
    found = find_levels(choice, column.take(column.codes >= 0))
    ordered = found.in_order(choice, listed, "alternatives")
    if not (labels := listed or list(ordered)):
        raise DataError(f"{choice!r} has no values. Give `alternatives`.")
    places = {label: index for index, label in enumerate(labels)}
    return np.array([*(places.get(label, -1) for label in column.labels), -1])[column.codes], labels


def _columns(
    name: str, given: Columns, labels: list[str], table: DataTable, default: float | None = None
) -> list[str | float]:
    """A column or a number for each alternative."""
    if isinstance(given, str) and "{}" in given:
        before, _, after = given.partition("{}")
        named = {
            c[len(before) : len(c) - len(after)]: c for c in table.columns if c.startswith(before) and c.endswith(after)
        }
        given = {label: named[label] for label in labels if label in named}
        if not given:
            raise OptionError(f"For {name!r}, no column is called {listing(before + x + after for x in labels)}.")
    if not isinstance(given, Mapping):
        raise OptionError(f"{name!r} needs a pattern such as '{name}_{{}}', or a dict by alternative.")
    found = {find_label(key, labels, f"For {name!r}, the alternative"): value for key, value in given.items()}
    if default is None and (lacking := [label for label in labels if label not in found]):
        raise OptionError(
            f"{name!r} has no column for {listing(lacking)}. Give a dict with a column or a number for each "
            f"alternative, such as {{{label_of(lacking[0])!r}: 0, ...}}."
        )
    values = [found[label] if default is None else found.get(label, default) for label in labels]
    return [resolve_name(value, list(table.columns)) if isinstance(value, str) else value for value in values]


def _offered(table: DataTable, flag: str | float) -> Bools:
    if not isinstance(flag, str):
        return np.full(table.rows, bool(flag))
    values = column_numbers(table, flag)
    refuse_rows(table, flag, (values != 0) & (values != 1), "Availability is 1 or 0, or true or false.")
    return values == 1


def _series(column: Column) -> pd.Series:
    if not isinstance(column, Categorical):
        return pd.Series(column.values)
    if column.kind == "boolean":
        return pd.Series(pd.arrays.BooleanArray(column.codes == 1, column.codes < 0))
    if column.kind == "text":
        return pd.Series(text_at(column.codes, column.labels))
    return pd.Series(pd.Categorical.from_codes(column.codes, column.labels, column.kind == "ordered"))
