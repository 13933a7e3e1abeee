"""Whether one choice model holds another: the same values in every shared column, and no parameter of its own."""

from functools import partial

import numpy as np
import pandas as pd

from polytome.arrays import Floats
from polytome.data.columns import Categorical, DataTable
from polytome.errors import DataError, listing
from polytome.models.base import Model
from polytome.models.choice.fixing import rows_named
from polytome.models.choice.parameters import SPREAD
from polytome.models.choice.structure import ChoiceStructure
from polytome.models.fitted import Fitted
from polytome.models.sketches import Hashes, not_nested, require_same, sketch

# Columns are only compared one to one, for which a few sums are enough.
_BUCKETS = 16


def check_nesting(model: ChoiceStructure, larger: Fitted[Model], smaller: Fitted[Model]) -> bool:
    """`model` is that of `larger`. The result says whether the smaller model lies on a bound of it."""
    other = smaller.model
    if not isinstance(other, ChoiceStructure):
        raise not_nested(f"one is {other.title!r} and the other {model.title!r}")
    if _question(other) != _question(model):
        raise DataError("The two fits differ in their outcome, choice sets or weights. Give both the same.")
    _require_same_columns(larger, smaller)
    if model.base is not None and model.base != other.base and "rebase" in other.offers:
        other = other.rebased(model.base)
    own, held = other.parameters.labels, model.parameters.labels
    if alone := [label for label in own if label not in held]:
        raise not_nested(f"only the smaller one has {listing(alone)}")
    if option := _option_in_conflict(model, other):
        raise not_nested(f"they differ in `{option}`")
    larger_values, smaller_values = _values_taken(model, model), _values_taken(other, model)
    if freed := [label for label, value in larger_values.items() if smaller_values.get(label) != value]:
        raise not_nested(f"only the larger one holds {listing(freed)} at its value in `fixed`")
    spreads = (label for label, role in zip(held, model.parameters.roles, strict=True) if role is SPREAD)
    return any(smaller_values.get(label) == 0 and label not in larger_values for label in spreads)


def _values_taken(model: ChoiceStructure, larger: ChoiceStructure) -> dict[str, float]:
    """Those of the rows that the model fixes, or lacks. A nest that is lacking has a dissimilarity of 1."""
    parameters, labels = model.parameters, larger.parameters.labels
    lacking = {label: float(label in larger.dissimilarities) for label in labels if label not in parameters.labels}
    fixed = rows_named(parameters, model.options.fixed, "fixed")
    return lacking | {parameters.labels[row]: value for row, value in fixed.items()}


def _question(model: ChoiceStructure) -> tuple[str | None, ...]:
    """What the likelihood is the probability of."""
    return model.outcome.name, model.specification.weights, model.options.group


def _option_in_conflict(larger: ChoiceStructure, smaller: ChoiceStructure) -> str | None:
    """The option, if any, through which parameters of the same names make different models."""
    if any(set(larger.nests.get(nest, ())) != set(members) for nest, members in smaller.nests.items()):
        return "nests"
    if smaller.nests and larger.options.shared and smaller.nests.keys() != larger.nests.keys():
        return "nests"
    if any(larger.options.random.get(term) != shape for term, shape in smaller.options.random.items()):
        return "random"
    if any(
        set(larger.options.error_components.get(name, ())) != set(own)
        for name, own in smaller.options.error_components.items()
    ):
        return "error_components"
    if smaller.options.is_mixed and smaller.options.wtp != larger.options.wtp:
        return "wtp"
    if smaller.options.is_mixed and smaller.unit != larger.unit:
        return "panel"
    # An offset is a term whose coefficient is 1, so a free coefficient can add it or cancel it.
    offsets = {smaller.specification.offset} ^ {larger.specification.offset}
    if not offsets <= {None, *larger.attributes}:
        return "offset"
    return None


def _require_same_columns(*fits: Fitted[Model]) -> None:
    samples = [fitted.rows("lr_test").tables for fitted in fits]
    held = [set(tables.reduce(lambda table: list(table.columns))) for tables in samples]
    shared = sorted(set.intersection(*held))
    sketches = [sketch(tables, _BUCKETS, partial(_sums, shared)) for tables in samples]
    for name, first, second in zip(shared, *sketches, strict=True):
        require_same(f"the column {name!r}", first, second)


def _sums(names: list[str], table: DataTable, hashes: Hashes) -> Floats:
    sums = []
    for name in names:
        column = table[name]
        if isinstance(column, Categorical):
            keys = pd.util.hash_array(np.array(column.labels, object)) / 2.0**64
            sums.append(hashes.sums(keys[column.codes]))
        else:
            sums.append(hashes.sums(np.nan_to_num(column.values)))
    return np.array(sums)
