"""The steps from a model function's arguments to its `Fit`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from polytome.api.fit import Fit
from polytome.design.outcome import Reading
from polytome.design.specification import specify
from polytome.families.base import Family
from polytome.models.fit import fit
from polytome.models.rowwise.plan import RowPlan
from polytome.readers.frames import open_source


class SharedOptions(TypedDict, total=False):
    """The options of every model."""

    reference: Mapping[str, object] | None
    """A factor's reference level, by column."""
    levels: Mapping[str, Sequence[object]] | None
    """A factor's whole order, by column."""
    recode: Mapping[str, Mapping[Any, object]] | None
    """New values for old ones, by column. None makes a value missing."""
    subset: str | None
    """A condition on the rows to use, such as "age >= 18"."""
    weights: str | None
    weight_type: str | None
    """`frequency`, `sampling` or, in a linear model, `analytic`."""
    vcov: str | None
    """`model`, `HC0`, `HC1`, `HC2` or `HC3`."""
    cluster: str | None
    strata: str | None
    fpc: str | None
    offset: str | None
    penalty: str | None
    """`firth`."""
    memory: str | int | None
    """The size, such as "4GB", above which files are streamed."""


def fit_model(
    model: str,
    formula: str,
    data: object,
    reading: Reading,
    make_family: Family | Callable[[tuple[str, ...]], Family],
    options: Mapping[str, Any],
    /,
    **own: Any,
) -> Fit:
    """Fit a row-wise model. A family of categories is made from their labels, once those are known."""
    own |= {"equations": {"zero": own["zero"]}} if "zero" in own else {}
    spec = specify(model, formula, own, {name: value for name, value in options.items() if name != "memory"})
    source = open_source(data)
    trials, nonparallel = own.get("trials"), own.get("nonparallel")
    plan = RowPlan(spec, source.names, reading=reading, family=make_family, trials=trials, nonparallel=nonparallel)
    return Fit(fit(plan, source, options.get("memory")))
