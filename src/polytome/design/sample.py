"""Which rows a model uses."""

import ast
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.threads import list_threads
from polytome.data.checks import recode_and_check, refuse_missing_codes
from polytome.data.coding import Codings
from polytome.data.columns import Categorical, Column, DataTable, Numeric, ReplicateWeights, label_of
from polytome.data.names import fold
from polytome.data.recode import changes_by_column, merged_spellings, unmatched_recodes
from polytome.data.unlabelled_codes import Extremes, Span
from polytome.design.conditions import check_no_answers, refuse_unranked_labels
from polytome.design.row_counts import FORMULA, RowCounts
from polytome.design.specification import Specification
from polytome.errors import DataError, FormulaError, OptionError
from polytome.formula.conditions import comparisons, unknown_value
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import (
    FACTOR_FUNCTIONS,
    MISSING,
    Expression,
    column_expression,
    function_name,
    parse_expression,
)
from polytome.readers.category_columns import CategoryColumns
from polytome.readers.new_data import open_new_data
from polytome.readers.source import Source

_THREADED_ROWS = 100_000
# The second look at so many values finds them still in cache.
_CACHED_VALUES = 400_000

UNMERGED_STRATUM = "\0stratum"
"""The name under which a table keeps its strata as they were before `recode`. No user's column has such a name."""


@dataclass(frozen=True)
class Selection:
    """The columns that a model reads, and the rules by which it recodes them and chooses its rows."""

    specification: Specification
    variables: Sequence[Expression]
    """Everything that a row needs, apart from the columns that options name."""
    categories: Collection[str] = ()
    """Columns that are categories on purpose, beyond those in C()."""
    sizes: Sequence[str] = ()
    """Columns of counts, of which a row needs one above zero."""
    quantities: Collection[str] = ()
    """Columns that are used as numbers even if they have labels."""
    ranked: Collection[str] = ()
    """Those of the categories that take their order from their values."""
    codings: Codings = field(default_factory=Codings)
    """Those of the fit, once there is one."""
    optional: Collection[str] = ()
    """Columns of the variables in which a missing value does not cost the row, as in a descriptive table."""

    @property
    def subset(self) -> Expression | None:
        return parse_expression(self.specification.subset) if self.specification.subset else None

    @property
    def _expressions(self) -> Sequence[Expression]:
        return [*self.variables, self.subset] if self.subset else self.variables

    @property
    def needed(self) -> list[str]:
        spec = self.specification
        roles = [name for name in (spec.weights, spec.offset, spec.exposure, spec.trials) if name]
        return list(dict.fromkeys([*(name for variable in self.variables for name in variable.columns), *roles]))

    @property
    def columns(self) -> list[str]:
        """Every column to load."""
        in_subset = self.subset.columns if self.subset else ()
        in_sample = self.specification.sample.columns if self.specification.sample else ()
        return list(dict.fromkeys([*self.needed, *self.specification.role_columns, *in_subset, *in_sample]))

    @property
    def category_columns(self) -> CategoryColumns:
        """For reading the data of a fit: those whose values only name categories or units."""
        spec = self.specification
        factors = {variable.factor_column for variable in self.variables}
        compared = (each for condition in self._expressions for each in comparisons(condition))
        quoted = {comparison.column for comparison in compared if isinstance(comparison.value, str)}
        labelling = {*factors, *quoted, *self.categories, *spec.levels, *spec.cluster_columns, spec.strata}
        names = self._not_used_as_numbers(filter(None, labelling))
        return CategoryColumns(
            {name: merged_spellings(spec.recode.get(name, {})) for name in names}, self._text_columns
        )

    @property
    def fitted_categories(self) -> CategoryColumns:
        """For reading any later data: what was text in the fit is text, and what was numbers is numbers."""
        return CategoryColumns(fitted_as_text=self._text_columns)

    @property
    def _text_columns(self) -> frozenset[str]:
        sample = self.specification.sample
        in_sample = sample.fitted_categories.fitted_as_text if sample else ()
        return self.codings.text_columns.union(self._not_used_as_numbers(in_sample))

    def _not_used_as_numbers(self, names: Iterable[str]) -> list[str]:
        spec = self.specification
        plain = {variable.column for variable in self.variables}.difference(self.categories, spec.levels)
        computed = {name for expression in self._expressions for name in _computed_with(expression)}
        amounts = (spec.weights, spec.offset, spec.exposure, spec.trials, spec.fpc)
        numbers = {fold(name) for name in (*plain, *computed, *amounts, *self.ranked) if name}
        return [name for name in names if fold(name) not in numbers]

    def new_source(self, data: object) -> Source:
        """New data, to be read as the fit's own were."""
        return open_new_data(data, self.specification.reading).with_categories(self.fitted_categories)

    def keyed_by(self, available: Sequence[str]) -> "Selection":
        """With the columns in `recode`, `levels` and `reference` spelt as the formula spells them."""
        for variable in self.variables:
            if variable.calls((MISSING,)):
                raise FormulaError(
                    f"{variable.name} is for `subset`: a model leaves out the rows where its variables are missing. "
                    "To model the gaps, make a column that marks them."
                )
        spec = self.specification
        if not (spec.recode or spec.levels or spec.reference):
            return self
        return replace(self, specification=spec.keyed_by(self.columns, available))

    def prepared(self, raw: DataTable, factors: Collection[str] = ()) -> DataTable:
        """New data as the fit saw its own: recoded, checked, and in the fit's coding."""
        table = self._recoded(raw, factors)
        if not self.codings.verbatim:
            refuse_unranked_labels(self.variables, table, self.codings)
            # The codes of a quantity were judged before they took on the fit's labels.
            labelled = {name: column for name, column in table.columns.items() if isinstance(column, Categorical)}
            self._check_no_answers(replace(table, columns=labelled), None, None)
        return table

    def choose(self, raw: DataTable) -> tuple[DataTable, Bools | None, RowCounts]:
        """The recoded table, which of its rows are used (None for all), and what became of the others."""
        spec = self.specification
        table = self._recoded(self._with_replicates_apart(raw))
        if spec.cluster and spec.strata and spec.strata in dict(changes_by_column(raw, spec.recode)):
            # The numbers of PSUs may restart in each stratum, so merging strata must not fuse them.
            table = table.with_columns({UNMERGED_STRATUM: raw[spec.strata]})
        unmatched = self._unmatched_values(raw, table)
        keep = self._in_subset(raw, table)
        inside = _count(keep, table)
        required = [name for name in self.needed if name not in self.optional]
        extremes = _extremes_by_name(table, required)
        keep, missing = complete_rows(table, required, keep, extremes)
        complete = _count(keep, table)
        weights = checked_amounts(table, spec.weights, "weights", keep, spec.weighting.by_frequency)
        _check_replicate_weights(table, spec, keep)
        for amounts in (weights, self._row_sizes(table, keep)):
            if amounts is not None and not (positive := amounts > 0).all():
                keep = _both(keep, positive)
        used = _count(keep, table)
        counted = True if keep is None else keep
        weight = used if weights is None else weights.sum(where=counted)
        is_judged = not (unmatched or self.codings.verbatim)
        row_counts = RowCounts(
            read=table.rows,
            used=used,
            outside_subset=table.rows - inside,
            incomplete=inside - complete,
            weight=float(weight),
            missing=missing,
            variable_labels=table.variable_labels,
            notes=table.notes,
            unmatched=unmatched,
            condition_warnings=self._check_no_answers(table, keep, self.subset) if is_judged else (),
            spans=self._spans(table, keep, extremes),
        )
        return table, keep, row_counts

    def _with_replicates_apart(self, raw: DataTable) -> DataTable:
        """Replicate weights leave the table's columns, which are recoded and copied, unless they have another use."""
        spec = self.specification
        if spec.replication is None:
            return raw
        names = spec.replication.columns
        columns = [raw[name] for name in names]
        values = [
            column.values if isinstance(column, Numeric) else column_numbers(raw, name)
            for name, column in zip(names, columns, strict=True)
        ]
        for name in set(spec.recode).intersection(names):
            raise OptionError(f"`recode` cannot change the replicate weight {name!r}. Change the data.", "recode")
        unneeded = set(names).difference(self.needed, self.subset.columns if self.subset else ())
        others = {name: column for name, column in raw.columns.items() if name not in unneeded}
        return replace(raw, columns=others, replicates=ReplicateWeights(tuple(values), range(raw.rows)))

    def _recoded(self, table: DataTable, factors: Collection[str] = ()) -> DataTable:
        spec, codings = self.specification, self.codings
        on_purpose = {*factors, *self.categories, *spec.cluster_columns, spec.strata, *codings.text_columns}
        on_purpose |= {variable.factor_column for variable in self.variables}
        on_purpose |= set(table.columns).difference(self.needed, spec.role_columns)
        table = codings.applied_before_recode(table)
        table = recode_and_check(table, recode=spec.recode, levels=spec.levels, factors=set(filter(None, on_purpose)))
        computed = [v for v in self.variables if not (v.column or v.factor_column or v.is_condition)]
        for name in {*self.quantities, *(name for variable in computed for name in variable.columns)}:
            if name in table.columns:
                refuse_missing_codes(table, name, spec.recode.get(name))
        return codings.applied_after_recode(table)

    def _spans(self, table: DataTable, used: Bools | None, extremes: Mapping[str, Extremes]) -> dict[str, Span]:
        spec = self.specification
        names = [name for each in self._expressions if not each.factor_column for name in each.columns]
        not_quantities = {*self.categories, *self.sizes}.difference(self.ranked).union(spec.levels)
        quantities = {
            name: column for name in names if name not in not_quantities and isinstance(column := table[name], Numeric)
        }

        return {
            name: Span.of(column, used, spec.recode.get(name, {}).values(), extremes.get(name))
            for name, column in quantities.items()
        }

    def _unmatched_values(self, raw: DataTable, table: DataTable) -> dict[tuple[str, str, str], str]:
        unmatched = {
            ("recode", name, value): unknown_value(name, value, raw[name])
            for name, value in unmatched_recodes(raw, self.specification.recode)
        }
        conditions = [(FORMULA, variable) for variable in self.variables if variable.column is None]
        if self.subset:
            conditions.append(("subset", self.subset))
        for option, condition in conditions:
            for comparison in comparisons(condition):
                if complaint := comparison.complaint(table[comparison.column]):
                    unmatched[option, comparison.column, label_of(comparison.value)] = complaint
        return unmatched

    def inside(self, raw: DataTable, table: DataTable) -> Bools | None:
        """The rows that `subset` and `sample` admit, or None for all. `table` is `raw` after recoding."""
        keep = Evaluator(table, {}).condition(self.subset) == 1 if self.subset else None
        sample = self.specification.sample
        used_before = sample.keeps(raw) if sample else None
        return keep if used_before is None else _both(keep, used_before)

    def _in_subset(self, raw: DataTable, table: DataTable) -> Bools | None:
        """The rows that are `inside` and, in a model of two outcomes among several, that have one of the two."""
        spec = self.specification
        keep = self.inside(raw, table)
        if not spec.against:
            return keep
        outcome = Evaluator(table, {}).factor(self.variables[0])
        # A row with no outcome stays for now, so that it is counted as incomplete.
        in_pair = np.array([*(label in (spec.event, *spec.against) for label in outcome.labels), True])
        return _both(keep, in_pair[outcome.codes])

    def _row_sizes(self, table: DataTable, keep: Bools | None) -> Floats | None:
        """How many people each grouped row holds."""
        counts = [checked_amounts(table, name, "counts", keep, whole=True) for name in self.sizes]
        return np.array(counts).sum(axis=0) if counts else None

    def _check_no_answers(self, table: DataTable, used: Bools | None, subset: Expression | None) -> tuple[str, ...]:
        recode = self.specification.recode
        warnings = check_no_answers(subset, table, used, recode, is_subset=True) if subset else []
        for variable in self.variables:
            if variable.has_condition:
                warnings += check_no_answers(variable, table, used, recode)
        return tuple(warnings)


def _computed_with(expression: Expression) -> set[str]:
    """The columns that it does arithmetic on or compares by size."""
    operations = (node for node in ast.walk(expression.tree) if not _takes_labels(node))
    operands = (operand for node in operations for operand in ast.iter_child_nodes(node))
    return {operand.id for operand in operands if isinstance(operand, ast.Name)}.intersection(expression.columns)


def _takes_labels(node: ast.AST) -> bool:
    if isinstance(node, ast.Compare):
        return all(isinstance(relation, ast.Eq | ast.NotEq | ast.In | ast.NotIn) for relation in node.ops)
    return isinstance(node, ast.Call) and function_name(node) in (*FACTOR_FUNCTIONS, MISSING)


def _check_replicate_weights(table: DataTable, spec: Specification, keep: Bools | None) -> None:
    """In the rows that are otherwise used, each has to be a number from zero up, and zero where the full weight is."""
    if spec.replication is None or table.replicates is None:
        return
    weightless = _both(keep, column_numbers(table, str(spec.weights)) == 0)
    any_weightless = weightless.any()
    for name, values in zip(spec.replication.columns, table.replicates.columns, strict=True):
        if not 0 <= values.min(initial=0) <= values.max(initial=0) < np.inf:
            if (gaps := _both(keep, np.isnan(values))).any():
                raise DataError(
                    f"The replicate weight {name!r} is missing in row {table.row_number(int(gaps.argmax())):,}, which "
                    "is otherwise complete. Fill it in, with 0 if the replicate leaves that row out."
                )
            advice = "A replicate weight cannot be negative or infinite. Correct it, or use `subset`."
            refuse_rows(table, name, _both(keep, (values < 0) | np.isinf(values)), advice, values)
        if any_weightless:
            advice = f"Its full weight is 0, so no replicate can use it. Leave it out with subset='{spec.weights} > 0'."
            refuse_rows(table, name, weightless & (values > 0), advice, values)


def _both(keep: Bools | None, rows: Bools) -> Bools:
    return rows if keep is None else keep & rows


def kept(table: DataTable, keep: Bools | None) -> DataTable:
    if keep is None or keep.all():
        return table
    rows = np.flatnonzero(keep)
    return table.view(rows) if len(rows) > max(_THREADED_ROWS, table.rows / 2) else table.take(rows)


def _count(keep: Bools | None, table: DataTable) -> int:
    return table.rows if keep is None else int(np.count_nonzero(keep))


def complete_rows(
    table: DataTable, names: Sequence[str], among: Bools | None = None, extremes: Mapping[str, Extremes] | None = None
) -> tuple[Bools | None, dict[str, int]]:
    """The rows with no missing value in these columns, and each column's number of gaps. Infinity is an error."""
    columns = [table[name] for name in names]
    extremes = extremes or _extremes_by_name(table, names)
    flaws = [not -np.inf < low <= high < np.inf for low, high in map(extremes.__getitem__, names)]
    keep = among
    missing = {}
    for name, column, flawed in zip(names, columns, flaws, strict=True):
        if flawed and (gaps := column.missing()) is not None:
            keep = _both(keep, ~gaps)
            if count := int(np.count_nonzero(_both(among, gaps))):
                missing[name] = count
    for name, column, flawed in zip(names, columns, flaws, strict=True):
        if flawed and isinstance(column, Numeric):
            infinite = _both(keep, np.isinf(column.values))
            refuse_rows(table, name, infinite, "Correct it, or leave the row out with `subset`.")
    return keep, missing


def _extremes_by_name(table: DataTable, names: Sequence[str]) -> dict[str, Extremes]:
    columns = [table[name] for name in names]
    found = list_threads(_extremes, columns) if table.rows >= _THREADED_ROWS else map(_extremes, columns)
    return dict(zip(names, found, strict=True))


def _extremes(column: Column) -> Extremes:
    """One look at the values serves two checks. Categories count as zero."""
    if isinstance(column, Categorical) or not len(column):
        return Extremes(np.nan if len(column) and column.missing() is not None else 0.0, 0.0)
    values = column.values
    if len(values) <= _CACHED_VALUES:
        return Extremes(float(values.min()), float(values.max()))
    ends = np.array([(part.min(), part.max()) for part in np.array_split(values, len(values) // _CACHED_VALUES + 1)])
    return Extremes(float(ends.min()), float(ends.max()))


def refuse_rows(table: DataTable, name: str, wrong: Bools, advice: str, values: Floats | None = None) -> None:
    """Raise for the first wrong row, if there is one."""
    if wrong.any():
        row = int(wrong.argmax())
        value = (column_numbers(table, name) if values is None else values)[row]
        raise DataError(f"{name!r} is {label_of(value)} in row {table.row_number(row):,}. {advice}")


def column_numbers(table: DataTable, name: str) -> Floats:
    return Evaluator(table, {}).numbers(column_expression(name)).value


def checked_amounts(table: DataTable, name: str | None, what: str, keep: Bools | None, whole: bool) -> Floats | None:
    """A column of weights, counts or trials, none of which is negative in the rows kept."""
    if name is None:
        return None
    values = column_numbers(table, name)
    refuse_rows(table, name, _both(keep, values < 0), f"{what.capitalize()} cannot be negative.")
    if whole:
        advice = "For survey weights use weight_type='sampling'." if what == "weights" else "Give counts, not shares."
        fractional = _both(keep, values != np.rint(values))
        refuse_rows(table, name, fractional, f"These {what} must be whole numbers. {advice}")
    return values
