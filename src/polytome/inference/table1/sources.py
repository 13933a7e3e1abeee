"""What a table describes: columns of the data, or the variables of a fit in the rows that it used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.data.names import in_expression, match_name, resolve_name
from polytome.design.row_counts import RowCounts
from polytome.design.sample import Selection
from polytome.design.specification import Specification
from polytome.design.stacks import markers_among, refuse_unpooled
from polytome.design.survey import build_survey, count_units, merge_units
from polytome.errors import OptionError, PolytomeError, listing, warn
from polytome.formula.expressions import LEARNT_FUNCTIONS, Expression, column_expression, parse_expression
from polytome.inference.table1.rows import GroupedSample, variable_name
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.gather import gather
from polytome.readers.frames import Source
from polytome.readers.load import load_chunks

Names = str | Sequence[str] | None
_SIGNS_OF_EXPRESSIONS = frozenset("()<>=*/+`")


@dataclass(frozen=True)
class Subject:
    sample: GroupedSample
    variables: Sequence[Expression]
    by: Expression | None
    labels: Mapping[str, str]
    """Those that the source gives its columns."""
    notes: Sequence[str] = ()
    why_no_tests: str | None = None


def of_data(source: Source, columns: Names, by: str | None, spec: Specification, memory: str | int | None) -> Subject:
    """A row needs a group and a weight. It is kept whatever else it lacks."""
    spec = replace(spec, imputation=None)
    group = variable_named(by, source.names) if by else None
    required = [*spec.role_columns, *(group.columns if group else ())]
    if columns is None:
        taken = {resolve_name(name, source.names) for name in required}
        columns = [name for name in source.names if name not in taken]
    variables = _distinct([variable_named(name, source.names) for name in listed(columns)])
    if group is not None:
        _refuse_repeated(variables, group)
    selection = Selection(
        spec,
        [*variables, group] if group else variables,
        categories=[group.column] if group and group.column else (),
        optional={name for variable in variables for name in variable.columns}.difference(required),
    ).keyed_by(source.names)
    spec = selection.specification
    _refuse_unused_levels(spec, selection.variables)
    markers = list(dict.fromkeys([*markers_among(source.names, selection), *filter(None, [source.numbering])]))
    source = source.with_categories(selection.category_columns)
    chunks = load_chunks(source, list(dict.fromkeys([*selection.columns, *markers])), memory)
    for name in set(markers).difference(group.columns if group else ()):
        _refuse_stack(name, chunks, selection)
    gathered = gather(chunks, selection)
    counts = gathered.row_counts
    for text in counts.warnings:
        warn(text)
    sample = GroupedSample.of(gathered.tables, group, spec, gathered.survey)
    return Subject(sample, variables, group, counts.variable_labels, [*_left_out(spec, counts), *counts.warnings])


def _refuse_stack(name: str, chunks: Chunks[DataTable], selection: Selection) -> None:
    try:
        refuse_unpooled(name, chunks, selection)
    except OptionError:
        one_set = f"{in_expression(name)} == 1"
        raise OptionError(
            f"The rows are those of several imputed data sets, which {name!r} numbers, so each person would count "
            f"several times. Describe the data as they were observed, or one data set with subset={one_set!r}."
        ) from None


def of_fit(fitted: Fitted[Model], columns: Names, by: str | bool | None) -> Subject:
    """With `by` true, the groups are the outcome's categories if it has any."""
    model, rows = fitted.model, fitted.rows("table1")
    spec, notes = _descriptive(model)
    loaded = dict.fromkeys([*model.selection.columns, *spec.role_columns])
    available = [name for name in loaded if name not in spec.replicate_columns]
    own = _own_variables(fitted)

    def variable(name: str) -> Expression:
        try:
            return own.get(match_name(name, own) or "") or variable_named(name, available)
        except PolytomeError as error:
            raise OptionError(
                f"{error} A fit holds only its own columns. For others in its rows, give the data to table1 with "
                "`sample`."
            ) from None

    group = variable(by) if by and isinstance(by, str) else None
    has_categories = bool(model.outcome.labels) or fitted.wording.predicts_probability
    if by is True and has_categories and not model.outcome.grouped:
        (group,) = model.outcome.variables
    if columns is None:
        variables = [each for each in own.values() if not (group and set(each.columns) <= set(group.columns))]
    else:
        variables = [variable(name) for name in listed(columns)]
    if group is not None:
        _refuse_repeated(variables, group)
    # A fit's own bootstrap has units too, which a description does not use.
    survey = rows.survey if spec.has_units else None
    if survey is None and spec.has_units:
        survey = build_survey(rows.tables.reduce(lambda table: count_units(table, None, spec), merge_units), spec)
    why_no_tests = None
    if model.unit and not (spec.cluster or spec.replication):
        why_no_tests = f"The rows of one {model.unit} are not independent. For tests, fit with cluster={model.unit!r}."
    if spec.second_cluster:
        why_no_tests = "These tests cannot allow for two-way clusters. For tests, fit with one column in `cluster`."
    sample = GroupedSample.of(rows.tables, group, spec, survey)
    return Subject(sample, _distinct(variables), group, fitted.labels, notes, why_no_tests)


def _descriptive(model: Model) -> tuple[Specification, list[str]]:
    """The model's options as they bear on a description, with a note for those that do not."""
    spec, notes = replace(model.specification, vcov=None), []
    if spec.order is not None:
        spec = replace(spec, levels={**spec.levels, variable_name(model.outcome.variables[0]): spec.order})
    if spec.weighting.by_precision:
        spec = replace(spec, weights=None, weight_type=None)
        notes.append("The figures describe the rows themselves, without their analytic weights.")
    if model.outcome.grouped:
        notes.append("Each row counts once, however many trials or people it holds.")
    return spec, notes


def _own_variables(fitted: Fitted[Model]) -> dict[str, Expression]:
    """The columns of the outcome and the predictors, as they are in the data: age, and not its spline."""
    model = fitted.model
    variables = [*model.outcome.variables, *model.schema.variables.values()]
    own = {name: column_expression(name) for variable in variables for name in variable.columns}
    own |= {variable.factor_column: variable for variable in variables if variable.factor_column}
    if name := fitted.wording.equation_column:
        own[name] = parse_expression(f"C(`{name}`)")
    return own


def listed(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names or []


def variable_named(text: str, columns: Sequence[str]) -> Expression:
    """A column or, failing that, an expression such as C(stage), log(income) or age >= 65."""
    if match_name(text, columns) or _SIGNS_OF_EXPRESSIONS.isdisjoint(text):
        resolve_name(text, columns)
        return column_expression(text)
    variable = parse_expression(text)
    if not variable.columns or variable.calls(LEARNT_FUNCTIONS):
        raise OptionError(f"{text!r} cannot be described. Give a column, or an expression such as log(x) or x > 0.")
    return variable


def _distinct(variables: Sequence[Expression]) -> list[Expression]:
    if not variables:
        raise OptionError("There are no variables to describe. Name some in `columns`.", "columns")
    by_name: dict[str, Expression] = {}
    for variable in variables:
        if by_name.setdefault(variable_name(variable), variable) != variable:
            raise OptionError(f"`columns` has {variable_name(variable)!r} in two forms. Keep one.", "columns")
    return list(by_name.values())


def _refuse_repeated(variables: Sequence[Expression], group: Expression) -> None:
    if variable_name(group) in map(variable_name, variables):
        raise OptionError(f"{variable_name(group)!r} makes the groups. Leave it out of `columns`.", "columns")


def _refuse_unused_levels(spec: Specification, variables: Sequence[Expression]) -> None:
    known = {spec.cluster, spec.strata, *map(variable_name, variables)}
    if unused := [name for name in spec.levels if name not in known]:
        raise OptionError(
            f"`levels` names {listing(unused)}, which is not in the table. Add it to `columns`.", "levels"
        )


def _left_out(spec: Specification, counts: RowCounts) -> list[str]:
    notes = [f"Rows with {spec.subset}."] if spec.subset else []
    lacking = replace(counts, read=counts.read - counts.outside_subset, outside_subset=0).dropped()
    return [*notes, *(f"Left out: {rows}." for rows in lacking), *counts.notes]
