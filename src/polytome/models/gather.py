"""The rows that a model uses, and how many observations they make."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.encoding import plan_design
from polytome.design.row_counts import RowCounts
from polytome.design.sample import Selection, kept
from polytome.design.schema import Schema
from polytome.design.specification import Specification
from polytome.design.survey import Survey, UnitCounts, build_survey, count_units, merge_units
from polytome.engine.rank import Expand
from polytome.errors import LimitError

MOST_PARAMETERS = 20_000
"""A dense information matrix of this order takes 3.2 GB."""


class Headcount(NamedTuple):
    number: int
    weight: float
    """The sum of their weights."""


@dataclass(frozen=True)
class Gathered:
    specification: Specification
    source: Chunks[DataTable]
    """Every row that was read."""
    tables: Chunks[DataTable]
    """The rows used."""
    row_counts: RowCounts
    survey: Survey | None
    observations: Headcount
    """Rows, or choice sets."""
    units: Headcount
    """What the likelihood takes to be independent: the observations or, in a panel, people."""
    notes: tuple[str, ...] = ()
    """Why rows were left out, where the row counts do not say."""

    def _repeated(self, count: Headcount) -> float:
        return count.weight if self.specification.weighting.by_frequency else count.number

    @property
    def nobs(self) -> float:
        return self._repeated(self.observations)

    @property
    def independent_units(self) -> float:
        return self._repeated(self.units)

    @property
    def weight_unit(self) -> float:
        """What the weights are divided by, so that sampling and analytic weights average one."""
        return self.units.weight / self.independent_units

    def expansion(self, schema: Schema) -> Expand:
        """Plans the schema's design on these rows again, with some terms stored densely."""
        return partial(plan_design, schema, self.tables, self.row_counts.used)


def gather(source: Chunks[DataTable], selection: Selection) -> Gathered:
    """One pass that chooses the rows, and counts the others and the units of the sample."""
    spec = selection.specification
    identity = selection.columns if spec.resamples else ()

    def select(raw: DataTable) -> tuple[DataTable, RowCounts, UnitCounts]:
        table, keep, row_counts = selection.choose(raw)
        return kept(table, keep), row_counts, count_units(table, keep, spec, identity) if spec.has_units else {}

    selected = source.map(select)
    row_counts = selected.reduce(lambda result: result[1])
    row_counts.check()
    survey = None
    if spec.has_units:
        survey = build_survey(selected.reduce(lambda result: result[2], merge_units), spec, identity)
    rows = Headcount(row_counts.used, row_counts.weight)
    return Gathered(spec, source, selected.view(lambda result: result[0]), row_counts, survey, rows, rows)


def check_parameter_count(schema: Schema, count: int) -> None:
    if count > MOST_PARAMETERS:
        widest = max(schema.terms, key=lambda term: term.width)
        raise LimitError(
            f"The model would have {count:,} parameters, and the limit is {MOST_PARAMETERS:,}. The term "
            f"{widest.name!r} alone has {widest.width:,} columns. Merge its levels with `recode`, or leave it out."
        )
