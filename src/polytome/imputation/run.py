"""From data with gaps to completed data sets, one under another."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from polytome.arrays import Ints
from polytome.chunks.progress import showing_progress
from polytome.data.columns import Categorical, DataTable, label_of
from polytome.data.labels import without_attrs
from polytome.data.names import MARKER, resolve_name
from polytome.data.recode import Recode, changes_by_column, recoded, unmatched_recodes
from polytome.design.stacks import MARKERS
from polytome.errors import DataError, OptionError, warn
from polytome.formula.conditions import unknown_value
from polytome.imputation.chains import run_chains
from polytome.imputation.equations import plan_equations
from polytome.imputation.record import attach, record_of
from polytome.imputation.variables import variables_of
from polytome.readers.fields import Field
from polytome.readers.frames import PandasSource, Source
from polytome.readers.read import frame_of, whole_frame


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns. None stands for all that suit."""

    columns: Sequence[str] | None
    predictors: Sequence[str] | None
    omit: Sequence[str]
    categories: Sequence[str]
    order: Mapping[str, Sequence[str]]
    recode: Recode

    def spelt_like(self, names: Sequence[str]) -> "Choices":
        def spelt(given: Sequence[str]) -> list[str]:
            return [resolve_name(name, names) for name in given]

        return Choices(
            None if self.columns is None else spelt(self.columns),
            None if self.predictors is None else spelt(self.predictors),
            spelt(self.omit),
            spelt(self.categories),
            {resolve_name(name, names): order for name, order in self.order.items()},
            {resolve_name(name, names): changes for name, changes in self.recode.items()},
        )

    @property
    def named(self) -> list[str]:
        return [*(self.columns or ()), *(self.predictors or ())]

    def imputes(self, name: str) -> bool:
        return name not in self.omit and (self.columns is None or name in self.columns)

    def predicts(self, name: str) -> bool:
        return name not in self.omit and (self.predictors is None or name in self.predictors)


@showing_progress()
def impute(
    source: Source, choices: Choices, count: int, iterations: int, seed: int | None, original: bool
) -> pd.DataFrame:
    """`count` completed copies of the data, numbered from 1, under the data as they were if `original` is set."""
    choices = choices.spelt_like(source.names)
    _check(source.names, choices)
    frame = _prepared(_frame_of(source), choices)
    table = _taking_part(frame, choices)
    variables = variables_of(table, choices.named, choices.categories, choices.order, choices.recode)
    predictors = [variable.name for variable in variables if choices.predicts(variable.name)]
    variables = [each for each in variables if each.name in predictors or len(each.gaps)]
    # A predictor with gaps has to be filled within the chains, even if the result is to keep them.
    wanted = [each for each in variables if choices.imputes(each.name) and len(each.gaps)]
    if not wanted:
        warn("The columns to impute have no gaps, so the data sets are all alike. Name any codes in `missing`.")
    plan = plan_equations(variables if wanted else [], predictors, table.rows)
    results = [(chain.donors, chain.history) for chain in run_chains(plan, count, iterations, seed)]

    numbers = np.arange(0 if original else 1, count + 1)
    sources, records = {}, {}
    for variable in wanted:
        donors = [of_chain[variable.name] for of_chain, _ in results]
        sources[variable.name] = variable.gaps, donors
        means = [[step[variable.name] for step in history] for _, history in results]
        records[variable.name] = record_of(variable, donors, means)
    stacked = _stacked(frame, numbers, sources)
    attach(stacked, records)
    return stacked


def _check(names: Sequence[str], choices: Choices) -> None:
    for name in MARKERS.intersection(names).difference(choices.omit) | {MARKER}.intersection(names):
        raise DataError(
            f"The data have a column {name!r}, which numbers imputed data sets. To fit them, give "
            f"imputation={name!r}. To impute afresh, keep only the original rows and drop that column."
        )
    for name in set(choices.omit).intersection(choices.named):
        raise OptionError(f"{name!r} is in `omit`, but also in `columns` or `predictors`. Name it once.", "omit")


def _frame_of(source: Source) -> pd.DataFrame:
    """A user's own frame is taken as it is, so that the result has its types."""
    return source.frame if type(source) is PandasSource else whole_frame(source)


def _prepared(frame: pd.DataFrame, choices: Choices) -> pd.DataFrame:
    """The frame after `recode`, in which labels that were given an `order` are ordered categoricals."""
    if not len(frame):
        raise DataError("There is nothing to impute. The data are empty.")
    source = PandasSource(frame)
    table = source.load(list(dict.fromkeys([*choices.recode, *choices.order])))
    for name, value in sorted(unmatched_recodes(table, choices.recode)):
        raise OptionError(f"`recode` {unknown_value(name, value, table[name])}", "recode")
    frame = frame.copy(deep=False)
    for name, column in table.columns.items():
        key = source.keys[source.names.index(name)]
        if name in choices.recode:
            column = recoded(column, dict(changes_by_column(table, choices.recode))[name])
            changed = frame_of([name], [Field(column)], table.rows)
            frame[key] = changed[name].array
            for attribute, entries in changed.attrs.items():
                frame.attrs[attribute] = {**frame.attrs.get(attribute, {}), **entries}
        if name in choices.order and isinstance(column, Categorical):
            # A label that `order` leaves out is refused later, by name.
            labels = list(dict.fromkeys([*choices.order[name], *_labels_in_use(column)]))
            codes = np.array([*(labels.index(each) if each in labels else -1 for each in column.labels), -1])
            frame[key] = pd.Categorical.from_codes(codes[column.codes], labels, ordered=True)
    return frame


def _labels_in_use(column: Categorical) -> list[str]:
    return [column.labels[code] for code in np.unique(column.codes) if code >= 0]


def _taking_part(frame: pd.DataFrame, choices: Choices) -> DataTable:
    source = PandasSource(frame)
    try:
        return source.load([name for name in source.names if choices.imputes(name) or choices.predicts(name)])
    except DataError as error:
        raise DataError(f"{error} Or name the column in `omit`.") from None


def _stacked(frame: pd.DataFrame, numbers: Ints, sources: Mapping[str, tuple[Ints, list[Ints]]]) -> pd.DataFrame:
    """A numbered copy of the frame for each data set, in which the gaps of some columns are taken from donors."""
    rows = np.tile(np.arange(len(frame)), (len(numbers), 1))
    columns = [pd.Series(np.repeat(numbers, len(frame)), name=MARKER)]
    for key, series in without_attrs(frame).items():
        own = rows
        if label_of(key) in sources:
            gaps, donors = sources[label_of(key)]
            own = rows.copy()
            own[-len(donors) :, gaps] = donors
        columns.append(series.take(own.ravel()).reset_index(drop=True))
    stacked = pd.concat(columns, axis="columns")
    if any(name is not None for name in frame.index.names):
        stacked.index = frame.index.take(rows.ravel())
    stacked.attrs = deepcopy(frame.attrs)
    return stacked
