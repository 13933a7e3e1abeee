"""Changing a table before it is fitted."""

from collections.abc import Hashable, Mapping, Sequence

import pandas as pd

from polytome.data.columns import Column, DataTable
from polytome.data.labels import NOTES, VALUE_LABELS, VARIABLE_LABELS, attribute
from polytome.data.names import resolve_name
from polytome.errors import OptionError
from polytome.formula import preparation
from polytome.formula.expressions import parse_expression
from polytome.options import models, preparing, reading
from polytome.options.declare import declared
from polytome.readers.fields import Field
from polytome.readers.frames import open_source
from polytome.readers.read import frame_of, whole_frame
from polytome.readers.source import Source
from polytome.report.labels import as_list


@declared
def prepare(
    data: reading.Data,
    *,
    rename: preparing.Renamed = None,
    recode: models.Recode = None,
    numbers: preparing.Numbers = None,
    categories: preparing.Categories = None,
    ranked: preparing.Ranked = None,
    new: preparing.NewColumns = None,
    subset: models.Subset = None,
) -> pd.DataFrame:
    """A changed copy of the data that keeps their labels and codes. The options apply in the order listed.

    For a part of a survey's population, give `subset` to the model instead, whose errors need the other rows too.

    Examples
    --------
    >>> data = pt.prepare(pt.datasets.anes96(), ranked="tv_news", new={"old": "age >= 65"})
    """
    editor = _Editor(data)
    for old, name in (rename or {}).items():
        editor.rename(old, name)
    for name, changes in (recode or {}).items():
        editor.replace(name, preparation.with_new_values(editor.source.load([name]), name, changes))
    for name in as_list(numbers):
        editor.replace(name, preparation.as_numbers(editor.source.load([name])[name], name))
    for given, is_ranked in ((categories, False), (ranked, True)):
        for name, levels in _levels_by_column(given).items():
            column = editor.source.load([name])[name]
            editor.replace(name, preparation.as_categories(column, name, levels, ranked=is_ranked))
    for name, text in (new or {}).items():
        editor.require_unused(name)
        expression = parse_expression(text)
        editor.put(name, preparation.computed(editor.table_for(expression.columns), expression))
    if not subset:
        return editor.frame
    condition = parse_expression(subset)
    return editor.frame[preparation.rows_where(editor.table_for(condition.columns), condition)]


def _levels_by_column(given: preparing.Categories) -> Mapping[str, Sequence[Hashable] | None]:
    return given if isinstance(given, Mapping) else dict.fromkeys(as_list(given))


class _Editor:
    """A frame that shares the columns that it does not change with the user's."""

    def __init__(self, data: object) -> None:
        self.frame = (data if isinstance(data, pd.DataFrame) else whole_frame(open_source(data))).copy(deep=False)

    @property
    def source(self) -> Source:
        return open_source(self.frame)

    def table_for(self, names: Sequence[str]) -> DataTable:
        return self.source.load(names)

    def require_unused(self, name: str) -> None:
        if not name.strip():
            raise OptionError("A new column needs a name.")
        if name in self.source.names:
            raise OptionError(f"There is already a column {name!r}. Choose another name.")

    def rename(self, old: str, name: str) -> None:
        self.require_unused(name)
        old = resolve_name(old, self.source.names)
        self.frame.columns = [name if each == old else each for each in self.source.names]
        for key in (VARIABLE_LABELS, VALUE_LABELS, NOTES):
            self._describe(key, name, attribute(self.frame.attrs, key, old))
            self._describe(key, old, None)

    def replace(self, name: str, column: Column) -> None:
        self.put(resolve_name(name, self.source.names), column)

    def put(self, name: str, column: Column) -> None:
        made = frame_of([name], [Field(column)], len(column))
        keys = dict(zip(self.source.names, self.frame.columns, strict=True))
        self.frame[keys.get(name, name)] = made[name].array
        self._describe(VALUE_LABELS, name, attribute(made.attrs, VALUE_LABELS, name))

    def _describe(self, key: str, name: str, entry: object) -> None:
        entries = self.frame.attrs.get(key)
        others = {each: entries[each] for each in entries if each != name} if isinstance(entries, Mapping) else {}
        if entry or entries:
            self.frame.attrs = {**self.frame.attrs, key: (others | {name: entry}) if entry else others}
