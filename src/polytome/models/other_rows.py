"""The option `sample`: the rows that another fit used."""

from dataclasses import dataclass

from polytome.arrays import Bools, Floats
from polytome.data.columns import DataTable
from polytome.errors import listing
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.readers.category_columns import CategoryColumns


@dataclass(frozen=True, eq=False)
class RowsOf:
    """It holds the other model's rule and no rows, so it serves any chunks in any order, and goes in a model file."""

    model: Model
    theta: Floats
    used: int
    """The number of rows. A model file needs it, and theta, to rebuild the model."""

    @property
    def formula(self) -> str:
        return self.model.specification.formula

    @property
    def columns(self) -> list[str]:
        return self.model.selection.columns

    @property
    def fitted_categories(self) -> CategoryColumns:
        return self.model.selection.fitted_categories

    def keeps(self, raw: DataTable) -> Bools | None:
        return self.model.keeps(raw)


def lost_row_notes(fitted: Fitted[Model]) -> list[str]:
    """The purpose of `sample` is to have the same rows, so gaps that defeat it are worth a warning."""
    counts = fitted.row_counts
    if fitted.model.specification.sample is None or not counts.incomplete:
        return []
    return [
        f"Missing values in {listing(counts.missing)} cost {counts.incomplete:,} of the rows of `sample`, so the two "
        "fits' rows differ. Fit this model first, and give it as the other's `sample`."
    ]
