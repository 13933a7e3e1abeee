"""Results with a row for each person of a choice model."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from polytome.arrays import Floats
from polytome.data.columns import DataTable
from polytome.design.units import value_in
from polytome.engine.likelihood import Chunk
from polytome.inference.intervals import tidy
from polytome.models.choice.model import ChoiceModel
from polytome.models.fitted import Fitted


def by_person(
    fitted: Fitted[ChoiceModel], purpose: str, function: Callable[[Chunk], Floats]
) -> tuple[list[str], Floats]:
    """The people in the order of the data, and a function's values (..., n) on each chunk of their choices."""
    model = fitted.model

    def of_table(table: DataTable) -> list[tuple[list[str], Floats]]:
        if not table.rows:
            return []
        leaders = np.concatenate([grid.rows[0, 0] for grid in model.grids(table)])
        order = np.argsort(leaders)
        found = np.concatenate([function(chunk) for chunk in model.encode(table)], axis=-1)
        return [([value_in(table, model.unit, row) for row in leaders[order]], found[..., order])]

    parts = [part for found in fitted.rows(purpose).tables.results(of_table) for part in found]
    return [person for people, _ in parts for person in people], np.concatenate([part[1] for part in parts], axis=-1)


def coefficients_by_person(people: Sequence[str], terms: list[str], means: Floats, spreads: Floats) -> pd.DataFrame:
    """From arrays (terms, people)."""
    columns = {"person": [person for person in people for _ in terms], "term": terms * len(people)}
    return tidy({**columns, "estimate": means.T.ravel(), "sd": spreads.T.ravel()})
