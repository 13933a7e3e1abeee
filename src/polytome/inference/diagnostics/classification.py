"""Which outcomes a model mistakes for which."""

import numpy as np
import pandas as pd

from polytome.errors import LimitError, OptionError
from polytome.models.base import Model
from polytome.models.diagnostics.observations import cross_tabulate
from polytome.models.fitted import Fitted

# Each block of rows makes a table of its own, which takes 32 MB at this size.
_MOST_CATEGORIES = 2_000


def confusion_table(fitted: Fitted[Model]) -> pd.DataFrame:
    """People by observed outcome (rows) and likeliest outcome (columns)."""
    diagnostics = fitted.model.diagnostics(fitted)
    labels = diagnostics.categories
    if not (count := len(labels)):
        raise OptionError("confusion is for outcomes that are categories. For others, see `test_fit` and `plot_fit`.")
    if count > _MOST_CATEGORIES:
        raise LimitError(f"There are {count:,} outcomes, and the limit is {_MOST_CATEGORIES:,}. See `stats`.")
    people = diagnostics.sum_observations(
        "confusion", lambda part: cross_tabulate(part.y, part.weights, count, part.likeliest(), count)
    )
    table = people * fitted.weight_unit if fitted.weighting.by_sampling else np.rint(people).astype(np.int64)
    return pd.DataFrame(table, pd.Index(labels, name="observed"), pd.Index(labels, name="predicted"))
