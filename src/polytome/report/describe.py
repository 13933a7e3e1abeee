"""A description of the data, before or beside a model."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytome.chunks.base import Chunks
from polytome.data.code_lists import plain_label
from polytome.data.columns import DataTable, label_of
from polytome.data.names import resolve_name
from polytome.errors import DataError, OptionError
from polytome.inference.descriptives import (
    FEW_VALUES,
    MOST_LEVELS,
    Tally,
    correlation_table,
    number_table,
    tally_columns,
)
from polytome.inference.intervals import tidy
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.readers.frames import Source
from polytome.readers.load import load_chunks
from polytome.report.tables.from_frame import frame_table
from polytome.report.tables.numbers import Precision, count_cell
from polytome.report.tables.table import Cell, Row, Table, labels

MOST_CORRELATED = 500
_SHOWN_LEVELS = 20
_SHOWN_PAIRS = 20
_IN_A_PAPER = ("mean", "sd", "min", "max")
_HEADINGS = {
    **{name: name.capitalize() for name in ("label", "type", "missing", "mean", "min", "median", "max", "count")},
    **{"sd": "SD", "q1": "Q1", "q3": "Q3", "skew_ratio": "Skew ratio", "share": "Share", "levels": "Levels"},
    "missing_share": "Share missing",
}


@dataclass(frozen=True, repr=False, eq=False)
class Description:
    """Tidy frames. Printing shows the commonest levels and the strongest correlations; the frames hold all."""

    rows: int
    columns: pd.DataFrame
    """`variable`, `label`, `type`, `n`, `missing`, `missing_share`, `levels`, `note`"""
    numbers: pd.DataFrame
    """`variable`, `n`, `mean`, `sd`, `min`, `q1`, `median`, `q3`, `max`, `skew_ratio`"""
    frequencies: pd.DataFrame
    """`variable`, `level`, `count`, `share`"""
    correlations: pd.DataFrame
    """`variable`, `versus`, `n`, `r`, `statistic`, `p_value`"""
    by_outcome: pd.DataFrame
    """`variable`, `level`, `outcome`, `count`, and the outcome's `share` of the level. Empty without an outcome."""
    outcome: str | None = None
    notes: tuple[str, ...] = ()

    def table(self) -> Table:
        """The descriptive statistics of a paper: a line for each number, and for each level of the other columns."""
        numbers = self.numbers.set_index("variable")
        levels = dict(list(self._common_levels().groupby("variable")))
        blank = [Cell()] * len(_IN_A_PAPER)
        rows = []
        for column in self.columns.fillna({"label": ""}).to_dict("records"):
            name, figures = column["variable"], blank
            if name in numbers.index:
                figures = [Precision(2).cell(numbers.loc[name, key]) for key in _IN_A_PAPER]
            counts = count_cell(column["n"]), count_cell(column["missing"])
            rows.append(Row((Cell(plain_label(name, column["label"])), *counts, Cell(), *figures)))
            if name in numbers.index or name not in levels:
                continue
            rows[-1] = replace(rows[-1], kind="factor")
            for level, count, share in levels[name][["level", "count", "share"]].to_numpy():
                cells = Cell(label_of(level)), count_cell(count), Cell(), Precision(1, False).cell(100 * share)
                rows.append(Row((*cells, *blank), indent=1))
        header = labels("Variable", "n", "Missing", "%", *(_HEADINGS[key] for key in _IN_A_PAPER))
        numeric = (False, *[True] * (len(header) - 1))
        return Table((Row(header),), tuple(rows), numeric, "Descriptive statistics", notes=(*self._cut(), *self.notes))

    def _common_levels(self) -> pd.DataFrame:
        ranks = self.frequencies.groupby("variable")["count"].rank(method="first", ascending=False)
        return self.frequencies[ranks <= _SHOWN_LEVELS]

    def _cut(self) -> list[str]:
        """The note that rare levels are left out, if any are."""
        if len(self._common_levels()) == len(self.frequencies):
            return []
        return [f"At most the {_SHOWN_LEVELS} commonest levels of a column are shown."]

    def tables(self) -> list[Table]:
        """The parts that have rows, ready to print or save."""
        doubts = self.columns["note"].dropna().tolist()
        parts = [
            (self.columns.drop(columns="note"), f"Columns ({self.rows:,} rows)", [*doubts, *self.notes]),
            (
                self.numbers,
                "Numbers",
                ["The skew ratio is (mean - median) / SD. Beyond 0.2 either way is marked skew."],
            ),
        ]
        common, cut = self._common_levels(), self._cut()
        parts.append((_name_once(common), "Frequencies", cut))
        strengths = self.correlations["r"].abs().round(10)
        pairs = self.correlations.loc[strengths.sort_values(ascending=False, kind="stable").index[:_SHOWN_PAIRS]]
        fewer = [f"These are the strongest {len(pairs)} of {len(self.correlations):,} pairs."]
        parts.append((pairs, "Correlations", fewer if len(pairs) < len(self.correlations) else []))
        tables = [frame_table(frame, title, notes, headings=_HEADINGS) for frame, title, notes in parts if len(frame)]
        if len(crossed := self.by_outcome.merge(common[["variable", "level"]])):
            # Every level has a row for every outcome, in order.
            outcomes = crossed["outcome"].unique().tolist()
            wide = _name_once(crossed.iloc[:: len(outcomes)][["variable", "level"]])
            counts = crossed["count"].to_numpy().reshape(-1, len(outcomes))
            wide = wide.assign(**{str(index): column for index, column in enumerate(counts.T)})
            headings = {str(index): label for index, label in enumerate(outcomes)}
            tables.append(frame_table(wide, f"Counts by {self.outcome}", cut, headings=headings))
        return tables

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.tables()))

    def _repr_html_(self) -> str:
        return "\n<br>\n".join(table.to_html() for table in self.tables())


def _name_once(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(variable=frame["variable"].mask(frame["variable"].duplicated(), ""))


def describe_rows(fitted: Fitted[Model]) -> Description:
    """The columns of a model's formula, in the rows that it used."""
    model, spec = fitted.model, fitted.model.specification
    wording = fitted.wording
    predictors = model.schema.variables.values()
    names = [name for variable in (*model.outcome.variables, *predictors) for name in variable.columns]
    factors = {variable.factor_column for variable in predictors}
    if wording.equation_column:
        names.append(wording.equation_column)
        factors.add(wording.equation_column)
    outcome = None
    if wording.predicts_probability and not model.outcome.grouped:
        (variable,) = model.outcome.variables
        outcome = variable.column or variable.factor_column
    weights = spec.weighting.frequency_column
    notes = []
    if spec.weights and not weights:
        notes.append("These figures describe the rows themselves, without their weights.")
    tables = fitted.rows("describing the data").tables
    categories = set(filter(None, {*factors, outcome}))
    return describe_tables(tables, list(dict.fromkeys(names)), weights, outcome, categories, notes=notes)


def describe_source(
    source: Source,
    columns: str | Sequence[str] | None,
    outcome: str | None,
    weights: str | None,
    memory: str | int | None,
) -> Description:
    """The columns of a table. `weights` names a column of frequencies."""
    outcome, weights = (None if name is None else resolve_name(name, source.names) for name in (outcome, weights))
    if columns is None:
        names = [name for name in source.names if name != weights]
    else:
        names = [resolve_name(name, source.names) for name in ([columns] if isinstance(columns, str) else columns)]
    names = list(dict.fromkeys([*names, outcome] if outcome else names))
    if not names:
        raise OptionError("There are no columns to describe.")
    tables, unreadable = _load_readable(source, names, list(filter(None, (outcome, weights))), memory)
    readable = [name for name in names if name not in unreadable]
    return describe_tables(tables, readable, weights, outcome, unreadable=unreadable)


def _load_readable(
    source: Source, names: list[str], required: list[str], memory: str | int | None
) -> tuple[Chunks[DataTable], dict[str, str]]:
    """The columns that can be read, and the reason for each that cannot."""

    def load(some: list[str]) -> Chunks[DataTable]:
        tables = load_chunks(source, list(dict.fromkeys(some + required)), memory)
        # Files that are streamed show their faults only when they are read.
        tables.reduce(len)
        return tables

    def faults(some: list[str], error: DataError) -> dict[str, str]:
        if len(some) == 1:
            return {some[0]: str(error)}
        found: dict[str, str] = {}
        for half in (some[: len(some) // 2], some[len(some) // 2 :]):
            try:
                load(half)
            except DataError as inner:
                found |= faults(half, inner)
        return found

    try:
        return load(names), {}
    except DataError as error:
        if required:
            load([])
        unreadable = faults(names, error)
        if len(unreadable) in (0, len(names)):
            raise
    return load([name for name in names if name not in unreadable]), unreadable


def describe_tables(
    tables: Chunks[DataTable],
    names: Sequence[str],
    weights: str | None = None,
    outcome: str | None = None,
    factors: Collection[str] = (),
    unreadable: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
) -> Description:
    """`weights` are frequencies. `unreadable` gives the reason for each column that could not be loaded."""
    rows, found = tally_columns(tables, names, weights, outcome, factors)
    tallies = dict(zip(names, found, strict=True))
    labels, read_notes = tables.reduce(lambda table: (table.variable_labels, table.notes), lambda first, _: first)
    numeric = {name: tally for name, tally in tallies.items() if tally.numeric}
    notes = [*read_notes, *notes]
    if len(numeric) > MOST_CORRELATED:
        notes.append(f"Correlations are for the first {MOST_CORRELATED} numeric columns. Choose others with `columns`.")
    levels = {
        name: tally.levels.in_order(name)
        for name, tally in tallies.items()
        if tally.levels and (not tally.numeric or name == outcome or len(tally.levels.present) <= FEW_VALUES)
    }
    if outcome is not None and outcome not in levels:
        raise OptionError(f"The outcome {outcome!r} has too many values to tabulate. Leave `outcome` out.", "outcome")
    return Description(
        round(rows),
        _column_table(rows, tallies, labels, levels, unreadable or {}),
        number_table(tables, numeric, weights),
        _frequency_table(tallies, levels),
        correlation_table(tables, dict(list(numeric.items())[:MOST_CORRELATED]), weights),
        _outcome_table(tallies, levels, outcome),
        outcome,
        tuple(notes),
    )


def _column_table(
    rows: float,
    tallies: Mapping[str, Tally],
    labels: Mapping[str, str],
    levels: Mapping[str, Sequence[str]],
    unreadable: Mapping[str, str],
) -> pd.DataFrame:
    def note(name: str, tally: Tally) -> str | None:
        if tally.infinite:
            return f"Column {name!r} has {tally.infinite:,.0f} infinite values, which its statistics leave out."
        many = f"Column {name!r} has over {MOST_LEVELS:,} different values, so it has no frequencies."
        return tally.doubt or (None if tally.numeric or name in levels else many)

    names = [*tallies, *unreadable]
    present = np.array([tally.present for tally in tallies.values()] + [np.nan] * len(unreadable))
    kinds = ["number" if tally.numeric else "category" for tally in tallies.values()]
    return tidy(
        {
            "variable": names,
            "label": [labels.get(name) for name in names],
            "type": kinds + ["unreadable"] * len(unreadable),
            "n": present,
            "missing": rows - present,
            "missing_share": (rows - present) / (rows or np.nan),
            "levels": np.array([len(levels[name]) if name in levels else np.nan for name in names]),
            "note": [*(note(*item) for item in tallies.items()), *unreadable.values()],
        }
    )


class _Frequency(NamedTuple):
    labels: tuple[str, ...]
    rows: float
    out_of: float


def _counted(keys: Sequence[str], frequencies: Sequence[_Frequency]) -> pd.DataFrame:
    """`keys` name the labels."""
    counts = np.array([frequency.rows for frequency in frequencies], float)
    totals = np.array([frequency.out_of or np.nan for frequency in frequencies], float)
    labels = {key: [frequency.labels[index] for frequency in frequencies] for index, key in enumerate(keys)}
    return tidy({**labels, "count": counts.astype(np.int64), "share": counts / totals})


def _frequency_table(tallies: Mapping[str, Tally], levels: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    frequencies = []
    for name, order in levels.items():
        counts = Counter[str]()
        for (level, _), count in tallies[name].counts.items():
            counts[level] += count
        frequencies += [_Frequency((name, level), counts[level], tallies[name].present) for level in order]
    return _counted(("variable", "level"), frequencies)


def _outcome_table(
    tallies: Mapping[str, Tally], levels: Mapping[str, Sequence[str]], outcome: str | None
) -> pd.DataFrame:
    keys = ("variable", "level", "outcome")
    if outcome is None:
        return _counted(keys, [])
    frequencies = []
    for name, order in levels.items():
        if name == outcome:
            continue
        for level in order:
            counts = {label: tallies[name].counts[level, label] for label in levels[outcome]}
            total = sum(counts.values())
            frequencies += [_Frequency((name, level, label), count, total) for label, count in counts.items()]
    return _counted(keys, frequencies)
