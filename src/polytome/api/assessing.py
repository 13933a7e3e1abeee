"""The methods of `Fit` that measure and check the fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from polytome.api.base import Holder
from polytome.chunks.base import Chunks
from polytome.data.columns import Table
from polytome.data.names import resolve_name
from polytome.errors import DataError, OptionError
from polytome.models.rowwise.model import RowModel

if TYPE_CHECKING:
    from polytome.api.fit import Fit
    from polytome.readers.frames import Source
    from polytome.report.checks.run import Diagnosis
    from polytome.report.describe import Description
    from polytome.report.words.explain import Explanation


class Assessing(Holder):
    @property
    def aic(self) -> float:
        """Akaike's criterion. It is NaN under sampling weights. A linear model's variance counts as a parameter."""
        from polytome.inference.diagnostics.measures import criteria

        return criteria(self._fitted)["aic"]

    @property
    def bic(self) -> float:
        """Schwarz's criterion, whose n counts people. It is NaN under sampling weights."""
        from polytome.inference.diagnostics.measures import criteria

        return criteria(self._fitted)["bic"]

    def stats(self) -> Any:
        """Every measure of fit that applies to the model, as a Series by name."""
        from polytome.inference.diagnostics.measures import all_measures

        return all_measures(self._fitted)

    def confusion(self) -> Any:
        """People by their observed outcome (rows) and their likeliest outcome (columns)."""
        from polytome.inference.diagnostics import choice_measures
        from polytome.inference.diagnostics import classification as agreement

        return (agreement if isinstance(self._fitted.model, RowModel) else choice_measures).confusion_table(
            self._fitted
        )

    def test_fit(self, *, groups: int = 10) -> Any:
        """Tests of goodness of fit. A small `p_value` says that the model misses something.

        Categories get Hosmer and Lemeshow's test on `groups` groups; counts get overdispersion, and observed against
        predicted frequencies; a linear model gets constant variance. Grouped rows and tables of counts also get
        Pearson's test and the deviance.
        """
        from polytome.inference.diagnostics.goodness_of_fit import goodness_table

        return goodness_table(self._fitted, groups)

    def explain(self, *, level: float = 0.95) -> "Explanation":
        """Each coefficient as a plain sentence, with its interval. The result prints, and has a `frame`."""
        from polytome.report.words.explain import explain

        return explain(self._fitted, cast("Fit", self).coef(level=level), level)

    def describe(self) -> "Description":
        """`pt.describe` of the formula's columns, in the rows used."""
        from polytome.report.describe import describe_rows

        return describe_rows(self._fitted)

    def diagnose(self) -> "Diagnosis":
        """Run the checks that suit the model. The result prints what to do, and has a `frame`."""
        from polytome.report.checks.run import diagnose

        return diagnose(self._fitted)


def describe(
    data: object,
    columns: str | Sequence[str] | None = None,
    *,
    outcome: str | None = None,
    weights: str | None = None,
    weight_type: str | None = None,
    memory: str | int | None = None,
) -> "Description":
    """Missing values, means, spread, skew, frequencies and correlations of a table, or of the rows that a fit used.

    With `outcome`, each factor is also counted by that column. `weights` must have `weight_type="frequency"`.
    """
    from polytome.readers.load import open_data
    from polytome.report.describe import describe_tables

    if isinstance(data, Assessing):
        if any(option is not None for option in (columns, outcome, weights, weight_type, memory)):
            raise OptionError("A fit is described with its own columns, outcome and weights. Give no options.")
        return data.describe()
    if weight_type != ("frequency" if weights else None):
        raise OptionError(
            "describe counts rows, so it takes `weights` only together with weight_type='frequency'. For a "
            "population's mean or shares, fit 'y ~ 1' with the sampling weights."
        )
    source = open_data(data)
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
    source: "Source", names: list[str], required: list[str], memory: str | int | None
) -> tuple[Chunks[Table], dict[str, str]]:
    """The columns that can be read, and the reason for each that cannot."""
    from polytome.readers.load import load_chunks

    def load(some: list[str]) -> Chunks[Table]:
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
