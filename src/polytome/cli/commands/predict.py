"""`polytome predict`: from file to file, a batch at a time."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import polytome
from polytome.cli.inputs import AS_FOUND, Files, ModelFile, Reading, check_outputs, require_ending
from polytome.cli.labels import values_of
from polytome.cli.messages import say
from polytome.cli.output import OUTPUT
from polytome.errors import DataError, OptionError, require_choice, warn

if TYPE_CHECKING:
    from polytome.api.fit import Fit
    from polytome.data.columns import Table


def predict(
    model: ModelFile,
    file: Files,
    /,
    *more: Annotated[str, Parameter(show=False)],
    output: Annotated[
        str | None,
        Parameter(alias="-o", group=OUTPUT, help="A .csv, .tsv or .parquet file. By default CSV is printed."),
    ] = None,
    kind: Annotated[str, Parameter(help="`response`, `probability`, `cumulative` or `expectation`.")] = "response",
    counts: Annotated[str | None, Parameter(help="With `--kind probability`, the counts, as in `0,1,2`.")] = None,
    residuals: Annotated[
        str | None,
        Parameter(help="`response`, `pearson`, `deviance`, `quantile` or `none`. By default the first, if possible."),
    ] = None,
    reading: Reading = AS_FOUND,
) -> None:
    """Write each row of FILE with its predictions, its likeliest class and, if it has the outcome, its residuals.

    For example:

    ```
    polytome predict model.json new.csv --output probabilities.csv
    polytome predict model.json "claims/*.parquet" --output scored.parquet --memory 1GB
    ```
    """
    from polytome.cli.row_files import ENDINGS, Style, write_rows
    from polytome.data.atomic_write import atomic_write
    from polytome.readers.dataset import FileSet
    from polytome.readers.options import ReadOptions
    from polytome.readers.whole_rows import whole_rows

    files = [file, *more]
    check_outputs([output], [model, *reading.paths(files)])
    require_ending(output, ENDINGS)
    require_choice("residuals", residuals or "none", ["response", "pearson", "deviance", "quantile", "none"])
    if reading.scheduler:
        raise OptionError("predict streams the files on this machine. Leave out --scheduler.")
    fit = polytome.load(model)
    with reading.opened(files) as source:
        scorer = _Scorer(fit, source.names, kind, counts and values_of(counts), residuals)
        source = FileSet(files, ReadOptions(**reading.layout_options))
        style = Style(output or ".csv", decimal=source.notation.decimal)
        rows_of = whole_rows(source, scorer.needed, reading.memory, scorer.together)
        pairs = zip(rows_of.written(), rows_of.typed.results(lambda table: table), strict=True)
        batches = ((rows, scorer.columns(table, number)) for number, (rows, table) in enumerate(pairs))
        if output is None:
            write_rows(batches, sys.stdout.buffer, style)
        else:
            with atomic_write(output) as temporary, temporary.open("wb") as stream:
                write_rows(batches, stream, style)
    if scorer.unknown:
        say(f"{scorer.unknown:,} of {scorer.rows:,} rows have no prediction, as a value is missing or undetermined.")


class _Scorer:
    """The columns that a model adds to a batch."""

    def __init__(self, fit: Fit, names: Sequence[str], kind: str, counts: Any, residuals: str | None) -> None:
        from polytome.inference.effects.variables import outcome_columns, predictor_columns, spelt

        self.fit, self.names, self.kind, self.counts = fit, names, kind, counts
        self.rows = self.unknown = 0
        model = fit._fitted.model
        self.needed, self.together = predictor_columns(model), None
        self.seen: set[Any] = set()
        if hasattr(model, "identifiers"):
            from polytome.inference.effects.choice_rows import placing_columns

            placing = placing_columns(model, names)
            self.needed += placing
            self.together = placing[-1] if len(placing) > 2 else placing[0]
        self.optional = residuals is None
        observed = outcome_columns(model)
        if residuals is None and all(spelt(name, names) for name in observed):
            residuals = "response"
        self.residuals = None if residuals == "none" else residuals
        self.needed = list(dict.fromkeys(self.needed + (observed if self.residuals else [])))

    def columns(self, table: Table, number: int) -> dict[str, Any]:
        self._require_whole_sets(table)
        fit = self.fit
        predicted = fit.predict(table, kind=self.kind, counts=self.counts)
        found = _named(predicted, "cumulative" if self.kind == "cumulative" else "probability")
        self.rows += table.rows
        self.unknown += int(next(iter(found.values())).isna().sum())
        if fit._fitted.model.outcome.labels:
            found["class"] = fit.classify(table)
        if self.residuals:
            found |= _named(self._residuals(table, self.residuals, number), "residual")
        return _without_clashes(found, self.names)

    def _residuals(self, table: Table, kind: str, seed: int) -> Any:
        try:
            rows = self._with_known_outcome(table)
            if rows is None:
                return self.fit.residuals(kind, data=table, seed=seed)
            return self.fit.residuals(kind, data=table.take(rows), seed=seed).set_axis(rows).reindex(range(table.rows))
        except DataError as error:
            if not self.optional:
                raise
            raise DataError(f"{error} To predict without the outcome, give --residuals none.") from None

    def _with_known_outcome(self, table: Table) -> Any:
        """The rows whose category the model has, or None for all. A subset or a pair of outcomes leaves out some."""
        import numpy as np

        from polytome.inference.effects.population import settled
        from polytome.inference.effects.variables import as_factor

        model = self.fit._fitted.model
        outcome, name = model.outcome, model.outcome.variables[0].column
        if self.together or name is None or not outcome.labels or outcome.grouped or outcome.one_vs_rest:
            return None
        column = as_factor(settled(model, table), name)
        known = np.array([*(label in outcome.labels for label in column.labels), True])[column.codes]
        if known.all():
            return None
        warn(f"Some rows have a value of {name!r} that the model was not fitted on, so they have no residual.")
        return np.flatnonzero(known)

    def _require_whole_sets(self, table: Table) -> None:
        """Part of a choice set would get probabilities that sum to one."""
        if self.together is None or not table.rows:
            return
        import numpy as np

        from polytome.models.choice.sets import identity_keys

        gaps = table[self.together].missing()
        rows = np.arange(table.rows) if gaps is None else np.flatnonzero(~gaps)
        keys = set(np.unique(identity_keys(table, self.together, rows)).tolist())
        if not self.seen.isdisjoint(keys):
            raise DataError(
                f"Rows with one value of {self.together!r} lie in several files, or far apart in a large one. Sort "
                "the rows by that column, and keep each value in one file."
            )
        self.seen |= keys


def _named(values: Any, prefix: str) -> dict[str, Any]:
    if values.ndim == 1:
        return {str(values.name): values}
    return {f"{prefix}_{label}": column for label, column in values.items()}


def _without_clashes(found: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """All new columns get the first suffix that sets them apart from the old ones, in any letter case."""
    from polytome.data.names import fold

    taken, suffix, number = set(map(fold, names)), "", 1
    while any(fold(name + suffix) in taken for name in found):
        number += 1
        suffix = f"_{number}"
    if suffix:
        warn(f"The input has a column with the name of a new one, so the names of the new columns end in {suffix!r}.")
    return {name + suffix: values for name, values in found.items()}
