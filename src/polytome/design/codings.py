"""Learning how the columns of a fit are coded, so that new data and a loaded model read them in the same way."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from polytome.chunks.base import Chunks
from polytome.data.coding import Coding, Codings
from polytome.data.columns import Categorical, DataTable
from polytome.data.numerals import is_long_whole_decimal, number_in, twin_spellings
from polytome.data.recode import Recode
from polytome.design.sample import UNMERGED_STRATUM
from polytome.formula.conditions import comparisons
from polytome.formula.expressions import Expression
from polytome.formula.levels import FoundLevels, find_levels

_MOST_LABELS = 100
"""A compared column with more labels, or with one for every few rows, may identify people."""
_FEWEST_ROWS_PER_LABEL = 2


def learn_codings(
    variables: Sequence[Expression], tables: Chunks[DataTable], levels: Mapping[str, FoundLevels], recode: Recode
) -> Codings:
    """`tables` hold the rows used, and `levels` what the factors among the variables were found to have."""
    factors = {variable.column or variable.factor_column: levels.get(variable.name) for variable in variables}
    compared: dict[str, list[object]] = {}
    for variable in variables:
        for comparison in comparisons(variable):
            compared.setdefault(comparison.column, []).append(comparison.value)
    computed = {
        name for variable in variables if not (variable.column or variable.factor_column) for name in variable.columns
    }
    names = dict.fromkeys(name for variable in variables for name in variable.columns)
    as_categories = {*compared, *(name for name, found in factors.items() if found)}

    def of_chunk(table: DataTable) -> dict[str, Coding]:
        codings = {}
        for name in names:
            column = table.example(name)
            # A plain quantity has nothing to remember, unless new data might give it as labels.
            if isinstance(column, Categorical) or column.value_labels or name in as_categories:
                codings[name] = Coding.of(column)
        return codings

    columns = {}
    for name, coding in tables.reduce(of_chunk, _joined).items():
        named = _labels_near(coding, compared.get(name, ()))
        is_scale = name in computed and (coding.kind == "ordered" or _has_value_labels(coding))
        if is_scale or coding.kind in ("quantity", "boolean"):
            columns[name] = coding
        elif found := factors.get(name):
            columns[name] = coding.only([*found.present, *named])
        else:
            columns[name] = _without_identifiers(name, coding, named, tables)
    # Groups are not among the variables. That they were text is enough to keep 1.10 from being read as 1.1.
    for name, labels in tables.reduce(lambda table: _dotted_labels(table, names), _united).items():
        if twin_spellings(labels) or any(map(is_long_whole_decimal, labels)):
            columns[name] = Coding((), partial=True)
    before = tables.reduce(_before_recode, _joined) if recode else {}
    needed = {name: _coding_for_recode(before[name], recode.get(name, {})) for name in names if name in before}
    return Codings(columns, needed)


def _dotted_labels(table: DataTable, variables: Collection[str]) -> dict[str, set[str]]:
    """The labels with a dot, as they were read, in each column of text that is no variable."""
    dotted = {}
    for name in dict.fromkeys([*table.columns, *table.before_recode]):
        if name in variables or name == UNMERGED_STRATUM:
            continue
        column = table.before_recode[name] if name in table.before_recode else table.example(name)
        if isinstance(column, Categorical) and column.numbers is None and column.kind != "ordered":
            dotted[name] = {label for label in column.labels if "." in label}
    return dotted


def _united(left: Mapping[str, set[str]], right: Mapping[str, set[str]]) -> dict[str, set[str]]:
    return {name: left.get(name, set()) | right.get(name, set()) for name in {**left, **right}}


def _before_recode(table: DataTable) -> dict[str, Coding]:
    return {name: Coding.of(column) for name, column in table.before_recode.items()}


def _joined(left: Mapping[str, Coding], right: Mapping[str, Coding]) -> dict[str, Coding]:
    """Those of two chunks, which share their labels unless there are very many."""
    joined = {**right, **left}
    for name in left.keys() & right.keys():
        if left[name].labels != right[name].labels:
            joined[name] = replace(left[name], labels=tuple(dict.fromkeys(left[name].labels + right[name].labels)))
    return joined


def _has_value_labels(coding: Coding) -> bool:
    """Whether the labels come from a codebook. Those that only spell their numbers may be identifiers."""
    return any(number_in(label) != code for label, code in coding.numbers.items())


def _labels_near(coding: Coding, values: Iterable[object]) -> list[str]:
    return [label for value in values for label in coding.near(value)]


def _without_identifiers(name: str, coding: Coding, named: list[str], tables: Chunks[DataTable]) -> Coding:
    """The labels of the rows used or, if these may be identifiers, only those that the formula names."""

    def present(table: DataTable) -> tuple[FoundLevels, int]:
        column = table[name]
        assert isinstance(column, Categorical)
        return find_levels(name, column, most=len(column.labels)), table.rows

    found, rows = tables.reduce(present)
    if _has_value_labels(coding) or len(found.present) <= min(_MOST_LABELS, rows / _FEWEST_ROWS_PER_LABEL):
        return coding.only([*found.present, *named])
    return replace(coding.only(named), partial=True)


def _coding_for_recode(coding: Coding, changes: Mapping[object, object]) -> Coding:
    """The labels that decide what the old and new values mean. An order or codes are of use only whole."""
    if coding.kind in ("ordered", "boolean") or (_has_value_labels(coding) and coding.kind != "quantity"):
        return coding
    return replace(coding.only(_labels_near(coding, [*changes, *changes.values()])), partial=True)
