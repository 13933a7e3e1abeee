"""Predictions from file to file, a batch at a time."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, get_args

import pandas as pd

from polytome.api.fit import Fit
from polytome.api.reading import reading_options
from polytome.api.row_files import ENDINGS as STREAMED_ENDINGS
from polytome.api.row_files import OutputRows, write_rows
from polytome.api.stata_file import write_stata
from polytome.chunks.progress import showing_progress
from polytome.data.atomic_write import atomic_write
from polytome.data.columns import DataTable
from polytome.data.labels import VALUE_LABELS, attribute
from polytome.data.names import fold, match_name
from polytome.errors import DataError, LimitError, OptionError, warn
from polytome.families.residuals import ResidualKind
from polytome.inference.effects.per_row import predictors_of, require_residuals, scored_rows
from polytome.inference.effects.variables import outcome_columns, predictor_columns
from polytome.readers.dataset import FileSet
from polytome.readers.memory import in_words
from polytome.readers.new_data import open_new_files
from polytome.readers.read import whole_frame
from polytome.readers.source import Memory
from polytome.readers.whole_rows import WholeRows, whole_rows

ENDINGS = (*STREAMED_ENDINGS, ".dta")

_RESIDUALS: dict[str, ResidualKind | None] = {"none": None, **{kind: kind for kind in get_args(ResidualKind)}}


class Written(NamedTuple):
    rows: int
    unknown: int
    """How many of them have no prediction."""


@showing_progress()
def predict_file(
    fit: Fit,
    files: Sequence[str],
    output: str | None,
    *,
    kind: str = "response",
    counts: int | Iterable[int] | None = None,
    residuals: str | None = None,
    memory: Memory = None,
    reading: Mapping[str, object] | None = None,
) -> Written:
    """Write each row of the files with its predictions, its likeliest class and its residuals.

    With no `output`, CSV goes to standard output. `residuals` is a kind of residual, or "none"; by default they are
    response residuals if the files have the outcome. `reading` holds options of `read`.
    """
    if output is not None and not output.lower().endswith(ENDINGS):
        raise OptionError(f"Cannot tell the format of {output!r}. End its name with one of: {' '.join(ENDINGS)}")
    model = fit._fitted.model
    source = open_new_files(files, model.specification.reading, reading_options(reading or {}))
    source = source.with_categories(model.selection.fitted_categories)
    scorer = _Scorer(fit, source.names, kind, counts, residuals)
    to_stata = output is not None and output.lower().endswith(".dta")
    given = _typed_frame(source, memory) if to_stata else None
    rows = whole_rows(source, scorer.needed, memory, scorer.predictor.unit(source.names))
    scorer.predictor.require_whole_units(rows.typed, source.names)
    if output is None:
        write_rows(scorer.scored(rows), sys.stdout.buffer, ".csv", source.notation.decimal)
    else:
        with atomic_write(output) as temporary, temporary.open("wb") as stream:
            if given is None:
                write_rows(scorer.scored(rows), stream, output, source.notation.decimal)
            else:
                write_stata(scorer.beside(given, rows), stream)
    return Written(scorer.rows, scorer.unknown)


def with_predictions(fit: Fit, data: pd.DataFrame) -> pd.DataFrame:
    """The frame that was fitted, with each row's predictions and, if the model has them, its residuals."""
    found = _named(fit.predict(data), "probability")
    with suppress(OptionError):
        found |= _named(fit.residuals(data=data), "residual")
    return data.assign(**_without_clashes(found, list(map(str, data.columns))))


def _typed_frame(source: FileSet, memory: Memory) -> pd.DataFrame:
    """Every column with its type and labels. A Stata file states these before its rows, so it cannot be streamed."""
    if (budget := source.exceeded_budget(source.names, memory)) is not None:
        raise LimitError(
            f"A Stata file is written from memory, and these rows would take over {in_words(budget)}. "
            "Write a .parquet or .csv file, or raise `memory`."
        )
    return whole_frame(source)


class _Scorer:
    """The columns that a model adds to each batch."""

    def __init__(
        self, fit: Fit, names: Sequence[str], kind: str, counts: int | Iterable[int] | None, residuals: str | None
    ) -> None:
        self.fitted = fit._fitted
        self.names = names
        self.kind = kind
        self.rows = self.unknown = 0
        model = self.fitted.model
        self.predictors = predictors_of(self.fitted, kind, counts)
        self.predictor = self.predictors[0]
        needed = predictor_columns(model) + self.predictor.identifiers(names)
        self.residuals_are_optional = residuals is None
        observed = outcome_columns(model)
        if residuals is None and all(match_name(name, names) for name in observed):
            residuals = "response"
        self.residuals = _RESIDUALS[residuals or "none"]
        if self.residuals:
            require_residuals(self.fitted, self.residuals)
        self.needed = list(dict.fromkeys(needed + (observed if self.residuals else [])))

    def scored(self, rows: WholeRows) -> Iterator[OutputRows]:
        tables = rows.typed.results(lambda table: table)
        for number, (given, table) in enumerate(zip(rows.written(), tables, strict=True)):
            yield OutputRows(given, self._columns(table, seed=number))

    def beside(self, given: pd.DataFrame, rows: WholeRows) -> pd.DataFrame:
        """The frame of all rows with the new columns, in which the class has the outcome's order and codes."""
        tables = rows.typed.results(lambda table: table)
        batches = [pd.DataFrame(self._columns(table, seed=number)) for number, table in enumerate(tables)]
        added = pd.concat(batches, ignore_index=True)
        outcome = self.fitted.model.outcome
        for name in added.select_dtypes(exclude="number"):
            if set(added[name].dropna()) <= set(outcome.labels):
                added[name] = pd.Categorical(added[name], outcome.labels)
                if codes := attribute(given.attrs, VALUE_LABELS, outcome.name):
                    given.attrs[VALUE_LABELS][name] = codes
        frame = pd.concat([given, added], axis="columns")
        frame.attrs = given.attrs
        return frame

    def _columns(self, table: DataTable, seed: int) -> dict[str, pd.Series]:
        scored = scored_rows(self.fitted.model, self.predictors, table)
        found = _named(scored.predicted(), "cumulative" if self.kind == "cumulative" else "probability")
        self.rows += table.rows
        self.unknown += int(next(iter(found.values())).isna().sum())
        # A class that is pooled over imputed data sets follows from the pooled probabilities.
        if self.predictor.classes and (self.kind == "response" or not scored.others):
            found["class"] = scored.classes()
        if self.residuals:
            try:
                found |= _named(scored.residuals(self.residuals, seed), "residual")
            except DataError as error:
                if not self.residuals_are_optional:
                    raise
                raise DataError(f"{error} To predict without the outcome, give residuals='none'.") from None
        return _without_clashes(found, self.names)


def _named(values: pd.DataFrame | pd.Series, prefix: str) -> dict[str, pd.Series]:
    if isinstance(values, pd.Series):
        return {str(values.name): values}
    return {f"{prefix}_{label}": column for label, column in values.items()}


def _without_clashes(found: dict[str, pd.Series], names: Sequence[str]) -> dict[str, pd.Series]:
    """All new columns get the first suffix that sets them apart from the old ones, in any letter case."""
    taken = set(map(fold, names))
    suffix, number = "", 1
    while any(fold(name + suffix) in taken for name in found):
        number += 1
        suffix = f"_{number}"
    if suffix:
        warn(f"The input has a column with the name of a new one, so the names of the new columns end in {suffix!r}.")
    return {name + suffix: values for name, values in found.items()}
